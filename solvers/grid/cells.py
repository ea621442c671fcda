"""The rectangle of cells, or the line of them, on which an answer is given."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np

from ..arguments import is_count, is_number, per_axis, require
from ..arrays import Array, namespace
from ..limits import MAX_CELLS, MAX_LINE
from .edges import Boundary, Held, Side, checked_boundary, sides_of
from .labelled import is_labelled
from .obstacles import Obstacles

FEWEST_CELLS = 4


@dataclass(frozen=True, init=False, eq=False)
class Grid:
    """A cell-centred grid: `u[i, j]` belongs to the point `(x[i], y[j])`.

    Without `y_range` it is a line, and `u[i]` belongs to `x[i]`.

    Args:
        x_range: the window's left and right edges.
        y_range: its bottom and top edges.
        shape: the number of cells along both axes, or (nx, ny).
        boundary: "open" (a window on the whole plane), "periodic", "reflecting" (a wall),
            "outflow" (the flow carries things out), or a held value: a number, a formula, a
            function or an array along the side. A pair sets each axis, or the ends of a line. A
            dict sets "left", "right", "bottom" and "top"; a side that it leaves out is open.
        obstacles: a formula, a function or an array that is true in the cells that nothing
            enters. Their faces are reflecting walls, and the answer is 0 inside.
    """

    x_range: tuple[float, float]
    y_range: Any
    shape: Any
    boundary: Any
    obstacles: Any = field(default=None, repr=False)

    def __init__(
        self,
        x_range: tuple[float, float],
        y_range: Any = None,
        shape: int | tuple[int, ...] | None = None,
        boundary: Any = "open",
        obstacles: Any = None,
    ) -> None:
        if shape is None and is_count(y_range):
            y_range, shape = None, y_range
        elif is_count(y_range) and not is_count(shape) and boundary == "open":
            y_range, shape, boundary = None, y_range, shape  # Grid((0, 1), 32, "periodic")
        cells = _checked_shape(shape, 1 if y_range is None else 2)
        vars(self).update(
            x_range=_checked_range("x_range", x_range, cells[0]),
            y_range=None if y_range is None else _checked_range("y_range", y_range, cells[1]),
            shape=cells,
            boundary=checked_boundary(boundary, cells),
            obstacles=obstacles,
        )
        if obstacles is not None:
            vars(self)["_walls"] = Obstacles(
                obstacles, self.ranges, cells, [k == "periodic" for k in self.boundary]
            )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grid):
            return NotImplemented
        same = (self.ranges, self.shape, self.boundary) == (
            other.ranges,
            other.shape,
            other.boundary,
        )
        return same and np.array_equal(self.blocked, other.blocked)

    def __hash__(self) -> int:
        return hash((self.ranges, self.shape, self.boundary))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def ranges(self) -> tuple[tuple[float, float], ...]:
        return (self.x_range, self.y_range)[: self.ndim]

    @property
    def spacing(self) -> tuple[float, ...]:
        """A cell's width along x and along y."""
        pairs = zip(self.ranges, self.shape, strict=True)
        return tuple((high - low) / cells for (low, high), cells in pairs)

    @property
    def x(self) -> np.ndarray:
        return self.x_range[0] + (np.arange(self.shape[0]) + 0.5) * self.spacing[0]

    @property
    def y(self) -> np.ndarray:
        if self.ndim == 1:
            raise AttributeError("This grid is a line, which has no y.")
        return self.y_range[0] + (np.arange(self.shape[1]) + 0.5) * self.spacing[1]

    def mesh(self) -> tuple[np.ndarray, ...]:
        """The x and the y of every cell, each of shape (nx, ny). For a line, `(x,)`."""
        return (self.x,) if self.ndim == 1 else tuple(np.meshgrid(self.x, self.y, indexing="ij"))

    @property
    def blocked(self) -> np.ndarray:
        """Whether each cell is in an obstacle."""
        return (
            np.broadcast_to(False, self.shape)
            if self.obstacles is None
            else vars(self)["_walls"].mask
        )

    @cached_property
    def _plane(self) -> "Grid":
        if self.ndim == 2:
            return self
        across = 0.0, FEWEST_CELLS * self.spacing[0]
        shape = self.shape[0], FEWEST_CELLS
        obstacles = None if self.obstacles is None else vars(self)["_walls"].at
        ends = tuple(_across(side) for side in sides_of(self.boundary[0]))
        return Grid(self.x_range, across, shape, (ends, "periodic"), obstacles)

    @cached_property
    def _nearest_free(self) -> tuple[np.ndarray, ...]:
        from scipy.ndimage import distance_transform_edt

        return tuple(
            distance_transform_edt(self.blocked, return_distances=False, return_indices=True)
        )


def plane(grid: Grid) -> Grid:
    """The grid that solvers work on. A line becomes a thin periodic strip, level across."""
    return grid._plane


def as_given(values: Array, grid: Grid) -> Array:
    """Values on the `plane` of a grid, in that grid's own shape."""
    return values if grid.ndim == 2 else values[..., 0] + 0


def on_plane(values: Array, grid: Grid) -> Array:
    return values if grid.ndim == 2 else namespace(values).stack([values] * FEWEST_CELLS, -1)


def sides(grid: Grid) -> list[tuple[Side, Side]]:
    return [sides_of(each) for each in grid.boundary]


def is_open(grid: Grid) -> bool:
    return any("open" in pair for pair in sides(grid))


def is_plain(grid: Grid) -> bool:
    """Whether it has no obstacle, and each axis has one of the simple kinds of edge."""
    kinds: tuple[Boundary, ...] = grid.boundary
    return grid.obstacles is None and not any(isinstance(k, tuple) or k == "outflow" for k in kinds)


def blocked_at(grid: Grid, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether each point is in an obstacle, within the window or beyond it."""
    return (
        np.broadcast_to(False, x.shape) if grid.obstacles is None else vars(grid)["_walls"].at(x, y)
    )


def covered(grid: Grid, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The same for the obstacles as they were given, before they became whole cells."""
    return vars(grid)["_walls"].cover(x, y)


def filled(values: Array, grid: Grid) -> Array:
    """`values` with the nearest free cell's in each blocked one, so that no coast is a jump."""
    return values if grid.obstacles is None else values[(..., *grid._nearest_free)]


def resized(grid: Grid, shape: tuple[int, ...]) -> Grid:
    """The same window, edges and obstacles, with another number of cells."""

    def side(given: Side, cells: int) -> Side:
        if not _is_array(given) or given.given.ndim == 0 or grid.ndim == 1:
            return given
        nearest = (np.arange(cells) + 0.5) * given.given.shape[-1] / cells
        return Held(given.given[..., nearest.astype(int)])

    alongs = (shape[1], shape[0]) if grid.ndim == 2 else (1,)
    pairs = [
        tuple(side(each, n) for each in pair) for pair, n in zip(sides(grid), alongs, strict=True)
    ]
    asked = grid.obstacles is None or isinstance(grid.obstacles, str) or callable(grid.obstacles)
    obstacles = grid.obstacles if asked else vars(grid)["_walls"].at
    return Grid(grid.x_range, grid.y_range, shape, pairs, obstacles)


def checked_points(
    points: Any, grid: Grid | None, endless: tuple[str, ...], ndim: int | None = None
) -> np.ndarray:
    """`points` as an (n, 2) array, with y = 0 on a line.

    Each must lie inside the grid, or beyond a side whose kind is among `endless`.
    """
    array = np.asarray(points, dtype=np.float64)
    if (grid.ndim if grid else ndim) == 1:
        if array.ndim > 1 and array.shape[-1] != 1:
            raise ValueError(f"points has shape {array.shape}. On a line, give (n,): each one's x.")
        array = np.stack([array.ravel(), np.zeros(array.size)], 1)
    if array.ndim == 0 or array.shape[-1] != 2:
        raise ValueError(f"points has shape {array.shape}. Give (n, 2): one (x, y) to a row.")
    array = array.reshape(-1, 2)
    shown = array[:, : grid.ndim if grid else ndim]
    wrong = ~np.isfinite(array).all(axis=1)
    if wrong.any():
        raise ValueError(f"The point {shown[wrong][0].tolist()} is not finite. Leave it out.")
    for axis, ((low, high), kinds) in enumerate(
        zip(grid.ranges, sides(grid), strict=True) if grid else ()
    ):
        # Allows for points that were rounded to float32.
        slack = min(1e-7 * max(abs(low), abs(high)), 1e-3 * (high - low))
        outside = (array[:, axis] < low - slack) & (kinds[0] not in endless)
        outside |= (array[:, axis] > high + slack) & (kinds[1] not in endless)
        if outside.any():
            raise ValueError(
                f"The point {shown[outside][0].tolist()} is outside the grid, where {'xy'[axis]} "
                f"runs from {low:g} to {high:g}. Use a wider grid."
            )
    return array


def point_shape(points: Any, ndim: int) -> tuple[int, ...]:
    """The shape of an answer with one value for each of `points`."""
    shape = tuple(np.shape(points))
    return shape if ndim == 1 and len(shape) < 2 else shape[:-1]


def _is_array(side: Side) -> TypeGuard[Held]:
    return isinstance(side, Held) and hasattr(side.given, "ndim") and not is_labelled(side.given)


def _across(side: Side) -> Side:
    if not _is_array(side) or side.given.ndim == 0:
        return side
    values = side.given[..., 0] if side.given.shape[-1] == 1 else side.given
    return Held(namespace(values).stack([values] * FEWEST_CELLS, -1))


def _checked_shape(shape: Any, ndim: int) -> tuple[int, ...]:
    counts = (shape,) if ndim == 1 and not isinstance(shape, tuple | list) else per_axis(shape)
    valid = len(counts) == ndim and all(is_count(n) and n >= FEWEST_CELLS for n in counts)
    more = ", or two" if ndim == 2 else ". For a plane, also give y_range"
    require(valid, "shape", shape, f"Give a whole number of at least {FEWEST_CELLS}{more}.")
    cells = tuple(map(int, counts))
    most, as_square = (MAX_CELLS, " (4096 × 4096)") if ndim == 2 else (MAX_LINE, "")
    if math.prod(cells) > most:
        raise ValueError(
            f"A grid of {' × '.join(map(str, cells))} cells is past the limit of {most:,}"
            f"{as_square}. Use fewer cells."
        )
    return cells


def _checked_range(name: str, edges: Any, cells: int) -> tuple[float, float]:
    pair = per_axis(edges)
    valid = len(pair) == 2 and all(map(is_number, pair)) and pair[0] < pair[1]
    require(valid, name, edges, "Give (low, high): two finite numbers, the lower first.")
    low, high = map(float, pair)
    width = (high - low) / cells
    resolved = max(1e-13 * max(abs(low), abs(high)), 1e-100) < width < 1e100
    require(resolved, name, edges, "Its cells cannot be told apart. Shift or rescale the axis.")
    return low, high
