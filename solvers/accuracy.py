"""What a solve can say about its own error."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from .arrays import to_numpy
from .grid import FEWEST_CELLS, Grid
from .interpolation import lagrange_weights
from .stencils import Scheme

if TYPE_CHECKING:
    from .solution import Solution


def coarser_grids(grid: Grid) -> list[Grid]:
    """The same window with half and a quarter of the cells along each axis."""
    nx, ny = grid.shape
    if min(nx, ny) < 4 * FEWEST_CELLS:
        raise ValueError(
            f"An error estimate needs at least {4 * FEWEST_CELLS} cells along each axis, not "
            f"{grid.shape}. Use a finer grid."
        )
    return [Grid(*grid.ranges, (nx // k, ny // k), grid.boundary) for k in (2, 4)]


def richardson_error(solutions: Sequence["Solution"], order: int) -> float:
    """The largest error of the first solution, from how fast three ever coarser ones part.

    The observed rate is used, since jumps, walls and time steps all lower a scheme's order. It is
    not trusted past fourth order.
    """
    near, far = (
        float(np.abs(_resampled(fine, coarse.grid) - to_numpy(coarse.u)).max())
        for fine, coarse in pairwise(solutions)
    )
    if near == 0:
        return 0.0
    return 1.5 * near / (min(max(far / near, 2.0), 2.0 ** min(order, 4)) - 1)


def _resampled(solution: "Solution", grid: Grid) -> np.ndarray:
    """Polynomials through eight cells, so that interpolation adds next to nothing."""
    values = to_numpy(solution.u)
    for axis in range(2):
        cells, wanted = solution.grid.shape[axis], grid.shape[axis]
        position = (np.arange(wanted) + 0.5) * cells / wanted - 0.5
        first = np.floor(position).astype(np.intp) - 3
        if grid.boundary[axis] != "periodic":
            first = first.clip(0, cells - 8)
        values = values.swapaxes(-1, -2)
        weights = lagrange_weights(position - first, 8)
        values = np.sum([w * values[..., (first + k) % cells] for k, w in enumerate(weights)], 0)
    return values


def smearing_note(u: np.ndarray, exposure: np.ndarray, scheme: Scheme) -> list[str]:
    """A warning if the scheme damps the answer's own detail faster than σ does.

    `exposure` holds ∫|drift| ds and ∫spread ds, in cells. Either damps at a rate set by the
    squared differences of u: σ by the first, and the scheme by those of its own order.
    """
    travel, spread = exposure
    if scheme.damping is None or not spread.any():
        return []
    radius, numerical, physical = scheme.radius, 0.0, 0.0
    size = np.ptp(u, axis=(1, 2), keepdims=True)
    u = u / np.maximum(size, 1e-6 * np.abs(u).max() + 1e-300)
    for axis in range(2):
        for total, count, weight in ((travel, radius, abs(scheme.damping[-1])), (spread, 1, 1.0)):
            squares = (np.diff(u, count, axis=axis + 1) ** 2).sum(axis=0)
            cells = np.arange(squares.shape[axis]) + count // 2
            loss = weight * float((total[axis].take(cells, axis) * squares).sum())
            if total is travel:
                numerical += loss
            else:
                physical += loss
    if not 0 < physical < numerical or numerical < 1e-3 * ((u - u.mean()) ** 2).mean() * u.size:
        return []
    remedy = "Use a finer grid" + (', or scheme="weno5"' if scheme.name == "upwind" else "")
    return [
        f"The {scheme.name} scheme's own numerical diffusion outweighs sigma here: it smears like "
        f"a sigma {math.sqrt(numerical / physical):.2g} times the one asked for. {remedy}."
    ]


def ringing_note(excess: float, scheme: Scheme) -> list[str]:
    """A warning if the answer strays well outside the range of the known values."""
    if excess < 0.1:
        return []
    remedy = "Use a finer grid" + (', or scheme="weno5"' if scheme.name == "central" else "")
    return [
        f"The {scheme.name} scheme rings here: it overshoots the range of the known values by "
        f"{excess:.0%}, which the true solution never leaves. {remedy}."
    ]
