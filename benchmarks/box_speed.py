"""Time and peak memory to an error of 1% in three dimensions: pde-nn, py-pde and Devito.

    pip install -e ".[benchmarks]"
    python benchmarks/box_speed.py

A puff climbs a helix and spreads. Each tool runs in a process of its own, on one thread in float64.
Writes benchmarks/results/solver/box.json.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import math
import multiprocessing
import re
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
from solver_report import write_results

TARGET = 0.01  # the largest error, as a share of the answer's peak
LONGEST = 5  # seconds, past which a finer grid is not run
HALF, SIGMA, VARIANCE = 1.5, 0.15, 0.02
DIFFUSIVITY = SIGMA**2 / 2


def velocity(x, y, z):
    return -2 * y, 2 * x, 0.8 + 0 * z


def puff(x, y, z, t=0.0):
    variance = VARIANCE + SIGMA**2 * t
    middle = 0.6 * math.cos(2 * t), 0.6 * math.sin(2 * t), 0.8 * t - 0.4
    square = sum((at - m) ** 2 for at, m in zip((x, y, z), middle, strict=True))
    return np.exp(-square / (2 * variance)) * (VARIANCE / variance) ** 1.5


def centres(cells):
    return np.ix_(*[(np.arange(cells) + 0.5) * 2 * HALF / cells - HALF] * 3)


def rk4_steps(cells, turning, bending):
    """The fewest that are stable, for differences that turn and bend waves so fast."""
    h, speed = 2 * HALF / cells, 4 * HALF + 0.8
    return math.ceil(math.hypot(turning * speed / h, 3 * bending * DIFFUSIVITY / h**2) / 2.6)


def ours(cells):
    import pde_nn

    window = -HALF, HALF

    def run():
        grid = pde_nn.Grid(window, window, cells, 0, z_range=window)
        start = pde_nn.TransportEquation(velocity, SIGMA, initial=lambda x, y, z: puff(x, y, z))
        return pde_nn.solve(start, grid, progress=False).u

    return run


def py_pde(cells):
    """Its own compiled RK4 loop."""
    import numba
    import pde

    grid = pde.CartesianGrid([(-HALF, HALF)] * 3, cells)
    a, b, c = velocity(*centres(cells))
    gradient, laplace = (
        grid.make_operator(name, {"value": 0}, backend="numba") for name in ("gradient", "laplace")
    )

    @numba.njit
    def rate(u, t):
        slopes = gradient(u)
        return DIFFUSIVITY * laplace(u) - a * slopes[0] - b * slopes[1] - c * slopes[2]

    class Equation(pde.PDEBase):
        def evolution_rate(self, state, t=0):
            return pde.ScalarField(grid, rate(state.data, t))

        def make_evolution_rate(self, state, backend):
            return rate

    state, dt = pde.ScalarField(grid), 1 / rk4_steps(cells, 1, 4)
    solver = pde.RungeKuttaSolver(Equation(), backend="numba", adaptive=False)
    stepper = solver.make_stepper(state, dt)
    stepper(state, 0.0, dt)

    def run():
        state.data[:] = puff(*centres(cells))
        stepper(state, 0.0, 1.0)
        return state.data

    return run


def devito(cells):
    """Differences of eighth order, and RK4 in Horner's form, as one compiled loop."""
    import devito as dv

    dv.configuration["log-level"] = "ERROR"
    extent = (2 * HALF * (1 - 1 / cells),) * 3
    grid = dv.Grid(shape=(cells,) * 3, extent=extent, dtype=np.float64)
    a, b, c = (dv.Function(name=name, grid=grid, space_order=0) for name in "abc")
    u, p, q = (dv.TimeFunction(name=name, grid=grid, space_order=8) for name in "upq")
    equations, dt = [], grid.time_dim.spacing
    for target, v, divisor in ((p, u, 4), (q, p, 3), (p, q, 2), (u.forward, p, 1)):
        rate = DIFFUSIVITY * v.laplace - a * v.dx - b * v.dy - c * v.dz
        equations.append(dv.Eq(target, u + dt / divisor * rate))
    operator = dv.Operator(equations, subs=grid.spacing_map, language="C")
    steps = rk4_steps(cells, 1.73, 6.5)

    def run():
        a.data[:], b.data[:], c.data[:] = np.broadcast_arrays(*velocity(*centres(cells)))
        u.data[0] = puff(*centres(cells))
        operator.apply(time_M=steps - 1, dt=1 / steps)
        return np.array(u.data[steps % 2])

    return run


def mebibytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(tool, cells):
    """The fastest of a few warm runs. The peak is the whole process's, after any compiling."""
    run, times = tool(cells), []
    exact = puff(*centres(cells), 1.0)
    error = np.abs(run() - exact).max() / exact.max()
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    while len(times) < 5 and sum(times) < 3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return {"cells": cells, "error": error, "seconds": min(times), "peak_mib": mebibytes("VmHWM")}


def coarsest(tool, cells):
    """From a grid that is too coarse, or just fine enough, in steps of an eighth."""
    while True:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            row = pool.apply(measure, (tool, cells))
        print(tool.__name__, row, flush=True)
        if row["error"] <= TARGET:
            return row
        if row["seconds"] > LONGEST:  # as for the second order, with steps as short as the cells
            finer = math.sqrt(row["error"] / TARGET)
            return row | {
                "extrapolated_cells": cells * finer,
                "extrapolated_seconds": row["seconds"] * finer**4,
            }
        cells = round(cells * 1.125)


if __name__ == "__main__":
    tools = {"pde-nn": (ours, 32), "py-pde": (py_pde, 96), "Devito": (devito, 28)}
    versions = {name: version(name) for name in ("numba", "py-pde", "devito")}
    results = {name: coarsest(*tool) for name, tool in tools.items()}
    write_results("box", {"target_error": TARGET, "versions": versions, **results})
