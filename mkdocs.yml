site_name: pde-nn
# So that site/index.html works from the disk.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]

nav:
  - index.md
  - The equation: equation.md
  - Guides:
      - Solving: solving.md
      - transport.md
      - fields.md
      - integration.md
      - Training: training.md
      - Tables and points: vectors.md
      - regression.md
      - trajectories.md
      - models.md
      - pretrained.md
      - own.md
      - data.md
      - augmentation.md
      - corruptions.md
      - baselines.md
      - comparing.md
      - hardware.md
  - Measurements:
      - Results: results.md
      - Network benchmarks: benchmarks.md
      - Solver speed: solver-speed.md
      - Differences from the paper: differences.md
  - Reference:
      - api/solving.md
      - api/networks.md
      - "API: methods": api/methods.md
      - "API: augment": api/augment.md
      - "API: analyses": api/analyses.md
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
