"""Time to an error of 1e-3 for pde-nn, py-pde and FiPy, on one thread in float64.

    pip install -e ".[benchmarks]"
    python benchmarks/transport_speed.py

Writes benchmarks/results/solver/transport.json.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import time
import warnings
from functools import partial
from importlib.metadata import version

import numpy as np
import transport_peers as peers
from solver_report import write_results

TARGET = 1e-3  # the largest error, as a share of the answer's peak
ROUNDS, BUDGET = 7, 1.0  # a solve is repeated this often, or until it has had this many seconds
FIRST_CELLS, TRIES = 48, 6
LONGEST = 4.0  # seconds; past this the time is extrapolated, as each cell and step costs the same
# name: the tool, and the power of the cells along a side that its time grows as, at the least
TOOLS = {
    "pde-nn": (peers.ours, 3),
    "py-pde, Euler": (partial(peers.py_pde, method="euler"), 4),
    "py-pde, RK4": (partial(peers.py_pde, method="rk4"), 3),
    "FiPy": (peers.fipy, 3),
}


def timed(run):
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def coarsest(problem, tool, power):
    """The coarsest grid that meets the target, to within a few cells, and the call that solves it."""
    tried, cells, order = {}, FIRST_CELLS, 2.0
    while cells not in tried and len(tried) < TRIES:
        run, setup = timed(partial(tool, problem, cells))
        (u, seconds), exact = timed(run), problem.answer(*problem.centres(cells))
        error = np.abs(u - exact).max() / exact.max()
        if tried:
            last = list(tried.values())[-1][0]
            order = np.clip(np.log(last["error"] / error) / np.log(cells / last["cells"]), 2, 6)
        tried[cells] = {"cells": cells, "error": error, "setup_seconds": setup}, run
        needed = 4 * int(np.ceil(cells * (error / TARGET) ** (1 / order) / 4))
        if error > TARGET and len(tried) > 1 and seconds * (needed / cells) ** power > LONGEST:
            row = tried[cells][0] | {"cells": needed, "measured_at": cells}
            return row, run, (needed / cells) ** power
        if 0.8 * TARGET < error <= TARGET:
            break
        cells = int(np.clip(needed, 16, 3 * cells))
    return *tried[min(n for n in tried if tried[n][0]["error"] <= TARGET)], 1.0


def measure(problem):
    """Every solve takes its turn in each round, so that a busy spell hurts all alike."""
    found = {name: coarsest(problem, *tool) for name, tool in TOOLS.items()}
    seconds = {name: [] for name in found}
    for _ in range(ROUNDS):
        for name, (_, run, _) in found.items():
            if sum(seconds[name]) < BUDGET:
                seconds[name].append(timed(run)[1])
    rows = {name: row | {"seconds": k * min(seconds[name])} for name, (row, _, k) in found.items()}
    ours, *others = (row["seconds"] for row in rows.values())
    print(problem.name, f"{ours / min(others):.3g} × the faster peer", *rows.items(), sep="\n  ")
    return {"over_the_faster_peer": ours / min(others), **rows}


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    versions = {name: version(name) for name in ("numba", "py-pde", "fipy")}
    results = {problem.name: measure(problem) for problem in peers.PROBLEMS}
    write_results("transport", {"target_error": TARGET, "versions": versions, **results})
