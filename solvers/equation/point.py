"""A mass that lies at a point."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arguments import require
from ..arrays import Array, is_tensor, stacked, to_numpy
from ..grid.cells import Grid, blocked_at, checked_points
from .forms import Numbers


@dataclass(frozen=True, eq=False)
class Point:
    """A release at a point, as `density=` or other known values; or a `source=` there.

    Off a line, the answer is infinite at a source, so the cells that touch it are rough.

    Args:
        at: its coordinates, or a number on a line. Rows of them are several points in one field.
        mass: the integral, which for a source is a rate, and may then be a formula or a function
            of t. Several points share one, or have one each. Both arguments may be tensors.
    """

    at: Any
    mass: Any = 1.0


class Impulse(Numbers):
    """0 wherever it is asked. A mesh takes it from its (points, axis) `places`, and its `mass`."""

    is_constant = is_level = False

    def __init__(self, given: Point, mass: Any, grid: Grid | None, ndim: int | None) -> None:
        super().__init__(np.zeros(1))
        self.mass, self.depends_on_time = mass, mass.depends_on_time
        self.places = _rows(given.at, ndim)
        remedy = "Give one number or formula in t, or one for each point."
        fits = mass.is_level and mass.count in (0, 1, len(self.places))
        require(fits, "mass", given.mass, remedy)
        if grid is not None:
            plain = checked_points(to_numpy(self.places), grid.ndim, grid, open_too=True)
            when = mass.scope.instant  # None for a source, which moving obstacles may uncover
            is_stuck = when is not None or not (grid.solid and grid.solid.moves)
            if is_stuck and blocked_at(grid.at(when or 0.0), plain.T).any():
                raise ValueError(f"The Point at {given.at} is in an obstacle. Move it out.")

    def prepare(self, cells: Any, t: float, template: Array) -> list[Array]:
        return [self.places] if is_tensor(self.places) else []


def _rows(at: Any, ndim: int | None) -> Array:
    if isinstance(at, tuple | list) and any(map(is_tensor, at)):
        at = stacked(at, next(filter(is_tensor, at)))
    places = at if is_tensor(at) else np.asarray(at)
    width = places.shape[-1] if places.ndim else 1
    is_real = is_tensor(at) or places.dtype.kind in "iuf"
    remedy = f"Give {ndim or 'its'} coordinate(s), or a row of them for each point."
    require(is_real and places.ndim < 3 and width == (ndim or width) > 0, "Point at", at, remedy)
    return places.reshape(-1, width) * 1.0
