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

_ERASED = 0.5  # of the known values' standard deviation


def coarser_grids(grid: Grid) -> dict[int, Grid]:
    """The same window, with cells 2 and 4 times as wide."""
    nx, ny = grid.shape
    if min(nx, ny) < 4 * FEWEST_CELLS:
        raise ValueError(
            f"An error estimate needs at least {4 * FEWEST_CELLS} cells along each axis, not "
            f"{grid.shape}. Use a finer grid."
        )
    return {k: Grid(*grid.ranges, (nx // k, ny // k), grid.boundary) for k in (2, 4)}


def richardson_error(solutions: Sequence["Solution"], order: int) -> float:
    """The largest error of the first solution, from how fast three ever coarser ones part.

    The observed rate is used, since jumps and walls lower a scheme's order. It is not trusted past
    `order`.
    """
    near, far = (
        float(np.abs(_resampled(fine, coarse.grid) - to_numpy(coarse.u)).max())
        for fine, coarse in pairwise(solutions)
    )
    if near == 0:
        return 0.0
    return 1.5 * near / (min(max(far / near, 2.0), 2.0**order) - 1)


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
    ratio = math.ceil(10 * math.sqrt(numerical / physical)) / 10
    return [
        f"The {scheme.name} scheme's own numerical diffusion outweighs sigma here: it smears like "
        f"a sigma {ratio:.2g} times the one asked for. {remedy}."
    ]


def erasure_note(start: np.ndarray, exposure: np.ndarray, scheme: Scheme) -> list[str]:
    """A warning if the scheme wipes out much of the known values that σ would have left.

    The answer cannot show this, nor can coarser grids, which lose the same detail. So each wave
    in `start` is damped as it would be under the mean exposure of the cells that hold the detail.
    """
    if scheme.damping is None:
        return []
    angles = 2 * np.pi * np.fft.fftfreq(start.shape[1]), 2 * np.pi * np.fft.rfftfreq(start.shape[2])
    damping = [
        sum(2 * w * (1 - np.cos(k * along)) for k, w in enumerate(scheme.damping, 1))
        for along in angles
    ]
    for field in start:
        if (size := np.ptp(field)) <= 1e-9 * np.abs(field).max():
            continue
        waves = (field - field.mean()) / size
        by_scheme, by_sigma = [], []
        for axis in range(2):
            detail = np.diff(waves, axis=axis, prepend=waves.take([0], axis)) ** 2
            travel, spread = (exposure[:, axis] * detail).sum(axis=(1, 2)) / (detail.sum() or 1)
            by_scheme.append(np.exp(-travel * damping[axis]))
            by_sigma.append(np.exp(-spread * angles[axis] ** 2))
        power = np.abs(np.fft.rfft2(waves)) ** 2
        power[:, 1:] *= 2  # each stands for its mirror image too
        lost = np.outer(*by_sigma) * (1 - np.outer(*by_scheme))
        if (power * lost**2).sum() > _ERASED**2 * power.sum():
            return [
                f"The {scheme.name} scheme's own numerical diffusion wipes out much of the known "
                "values' detail here, which an error estimate may miss too. Use a finer grid."
            ]
    return []


def ringing_note(excess: float, scheme: Scheme) -> list[str]:
    """A warning if the answer strays well outside the range of the known values."""
    if excess < 0.1:
        return []
    remedy = "Use a finer grid" + (', or scheme="weno5"' if scheme.name == "central" else "")
    return [
        f"The {scheme.name} scheme rings here: it overshoots the range of the known values by "
        f"{excess:.0%}, which the true solution never leaves. {remedy}."
    ]
