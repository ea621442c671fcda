"""Tells which axes of an array are times, components, and the rows and columns of a matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, namespace
from ..grid.labelled import is_labelled
from ..intervals import Interval

_SIZES = (2, 3)  # of a matrix G


class Scope(NamedTuple):
    """What a coefficient must know of its equation to read a time axis."""

    duration: float = 1.0
    instant: float | None = None  # the only time at which it is needed, if there is just one
    fields: Callable[[], int] | None = None  # counts the known values; None while they are read
    whole_states: bool = False  # whether functions take those, in place of coordinates


def time_first(name: str, values: Array, ndim: int, takes: Callable[[int], bool]) -> Array | None:
    """An array on `ndim` axes of cells as (times, ...); None if it has no time axis.

    An axis holds components if the coefficient `takes` that many, and otherwise times.
    """
    lead = tuple(values.shape[: values.ndim - ndim])
    if len(lead) == 1:
        return None if lead[0] < 2 or takes(lead[0]) else values
    if len(lead) != 2:
        return None
    first, second = takes(lead[1]), takes(lead[0])  # whether each can be the time axis
    if first and second and min(lead) > 1:
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, so either of its first two axes could be "
            "time. Give a list with an array of shape (nt, ...) for each component."
        )
    if not (first or second):
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, but it cannot have {lead[0]} or {lead[1]} "
            "components. With a time axis, give (nt, components, nx, ny)."
        )
    return values if first and not (second and lead[0] == 1) else values.swapaxes(0, 1)


def entries(given: Any, cells: tuple[int, ...] | None = None) -> Any:
    """The entries of a square matrix, by rows; anything else as it is.

    Each entry of an array is a number, or has the shape `cells`: by default, any grid's.
    """
    if isinstance(given, tuple | list):
        size = len(given)
        square = all(isinstance(row, tuple | list) and len(row) == size for row in given)
    else:
        shape = _shape(given)
        size = shape[0] if shape else 0
        rest = len(shape) in (2, 2 + size) if cells is None else shape[2:] in ((), cells)
        square = shape[:2] == (size, size) and rest and shape != cells
    return [entry for row in given for entry in row] if square and size in _SIZES else given


def entries_in_time(name: str, given: Any, ndim: int) -> Any:
    """As `entries`, also with a time axis before the rows or after the columns."""
    square = ndim, ndim
    if ndim not in _SIZES:  # there is no grid, so its entries are numbers
        is_matrix = not callable(given) and np.shape(given) == square
        return [entry for row in given for entry in row] if is_matrix else given
    if isinstance(given, tuple | list):
        rows = [_shape(row) for row in given]
        unclear = [row[:1] == (ndim,) and len(row) == ndim + 1 for row in rows] == [True] * ndim
    else:
        shape = _shape(given) if len(_shape(given)) == ndim + 3 else ()
        unclear = shape[:2] == square == shape[1:3]
        if square in (shape[:2], shape[1:3]) and not unclear:
            matrix = given if shape[:2] == square else namespace(given).moveaxis(given, 0, 2)
            return [entry for row in matrix for entry in row]
    if unclear:
        raise ValueError(
            f"{name} has an axis of length {ndim} that could be time, or part of a matrix. Give a "
            "matrix as ((a, b), (c, d)), with (nx, ny) or (nt, nx, ny) for each entry."
        )
    return entries(given)


def _shape(given: Any) -> tuple[int, ...]:
    is_one = is_labelled(given) or isinstance(given, Interval)
    return () if is_one else tuple(getattr(given, "shape", ()))
