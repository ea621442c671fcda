"""Two versions of the package side by side, each in a process of its own."""

import multiprocessing
import os
import subprocess
import sys
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from solver_flows import FLOWS, NETWORK_WINDOW

CHECKOUT = Path(__file__).resolve().parents[1]


def unpack(commit, folder):
    command = ["git", "-C", CHECKOUT, "archive", commit, "pde_nn", "solvers"]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return Path(folder)


class Side:
    """Runs the jobs below with the package that lies in `root`."""

    def __init__(self, root):
        self.root, self.pool = root, None
        self.environment = {**os.environ, "PYTHONPATH": str(root)}

    def run(self, job, *arguments, limit=None, **options):
        """The job's result, or None if it is stopped after `limit` seconds."""
        if self.pool is None:
            self.pool = multiprocessing.get_context("spawn").Pool(1)
            self.pool.apply(_enter, (self.root,))
        try:
            return self.pool.apply_async(job, arguments, options).get(limit)
        except multiprocessing.TimeoutError:
            return self.close()

    def close(self):
        if self.pool:
            self.pool.terminate()
        self.pool = None


def _enter(root):
    sys.path.insert(0, str(root))
    import pde_nn

    assert Path(pde_nn.__file__).is_relative_to(root), f"{pde_nn.__file__} hides {root}"


def _timed(call, points=None):
    """`call` gives a list of solutions. A run that compiles, loads or imports is not warm."""
    from numba.core import event

    compiling, modules = [], len(sys.modules)
    with (
        warnings.catch_warnings(record=True) as caught,
        event.install_timer("numba:compiler_lock", compiling.append),
    ):
        warnings.simplefilter("always")
        start = time.perf_counter()
        solutions = call()
        seconds = time.perf_counter() - start
    return {
        "seconds": seconds,
        "warm": sum(compiling) <= seconds / 100 and len(sys.modules) == modules,
        "u": [_first_field(each, points) for each in solutions],
        "scheme": [each.scheme for each in solutions],
        "steps": [int(each.steps) for each in solutions],
        "warnings": sorted({str(each.message) for each in caught}),
    }


def _first_field(solution, points):
    if points is not None:
        return solution(points)[:, :1]
    return solution.u if solution.u.ndim == 2 else solution.u[0]


def solve_flow(name, cells, sigmas=None):
    """One solve, or a sweep if there are several σ. The grid and the equation are made anew."""
    from pde_nn import Grid, TransportEquation, solve, sweep

    flow = FLOWS[name]
    sigmas = sigmas or [flow.sigma]

    def call():
        grid = Grid(flow.window, flow.window, cells, flow.boundary)
        equation = TransportEquation(flow.velocity, sigmas[0], terminal=flow.terminal)
        return sweep(equation, grid, sigmas) if len(sigmas) > 1 else [solve(equation, grid)]

    return _timed(call)


def train_network(folder):
    import pde_nn

    data = pde_nn.load_dataset("moons", seed=0)
    pde_nn.train(data, model="continuous", method="pde+", seed=0, out=folder, progress=False)


@cache
def load_network(folder):
    import pde_nn

    return pde_nn.load(folder)


def follow_network(folder, points):
    """The first field at `points` along paths, which share no stencil with the grid."""
    from pde_nn import as_equation, feynman_kac

    estimate = feynman_kac(as_equation(load_network(folder)), points, paths=1000, steps=32, seed=0)
    return np.asarray(estimate.value)[:, 0], np.asarray(estimate.standard_error)[:, 0]


def solve_network(folder, cells, points=None, **options):
    from pde_nn import Grid, as_equation, solve

    model, grid = load_network(folder), Grid(*NETWORK_WINDOW, cells)
    return _timed(lambda: [solve(as_equation(model), grid, **options)], points)
