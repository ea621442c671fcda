"""The cells that a solve works on: the window, as finely as needed, and a margin beyond it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, along, namespace, part
from .cells import Grid, blocked_at, lattice, nearest_free
from .sides import Side


class Margin(NamedTuple):
    """Cells beyond an open side. They widen smoothly, by a factor e in each `stretch` of them."""

    cells: int = 0
    stretch: float = 1e30

    @classmethod
    def spanning(cls, distance: float, stretch: float) -> "Margin":
        """One that goes a little past a `distance`, which is in the window's cells."""
        from scipy.optimize import brentq

        most = min(distance, stretch * (math.asinh(distance / stretch) + 3)) + 1
        cells = brentq(lambda n: cls(0, stretch).distance(n) - distance, -1, most, xtol=1e-3)
        return cls(math.ceil(cells) + 2, stretch)

    def distance(self, cells: Array, derivative: int = 0) -> Array:
        """How far out so many reach. The first four derivatives are those of even cells."""
        z = cells / self.stretch
        if derivative == 1:
            return np.cosh(z) - z * z / 2
        return (
            (np.sinh(z) - z) / self.stretch
            if derivative
            else (np.sinh(z) - z * z * z / 6) * self.stretch
        )


NO_MARGIN = Margin()


@dataclass(frozen=True)
class Axis:
    """Even `cells` from `low` on, and the margins. A place is in cells from the first face."""

    low: float
    spacing: float
    cells: int
    sides: tuple[Side, ...]
    before: Margin = NO_MARGIN
    after: Margin = NO_MARGIN

    @property
    def size(self) -> int:
        return self.before.cells + self.cells + self.after.cells

    @property
    def window(self) -> slice:
        return slice(self.before.cells, self.before.cells + self.cells)

    @property
    def wraps(self) -> bool:
        return self.sides[0].wraps

    def coordinate(self, place: np.ndarray) -> np.ndarray:
        inside = place - self.before.cells
        if self.size > self.cells:
            below, above = inside < 0, inside > self.cells
            inside[below] = -self.before.distance(-inside[below])
            inside[above] = self.cells + self.after.distance(inside[above] - self.cells)
        return self.low + self.spacing * inside

    def place(self, coordinate: np.ndarray) -> np.ndarray:
        """The inverse, within the window."""
        return (coordinate - self.low) / self.spacing + self.before.cells

    @cached_property
    def centres(self) -> np.ndarray:
        return self.coordinate(np.arange(self.size) + 0.5)

    @cached_property
    def faces(self) -> np.ndarray:
        return self.coordinate(np.arange(self.size + 1.0))

    @cached_property
    def widths(self) -> np.ndarray:
        """Of each cell, in those of the window; just one, if there is no margin."""
        return self._of_margins(1, 1.0, 1)

    @cached_property
    def widening(self) -> np.ndarray:
        """The rate at which the widths change from cell to cell."""
        return self._of_margins(2, 0.0, -1)

    def _of_margins(self, derivative: int, inside: float, sign: int) -> np.ndarray:
        before, after = (
            margin.distance(np.arange(margin.cells) + 0.5, derivative)
            for margin in (self.before, self.after)
        )
        middle = np.full(self.cells if self.size > self.cells else 1, inside)
        return np.concatenate([sign * before[::-1], middle, after])


class Patches(NamedTuple):
    """Pieces of the obstacles' surface, along a last axis. Lengths are in cells."""

    cells: np.ndarray  # the flat index of the one that each bounds
    normals: np.ndarray  # (axis, patches), into the obstacle
    areas: np.ndarray
    exposures: np.ndarray  # the true area, over the volume of a whole cell
    gaps: np.ndarray  # from the centre, which may lie behind it
    points: np.ndarray  # (axis, patches) coordinates


@dataclass(frozen=True, eq=False)
class Coast:
    """The free share of each cell, and of the faces across each axis: one more than the cells.

    `holders` says which part of the surface holds a value in each cell, or is −1.
    """

    volumes: np.ndarray
    faces: list[np.ndarray]
    patches: Patches
    holders: np.ndarray

    @cached_property
    def nearest_free(self) -> tuple[np.ndarray, ...]:
        return nearest_free(self.volumes == 0)


@dataclass(frozen=True)
class Mesh:
    """Arrays on it broadcast to (..., *shape). Axes are named from the last: −ndim is x."""

    axes: tuple[Axis, ...]
    grid: Grid
    coast: Coast | None = None

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def dims(self) -> range:
        return range(-self.ndim, 0)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def centres(self) -> tuple[np.ndarray, ...]:
        return lattice([axis.centres for axis in self.axes])

    def row(self, values: np.ndarray, axis: int) -> np.ndarray:
        """Values along one axis, with as many dimensions as the mesh."""
        return along(values, axis, self.ndim)[(None,) * (axis % self.ndim)]

    @cached_property
    def volumes(self) -> np.ndarray:
        """Of each cell, in those of the window."""
        return math.prod(self.row(self.axes[axis].widths, axis) for axis in self.dims)  # type: ignore[return-value]

    @cached_property
    def free(self) -> np.ndarray:
        """Whether any of each cell is outside the obstacles; just one True, if there are none."""
        return self.shares > 0

    @property
    def shares(self) -> np.ndarray:
        """How much of each is."""
        return self.coast.volumes if self.coast else np.ones((1,) * self.ndim)

    def aperture(self, axis: int, way: int) -> np.ndarray:
        """The free share of each cell's face toward the start (−1) or the end (1) of an axis."""
        if self.coast is None:
            return self.shares
        return self.coast.faces[axis][part(axis, slice(1, None) if way > 0 else slice(-1))]

    @cached_property
    def linked(self) -> list[np.ndarray]:
        """For each axis, whether paths can pass from each cell to the next."""
        found = []
        for axis in self.dims:
            inner = (np.arange(self.shape[axis]) < self.shape[axis] - 1) | self.axes[axis].wraps
            found.append(self.row(inner, axis) & (self.aperture(axis, 1) > 0))
        return found

    def from_offshore(self, values: Array) -> Array:
        """Where a cut cell's centre is blocked, a value that breaks off is replaced."""
        if self.coast is None or math.prod(values.shape) == 1:
            return values
        xp = namespace(values)
        nearest = xp.broadcast_to(values, self.shape)[self._offshore]
        return xp.where(abs(values - nearest) <= abs(nearest) / 2, values, nearest)

    @cached_property
    def _offshore(self) -> tuple[np.ndarray, ...]:
        return nearest_free(blocked_at(self.grid, self.centres))

    def layer(self, axis: int, end: int) -> "Mesh":
        """The window's first or last cells along an axis."""
        own, axes = self.axes[axis], list(self.axes)
        axes[axis] = Axis(own.low + end * (own.cells - 1) * own.spacing, own.spacing, 1, own.sides)
        return Mesh(tuple(axes), self.grid)

    def crop(self, values: Array) -> Array:
        for axis in self.dims:
            if values.shape[axis] > 1:
                values = values[part(axis, self.axes[axis].window)]
        return values
