"""Run lessons, and store them with small outputs that need no widgets. By default, all."""

import base64
import io
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

FOLDER = Path(__file__).parent
LESSONS = sorted(FOLDER.glob("[0-9]*.ipynb"))


def read(path: Path) -> nbformat.NotebookNode:
    return nbformat.read(path, as_version=4)


def execute(notebook: nbformat.NotebookNode) -> None:
    NotebookClient(
        notebook,
        timeout=900,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": FOLDER}},
    ).execute()


def with_palette(png: str) -> str:
    smaller = io.BytesIO()
    with Image.open(io.BytesIO(base64.b64decode(png))) as image:
        image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
            smaller, "png", optimize=True
        )
    return base64.b64encode(smaller.getvalue()).decode()


def refresh(path: Path) -> None:
    notebook = read(path)
    execute(notebook)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            shown = output.get("data", {})
            # Without its kernel, JupyterLab shows a stored widget as an error.
            shown.pop("application/vnd.jupyter.widget-view+json", None)
            if "image/png" in shown:
                shown["image/png"] = with_palette(shown["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for lesson in [Path(name) for name in sys.argv[1:]] or LESSONS:
        start = time.perf_counter()
        refresh(lesson)
        print(f"{lesson.name}: {time.perf_counter() - start:.0f} s", flush=True)
