"""What the grid solver costs: to start, under a large σ, on all cores, and in memory.

    python benchmarks/solver_scaling.py

Writes scaling.json in benchmarks/results/solver/.
"""

import os
import statistics
import subprocess
import sys
import time
import tracemalloc
import warnings
from functools import partial

from solver_report import write_results

from pde_nn import Grid, TransportEquation, solve, sweep

CORES = os.cpu_count()
WAVES = "sin(2*pi*x) * cos(2*pi*y)"
LARGE_SIGMAS = {
    "constant": 1,
    "varies in space": "1 + 0.3 * sin(2*pi*x) * cos(2*pi*y)",
    "varies in space and time": "1 + 0.3 * sin(2*pi*x + t) * cos(2*pi*y)",
    "jumps from 0 to 1": "hypot(x - 0.5, y - 0.5) < 0.3",
}
FIRST_SOLVE = """
import pde_nn
equation = pde_nn.TransportEquation("-y, x", 0.1, terminal="exp(-x^2)")
pde_nn.solve(equation, pde_nn.Grid((-1, 1), (-1, 1), 128, {!r}))
print(flush=True)
"""


def unit_square(cells, boundary="periodic"):
    return Grid((0, 1), (0, 1), cells, boundary)


def fastest(sides, rounds):
    """Each side's least (wall, CPU) seconds. They take turns; the first round also compiles."""
    times = {name: [] for name in sides}
    for _ in range(rounds):
        for name, run in sides.items():
            wall, cpu = time.perf_counter(), time.process_time()
            run()
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {name: min(values) for name, values in times.items()}


def first_solution():
    """From starting Python to having the answer. The first run is left out: it fills the cache."""
    results = {}
    for boundary in ("periodic", "open"):
        command, seconds = [sys.executable, "-c", FIRST_SOLVE.format(boundary)], []
        for _ in range(6):
            start = time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
                child.stdout.readline()
                seconds.append(round(time.perf_counter() - start, 3))
            if child.returncode:
                raise subprocess.CalledProcessError(child.returncode, command)
        results[boundary] = {"median_seconds": statistics.median(seconds[1:]), "each": seconds[1:]}
    return results


def large_sigma():
    """At 256² and unit speed, on one thread."""
    results = {}
    for scheme, boundary in (("weno5", "periodic"), ("weno5", "open"), ("central", "periodic")):
        sides = {
            name: partial(
                solve,
                TransportEquation((1, 0), sigma, terminal=WAVES),
                unit_square(256, boundary),
                scheme,
                threads=1,
            )
            for name, sigma in {"zero": 0, **LARGE_SIGMAS}.items()
        }
        times = fastest(sides, 2)
        results[f"{scheme}, {boundary}"] = {
            name: {"seconds": round(wall, 3), "ratio": round(wall / times["zero"][0], 2)}
            for name, (wall, _) in times.items()
        }
    return results


def cores():
    short = TransportEquation((1, 0), 0.01, terminal=WAVES, end_time=0.02)
    whole = TransportEquation((1, 0), terminal=WAVES)
    jobs = {
        "weno5, 1024²": partial(solve, short, unit_square(1024)),
        "central, 1024²": partial(solve, short, unit_square(1024), "central"),
        "sweep of 8, 128²": partial(sweep, whole, unit_square(128), [k / 100 for k in range(8)]),
    }
    results = {}
    for name, job in jobs.items():
        times = fastest({n: partial(job, threads=n) for n in (1, CORES)}, 3)
        (alone, _), (shared, cpu) = times[1], times[CORES]
        results[name] = {
            "one_thread_seconds": round(alone, 3),
            "all_threads_seconds": round(shared, 3),
            "speed_up": round(alone / shared, 2),
            "cores_busy": round(cpu / shared, 2),
        }
    return results


def memory():
    """The peak that tracemalloc sees. That is every array, since the kernels allocate none."""
    rows = []
    for cells, steps in ((128, 10), (128, 10), (405, 10), (405, 100), (1280, 10), (1280, 100)):
        equation = TransportEquation((1, 0), "0.01 + t", terminal=WAVES, end_time=steps * 2e-4)
        tracemalloc.start()
        solution = solve(equation, unit_square(cells), dt=2e-4)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            {
                "cells": f"{cells}²",
                "steps": solution.steps,
                "megabytes": round(peak / 1e6, 1),
                "bytes_a_cell": round(peak / cells**2),
            }
        )
    return rows[1:]  # the first also loads the compiled code


def main():
    warnings.simplefilter("ignore", UserWarning)
    results = {}
    for part in (first_solution, large_sigma, cores, memory):
        results[part.__name__] = part()
        print(part.__name__, results[part.__name__], flush=True)
    write_results("scaling", results)


if __name__ == "__main__":
    main()
