"""A grid's sides and obstacles as plain arrays, which hold no code."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..equation.coefficient import Coefficient
from ..equation.shapes import Scope
from ..equation.terms import OnSide
from ..formula import AXES
from ..grid.boundary import NAMED_SIDES, OBSTACLES, SIDE_NAMES
from ..grid.cells import Grid, lattice
from ..grid.obstacles import Stills
from ..grid.sides import Flux, Held, Mixed, Side

_AS_VALUES = "values"


def grid_entries(grid: Grid, t: float, fields: int, times: np.ndarray) -> dict[str, np.ndarray]:
    """What is neither a word, a number nor a formula is kept as its values at `t`."""
    entries = {axis: window.centres for axis, window in zip(AXES, grid.windows, strict=False)}
    scope = Scope(t if 0 < t < np.inf else 1.0, t, lambda: fields)

    def described(side: Side, name: str, key: str) -> Any:
        if isinstance(side, Mixed):
            return [
                [where, described(part, name, f"{key}.{k}")]
                for k, (where, part) in enumerate(side.kinds)
            ]
        if isinstance(side, Flux):
            return {role: noted(given, name, f"{key}.{role}") for role, given in vars(side).items()}
        return noted(side.value, name, key) if isinstance(side, Held) else _word_for(side)

    def noted(given: Any, name: str, key: str) -> str:
        if isinstance(given, str | float):
            return str(given)
        entries[key] = _values(given, name, grid, scope)
        return _AS_VALUES

    def word(side: Side, name: str, key: str) -> str:
        found = described(side, name, key)
        return found if isinstance(found, str) else json.dumps(found)

    words = [
        [word(side, name, name) for side, name in zip(*pair, strict=True)]
        for pair in zip(grid.sides, SIDE_NAMES, strict=False)
    ]
    if grid.solid:
        entries["obstacles"], entries["surface"] = (
            grid.blocked,
            np.array(word(grid.surface, OBSTACLES, "on_surface")),
        )
        if isinstance(grid.obstacles, str):
            entries["obstacles_formula"] = np.array(grid.obstacles)
        elif grid.solid.moves:
            entries["obstacles_times"] = kept = np.append(times, t)
            entries["obstacles_moving"] = np.array(
                [grid.at(each).blocked for each in kept.tolist()]
            )
    return {
        **entries,
        "t": np.array(t),
        "ranges": np.array(grid.ranges),
        "boundary": np.array(words),
    }


def grid_from(entries: Mapping[str, Any]) -> Grid:
    """The inverse of `grid_entries`. One word may stand for both sides of an axis."""

    def side(found: Any, key: str) -> Any:
        found = json.loads(found) if isinstance(found, str) and found[0] in "[{" else found
        if isinstance(found, list):
            return {where: side(part, f"{key}.{k}") for k, (where, part) in enumerate(found)}
        if isinstance(found, dict):
            return Flux(**{role: side(each, f"{key}.{role}") for role, each in found.items()})
        return entries[key] if found == _AS_VALUES else found

    x, y, z = [*map(tuple, entries["ranges"].tolist()), None, None][:3]
    shape, boundary = tuple(len(entries[axis]) for axis in AXES[: len(entries["ranges"])]), {}
    for axis, pair in enumerate(entries["boundary"]):
        for name, word in zip(SIDE_NAMES[axis], np.broadcast_to(pair, 2).tolist(), strict=True):
            boundary[name] = side(word, name)
    obstacles = entries.get("obstacles")
    if "surface" in entries:
        boundary[OBSTACLES] = side(str(entries["surface"]), "on_surface")
    if "obstacles_formula" in entries:
        obstacles = str(entries["obstacles_formula"])
    elif "obstacles_moving" in entries:
        obstacles = Stills(entries["obstacles_times"], entries["obstacles_moving"])
    return Grid(x, y, shape, boundary, obstacles, z_range=z).at(float(entries["t"]))  # type: ignore[arg-type]


def _word_for(side: Side) -> str:
    return next(word for word, each in NAMED_SIDES.items() if each == side)


def _values(given: Any, name: str, grid: Grid, scope: Scope) -> np.ndarray:
    """In the side's shape, after an axis of fields if they differ. A line's end has one cell."""
    centres, t = [window.centres for window in grid.windows], scope.instant or 0.0
    if name == OBSTACLES:
        on, across = Coefficient(name, given, grid, scope=scope), None
    else:
        on = OnSide(name, given, grid, scope, name)
        centres[on.axis], across = centres[on.axis][:1], on.axis + 1 if grid.ndim > 1 else None
    on.prepare(lattice(centres), t, None)
    values = on.sample(lattice(centres), t)
    values = values if across is None else values.squeeze(across)
    values = np.where(np.isfinite(values), values, 0.0)  # a solve allows that only in an obstacle
    return values[0] if len(values) == 1 else values
