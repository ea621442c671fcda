"""`pde-nn lessons`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def lessons(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder for the notebooks.")],
    solutions: Annotated[bool, Option(help="Follow each exercise with its solution.")] = True,
) -> None:
    """Write the course of eleven notebooks. A file that is there already is never replaced."""
    from pde_nn.lessons.handout import hand_out

    folder = folder.expanduser()
    handout = hand_out(folder, solutions=solutions)
    for path in handout.kept:
        print(f"Kept {path} as it is.")
    if handout.kept:
        print("For a fresh copy of a kept file, move it away or give another folder.")
    count = sum(path.suffix == ".ipynb" for path in handout.written)
    kind = "with" if solutions else "without"
    print(f"Wrote {count} lesson{'' if count == 1 else 's'} to {folder}, {kind} solutions.")
    print("Open that folder in JupyterLab (pip install jupyterlab ipywidgets), or in Colab.")
