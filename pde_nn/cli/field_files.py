"""A .npy file, a NetCDF file or an image as values on a solver's grid."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pde_nn.data.images import SUFFIXES, as_seen, open_image
from pde_nn.solvers import check_name

NETCDF = ".nc"
DAYS_IN_YEAR = {"360_day": 360, "noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366}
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
        dataset = xarray.load_dataset(path, decode_times=False)
    except (ValueError, OSError):
        raise ValueError(
            f"Cannot read {path}. Give a NetCDF file, and install pde-nn[xarray] for its reader."
        ) from None
    try:
        dataset = xarray.decode_cf(_months_as_days(dataset))
    except ValueError as error:
        raise ValueError(
            f"Cannot read the times in {path}. Give them units such as 'days since 2000-01-01', "
            "and install pde-nn[xarray] for calendars such as 'noleap'."
        ) from error
    if variable is None:
        return dataset
    return dataset[check_name("variable", variable, list(map(str, dataset.data_vars)))]


def _months_as_days(dataset: Any) -> Any:
    """xarray decodes neither months nor years. Each is taken at its calendar's mean length."""
    for name, stamps in list(dataset.variables.items()):
        if found := re.fullmatch(
            r"(month|year)s? (since .*)", str(stamps.attrs.get("units")), re.I
        ):
            year = DAYS_IN_YEAR.get(stamps.attrs.get("calendar"), 365.2425)
            days = stamps.values * (year if found[1].lower() == "year" else year / 12)
            dataset[name] = stamps.dims, days, stamps.attrs | {"units": f"days {found[2]}"}
    return dataset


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
