"""Paths of dh = F dt + σ dW, and the trial cloud of them that sizes an open grid's margin."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ..arrays import Array, to_numpy
from ..grid.cells import Boundary, Grid
from ..grid.margin import Excursions
from .coefficient import Coefficient
from .transport import Problem

MAX_SPEEDUP = 16  # paths are followed until they move this much faster than any in the window
_FARTHEST = 1e6  # windows
_NOISE_GAIN = 1.3  # a thousand paths see only three deviations; more noise stands in for the tail

Drift = Callable[[np.ndarray, float], np.ndarray]


def rk4_displacement(
    drift: Drift, place: np.ndarray, k1: np.ndarray, start: float, end: float, dt: Array
) -> np.ndarray:
    """How far a step of RK4 moves `place`, where the drift at `start` is `k1`."""
    k2 = drift(place + dt / 2 * k1, (start + end) / 2)
    k3 = drift(place + dt / 2 * k2, (start + end) / 2)
    k4 = drift(place + dt * k3, end)
    return dt / 6 * (k1 + 2 * (k2 + k3) + k4)


def confined(place: np.ndarray, ranges: np.ndarray, kinds: Sequence[Boundary]) -> list[Array]:
    """(2, n) positions, wrapped round a periodic axis and stopped at a wall."""
    rows = []
    for row, (low, high), kind in zip(place, ranges, kinds, strict=True):
        if kind == "periodic":
            rows.append(low + (row - low) % (high - low))
        else:
            rows.append(row if kind == "open" else row.clip(low, high))
    return rows


@cache
def _cloud() -> np.ndarray:
    """Starting points in the unit square: its corners, its edges and, more thinly, its inside."""
    along, low, high = np.linspace(0, 1, 256), np.zeros(256), np.ones(256)
    inside = np.stack(np.meshgrid(*[(np.arange(16) + 0.5) / 16] * 2)).reshape(2, -1)
    return np.hstack([[along, low], [along, high], [low, along], [high, along], inside])


def trial_paths(problem: Problem, grid: Grid, edges: np.ndarray, stops: np.ndarray) -> Excursions:
    """Follows paths from each of the `stops` down to s = 0, in steps that cross none of `edges`.

    Positions are in windows, from the lower left corner.
    """
    rng = np.random.default_rng(0)
    corner, size, unit = np.array(grid.ranges)[:, :1], np.diff(grid.ranges), np.array([[0, 1]] * 2)
    place, starts = _cloud(), np.full(_cloud().shape[1], problem.duration)
    if len(earlier := stops[(stops > 0) & (stops < problem.duration)]):
        place = np.hstack([place, place])
        starts = np.concatenate([starts, np.resize(earlier, len(starts))])

    def sample(coefficient: Coefficient, points: np.ndarray, s: float) -> np.ndarray:
        if problem.time_samples:
            s = edges[np.abs(edges - s).argmin()]
        x, y = corner + size * confined(points, unit, grid.boundary)
        values = coefficient.sample(x, y, problem.time(s)) / size
        return np.where(np.isfinite(values), values, 0.0)  # reported when the mesh is evaluated

    def drift(points: np.ndarray, s: float) -> np.ndarray:
        return problem.sign * sample(problem.velocity, points, s)

    low, high, variance = place.copy(), place.copy(), np.zeros_like(place)
    lost = np.zeros(len(starts), bool)
    s, usual = problem.duration, 1 / problem.duration
    while s > 0 and not lost.all():
        k1 = drift(place, s)
        speed, distance = np.abs(k1).max(axis=0), np.abs(place - 0.5).max(axis=0)
        usual = speed[distance <= 0.5].max(initial=usual)
        if not problem.steady:
            usual = max(usual, np.abs(drift(_cloud()[:, ::16], s)).max())
        lost |= (speed > MAX_SPEEDUP * usual) | (distance > _FARTHEST)
        # A path may cross a tenth of the window in a step, or more when it is far away.
        rate = (speed / (0.5 + distance))[~lost].max(initial=0.0)
        longest = problem.duration / np.clip(10 * rate * problem.duration, 32, 1000)
        end = max(s - longest, edges[edges < s][-1])
        end = end if end > 1e-12 * problem.duration else 0.0
        dt = np.where(lost, 0.0, (starts - end).clip(0, s - end))
        move = rk4_displacement(drift, place, k1, s, end, dt)
        noise = np.abs(sample(problem.sigma, place, (s + end) / 2)).clip(0, 1e100) * np.sqrt(dt)
        move += _NOISE_GAIN * noise * rng.standard_normal(place.shape)
        place = (place + move).clip(-2 * _FARTHEST, 2 * _FARTHEST)
        place = np.array(confined(place, unit, grid.boundary))
        variance += noise**2
        low, high, s = np.minimum(low, place), np.maximum(high, place), end
    cells = np.array(grid.shape)[:, None]
    blur = np.sqrt(variance).clip(0, _FARTHEST) * cells
    return Excursions(np.stack([-low * cells, (high - 1) * cells], axis=1), blur, lost)


def array_notes(problem: Problem, crossed: Array) -> list[str]:
    """An array says nothing past the window. That matters unless it is level along the edge.

    `crossed[axis, side]` says whether paths leave through that open edge.
    """

    def varies(values: np.ndarray) -> bool:
        rims = [values[:, :2], values[:, -2:], values[:, :, :2], values[:, :, -2:]]
        tolerance = 2e-3 * np.ptp(values, axis=(1, 2))
        uneven = [(np.ptp(rim, axis=(1, 2)) > tolerance).any() for rim in rims]
        return bool((crossed.ravel() & uneven).any())

    return [
        f"{coefficient.name} is an array, and paths leave through an open edge along which it "
        "varies. Its edge values stand in for what lies beyond, so the answer near there is a "
        "guess. Give a formula or a function, or another boundary."
        for coefficient in problem.coefficients
        if any(varies(to_numpy(values)) for values in coefficient.arrays)
    ]
