"""The rectangle of cells on which an answer is given."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..arguments import is_count, is_number, per_axis, require
from ..limits import MAX_CELLS

Boundary: TypeAlias = str | float
BOUNDARIES = ("open", "periodic", "reflecting")
FEWEST_CELLS = 4


@dataclass(frozen=True, init=False)
class Grid:
    """A cell-centred grid: `u[i, j]` belongs to the point `(x[i], y[j])`.

    Args:
        x_range: the window's left and right edges.
        y_range: its bottom and top edges.
        shape: the number of cells along both axes, or (nx, ny).
        boundary: "open" (a window on the whole plane), "periodic", "reflecting" (no slope across
            the edge), or a number, the Dirichlet value there. A pair sets each axis.
    """

    x_range: tuple[float, float]
    y_range: tuple[float, float]
    shape: tuple[int, int]
    boundary: tuple[Boundary, Boundary]

    def __init__(
        self,
        x_range: tuple[float, float],
        y_range: tuple[float, float],
        shape: int | tuple[int, int],
        boundary: Boundary | tuple[Boundary, Boundary] = "open",
    ) -> None:
        nx, ny = _checked_shape(shape)
        object.__setattr__(self, "x_range", _checked_range("x_range", x_range, nx))
        object.__setattr__(self, "y_range", _checked_range("y_range", y_range, ny))
        object.__setattr__(self, "shape", (nx, ny))
        object.__setattr__(self, "boundary", _checked_boundary(boundary))

    @property
    def ranges(self) -> tuple[tuple[float, float], tuple[float, float]]:
        return self.x_range, self.y_range

    @property
    def spacing(self) -> tuple[float, float]:
        """A cell's width along x and along y."""
        (left, right), (bottom, top) = self.ranges
        return (right - left) / self.shape[0], (top - bottom) / self.shape[1]

    @property
    def x(self) -> np.ndarray:
        return self.x_range[0] + (np.arange(self.shape[0]) + 0.5) * self.spacing[0]

    @property
    def y(self) -> np.ndarray:
        return self.y_range[0] + (np.arange(self.shape[1]) + 0.5) * self.spacing[1]

    def mesh(self) -> tuple[np.ndarray, np.ndarray]:
        """The x and the y of every cell, each of shape (nx, ny)."""
        x, y = np.meshgrid(self.x, self.y, indexing="ij")
        return x, y


def checked_points(points: Any, grid: Grid | None, endless: tuple[str, ...]) -> np.ndarray:
    """`points` as an (n, 2) array. Each must lie inside the grid, but along `endless` axes."""
    array = np.asarray(points, dtype=np.float64)
    if array.ndim == 0 or array.shape[-1] != 2:
        raise ValueError(f"points has shape {array.shape}. Give (n, 2): one (x, y) to a row.")
    array = array.reshape(-1, 2)
    wrong = ~np.isfinite(array).all(axis=1)
    if wrong.any():
        raise ValueError(f"The point {array[wrong][0].tolist()} is not finite. Leave it out.")
    for axis, (low, high) in enumerate(grid.ranges if grid else ()):
        # Allows for points that were rounded to float32.
        slack = min(1e-7 * max(abs(low), abs(high)), 1e-3 * (high - low))
        outside = (array[:, axis] < low - slack) | (array[:, axis] > high + slack)
        if grid and grid.boundary[axis] not in endless and outside.any():
            raise ValueError(
                f"The point {array[outside][0].tolist()} is outside the grid, where {'xy'[axis]} "
                f"runs from {low:g} to {high:g}. Use a wider grid."
            )
    return array


def _checked_shape(shape: Any) -> tuple[int, int]:
    counts = per_axis(shape)
    valid = len(counts) == 2 and all(is_count(n) and n >= FEWEST_CELLS for n in counts)
    require(valid, "shape", shape, f"Give a whole number of at least {FEWEST_CELLS}, or two.")
    nx, ny = map(int, counts)
    if nx * ny > MAX_CELLS:
        raise ValueError(
            f"A grid of {nx} × {ny} cells is past the limit of {MAX_CELLS:,} (4096 × 4096). "
            "Use fewer cells."
        )
    return nx, ny


def _checked_range(name: str, edges: Any, cells: int) -> tuple[float, float]:
    pair = per_axis(edges)
    valid = len(pair) == 2 and all(map(is_number, pair)) and pair[0] < pair[1]
    require(valid, name, edges, "Give (low, high): two finite numbers, the lower first.")
    low, high = map(float, pair)
    width = (high - low) / cells
    resolved = max(1e-13 * max(abs(low), abs(high)), 1e-100) < width < 1e100
    require(resolved, name, edges, "Its cells cannot be told apart. Shift or rescale the axis.")
    return low, high


def _checked_boundary(boundary: Any) -> tuple[Boundary, ...]:
    pair = per_axis(boundary)
    known = all(is_number(kind) or (isinstance(kind, str) and kind in BOUNDARIES) for kind in pair)
    remedy = f"Choose from: {', '.join(BOUNDARIES)}, or a Dirichlet value. A pair sets each axis."
    require(known and len(pair) == 2, "boundary", boundary, remedy)
    return tuple(str(kind) if isinstance(kind, str) else float(kind) for kind in pair)
