"""A grid's sides and obstacles as plain arrays, which hold no code."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..equation.shapes import Scope
from ..equation.terms import HeldValue
from ..formula import AXES
from ..grid.cells import Grid, lattice
from ..grid.edges import SIDE_NAMES, Held

_AS_VALUES = "values"


def grid_entries(grid: Grid, t: float, fields: int) -> dict[str, np.ndarray]:
    """A side that is neither a word, a number nor a formula is kept as its values at `t`."""
    entries = {axis: window.centres for axis, window in zip(AXES, grid.windows, strict=False)}
    words, scope = [], Scope(t if 0 < t < np.inf else 1.0, t, lambda: fields)
    for axis, pair in enumerate(grid.boundary):
        for end, side in enumerate(pair if isinstance(pair, tuple) else (pair, pair)):
            if isinstance(side, Held) and not isinstance(side.given, str):
                held = HeldValue(side, axis, end, grid, scope)
                entries[SIDE_NAMES[axis][end]] = _along(held, grid, t)
                words.append(_AS_VALUES)
            else:
                words.append(side.given if isinstance(side, Held) else str(side))
    if grid.obstacles is not None:
        entries["obstacles"] = grid.blocked
    return {**entries, "ranges": np.array(grid.ranges), "boundary": np.reshape(words, (-1, 2))}


def grid_from(entries: Mapping[str, Any]) -> Grid:
    """The inverse of `grid_entries`. One word may stand for both sides of an axis."""
    x, y, z = [*map(tuple, entries["ranges"].tolist()), None, None][:3]
    shape, boundary = tuple(len(entries[axis]) for axis in AXES[: len(entries["ranges"])]), {}
    for axis, pair in enumerate(entries["boundary"]):
        for name, word in zip(SIDE_NAMES[axis], np.broadcast_to(pair, 2).tolist(), strict=True):
            boundary[name] = entries[name] if word == _AS_VALUES else word
    return Grid(x, y, shape, boundary, entries.get("obstacles"), z_range=z)  # type: ignore[arg-type]


def _along(held: HeldValue, grid: Grid, t: float) -> np.ndarray:
    """In the side's shape, after an axis of fields if they differ. A line's end has one cell."""
    point = lattice(
        [w.centres[: 1 if k == held.axis else None] for k, w in enumerate(grid.windows)]
    )
    held.prepare(point, t, None)
    values = held.sample(point, t)
    values = values.squeeze(held.axis + 1) if grid.ndim > 1 else values
    values = np.where(np.isfinite(values), values, 0.0)  # a solve allows that only in an obstacle
    return values[0] if len(values) == 1 else values
