"""The line, rectangle or box of cells on which an answer is given."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..arguments import is_count, is_number, per_axis, require
from ..arrays import Array, Coordinates
from ..formula import AXES
from ..limits import MAX_CELLS, MAX_LINE
from .boundary import OBSTACLES, SIDE_NAMES, checked_boundary, sides_of
from .nodes import Nodes, Window
from .obstacles import Obstacles, obstacles_of
from .sides import Reflecting, Side

FEWEST_CELLS = 4
_WALL = Reflecting()


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Grid:
    """A cell-centred grid: `u[i, j]` belongs to the point `(x[i], y[j])`.

    Without `y_range` it is a line, and with `z_range` a box.

    A curved surface is of second order; but of first with a matrix G or D, and where it pushes
    mass ahead of it. A value or a flux on it that depends on t is only sampled. At a wall, paths
    are reflected along Dn. Of a side's parts, the first that is true applies.

    Args:
        x_range: the window's left and right edges.
        y_range: its bottom and top edges.
        shape: the number of cells along every axis, or one for each.
        boundary: "open" (a window on the whole plane), "periodic", "reflecting" (a wall),
            "outflow" (the flow carries things out), a `Flux`, or a held value: a number, a formula,
            a function or an array along the side. A list sets each axis, or the ends of a line. A
            dict sets "left", "right", "bottom", "top", "back" and "front"; a side that it leaves
            out is open. Its key "obstacles" sets their surface, which otherwise reflects. A side
            may itself be a dict of parts, such as `{"x < 0": 1, "x >= 0": "outflow"}`.
        obstacles: a formula or a function that is true where nothing enters, and may depend on t;
            or an array that is true in whole cells. The answer is 0 inside.
        z_range: its back and front edges.
        surface: the obstacles' kind of side, as another grid's `surface` has it.
    """

    x_range: tuple[float, float]
    y_range: Any
    shape: Any
    boundary: Any
    obstacles: Any = field(default=None)
    z_range: Any = None
    surface: Side = _WALL
    solid: Obstacles | None = field(default=None, init=False)

    def __init__(
        self,
        x_range: tuple[float, float],
        y_range: Any = None,
        shape: int | tuple[int, ...] | None = None,
        boundary: Any = "open",
        obstacles: Any = None,
        *,
        z_range: Any = None,
        surface: Side = _WALL,
    ) -> None:
        if shape is None and is_count(y_range):
            y_range, shape = None, y_range
        elif is_count(y_range) and not (is_count(shape) and shape >= FEWEST_CELLS):
            # On a line, as in Grid((0, 1), 32, "periodic"), each argument comes one place sooner.
            obstacles = obstacles if isinstance(boundary, str) and boundary == "open" else boundary
            y_range, shape, boundary = None, y_range, shape
        require(z_range is None or y_range is not None, "y_range", None, "A box needs all three.")
        ranges = [x_range, *(each for each in (y_range, z_range) if each is not None)]
        cells = _checked_shape(shape, len(ranges))
        vars(self).update(y_range=None, shape=cells, obstacles=obstacles)
        for axis, edges, count in zip(AXES, ranges, cells, strict=False):
            vars(self)[f"{axis}_range"] = _checked_range(f"{axis}_range", edges, count)
        vars(self)["boundary"], named = checked_boundary(boundary, cells)
        vars(self)["surface"] = named or surface
        if named:
            remedy = "The boundary names them, so say where they are, as by 'hypot(x, y) < 0.2'."
            require(obstacles is not None, "obstacles", None, remedy)
        if obstacles is not None:
            vars(self)["solid"] = obstacles_of(obstacles, self.windows)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grid):
            return NotImplemented
        same = self.windows == other.windows and self.boundary == other.boundary
        grids, times = (self, other), [0.0, *(g.solid.t for g in (self, other) if g.solid)]
        moves = {bool(grid.solid and grid.solid.moves) for grid in grids}
        same = same and self.surface == other.surface and len(moves) == 1
        return same and all((self.at(t).blocked == other.at(t).blocked).all() for t in times)

    def __hash__(self) -> int:
        return hash((self.ranges, self.shape, self.boundary))

    def __repr__(self) -> str:
        ranges = "".join(f"{a}_range={r}, " for a, r in zip(AXES, self.ranges, strict=False))
        return f"Grid({ranges}shape={self.shape}, boundary={self.boundary})"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def ranges(self) -> tuple[tuple[float, float], ...]:
        return (self.x_range, self.y_range, self.z_range)[: self.ndim]

    @property
    def spacing(self) -> tuple[float, ...]:
        """A cell's width along each axis."""
        return tuple(window.spacing for window in self.windows)

    @property
    def x(self) -> np.ndarray:
        return self._centres(0)

    @property
    def y(self) -> np.ndarray:
        return self._centres(1)

    @property
    def z(self) -> np.ndarray:
        return self._centres(2)

    def mesh(self) -> tuple[np.ndarray, ...]:
        """Each coordinate of every cell, in the grid's shape. For a line, `(x,)`."""
        return tuple(np.meshgrid(*(window.centres for window in self.windows), indexing="ij"))

    @property
    def blocked(self) -> np.ndarray:
        """Whether each cell's centre is in an obstacle."""
        return self.solid.mask if self.solid else np.broadcast_to(False, self.shape)

    def at(self, t: float) -> "Grid":
        """The same grid, with `blocked` as it is at the time `t`, where obstacles move."""
        if not (self.solid and self.solid.moves):
            return self
        later = copy(self)
        vars(later)["solid"] = self.solid.at(t)
        vars(later).pop("_nearest_free", None)
        return later

    @cached_property
    def sides(self) -> list[tuple[Side, ...]]:
        """The lower and the upper side of each axis."""
        return [sides_of(each) for each in self.boundary]

    @property
    def named_sides(self) -> dict[str, Side]:
        """All sides by name, with the obstacles' surface."""
        sides = dict(zip(chain(*SIDE_NAMES), chain(*self.sides), strict=False))
        return sides | ({OBSTACLES: self.surface} if self.solid else {})

    @cached_property
    def windows(self) -> list[Window]:
        wraps = [pair[0].wraps for pair in self.sides]
        return list(map(Window, self.ranges, self.shape, wraps))

    def _centres(self, axis: int) -> np.ndarray:
        if axis >= self.ndim:
            raise AttributeError(f"This grid is a {KINDS[self.ndim]}, which has no {AXES[axis]}.")
        return self.windows[axis].centres

    @cached_property
    def _nearest_free(self) -> tuple[np.ndarray, ...]:
        return nearest_free(self.blocked)


KINDS = {1: "line", 2: "plane", 3: "box"}


def check_grid(grid: object) -> None:
    if not isinstance(grid, Grid):
        raise TypeError(f"grid must be a Grid, such as Grid((-1, 1), (-1, 1), 128): {grid!r}.")


def lattice(coordinates: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The points with any of each axis's coordinates, as arrays that broadcast together."""
    return np.ix_(*coordinates)


def nodes_of(grid: Grid) -> list[Nodes]:
    return [window.nodes for window in grid.windows]


def blocked_at(grid: Grid, point: Coordinates) -> np.ndarray:
    """Whether each point is in an obstacle, within the window or beyond it."""
    if grid.solid is None:
        return np.broadcast_to(False, np.broadcast(*point).shape)
    return grid.solid.hold(point)


def nearest_free(blocked: np.ndarray) -> tuple[np.ndarray, ...]:
    from scipy.ndimage import distance_transform_edt

    return tuple(distance_transform_edt(blocked, return_distances=False, return_indices=True))


def filled(values: Array, grid: Grid) -> Array:
    """`values` with the nearest free cell's in each blocked one, so that no coast is a jump."""
    return values if grid.obstacles is None else values[(..., *grid._nearest_free)]


def confined(point: Coordinates, grid: Grid) -> list[Array]:
    """The points wrapped round a periodic axis, and stopped at any side that is not open."""
    rows = list(point)
    for axis, ((low, high), (first, last)) in enumerate(zip(grid.ranges, grid.sides, strict=True)):
        if first.wraps:
            rows[axis] = low + (rows[axis] - low) % (high - low)
        elif not (first.is_open and last.is_open):
            rows[axis] = rows[axis].clip(
                None if first.is_open else low, None if last.is_open else high
            )
    return rows


def checked_points(points: Any, ndim: int, grid: Grid | None, open_too: bool) -> np.ndarray:
    """`points` as an (n, ndim) array. Each must be inside, or past a periodic or an open side."""
    array = np.asarray(points, dtype=np.float64)
    if (*point_shape(array, ndim), ndim) != array.shape and (ndim > 1 or array.ndim > 1):
        line = "On a line, give (n,): each one's x."
        row = f"({', '.join(AXES[:ndim])})" if ndim in KINDS else "state"
        remedy = line if ndim == 1 else f"Give (n, {ndim}): one {row} to a row."
        raise ValueError(f"points has shape {array.shape}. {remedy}")
    array = array.reshape(-1, ndim)
    if (wrong := ~np.isfinite(array).all(axis=1)).any():
        raise ValueError(f"The point {array[wrong][0].tolist()} is not finite. Leave it out.")
    for axis, pair in enumerate(grid.sides if grid else ()):
        low, high = grid.ranges[axis]  # type: ignore[union-attr]
        below, above = (not (side.wraps or (open_too and side.is_open)) for side in pair)
        # Allows for points that were rounded to float32.
        slack = min(1e-7 * max(abs(low), abs(high)), 1e-3 * (high - low))
        outside = (below & (array[:, axis] < low - slack)) | (
            above & (array[:, axis] > high + slack)
        )
        if outside.any():
            raise ValueError(
                f"The point {array[outside][0].tolist()} is outside the grid, where {AXES[axis]} "
                f"runs from {low:g} to {high:g}. Use a wider grid."
            )
    return array


def point_shape(points: Any, ndim: int) -> tuple[int, ...]:
    """The shape of an answer with one value for each of `points`."""
    shape = tuple(np.shape(points))
    return shape if ndim == 1 and len(shape) < 2 else shape[:-1]


def _checked_shape(shape: Any, ndim: int) -> tuple[int, ...]:
    counts = per_axis(shape, ndim)
    valid = len(counts) == ndim and all(is_count(n) and n >= FEWEST_CELLS for n in counts)
    remedy = f"Give a whole number of at least {FEWEST_CELLS}, or one for each range: {ndim} here."
    require(valid, "shape", shape, remedy)
    cells, most = tuple(map(int, counts)), MAX_LINE if ndim == 1 else MAX_CELLS
    if math.prod(cells) > most:
        raise ValueError(
            f"A grid of {' × '.join(map(str, cells))} cells is past the limit of {most:,}. Use "
            "fewer cells."
        )
    return cells


def _checked_range(name: str, edges: Any, cells: int) -> tuple[float, float]:
    pair = per_axis(edges, 2)
    valid = len(pair) == 2 and all(map(is_number, pair)) and pair[0] < pair[1]
    require(valid, name, edges, "Give (low, high): two finite numbers, the lower first.")
    low, high = map(float, pair)
    width = (high - low) / cells
    resolved = max(1e-13 * max(abs(low), abs(high)), 1e-100) < width < 1e100
    require(resolved, name, edges, "Its cells cannot be told apart. Shift or rescale the axis.")
    return low, high
