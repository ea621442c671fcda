site_name: pde-nn
# So that site/index.html works from the disk.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]

nav:
  - index.md
  - gallery.md
  - equation.md
  - Solve an equation:
      - solving.md
      - transport.md
  - Train a model:
      - training.md
      - data.md
      - models.md
  - Use your own F and G:
      - own.md
      - integration.md
  - Learn from trajectories:
      - trajectories.md
  - Compare on benchmarks:
      - comparing.md
      - results.md
      - Solver speed: solver-speed.md
  - Teach:
      - teaching.md
  - Reference:
      - api/solving.md
      - api/networks.md
      - "API: methods": api/methods.md
      - "API: augment": api/augment.md
      - "API: analyses": api/analyses.md
      - hardware.md
      - formats.md
      - architecture.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc:
      permalink: true
      # Anchors as a code host makes them, with σ kept.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_", "^__call__$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
