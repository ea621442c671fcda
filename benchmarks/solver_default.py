"""`solve` and `sweep` with no settings, against the first release: time and error in one run.

    python benchmarks/solver_default.py              # every part
    python benchmarks/solver_default.py swirl slider

Each part replaces its own entry in benchmarks/results/solver/default.json. It needs the
repository's history, and uses one thread unless OMP_NUM_THREADS says otherwise.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import solver_references as references
from solver_flows import FLOWS, FURTHER, NETWORK_WINDOW, centres
from solver_releases import (
    CHECKOUT,
    Side,
    follow_network,
    load_network,
    solve_flow,
    solve_network,
    train_network,
    unpack,
)
from solver_report import merge_results

RELEASE, NOW = "a09f821", "now"
GRIDS = (64, 128, 256, 512)
FLOOR = 1e-5  # errors below this count as equal
ROUNDS, BUDGET = 5, 1.0  # a solve is repeated this often, or until it has had this many seconds
FIRST_SOLVE = """
import pde_nn
equation = pde_nn.TransportEquation("-y, x", 0.1, terminal="exp(-x^2)")
pde_nn.solve(equation, pde_nn.Grid((-1, 1), (-1, 1), 128, {!r}))
print(flush=True)
"""


def race(calls, answers, exact=True):
    """Each call's fastest warm run, with its errors. They take turns, so a slow spell hurts all."""
    runs, stopped = {name: [] for name in calls}, set()
    for _ in range(ROUNDS):
        for name, call in calls.items():
            if name not in stopped and sum(run["seconds"] for run in runs[name]) < BUDGET:
                run = call()
                if run and not run["warm"]:
                    run = call()
                if run:
                    runs[name].append(run)
                else:
                    stopped.add(name)
    row = {name: {"stopped_after_seconds": calls[name].keywords["limit"]} for name in stopped}
    for name in (name for name in calls if runs[name]):
        best = min(runs[name], key=lambda run: run["seconds"])
        errors = np.abs(np.subtract(best.pop("u"), answers))
        row[name] = best | {
            "runs": len(runs[name]),
            "largest_error": errors.max(axis=(1, 2)).tolist(),
            "mean_error": errors.mean(axis=(1, 2)).tolist(),
        }
    old, new = (row.get(name, {}) for name in (next(iter(calls)), NOW))
    if old is not new and "seconds" in old and "seconds" in new:
        row["speed_up"] = old["seconds"] / new["seconds"]
    if exact and "speed_up" in row:
        row["no_less_accurate"] = all(
            (np.array(new[kind]) <= np.maximum(old[kind], FLOOR) + 1e-12).all()
            for kind in ("largest_error", "mean_error")
        )
    return row


def show(title, row):
    verdict = f"{row['speed_up']:.2f} times as fast" if "speed_up" in row else ""
    print(title, verdict, "" if row.get("no_less_accurate", True) else "LESS ACCURATE")
    for name, side in row.items():
        if isinstance(side, dict) and "seconds" in side:
            largest, mean = (
                " ".join(f"{error:.1e}" for error in side[kind])
                for kind in ("largest_error", "mean_error")
            )
            warned = "; warned" if side["warnings"] else ""
            print(
                f"  {name:8}{side['seconds']:8.3f} s; largest {largest}; mean {mean};",
                "/".join(side["scheme"]) + warned,
            )
        elif isinstance(side, dict):
            print(f"  {name:8}stopped after {side['stopped_after_seconds']} s")
    sys.stdout.flush()
    return row


def compare(sides, name, cells, sigmas=None, limit=600):
    flow = FLOWS[name]
    axis = centres(flow.window, cells)
    answers = [flow.answer(sigma, axis, axis) for sigma in sigmas or [flow.sigma]]
    calls = {
        label: partial(side.run, solve_flow, name, cells, sigmas, limit=limit)
        for label, side in sides.items()
    }
    title = f"{name}, {cells}²" + (f", σ = {sigmas}" if sigmas else "")
    return show(title, race(calls, answers))


def ladder(sides, name, sigmas=None, affordable=np.inf):
    """A side goes on to the next grid only if this one took under `affordable` seconds."""
    rows = {}
    for cells in GRIDS:
        if sides:
            row = rows[f"{cells}²"] = compare(sides, name, cells, sigmas)
            sides = {k: v for k, v in sides.items() if row[k].get("seconds", np.inf) < affordable}
    return rows


def sweep(sides):
    return ladder(sides, "disc", [0, 0.05, 0.2])


def swirl(sides):
    return ladder(sides, "swirl")


def further(sides):
    return {name: ladder(sides, name, affordable=1.0) for name in FURTHER}


def race_network(title, calls, answer, exact=True):
    rows = {}
    for cells in (128, 256):
        each = {label: partial(call, cells, limit=600) for label, call in calls.items()}
        rows[f"{cells}²"] = show(f"{title}, {cells}²", race(each, [answer(cells)], exact))
    return rows


def old_network(sides):
    """Trained by the release. Its head is too sharp for a spectral answer, so paths check it."""
    points = np.random.default_rng(0).uniform(*np.transpose(NETWORK_WINDOW), (256, 2))
    with tempfile.TemporaryDirectory() as folder:
        sides[RELEASE].run(train_network, folder)
        value, noise = sides[RELEASE].run(follow_network, folder, points)
        calls = {
            label: partial(side.run, solve_network, folder, points=points)
            for label, side in sides.items()
        }
        rows = race_network("the release's network", calls, lambda _: value[:, None], exact=False)
    noise = {"largest": noise.max(), "mean": noise.mean()}
    print("Errors near the paths' standard error say nothing:", noise)
    return rows | {"standard_error_of_reference": noise}


def network(sides):
    """Today's default model. The release cannot load it, so weno5 stands in."""
    from pde_nn import as_equation

    with tempfile.TemporaryDirectory() as folder:
        sides[NOW].run(train_network, folder)
        answer = references.network(as_equation(load_network(folder)), nodes=315)
        call = partial(sides[NOW].run, solve_network, folder)
        return race_network(
            "today's network",
            {"weno5": partial(call, scheme="weno5"), NOW: call},
            lambda cells: answer(*(centres(axis, cells) for axis in NETWORK_WINDOW)),
        )


def large_sigma(sides):
    results = {}
    for name, cells in (("disc", 128), ("disc", 256), ("bump", 128)):
        small, large = (compare(sides, name, cells, [sigma]) for sigma in (0.05, 1))
        ratios = {label: large[label]["seconds"] / small[label]["seconds"] for label in sides}
        print("σ = 1 over σ = 0.05:", ratios)
        results[f"{name}, {cells}²"] = {"ratio": ratios, "σ = 0.05": small, "σ = 1": large}
    return results


def slider(sides):
    """A frame is one solve of the README's disc, without drawing it."""
    sigmas = (0, 0.01, 0.03, 0.1, 0.2, 0.5, 1)
    frames = {f"σ = {sigma}": compare(sides, "disc", 128, [sigma]) for sigma in sigmas}
    results = {}
    for label in sides:
        seconds = [frame[label]["seconds"] for frame in frames.values()]
        results[label] = {"median_seconds": statistics.median(seconds), "worst": max(seconds)}
    print("slider:", results)
    return results | frames


def slow(sides):
    rows = (("double well", 96), ("unequal noise", 64))
    for side in sides.values():  # so that the limit is not spent on compiling
        side.run(solve_flow, "bump", 32, [1])
    results = {}
    for name, cells in rows:
        sides[NOW].run(solve_flow, name, cells, limit=60)
        results[name] = {
            f"{cells}²": compare(sides, name, cells, limit=25),
            f"{2 * cells}²": compare({NOW: sides[NOW]}, name, 2 * cells, limit=25),
        }
    return results


def first_solution(sides):
    """From starting Python to the answer. The first round is left out: it fills the cache."""
    results = {}
    for boundary in ("periodic", "open"):
        command = [sys.executable, "-c", FIRST_SOLVE.format(boundary)]
        seconds = {label: [] for label in sides}
        for _ in range(4):
            for label, side in sides.items():
                start = time.perf_counter()
                with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=side.root) as child:
                    child.stdout.readline()
                    seconds[label].append(time.perf_counter() - start)
                if child.returncode:
                    raise subprocess.CalledProcessError(child.returncode, command)
        results[boundary] = {
            label: {"median_seconds": statistics.median(each[1:]), "each": each[1:]}
            for label, each in seconds.items()
        }
        print("first solution,", boundary, results[boundary], flush=True)
    return results


def gradient(sides):
    """The release is run only at 32², as it needs gigabytes at 64²."""

    def run(label, cells, kind):
        command = [sys.executable, Path(__file__).with_name("solver_gradient.py"), str(cells), kind]
        return json.loads(subprocess.check_output(command, env=sides[label].environment))

    results = {}
    for label, cells, kind in (
        (RELEASE, 32, "scalar"),
        (NOW, 32, "scalar"),
        (NOW, 64, "scalar"),
        (NOW, 64, "arrays"),
    ):
        result = run(label, cells, kind)
        if result["compiled"]:  # the compiler's memory is not the gradient's
            result = run(label, cells, kind)
        results.setdefault(f"{kind}, {cells}²", {})[label] = result
        print(f"gradient, {kind}, {cells}², {label}:", result, flush=True)
    return results


PARTS = {
    part.__name__: part
    for part in (
        sweep,
        swirl,
        old_network,
        network,
        large_sigma,
        slider,
        first_solution,
        gradient,
        slow,
        further,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    names = parser.parse_args().parts or PARTS
    if unknown := set(names) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}. Choose from: {', '.join(PARTS)}.")
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Side(unpack(RELEASE, folder))) as old,
        closing(Side(CHECKOUT)) as new,
    ):
        for name in names:
            start = time.perf_counter()
            merge_results("default", name, PARTS[name]({RELEASE: old, NOW: new}))
            print(f"{name} took {time.perf_counter() - start:.0f} s\n", flush=True)


if __name__ == "__main__":
    main()
