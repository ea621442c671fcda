"""`solve` and `sweep` with no settings, against the last release: time and error in one run.

    python benchmarks/solver_default.py

Writes benchmarks/results/solver/default.json. It needs the repository's history, and uses one
thread unless OMP_NUM_THREADS says otherwise.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import stats
from solver_report import write_results

CHECKOUT, RELEASE = Path(__file__).resolve().parents[1], "085a876"
ROUNDS, BUDGET = 5, 2.0  # a solve is repeated this often, or until it has had this many seconds
# name: the cells along an axis, and the σ
WORK = {f"sweep at {n}": (n, (0, 0.05, 0.2)) for n in (128, 256, 512)} | {
    f"slider at σ = {sigma}": (128, (sigma,)) for sigma in (0, 0.01, 0.03, 0.1, 0.2, 0.5, 1)
}


def enter(root):
    sys.path.insert(0, str(root))
    import pde_nn

    assert Path(pde_nn.__file__).is_relative_to(root), f"{pde_nn.__file__} hides {root}"
    warnings.simplefilter("ignore", UserWarning)
    turn_disc(64, (0, 0.05, 0.2, 1))  # which loads the kernels


def exact_disc(sigma, x, y):
    """Under F = (−y, x) the noise stays round, so the squared distance is a noncentral χ²."""
    square = (x - 0.4 * np.cos(1)) ** 2 + (y + 0.4 * np.sin(1)) ** 2
    if sigma == 0:
        return square < 0.09
    return stats.ncx2.cdf(0.09 / sigma**2, 2, square / sigma**2)


def turn_disc(cells, sigmas):
    """The README's example. Errors are shares of the range."""
    from pde_nn import Grid, TransportEquation, sweep

    start = time.perf_counter()
    grid = Grid((-1, 1), (-1, 1), cells)
    equation = TransportEquation("-y, x", terminal="hypot(x - 0.4, y) < 0.3")
    solutions = sweep(equation, grid, sigmas, progress=False)
    seconds = time.perf_counter() - start
    answers = (exact_disc(sigma, *grid.mesh()) + 0.0 for sigma in sigmas)
    errors = [np.abs(s.u - u).max() / np.ptp(u) for s, u in zip(solutions, answers, strict=True)]
    return {"seconds": seconds, "error": max(errors)}


def race(pools, work):
    """Each version's fastest run. They take turns, so that a slow spell hurts both."""
    runs = {name: [] for name in pools}
    for _ in range(ROUNDS):
        for name, pool in pools.items():
            if sum(run["seconds"] for run in runs[name]) < BUDGET:
                runs[name].append(pool.apply(turn_disc, work))
    best = {name: min(each, key=lambda run: run["seconds"]) for name, each in runs.items()}
    return best | {"ratio": best["now"]["seconds"] / best[RELEASE]["seconds"]}


def main(folder):
    command = ["git", "-C", CHECKOUT, "archive", RELEASE, "pde_nn", "solvers"]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    context, results = multiprocessing.get_context("spawn"), {}
    with (
        context.Pool(1, enter, (Path(folder),)) as then,
        context.Pool(1, enter, (CHECKOUT,)) as now,
    ):
        for name, work in WORK.items():
            results[name] = race({RELEASE: then, "now": now}, work)
            print(name, results[name], flush=True)
    write_results("default", results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
