"""A grid's sides and obstacles as plain arrays, which hold no code."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..equation.frames import Scope
from ..equation.terms import HeldValue
from ..grid.cells import Grid, plane, sides
from ..grid.edges import SIDE_NAMES, Held

_AS_VALUES = "values"


def grid_entries(grid: Grid, t: float, fields: int) -> dict[str, np.ndarray]:
    """A side that is neither a word, a number nor a formula is kept as its values at `t`."""
    entries = dict(zip("xy", (grid.x, plane(grid).y)[: grid.ndim], strict=False))
    words, scope = [], Scope(t if 0 < t < np.inf else 1.0, t, lambda: fields)
    for axis, pair in enumerate(sides(grid)):
        for side, kind in enumerate(pair):
            if isinstance(kind, Held) and not isinstance(kind.given, str):
                entries[SIDE_NAMES[axis][side]] = _along(
                    HeldValue(kind, axis, side, grid, scope), grid, t
                )
                words.append(_AS_VALUES)
            else:
                words.append(kind.given if isinstance(kind, Held) else str(kind))
    if grid.obstacles is not None:
        entries["obstacles"] = grid.blocked
    return {**entries, "ranges": np.array(grid.ranges), "boundary": np.reshape(words, (-1, 2))}


def grid_from(entries: Mapping[str, Any]) -> Grid:
    """The inverse of `grid_entries`. One word may stand for both sides of an axis."""
    ranges = [tuple(pair) for pair in entries["ranges"].tolist()]
    centres = [entries[name] for name in "xy"[: len(ranges)]]
    boundary = {}
    for axis, pair in enumerate(entries["boundary"]):
        for name, word in zip(SIDE_NAMES[axis], np.broadcast_to(pair, 2).tolist(), strict=True):
            boundary[name] = entries[name] if word == _AS_VALUES else word
    shape = tuple(map(len, centres))
    return Grid(ranges[0], (*ranges, None)[1], shape, boundary, entries.get("obstacles"))


def _along(held: HeldValue, grid: Grid, t: float) -> np.ndarray:
    """(cells,), or (fields, cells) if the fields differ."""
    axis, side, flat = held.axis, held.side, plane(grid)
    x, y = (
        each.take([-side], axis) for each in np.meshgrid(flat.x, flat.y, indexing="ij", copy=False)
    )
    if "torch" in sys.modules:
        held.find_tensors(x, y, t, None)
    values = held.sample(x, y, t)
    values = values.reshape(len(values), -1)[:, : None if grid.ndim == 2 else 1]
    values = np.where(np.isfinite(values), values, 0.0)  # a solve allows that only in an obstacle
    return values[0] if len(values) == 1 else values
