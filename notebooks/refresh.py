"""Run lessons, and store them with small outputs that any viewer shows. By default, all."""

import base64
import io
import os
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

from pde_nn.lessons.handout import lessons


def read(path: Path) -> nbformat.NotebookNode:
    return nbformat.read(path, as_version=4)


def execute(notebook: nbformat.NotebookNode) -> None:
    """In an empty folder. The kernel chooses matplotlib's back end, as it does for a student."""
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(
            notebook,
            timeout=900,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            resources={"metadata": {"path": folder}},
        ).execute(env=environment)


def with_palette(png: str) -> str:
    smaller = io.BytesIO()
    with Image.open(io.BytesIO(base64.b64decode(png))) as image:
        image.convert("RGB").quantize(128, method=Image.Quantize.MAXCOVERAGE).save(
            smaller, "png", optimize=True
        )
    return base64.b64encode(smaller.getvalue()).decode()


def refresh(path: Path) -> None:
    notebook = read(path)
    execute(notebook)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            shown = output.get("data", {})
            # A slider holds all its pictures, and one is enough until the cell runs.
            shown.pop("text/html", None)
            if "image/png" in shown:
                shown["image/png"] = with_palette(shown["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for lesson in [Path(name) for name in sys.argv[1:]] or lessons():
        start = time.perf_counter()
        refresh(lesson)
        print(f"{lesson.name}: {time.perf_counter() - start:.0f} s", flush=True)
