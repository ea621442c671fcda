"""Zalesak's disc, LeVeque's swirl and Basilisk's vortex: error against time, on one thread.

    pip install -e ".[benchmarks]"   # Clawpack needs gfortran
    python benchmarks/solver_standard.py              # every test
    python benchmarks/solver_standard.py zalesak

Each test replaces its own entry in benchmarks/results/solver/standard.json, from which the manual's
figure is drawn. A peer that is not installed is left out.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import argparse
import json
import time
import warnings
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np
import solver_standard_tools as tools
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from solver_report import FIGURES, RESULTS, merge_results
from solver_standard_problems import TESTS

ROUNDS, BUDGET = 5, 0.5  # a solve is repeated this often, or until it has had this many seconds
FLOOR = 1e-7  # the figure draws smaller errors, and 0, here

# name: (package, tool, colour and marker)
TOOLS = {
    "pde-nn default": ("pde_nn", tools.ours, "#0072b2", "o"),
    # The peers see the initial values only at the cells. This is the default on those terms.
    "pde-nn default, from an array": (
        "pde_nn",
        partial(tools.ours, from_array=True),
        "#0072b2",
        "x",
    ),
    "pde-nn semi-lagrangian": (
        "pde_nn",
        partial(tools.ours, scheme="semi-lagrangian"),
        "#56b4e9",
        "s",
    ),
    "pde-nn weno5": ("pde_nn", partial(tools.ours, scheme="weno5"), "#555555", "^"),
    "Clawpack, MC": ("clawpack", partial(tools.clawpack, limiter="MC"), "#009e73", "o"),
    "Clawpack, superbee": ("clawpack", partial(tools.clawpack, limiter="superbee"), "#009e73", "D"),
    "Devito, upwind order 7": ("devito", partial(tools.devito, order=7), "#d55e00", "v"),
    "Devito, central order 8": ("devito", partial(tools.devito, order=8), "#e69f00", "s"),
}


def prepare(test):
    """(tool, cells): run, with all compiling done."""
    runs = {}
    for name, (package, tool, *_) in TOOLS.items():
        if not find_spec(package):
            continue
        try:
            if package != "devito":
                tool(test, 32)()
        except ValueError as refusal:
            print(f"{name} is left out: {refusal}")
            continue
        for cells in test.grids:
            runs[name, cells] = tool(test, cells)
    return runs


def measure(test):
    """Every solve takes its turn in each round, so that a busy spell hurts all alike."""
    runs = prepare(test)
    seconds, answers = {key: [] for key in runs}, {}
    for _ in range(ROUNDS):
        for key, run in runs.items():
            if sum(seconds[key]) < BUDGET:
                start = time.perf_counter()
                answers[key] = run()
                seconds[key].append(time.perf_counter() - start)
    curves = {}
    for (name, cells), u in answers.items():
        exact = test.on_cells(cells)
        point = {
            "cells": cells,
            "seconds": min(seconds[name, cells]),
            "mean_error": np.abs(u - exact).mean(),
            "mass_drift": u.sum() / exact.sum() - 1,
            "range": [u.min(), u.max()],
        }
        curves.setdefault(name, []).append(point)
        print(
            f"{test.name:26}{name:31}{cells}²\t{point['seconds']:7.3f} s;",
            f"error {point['mean_error']:.2e}; mass {point['mass_drift']:+.1e};",
            f"from {u.min():.2g} to {u.max():.4f}",
            flush=True,
        )
    return curves


def plot(results):
    figure = Figure((10, 6.4), layout="constrained")
    lines = {}
    for ax, (key, test) in zip(figure.subplots(2, 2).flat, TESTS.items(), strict=True):
        for name, curve in results.get(key, {}).get("tools", {}).items():
            seconds, errors = np.transpose([(p["seconds"], p["mean_error"]) for p in curve])
            colour, marker = TOOLS[name][2:]
            (lines[name],) = ax.loglog(
                seconds, errors.clip(FLOOR), color=colour, marker=marker, ms=5
            )
            if errors.min() < FLOOR:
                ax.axhline(FLOOR, color="0.6", linewidth=0.8, linestyle=":")
        grids = ", ".join(f"{cells}²" for cells in test.grids)
        ax.set(title=f"{test.name} ({grids})", xlabel="warm time, s", ylabel="mean absolute error")
        ax.xaxis.set_minor_formatter(NullFormatter())
    title = f"Errors below {FLOOR:g} are drawn on the dotted line"
    figure.legend(
        lines.values(), lines, loc="outside lower center", ncols=4, frameon=False, title=title
    )
    figure.savefig(FIGURES / "solver-standard.png", dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tests", nargs="*", help=f"any of {', '.join(TESTS)}; by default all")
    names = parser.parse_args().tests or TESTS
    if unknown := set(names) - set(TESTS):
        parser.error(f"no test is called {unknown.pop()}. Choose from: {', '.join(TESTS)}.")
    warnings.simplefilter("ignore", UserWarning)
    versions = {name: version(name) for name in ("numba", "clawpack", "devito") if find_spec(name)}
    for name in names:
        merge_results("standard", name, {"versions": versions, "tools": measure(TESTS[name])})
    plot(json.loads((RESULTS / "standard.json").read_bytes()))


if __name__ == "__main__":
    main()
