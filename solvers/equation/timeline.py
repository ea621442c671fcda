"""How finely time must be cut for the coefficients to be smooth between the cuts."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..grid import Grid
from ..grid.cells import blocked_at, plane
from ..grid.interpolation import lagrange_weights
from .transport import Problem

SCANS = 512
INSTANT = 1e-8  # of the duration: the width of a piece that holds a jump
MAX_PIECES = 20_000
_GOLDEN = (5**0.5 - 1) / 2
_PROBES = 256
_TOLERANCE = 1e-3  # of a coefficient's largest value


def smooth_pieces(
    problem: Problem, where: Grid | np.ndarray, beyond: np.ndarray | None = None, nodes: int = 3
) -> np.ndarray:
    """Rising times s, from 0 to the duration, between which the coefficients are smooth.

    A step sees them at a few times only. So they are scanned here, on a grid or at (2, n) points,
    at uneven times that no oscillation can hide between. A piece is halved until the polynomial
    through `nodes` of its times fits it. That leaves each jump alone in a piece of next to no
    width. At the further points `beyond`, the coefficients need not be finite. One that knows its
    kinks is cut at them, and needs no scan.
    """
    duration = problem.duration
    if problem.steady or problem.time_samples:
        return np.linspace(0, duration, problem.time_samples or 2)
    kinks = _known_kinks(problem)
    if not (unknown := [each for each in problem.changing if each.kinks is None]):
        return np.array([0.0, *kinks, duration])
    inner = _probes(where) if isinstance(where, Grid) else where
    x, y = inner if beyond is None else np.hstack([inner, beyond])
    count = inner.shape[1]

    def evaluate(s: float) -> np.ndarray:
        values = np.concatenate([c.sample(x, y, problem.time(s)) for c in unknown])
        if np.isfinite(values).all():
            return values
        for coefficient in unknown:
            coefficient.finite_sample(x[:count], y[:count], problem.time(s))
        return np.where(np.isfinite(values), values, 0.0)

    times = _scan_times(duration)
    scanned = np.array([evaluate(s) for s in times])
    # Values far out may be much larger, and must not hide what the inner ones do.
    peaks = np.abs(scanned).max(axis=0)
    scale = np.maximum(peaks, peaks[:, :count].max(axis=1, keepdims=True))
    at = cache(evaluate)

    def fits(start: float, end: float) -> bool:
        width = end - start
        inside = slice(*np.searchsorted(times, [start, end]))
        extra = start + width * np.array([_GOLDEN**3, _GOLDEN**0.5])
        seen = np.concatenate([scanned[inside], [evaluate(s) for s in extra]])
        places = (nodes - 1) * (np.append(times[inside], extra) - start) / width
        known = np.array([at(s) for s in np.linspace(start, end, nodes).tolist()])
        seen -= np.tensordot(np.transpose(lagrange_weights(places, nodes)), known, 1)
        size = np.maximum(scale, np.abs(known).max(axis=(0, 2))[:, None] * ~scale.any(1)[:, None])
        size = np.maximum(size, np.abs(known).max(axis=0))
        return width < INSTANT * duration or bool((np.abs(seen) <= _TOLERANCE * size).all())

    edges, pending = [0.0], [duration, *kinks[::-1]]
    while pending:
        if fits(edges[-1], pending[-1]):
            edges.append(pending.pop())
            at.cache_clear()
        else:
            pending.append((edges[-1] + pending[-1]) / 2)
        if len(edges) - len(kinks) > MAX_PIECES * min(1.0, 0.1 + 10 * edges[-1] / duration):
            raise ValueError(
                f"The coefficients change too fast near t={problem.time(edges[-1]):g}: following "
                f"them would pass the limit of {MAX_PIECES:,} pieces of time. Smooth them, "
                "shorten end_time, or set time_samples."
            )
    return np.union1d(_joined(edges, fits), kinks)


def _known_kinks(problem: Problem) -> list[float]:
    """The rising times s, short of both ends, of the frames of any coefficient."""
    kinks = [each.kinks for each in problem.changing if each.kinks is not None]
    times, least = (
        np.sort(problem.time(np.concatenate([[], *kinks]))),
        10 * INSTANT * problem.duration,
    )
    times = times[(times > least) & (times < problem.duration - least)]
    return times[np.diff(times, prepend=0) > least].tolist()


def _joined(edges: list[float], fits: Callable[[float, float], bool]) -> list[float]:
    """Closing in on a jump leaves ever shorter pieces on each side, which this joins again."""
    short = np.diff(edges) < 4 * INSTANT * edges[-1]
    near = np.convolve(np.pad(short, 28), np.ones(56), "valid") > 0  # as many as the halvings
    kept = edges[:1]
    for k in range(1, len(edges) - 1):
        if not (near[k] and fits(kept[-1], edges[k + 1])):
            kept.append(edges[k])
    return [*kept, edges[-1]]


def fewest_time_samples(problem: Problem, grid: Grid) -> int | None:
    """A `time_samples` whose cubics follow the coefficients on `grid`.

    None if that would take hundreds: the solver then does better to find its own times.
    """
    x, y = _probes(grid)

    @cache
    def at(share: float) -> np.ndarray:
        t = problem.time(share * problem.duration)
        return np.array(
            [
                each.sample(x, y, t)
                for each in (problem.velocity, problem.sigma)
                if each.depends_on_time
            ]
        )

    shares = _scan_times(1.0)
    scanned = np.array([at(share) for share in shares])
    allowed = _TOLERANCE * np.abs(scanned).max(axis=(0, 2, 3), keepdims=True)
    for count in (9, 17, 33, 65, 129, 257):
        samples = np.array([at(share) for share in np.linspace(0, 1, count)])
        position = shares * (count - 1)
        first = (np.ceil(position).astype(int) - 2).clip(0, count - 4)
        weights = lagrange_weights((position - first).reshape(-1, 1, 1, 1), 4)
        between = sum(weight * samples[first + k] for k, weight in enumerate(weights))
        if (np.abs(between - scanned) <= allowed).all():
            return count
    return None


def _probes(grid: Grid) -> np.ndarray:
    grid = plane(grid)
    # The plastic number's powers scatter points evenly over a square.
    unit = (0.5 + np.arange(_PROBES) * np.array([[0.7548776662], [0.5698402910]])) % 1
    points = np.array(grid.ranges)[:, :1] + np.diff(grid.ranges) * unit
    free = ~blocked_at(grid, *points)
    return points[:, free] if free.any() else points


def _scan_times(duration: float) -> np.ndarray:
    index = np.arange(SCANS)
    return duration * (index + 0.25 + 0.5 * (index**2 * _GOLDEN % 1)) / SCANS
