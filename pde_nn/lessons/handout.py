"""Copies of the course, for a student's folder."""

import json
from dataclasses import dataclass
from pathlib import Path

from pde_nn.solvers import new_file

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the checkout's notebooks/ inside the package.
SOURCE = (_PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent) / "notebooks"
SOLUTION_TAG = "solution"
_SOLVED = b"<summary>Solution</summary>"


@dataclass(frozen=True)
class Handout:
    written: list[Path]
    kept: list[Path]
    """What was there already, and was not touched."""


def lessons() -> list[Path]:
    """The notebooks, in order."""
    return sorted(SOURCE.glob("[0-9]*-*.ipynb"), key=lambda path: int(path.name.split("-")[0]))


def hand_out(folder: Path, *, solutions: bool = True) -> Handout:
    """Write the lessons and their README into `folder`, except those that it has already."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Give a folder, which need not exist yet.")
    solved = [
        p
        for p in lessons()
        if (folder / p.name).is_file() and _SOLVED in (folder / p.name).read_bytes()
    ]
    if solved and not solutions:
        raise FileExistsError(
            f"{folder / solved[0].name} holds solutions, and is never replaced. For a handout "
            "without them, give another folder."
        )
    handout = Handout([], [])
    for source in [SOURCE / "README.md", *lessons()]:
        target = folder / source.name
        if target.exists() or target.is_symlink():
            handout.kept.append(target)
            continue
        whole = solutions or source.suffix != ".ipynb"
        with new_file(target, overwrite=False) as file:
            file.write(source.read_bytes() if whole else _without_solutions(source))
        handout.written.append(target)
    return handout


def _without_solutions(path: Path) -> bytes:
    notebook = json.loads(path.read_bytes())
    notebook["cells"] = [
        cell for cell in notebook["cells"] if SOLUTION_TAG not in cell["metadata"].get("tags", ())
    ]
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()
