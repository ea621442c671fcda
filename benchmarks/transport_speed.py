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
TRIES = 4
LONGEST = 10  # seconds; a longer time is extrapolated as the cube of the cells, which flatters it
TOOLS = {"pde-nn": (peers.ours, 48), "py-pde": (peers.py_pde, 96), "FiPy": (peers.fipy, 64)}


def timed(run):
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def coarsest(problem, tool, cells):
    """The coarsest grid that meets the target, its call, and a factor on that call's time."""
    tried, order = {}, 2.0
    while cells not in tried and len(tried) < TRIES:
        run, setup = timed(partial(tool, problem, cells))
        (u, seconds), exact = timed(run), problem.answer(*problem.centres(cells))
        error = np.abs(u - exact).max() / exact.max()
        if tried:
            last = list(tried.values())[-1][0]
            order = np.clip(np.log(last["error"] / error) / np.log(cells / last["cells"]), 2, 6)
        tried[cells] = {"cells": cells, "error": error, "setup_seconds": setup}, run
        needed = 4 * int(np.ceil(cells * (error / TARGET / 0.95) ** (1 / order) / 4))
        if error > TARGET and len(tried) > 1 and seconds * (needed / cells) ** 3 > LONGEST:
            row = tried[cells][0] | {"cells": needed, "measured_at": cells}
            return row, run, (needed / cells) ** 3
        if 0.8 * TARGET < error <= TARGET:
            break
        cells = int(np.clip(needed, 16, 2.5 * cells))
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
