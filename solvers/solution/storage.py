"""Solutions as .npz files, written whole or not at all."""

import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import is_tensor
from ..files import new_file
from ..grid.sides import Absorbed
from .recording import grid_entries, grid_from

FORMAT_VERSION = 3
_ARRAYS = ("u", "times", "snapshots", "velocity", "sigma")
_ABSORBED = "absorbed_"
_SCALARS = {"t": float, "scheme": str, "order": int, "steps": int}


def write_solution(solution: dict[str, Any], path: str | os.PathLike[str], overwrite: bool) -> None:
    """Stores the arguments of `Solution`."""
    grid, error = solution["grid"], solution["error"]
    entries = {name: solution[name] for name in (*_ARRAYS, *_SCALARS)}
    entries |= {_ABSORBED + side: masses for side, masses in solution["absorbed"].items()}
    entries["coastal_mass"] = solution.get("coastal_mass", 0.0)
    entries = {name: v.detach().cpu().numpy() if is_tensor(v) else v for name, v in entries.items()}
    fields = math.prod(entries["u"].shape[: -grid.ndim])
    entries |= grid_entries(grid, solution["t"], fields, solution["times"])
    with new_file(path, overwrite) as file:
        np.savez_compressed(
            file,
            format_version=FORMAT_VERSION,
            labels=np.array(solution["labels"] or (), dtype=str),
            form=solution["form"] or "",
            error=np.nan if error is None else error,
            **entries,
        )


def read_solution(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of `Solution`."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            version = int(stored["format_version"])
            if 1 <= version <= FORMAT_VERSION:
                return _arguments(stored)
    except (LookupError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is damaged, or is not a saved solution ({error}). Give a file that "
            "Solution.save wrote."
        ) from None
    raise ValueError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade pde-nn."
    )


def _arguments(stored: Any) -> dict[str, Any]:
    entries = {name: stored[name] for name in _ARRAYS}
    entries |= {name: kind(stored[name]) for name, kind in _SCALARS.items()}
    entries["form"] = str(stored.get("form", "")) or None
    entries["coastal_mass"] = stored["coastal_mass"][()] if "coastal_mass" in stored else 0.0
    sides = (key.removeprefix(_ABSORBED) for key in stored if key.startswith(_ABSORBED))
    entries["absorbed"] = Absorbed({side: stored[_ABSORBED + side][()] for side in sides})
    grid = grid_from(stored)
    u, snapshots, times = entries["u"], entries["snapshots"], entries["times"]
    if u.shape[-grid.ndim :] != grid.shape or snapshots.shape != (len(times), *u.shape):
        raise ValueError("its arrays do not fit its grid")
    error = float(stored["error"])
    labels = tuple(stored["labels"].tolist()) or None
    return {**entries, "grid": grid, "labels": labels, "error": None if np.isnan(error) else error}
