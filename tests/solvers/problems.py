"""Grids, flows and closed forms that several tests share."""

import warnings
from functools import partial

import numpy as np
from numpy import cos, exp, pi, sin
from pde_nn.solvers.jobs import Settings, TimedJob
from pde_nn.solvers.methods.task import Task
from pde_nn.solvers.methods.unsplit import Unsplit
from pde_nn.solvers.work import Work

from pde_nn import Grid, solve, solvers

SCHEMES = list(solvers.SCHEMES)
BOUNDARIES = ["open", "periodic", "reflecting", 0.5, ("periodic", 0), ("reflecting", "open")]
DISC = "hypot(x - 0.4, y) < 0.3"


def square(cells, boundary="open"):
    return Grid((-1, 1), (-1, 1), cells, boundary)


def torus(cells):
    return Grid((0, 2 * pi), (0, 2 * pi), cells, "periodic")


def staircase(grid):
    """With its obstacles as whole cells."""
    return Grid(*[*grid.ranges, None][:2], grid.shape, grid.boundary, grid.blocked)


def error(solution, exact):
    return np.abs(solution.u - exact(*solution.grid.mesh())).max()


def quietly(find, *arguments, **options):
    """For properties that hold at any resolution: the solver stops at its first comparison."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return find(*arguments, **{"effort": 1e-9} | options)


quiet_solve = partial(quietly, solve)


def task_for(equation, grid, tolerance=0.01):
    job = TimedJob(equation, grid, Settings())
    return Task(job.problem, job.ladder, job.template, tolerance, Work())


def unrefined(equation, grid, tolerance=1e-4):
    """The general method's answer on the grid's own cells."""
    task = task_for(equation, grid, tolerance)
    return Unsplit(task)(task.ladder.grid_rung).frames[-1].centres[0]


def turned_ridge(sigma):
    """The answer for F = (−y, x) and terminal exp(−x²)."""
    widening = 1 + 2 * sigma**2
    return lambda x, y: exp(-((x * cos(1) - y * sin(1)) ** 2) / widening) / widening**0.5


def random_flow(seed):
    """Smooth and of period 2, with sources, sinks and flow through every edge."""
    rows = np.random.default_rng(seed).normal(size=(2, 5))
    return lambda x, y: [a + b * sin(pi * x + d) + c * cos(pi * y + e) for a, b, c, d, e in rows]
