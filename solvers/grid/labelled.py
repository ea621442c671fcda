"""Reads xarray objects, without ever being the first to import xarray."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, zip_longest
from typing import Any

import numpy as np

from ..formula import AXES
from .nodes import Nodes, Window, longitudes, round_a_period

_LONGITUDE = r"(nav_)?lon(g|gitude)?s?|degrees?_?e(ast)?"
_ROLES = {  # by a coordinate's name, or by one of its `_CLUES`
    "x": f"x|easting|projection_x_coordinate|{_LONGITUDE}",
    "y": r"y|northing|projection_y_coordinate|(nav_)?lat(itude)?s?|degrees?_?n(orth)?",
    "z": "z|depth|height|altitude",
    "t": r"t|times?|valid_time",
}
_CLUES = ("axis", "standard_name", "units")
_NETCDF_FILL = 9.969209968386869e36  # in cells never written; xarray masks it only if declared
_PARTNERS = (("u", "v"), ("x", "y"), ("east", "north"))


@dataclass(frozen=True, eq=False)
class Labelled:
    """A DataArray with every axis rising. One that it lacks has length 1."""

    array: Any  # (time, component, x, y, z); it may still be on disk
    axes: tuple[Nodes, ...] | None  # None if it has no coordinates, and no grid lends them
    times: np.ndarray | None  # None if they are not given
    origin: Any  # the date of t = 0, if the times are dates
    stack: str | None  # the dimension of its components

    def values(self, frames: slice = slice(None)) -> np.ndarray:
        values = np.ascontiguousarray(self.array[frames].values, dtype=np.float64)
        return np.where(values == _NETCDF_FILL, np.nan, values)


def is_labelled(value: object) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray | xarray.Dataset)


def variables(name: str, given: Any, wants_pair: bool = False) -> Any:
    """The DataArray that a Dataset means as `name`, or the pair of them. Anything else as it is."""
    if not (is_labelled(given) and hasattr(given, "data_vars")):
        return given
    keys = [k for k in given.data_vars if given[k].ndim and not re.search("bnds|bounds", str(k))]
    pairs = [pair for pair in permutations(keys, 2) if wants_pair and _are_partners(*pair)]
    if name in given.variables:
        return given[name]
    if len(pairs) == 1:
        return tuple(given[key] for key in pairs[0])
    if len(keys) == 1 or keys == ["u", "snapshots"]:
        return given[keys[0]]
    example = "(ds['u'], ds['v']), the one along x first" if wants_pair else "ds['name']"
    raise ValueError(
        f"{name} is a Dataset with the variables {keys}. Say which is meant, as in {example}."
    )


def read(
    name: str, array: Any, windows: Sequence[Window], ndim: int | None, wants_pair: bool = False
) -> Labelled:
    """Without a grid, `windows` is empty, and `ndim` may be unknown."""
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {array.dtype}. Give a field of real numbers.")
    array, dims, stack = _sorted_out(name, array, ndim)
    if wants_pair and stack:
        array = _x_first(name, array, stack)
    axes: list[Any] = []
    roles = AXES[:ndim]
    for role, window in zip_longest(roles, windows):
        if (dim := dims.get(role)) is None:
            axes.append(Nodes(np.zeros(1)))
        elif dim in array.coords:
            array, nodes = _nodes(name, array, dim, window)
            axes.append(nodes)
        elif window and array.sizes[dim] != window.cells:
            raise ValueError(
                f"{name} has {array.sizes[dim]} values along {dim!r} and no coordinates, but the "
                f"grid has {window.cells} cells. Add them with .assign_coords({dim}=...)."
            )
        else:
            axes.append(window and Nodes(window.centres))
    times = origin = None
    if (dim := dims.get("t")) and dim in array.coords:
        times, origin = _seconds(name, array[dim].values)
        array, times = _rising(name, array, dim, times)
    wanted = [dims.get("t"), stack, *map(dims.get, roles)]
    array = array.transpose(*filter(None, wanted))
    lacking = [k for k, dim in enumerate(wanted) if dim is None]
    return Labelled(
        array.expand_dims([f"_lacks_{k}" for k in lacking], lacking),
        tuple(axes) if all(axes) else None,
        times,
        origin,
        stack,
    )


def check_cover(name: str, axes: Sequence[Nodes], places: Sequence[np.ndarray]) -> None:
    for role, nodes, along in zip(AXES, axes, places, strict=False):
        if not nodes.covers(along).all():
            raise ValueError(
                f"{name} does not cover the grid: its coordinates along {role} run from "
                f"{nodes.at[0]:g} to {nodes.at[-1]:g}, but it is needed from {along[0]:g} to "
                f"{along[-1]:g}. Use a smaller window or a wider field, in the same units."
            )


def _x_first(name: str, array: Any, stack: str) -> Any:
    """Components have names, or are counted. Other numbers measure something, as a level does."""
    labels = array[stack].values
    if labels.dtype.kind not in "OUS" and not np.array_equal(labels, np.arange(len(labels))):
        raise ValueError(
            f"{name} has the values {labels.tolist()!s:.60} along {stack!r}, which cannot be its "
            f"components. Pick one with .sel({stack}=...); or, if it is time, .rename it to t. "
            "Give components as a pair, the one along x first."
        )
    is_reversed = _are_partners(*labels[[-1, 0]])
    return array.isel({stack: slice(None, None, -1)}) if is_reversed else array


def _are_partners(first: Any, second: Any) -> bool:
    """Whether they name the components along x and along y, as uwnd and vwnd do."""
    first, second = str(first).lower(), str(second).lower()
    return any(a in first and first.replace(a, b, 1) == second for a, b in _PARTNERS)


def _is(pattern: str, coordinate: Any) -> bool:
    words = [coordinate.name, *(coordinate.attrs.get(clue) for clue in _CLUES)]
    return any(re.fullmatch(pattern, str(word).lower()) for word in words)


def _role(coordinate: Any) -> str | None:
    if coordinate.dtype.kind in "mM":
        return "t"
    return next((role for role, pattern in _ROLES.items() if _is(pattern, coordinate)), None)


def _sorted_out(name: str, array: Any, ndim: int | None) -> tuple[Any, dict[str, str], str | None]:
    """The array without dimensions of length 1, the one in each role, and the one left over."""
    if 0 in array.shape:
        raise ValueError(
            f"{name} is empty: {dict(array.sizes)}. A slice must run the way its coordinate does."
        )
    array = array.squeeze(drop=True)
    for key, coordinate in list(array.coords.items()):
        bare = [dim for dim in coordinate.dims if dim not in array.coords]
        if bare and _role(coordinate):
            if coordinate.ndim > 1 or len(_users(array, bare[0])) > 1:
                raise ValueError(
                    f"{name} is on a curved grid or at scattered points: {key!r} runs along "
                    f"{coordinate.dims}. Regrid it, so that each axis has one coordinate."
                )
            array = array.swap_dims({bare[0]: key})
    dims = {role: dim for dim in array.dims if (role := _role(array[dim]))}
    others = [dim for dim in array.dims if dim not in dims.values()]
    # What looks like an axis in space must not pass for a stack of fields.
    lacks_axis = ndim and not dims.keys() >= set(AXES[:ndim])
    if len(others) > 1 or (others and lacks_axis and array[others[0]].dtype.kind not in "OUS"):
        raise ValueError(
            f"{name} has the dimensions {array.dims}, and {' and '.join(map(repr, others))} cannot "
            "be placed. Use .rename to call its axes x, y and t (or lon, lat and time), and .sel "
            "to pick one value along any other."
        )
    for role in dims.keys() & set(AXES[ndim or len(AXES) :]):
        raise ValueError(
            f"{name} varies along {dims[role]!r}, but the grid has no {role}. Pick one value with "
            ".sel, or .rename that dimension to an axis that it has."
        )
    return array, dims, others[0] if others else None


def _users(array: Any, dim: str) -> set[str | None]:
    """The roles of the coordinates that run along `dim`."""
    return {_role(each) for each in array.coords.values() if dim in each.dims} - {None}


def _nodes(name: str, array: Any, dim: str, window: Window | None) -> tuple[Any, Nodes]:
    if array[dim].dtype.kind not in "iuf":
        raise ValueError(
            f"{name} has coordinates of {array[dim].dtype} along {dim!r}. Give numbers."
        )
    array, at = _rising(name, array, dim, array[dim].values.astype(np.float64))
    if window and window.periodic and round_a_period(at, window.edges):
        return array, Nodes(at, window.length, closed=True)
    if not _is(_LONGITUDE, array[dim]):
        return array, Nodes(at)
    first, second, last = (array.isel({dim: k}).values.astype(float) for k in (0, 1, -1))
    size = np.nanmax(np.abs([first, second]), initial=0)
    nodes, order = longitudes(at, np.allclose(first, last, atol=1e-6 * size, equal_nan=True))
    return array.isel({dim: order}), nodes


def _rising(name: str, array: Any, dim: str, at: np.ndarray) -> tuple[Any, np.ndarray]:
    order = np.argsort(at)
    if (wrong := ~(np.diff(at[order]) > 0) | ~np.isfinite(at[order][1:])).any():
        raise ValueError(
            f"{name} has the coordinate {array[dim].values[order][1:][wrong][0]} along {dim!r}, "
            f"which repeats or is not finite. Leave it out, as .drop_duplicates({dim!r}) does."
        )
    return array.isel({dim: order}), at[order]


def _seconds(name: str, stamps: np.ndarray) -> tuple[np.ndarray, Any]:
    """Numbers as they are; durations in seconds; dates in seconds since the first, with it."""
    if stamps.dtype.kind in "iuf":
        return stamps.astype(np.float64), None
    if stamps.dtype.kind == "m":
        return stamps / np.timedelta64(1, "s"), None
    try:
        origin = stamps.min()
        return (stamps - origin).astype("timedelta64[us]") / np.timedelta64(1, "s"), origin
    except TypeError:
        raise ValueError(
            f"{name} has times such as {stamps[0]!r}. Give numbers or dates."
        ) from None
