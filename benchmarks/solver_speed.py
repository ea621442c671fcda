"""Error against time for pde-nn, Devito and SciPy, on one thread in float64.

    pip install -e ".[benchmarks]"
    python benchmarks/solver_speed.py

Writes benchmarks/results/solver/speed.json, and the manual's figure. A peer that is not installed
is left out. Devito may need an older NumPy, so an environment of its own is best.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import time
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np
import solver_peers as peers
from matplotlib.figure import Figure
from solver_report import FIGURES, write_results

FIGURE = FIGURES / "solver-speed.png"
TARGET = 1e-4
FLOOR = 1e-9  # the figure draws smaller errors here
ROUNDS = 12
BUDGET = 1.0  # seconds of repeats for any one solve
DEVITO, SPARSE = "Devito, order 8", "SciPy sparse, order 8"
DEFAULTS = "pde-nn default", "pde-nn default, open"

# name: (package, tool, cells for the swirl, cells for the blob)
TOOLS = {
    DEFAULTS[0]: ("pde_nn", peers.ours, (48, 64, 96, 128, 192), (64, 96, 128, 192)),
    # Devito's blob does no boundary work. On a periodic grid F jumps at the seam; here it does not.
    DEFAULTS[1]: ("pde_nn", partial(peers.ours, boundary="open"), (), (64, 96, 128, 192)),
    "pde-nn central, order 12": (
        "pde_nn",
        partial(peers.ours, scheme="central", order=12),
        (40, 48, 56, 64, 80, 96),
        (56, 64, 72, 80, 96, 112),
    ),
    "pde-nn central, order 8": (
        "pde_nn",
        partial(peers.ours, scheme="central", order=8),
        (48, 64, 72, 80, 112),
        (64, 80, 88, 96, 128),
    ),
    "pde-nn weno5": (
        "pde_nn",
        partial(peers.ours, scheme="weno5"),
        (64, 96, 128, 160),
        (96, 160, 224),
    ),
    DEVITO: ("devito", partial(peers.devito, order=8), (48, 72, 80), (64, 88, 96, 128)),
    "Devito, order 12": ("devito", partial(peers.devito, order=12), (56, 64, 80), (64, 72, 96)),
    SPARSE: ("scipy", partial(peers.scipy_sparse, order=8), (48, 72, 80, 112), (64, 88, 96, 128)),
    "SciPy FFT, DOP853": ("scipy", peers.scipy_fft, (32, 40, 48, 56), (24, 28, 32, 36)),
}


def measure(problem, ladder):
    """Every solve takes its turn in each round, so that a busy spell hurts all alike."""
    points = []

    def add(name, cells):
        run = TOOLS[name][1](problem, cells)
        error = float(np.abs(run() - peers.exact(problem, cells)).max())
        points.append((name, cells, error, run, []))
        return {"cells": cells, "error": error}

    devito_grids = set()
    for name, (package, _, *ladders) in TOOLS.items():
        if name not in DEFAULTS and find_spec(package):
            curve = [add(name, cells) for cells in ladders[ladder]]
            if package == "devito":
                devito_grids.add(round(at_target(curve, "cells")))
    for name in DEFAULTS:
        if grids := TOOLS[name][2 + ladder]:
            for cells in sorted({*grids, *devito_grids}):
                add(name, cells)
    for _ in range(ROUNDS):
        for *_, run, seconds in points:
            for _ in range(2):  # the second finds its data in the cache
                if sum(seconds) < BUDGET:
                    start = time.perf_counter()
                    run()
                    seconds.append(time.perf_counter() - start)
    curves = {}
    for name, cells, error, _, seconds in points:
        curves.setdefault(name, []).append(
            {"cells": cells, "error": error, "seconds": min(seconds)}
        )
    tools = {name: time_to_target(curve) for name, curve in curves.items() if name not in DEFAULTS}
    devitos = [tool for name, tool in tools.items() if TOOLS[name][0] == "devito"]
    best = min(devitos, key=lambda tool: tool["seconds"], default=None)
    tools |= {name: default_to_target(curves[name], best) for name in DEFAULTS if name in curves}
    return {name: {**tools[name], "curve": curves[name]} for name in TOOLS if name in tools}


def at_target(curve, key):
    """Along the straight line, in logarithms, between the two nearest solves."""
    after = next((k for k, point in enumerate(curve) if point["error"] <= TARGET), len(curve) - 1)
    a, b = curve[max(after, 1) - 1 : max(after, 1) + 1]
    share = np.log(TARGET / a["error"]) / np.log(b["error"] / a["error"])
    return a[key] * (b[key] / a[key]) ** share


def time_to_target(curve):
    return {
        "seconds": at_target(curve, "seconds"),
        "cells": round(at_target(curve, "cells")),
        "extrapolated": not curve[0]["error"] >= TARGET >= curve[-1]["error"],
    }


def default_to_target(curve, devito):
    """The fastest solve that meets the target, on a grid no coarser than Devito's best needs.

    Nothing is interpolated: the default may change its method from one grid to the next.
    """
    coarsest = devito["cells"] if devito else 0
    enough = [point for point in curve if point["error"] <= TARGET and point["cells"] >= coarsest]
    if not enough:
        return {"seconds": None}
    best = min(enough, key=lambda point: point["seconds"])
    ratio = {"over_devitos_best": best["seconds"] / devito["seconds"]} if devito else {}
    return {**best, "extrapolated": False, **ratio}


def plot(results):
    colours = {"pde_nn": "#0072b2", "devito": "#d55e00", "scipy": "#009e73"}
    figure = Figure((10, 3.8), layout="constrained")
    for ax, (title, tools) in zip(figure.subplots(1, 2, sharey=True), results.items(), strict=True):
        for (name, (package, *_)), marker in zip(TOOLS.items(), "*Pos^soDv", strict=True):
            if name in tools:
                seconds, errors = (
                    [p[k] for p in tools[name]["curve"]] for k in ("seconds", "error")
                )
                colour = "black" if name in DEFAULTS else colours[package]
                errors = np.maximum(errors, FLOOR)
                ax.loglog(seconds, errors, marker + "-", color=colour, ms=4, label=name)
        ax.axhline(TARGET, color="0.6", linewidth=0.8, linestyle=":")
        ax.set(title=title, xlabel="warm time, s")
    figure.axes[0].set_ylabel(f"largest error, or {FLOOR:g} if less")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(FIGURE, dpi=90)


def main():
    results = {p.name: measure(p, ladder) for ladder, p in enumerate((peers.SWIRL, peers.BLOB))}
    for title, tools in results.items():
        for name, tool in tools.items():
            if tool["seconds"] is None:
                print(f"{title:6}{name:26}does not reach {TARGET:g}")
                continue
            mark = "~" if tool["extrapolated"] else ""
            ratios = [
                f"{tool['seconds'] / tools[peer]['seconds']:.3g} × {peer}"
                for peer in (DEVITO, "Devito, order 12", SPARSE)
                if peer in tools and name.startswith("pde-nn")
            ]
            if "over_devitos_best" in tool:
                ratios = [f"{tool['over_devitos_best']:.3g} × Devito's best"]
            print(
                f"{title:6}{name:26}{mark}{1e3 * tool['seconds']:.4g} ms, {tool['cells']}²",
                *ratios,
                sep="; ",
            )
    packages = {"numba": "numba", "scipy": "scipy", "devito": "devito"}
    versions = {name: version(name) for module, name in packages.items() if find_spec(module)}
    write_results("speed", {"target_error": TARGET, "versions": versions, **results})
    plot(results)


if __name__ == "__main__":
    main()
