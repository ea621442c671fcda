"""What the grid solver costs on all cores, and in memory.

    python benchmarks/solver_scaling.py

Writes scaling.json in benchmarks/results/solver/.
"""

import os
import time
import tracemalloc
import warnings
from functools import partial

from solver_flows import FLOWS
from solver_report import write_results

from pde_nn import Grid, TransportEquation, solve, sweep

CORES = os.cpu_count()
WAVES = "sin(2*pi*x) * cos(2*pi*y)"


def unit_square(cells):
    return Grid((0, 1), (0, 1), cells, "periodic")


def fastest(sides, rounds):
    """Each side's least (wall, CPU) seconds. They take turns; the first round also compiles."""
    times = {name: [] for name in sides}
    for _ in range(rounds):
        for name, run in sides.items():
            wall, cpu = time.perf_counter(), time.process_time()
            run()
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {name: min(values) for name, values in times.items()}


def cores():
    short = TransportEquation((1, 0), 0.01, terminal=WAVES, end_time=0.02)
    whole = TransportEquation((1, 0), terminal=WAVES)
    flow, sigmas = FLOWS["swirl"], [k / 100 for k in range(8)]
    swirl = TransportEquation(flow.velocity, flow.sigma, terminal=flow.terminal)
    jobs = {
        "weno5, 1024²": partial(solve, short, unit_square(1024), "weno5"),
        "central, 1024²": partial(solve, short, unit_square(1024), "central"),
        "weno5, sweep of 8, 128²": partial(sweep, whole, unit_square(128), sigmas, scheme="weno5"),
        "default, swirl, 512²": partial(
            solve, swirl, Grid(flow.window, flow.window, 512, "periodic")
        ),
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
        solution = solve(equation, unit_square(cells), "weno5", dt=2e-4)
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
    for part in (cores, memory):
        results[part.__name__] = part()
        print(part.__name__, results[part.__name__], flush=True)
    write_results("scaling", results)


if __name__ == "__main__":
    main()
