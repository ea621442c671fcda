"""What a solve can say about its own error."""

import math
from itertools import pairwise
from typing import Protocol

import numpy as np

from ..arrays import Array, to_numpy
from ..backends.kernels import Weights
from ..equation.rates import Rates
from ..grid.cells import FEWEST_CELLS, Grid, resized
from ..grid.interpolation import lagrange_weights
from ..grid.mesh import Mesh
from ..grid.resampling import widened
from ..schemes.base import Scheme

_ERASED = 0.5  # of the known values' standard deviation
_SHARP = 0.3  # of the range, in a fourth difference: about that of a jump blurred over one cell


class Smearing(Protocol):
    """What the warnings need to know of a way of solving."""

    name: str
    dissipation: Weights | None
    smearing_remedy: str


def coarser_grids(grid: Grid) -> dict[int, Grid]:
    """The same window, with cells 2 and 4 times as wide."""
    if min(grid.shape) < 4 * FEWEST_CELLS:
        raise ValueError(
            f"An error estimate needs at least {4 * FEWEST_CELLS} cells along each axis, not "
            f"{grid.shape}. Use a finer grid."
        )
    return {k: resized(grid, tuple(n // k for n in grid.shape)) for k in (2, 4)}


def richardson_error(answers: dict[Grid, Array], order: int) -> float:
    """The largest error of the first answer, from how fast three ever coarser ones part.

    The observed rate is used, since jumps and walls lower a scheme's order. It is not trusted past
    `order`.
    """
    near, far = (
        float(np.abs(_resampled(answers[fine], coarse) - to_numpy(answers[coarse])).max())
        for fine, coarse in pairwise(answers)
    )
    if near == 0:
        return 0.0
    return 1.5 * near / (min(max(far / near, 2.0), 2.0**order) - 1)


def _resampled(answer: Array, grid: Grid) -> np.ndarray:
    """Polynomials through eight cells, so that interpolation adds next to nothing."""
    values = to_numpy(answer)
    for axis in range(2):
        cells, wanted = answer.shape[axis - 2], grid.shape[axis]
        if cells == wanted:  # across a line
            values = values.swapaxes(-1, -2)
            continue
        position = (np.arange(wanted) + 0.5) * cells / wanted - 0.5
        first = np.floor(position).astype(np.intp) - 3
        if grid.boundary[axis] != "periodic":
            first = first.clip(0, cells - 8)
        values = values.swapaxes(-1, -2)
        weights = lagrange_weights(position - first, 8)
        values = np.sum([w * values[..., (first + k) % cells] for k, w in enumerate(weights)], 0)
    return values


class RateIntegrals:
    """Rough integrals through time over the window, in cells, to weigh the scheme's smearing."""

    def __init__(self, mesh: Mesh, shape: tuple[int, int], duration: float) -> None:
        self.displacement = np.zeros((2, *shape))  # ∫ |drift| ds
        self.diffusion = np.zeros((2, *shape))  # ∫ diffusivity ds
        self._mesh, self._duration, self._until = mesh, duration, 0.0

    def extend(self, s: float, rates: Rates) -> None:
        elapsed = s - self._until
        if elapsed >= self._duration / 16 or s == self._duration:
            self.displacement += elapsed * np.abs(to_numpy(self._mesh.crop(rates.drift)))
            self.diffusion += elapsed * to_numpy(self._mesh.crop(rates.diffusivity))
            self._until = s


def smearing_note(u: np.ndarray, integrals: RateIntegrals, scheme: Smearing) -> list[str]:
    """A warning if the scheme damps the answer's own detail faster than σ does.

    Either damps at a rate set by the squared differences of u: σ by the first, and the scheme by
    those of its own order.
    """
    if scheme.dissipation is None or not integrals.diffusion.any():
        return []
    size = np.ptp(u, axis=(1, 2), keepdims=True)
    u = u / np.maximum(size, 1e-6 * np.abs(u).max() + 1e-300)

    def loss(integral: np.ndarray, order: int, axis: int) -> float:
        squares = (np.diff(u, order, axis=axis + 1) ** 2).sum(axis=0)
        cells = np.arange(squares.shape[axis]) + order // 2
        return float((integral[axis].take(cells, axis) * squares).sum())

    order, weight = len(scheme.dissipation), abs(scheme.dissipation[-1])
    numerical = sum(weight * loss(integrals.displacement, order, axis) for axis in range(2))
    physical = sum(loss(integrals.diffusion, 1, axis) for axis in range(2))
    if not 0 < physical < numerical or numerical < 1e-3 * ((u - u.mean()) ** 2).mean() * u.size:
        return []
    ratio = math.ceil(10 * math.sqrt(numerical / physical)) / 10
    return [
        f"The {scheme.name} scheme's own numerical diffusion outweighs sigma here: it smears like "
        f"a sigma {ratio:.2g} times the one asked for. {scheme.smearing_remedy}"
    ]


def erasure_note(start: np.ndarray, integrals: RateIntegrals, scheme: Smearing) -> list[str]:
    """A warning if the scheme wipes out much of the known values that σ would have left.

    The answer cannot show this, nor can coarser grids, which lose the same detail. So each wave
    in `start` is damped as it would be under the mean integrals of the cells that hold the detail.
    """
    if scheme.dissipation is None:
        return []
    angles = 2 * np.pi * np.fft.fftfreq(start.shape[1]), 2 * np.pi * np.fft.rfftfreq(start.shape[2])
    damping = [
        sum(2 * w * (1 - np.cos(k * along)) for k, w in enumerate(scheme.dissipation, 1))
        for along in angles
    ]
    for field in start:
        if (size := np.ptp(field)) <= 1e-9 * np.abs(field).max():
            continue
        waves = (field - field.mean()) / size
        by_scheme, by_sigma = [], []
        for axis in range(2):
            detail = np.diff(waves, axis=axis, prepend=waves.take([0], axis)) ** 2
            displacement, diffusion = (
                (integral[axis] * detail).sum() / (detail.sum() or 1)
                for integral in (integrals.displacement, integrals.diffusion)
            )
            by_scheme.append(np.exp(-displacement * damping[axis]))
            by_sigma.append(np.exp(-diffusion * angles[axis] ** 2))
        power = np.abs(np.fft.rfft2(waves)) ** 2
        power[:, 1:] *= 2  # each stands for its mirror image too
        lost = np.outer(*by_sigma) * (1 - np.outer(*by_scheme))
        if (power * lost**2).sum() > _ERASED**2 * power.sum():
            return [
                f"The {scheme.name} scheme's own numerical diffusion wipes out much of the known "
                "values' detail here, which an error estimate may miss too. Use a finer grid."
            ]
    return []


def sharpening_note(u: np.ndarray, start: np.ndarray, grid: Grid, ndim: int) -> list[str]:
    """A warning if smooth known values have grown detail that the cells cannot hold."""
    size = np.maximum(np.ptp(u, axis=(1, 2)), np.ptp(start, axis=(1, 2)))[:, None, None]
    size = size + 1e-6 * np.abs(u).max() + 1e-300
    for axis in (1, 2):
        if u.shape[axis] < 4 * FEWEST_CELLS:
            continue
        kinks, before = (np.abs(np.diff(each, 4, axis)) / size for each in (u, start))
        if grid.obstacles is not None:
            near = widened(grid.blocked, 2).take(range(2, u.shape[axis] - 2), axis - 1)
            kinks, before = kinks * ~near, before * ~near
        if kinks.max() > _SHARP > 2 * before.max():
            _, i, j = np.unravel_index(kinks.argmax(), kinks.shape)
            place = f"x={grid.x[i + 2 * (axis == 1)]:.3g}"
            place += f", y={grid.y[j + 2 * (axis == 2)]:.3g}" if ndim == 2 else ""
            return [
                f"The answer grows detail finer than a cell, as at {place}. Values "
                "within a few cells of such a place are rough. Use a finer grid."
            ]
    return []


def ringing_note(excess: float, scheme: Scheme) -> list[str]:
    """A warning if the answer strays well outside the range of the known values."""
    if excess < 0.1:
        return []
    return [
        f"The {scheme.name} scheme rings here: it overshoots the range of the known values by "
        f"{excess:.0%}, which the true solution never leaves. {scheme.ringing_remedy}"
    ]


def trap_note(drift: np.ndarray, diffusivity: np.ndarray, duration: float) -> list[str]:
    """A warning if paths meet head on at a jump in the drift, in a layer thinner than a cell."""
    for along, spread in ((drift[0], diffusivity[0]), (drift[1].T, diffusivity[1].T)):
        falls = -np.diff(along, axis=0)
        sudden = falls[1:-1] > 4 * np.maximum(np.abs(falls[:-2]), np.abs(falls[2:]))
        inward = np.minimum(along[1:-2], -along[2:-1])
        if (sudden & (inward > np.maximum(spread[1:-2], 1 / duration))).any():
            return [
                "Paths meet head on at a jump in velocity, and stay in a layer thinner than a "
                "cell. The answer can be far off wherever they come from. Smooth the jump over a "
                "few cells, as tanh does."
            ]
    return []
