"""Grids, flows and closed forms that several tests share."""

import warnings

import numpy as np
from numpy import cos, exp, pi, sin

from pde_nn import Grid, solve, solvers

SCHEMES = list(solvers.SCHEMES)
BOUNDARIES = ["open", "periodic", "reflecting", 0.5, ("periodic", 0), ("reflecting", "open")]
DISC = "hypot(x - 0.4, y) < 0.3"


def square(cells, boundary="open"):
    return Grid((-1, 1), (-1, 1), cells, boundary)


def torus(cells):
    return Grid((0, 2 * pi), (0, 2 * pi), cells, "periodic")


def error(solution, exact):
    return np.abs(solution.u - exact(*solution.grid.mesh())).max()


def quiet_solve(*arguments, **options):
    """For problems that are too coarse on purpose."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return solve(*arguments, **options)


def turned_ridge(sigma):
    """The answer for F = (−y, x) and terminal exp(−x²)."""
    widening = 1 + 2 * sigma**2
    return lambda x, y: exp(-((x * cos(1) - y * sin(1)) ** 2) / widening) / widening**0.5


def random_flow(seed):
    """Smooth and of period 2, with sources, sinks and flow through every edge."""
    rows = np.random.default_rng(seed).normal(size=(2, 5))
    return lambda x, y: [a + b * sin(pi * x + d) + c * cos(pi * y + e) for a, b, c, d, e in rows]
