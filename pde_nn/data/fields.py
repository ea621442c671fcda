"""A .npy file, a NetCDF file or an image as values on a solver's grid."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pde_nn.data.images import SUFFIXES, as_seen, open_image
from pde_nn.solvers import check_name

NETCDF = ".nc"
FIELD_SUFFIXES = (".npy", NETCDF, *sorted(SUFFIXES))
_LONGEST_SIDE = 256  # cells, unless a size is asked for


def read_field(path: Path, cells: tuple[int, ...] | None, variable: str | None = None) -> Any:
    """An array or a labelled field as it is, or an image's brightness from 0 to 1 on `cells`."""
    if path.suffix.lower() == ".npy":
        return _read_array(path)
    if path.suffix.lower() == NETCDF:
        return _read_netcdf(path, variable)
    with open_image(path) as opened:
        image = as_seen(opened)
        white = {"I": 65535, "F": 1}.get(image.mode[0], 255)
        values = np.asarray(image.convert("L") if white == 255 else image, np.float32) / white
    shrink = min(1.0, _LONGEST_SIDE / max(image.size))
    width, height = cells or (max(4, round(shrink * side)) for side in image.size)
    resized = Image.fromarray(values).resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized)[::-1].T


def _read_netcdf(path: Path, variable: str | None) -> Any:
    try:
        import xarray
    except ImportError:
        raise ValueError(f"Reading {path} needs xarray. Install pde-nn[xarray].") from None
    try:
        dataset = xarray.load_dataset(path)
    except (ValueError, OSError):
        raise ValueError(
            f"Cannot read {path}. Give a NetCDF file, and install pde-nn[xarray] for its reader."
        ) from None
    if variable is None:
        return dataset
    return dataset[check_name("variable", variable, list(map(str, dataset.data_vars)))]


def _read_array(path: Path) -> np.ndarray:
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OSError) as error:
        raise ValueError(f"Cannot read {path} ({error}). Save it with numpy.save.") from None
    if values.ndim == 3 and values.shape[2] <= 4 < values.shape[0]:
        raise ValueError(
            f"{path} has shape {values.shape}, with its components last. Put them first, as "
            "numpy.moveaxis(array, -1, 0) does."
        )
    return values
