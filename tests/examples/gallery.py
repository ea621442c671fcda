"""The pictures of docs/gallery.md, each drawn by the block of code above it and nothing else."""

import re
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

PAGE = Path(__file__).resolve().parents[2] / "docs" / "gallery.md"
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
