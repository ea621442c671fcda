"""Draw the pictures of docs/gallery.md, each by the block of code above it and nothing else.

Name some, such as disc.png, to draw those alone.
"""

import re
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

PAGE = Path(__file__).resolve().parent.parent / "docs" / "gallery.md"
FIGURES = PAGE.parent / "figures" / "gallery"
ENTRY = re.compile(r"```python\n([^`]*)```\n\n!\[[^\]]*\]\(figures/gallery/([^)]+)\)")
LARGEST = (900, 640)


def pictures():
    """Each picture's file name, and the code that writes it."""
    return {name: code for code, name in ENTRY.findall(PAGE.read_text(encoding="utf-8"))}


def draw(name, folder):
    """Run the picture's code in an empty folder, and return a small copy of what it wrote."""
    plt.close("all")
    with chdir(folder):
        exec(compile(pictures()[name], name, "exec"), {"__name__": "__main__"})
        image = Image.open(name).convert("RGB")
    image.thumbnail(LARGEST, Image.Resampling.LANCZOS)
    return image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)


if __name__ == "__main__":
    FIGURES.mkdir(exist_ok=True)
    for name in sys.argv[1:] or pictures():
        with tempfile.TemporaryDirectory() as folder:
            draw(name, folder).save(FIGURES / name, optimize=True)
        print(f"wrote docs/figures/gallery/{name}")
