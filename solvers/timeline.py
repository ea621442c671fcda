"""Finds the stretches of time over which the coefficients are smooth enough for one step."""

from functools import cache

import numpy as np

from .equation import Problem
from .grid import Grid
from .interpolation import lagrange_weights

SCANS = 512
MAX_PIECES = 20_000
_GOLDEN = (5**0.5 - 1) / 2
_PROBES = 256


def smooth_pieces(
    problem: Problem, grid: Grid | None, points: np.ndarray | None = None
) -> np.ndarray:
    """Rising times s, from 0 to the duration, between which the coefficients are near parabolas.

    A step sees them at its ends and its middle only. So they are scanned here, on the grid or at
    (2, n) `points`, at uneven times that no oscillation can hide between. A piece is halved until
    it fits, which also closes in on any jump.
    """
    duration = problem.duration
    if problem.steady or problem.time_samples:
        return np.linspace(0, duration, problem.time_samples or 2)
    if points is None:
        assert grid is not None
        # The plastic number's powers spread points evenly over a square.
        unit = (0.5 + np.arange(_PROBES) * np.array([[0.7548776662], [0.5698402910]])) % 1
        points = np.array(grid.ranges)[:, :1] + np.diff(grid.ranges) * unit
    x, y = points
    changing = [c for c in (problem.velocity, problem.sigma) if c.depends_on_time]

    def evaluate(s: float) -> np.ndarray:
        samples = [coefficient.sample(x, y, problem.time(s)) for coefficient in changing]
        for coefficient, values in zip(changing, samples, strict=True):
            coefficient.refuse(values, ~np.isfinite(values), x, y, problem.time(s))
        return np.concatenate(samples)

    index = np.arange(SCANS)
    times = duration * (index + 0.25 + 0.5 * (index**2 * _GOLDEN % 1)) / SCANS
    scanned = np.array([evaluate(s) for s in times])
    scale = np.abs(scanned).max(axis=(0, 2))[:, None]
    at = cache(evaluate)

    def fits(start: float, end: float) -> bool:
        width = end - start
        inside = slice(*np.searchsorted(times, [start, end]))
        extra = start + width * np.array([_GOLDEN**3, _GOLDEN**0.5])
        seen = np.concatenate([scanned[inside], [evaluate(s) for s in extra]])
        weights = lagrange_weights(2 * (np.append(times[inside], extra) - start) / width, 3)
        nodes = np.array([at(start), at((start + end) / 2), at(end)])
        miss = np.abs(seen - np.tensordot(np.transpose(weights), nodes, 1))
        size = np.maximum(scale, np.abs(nodes).max(axis=(0, 2))[:, None])
        return width < 1e-8 * duration or bool((miss <= 1e-3 * size).all())

    edges, pending = [0.0], [duration]
    while pending:
        if fits(edges[-1], pending[-1]):
            edges.append(pending.pop())
            at.cache_clear()
        else:
            pending.append((edges[-1] + pending[-1]) / 2)
        if len(edges) > MAX_PIECES * min(1.0, 0.1 + 10 * edges[-1] / duration):
            raise ValueError(
                f"The coefficients change too fast near t={problem.time(edges[-1]):g}: following "
                f"them would pass the limit of {MAX_PIECES:,} pieces of time. Smooth them, "
                "shorten end_time, or set time_samples."
            )
    return np.array(edges)
