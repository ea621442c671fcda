"""Times the gallery's wall, decisions and plume beside FiPy, to an error of 1e-3, on one thread.

    pip install -e ".[benchmarks]"
    python benchmarks/gallery_speed.py

pde-nn tightens `rtol`, and FiPy refines its mesh, until each meets the target. A tool is a function
of that setting, which returns its error. Writes benchmarks/results/solver/gallery.json.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import time
from importlib.metadata import version

import fipy as fp
import numpy as np
from scipy.integrate import quad
from solver_report import write_results

import pde_nn

TARGET, LONGEST = 1e-3, 30  # an error, and the seconds past which no finer setting is tried
FACES, CONDUCTIVITIES = np.array([0, 0.015, 0.215, 0.295, 0.31]), np.array([0.5, 0.8, 0.04, 1])
TIMES = np.linspace(0, 1.5, 7)


def wall_error(x, u):
    resistances = 1 / 8 + np.cumsum([0, *np.diff(FACES) / CONDUCTIVITIES])
    exact = 20 - 25 * np.interp(x, FACES, resistances) / (resistances[-1] + 1 / 25)
    return np.abs(u - exact).max() / np.ptp(exact)


def our_wall(rtol):
    layers = "where(x < 0.015, 0.5, where(x < 0.215, 0.8, where(x < 0.295, 0.04, 1)))"
    sides = [pde_nn.Flux(exchange=8, outside=20), pde_nn.Flux(exchange=25, outside=-5)]
    grid = pde_nn.Grid((0, 0.31), 124, sides)
    equation = pde_nn.TransportEquation(diffusivity=layers, density=0)
    return wall_error(grid.x, pde_nn.steady_state(equation, grid, rtol=rtol).u)


def fipy_wall(scale):
    """Its faces lie on the layers', which makes it exact."""
    width = 0.31 / (cells := 124 * round(scale))
    mesh = fp.Grid1D(width, cells)
    x, u = np.asarray(mesh.cellCenters[0]), fp.CellVariable(mesh)
    conductivity, rates = CONDUCTIVITIES[FACES.searchsorted(x) - 1], np.zeros(cells)
    rates[[0, -1]] = 1 / (1 / np.array([8, 25]) + width / 2 / conductivity[[0, -1]]) / width
    diffusion = fp.DiffusionTerm(fp.CellVariable(mesh, value=conductivity).harmonicFaceValue)
    loss, gain = (fp.CellVariable(mesh, value=rates * k) for k in (1, np.where(x < 0.1, 20, -5)))
    (diffusion - fp.ImplicitSourceTerm(loss) + gain).solve(u, solver=fp.LinearLUSolver())
    return wall_error(x, u.value)


def decided_by(end):
    """Anderson's series."""

    def rate(t):
        k, bound = np.arange(-9, 10), 1 - t / 2
        images = (-1.0) ** k * (bound - 2 * k) * np.exp(k**2 - (bound - 2 * k) ** 2 / (2 * t))
        return images.sum() * np.cosh(bound) * np.exp(-t / 2) / np.sqrt(2 * np.pi * t**3)

    return quad(rate, 0, end)[0] if end else 0.0


DECIDED = np.array(list(map(decided_by, TIMES)))


def our_decisions(rtol):
    grid = pde_nn.Grid((-1, 1), 64, {"obstacles": 0}, "abs(x) > 1 - t/2")
    equation = pde_nn.TransportEquation(1, 1, density=pde_nn.Point(0), end_time=1.5)
    solution = pde_nn.solve(equation, grid, times=TIMES, rtol=rtol, progress=False)
    return np.abs(solution.absorbed["obstacles"] - DECIDED).max()


def fipy_decisions(scale):
    """It has no moving sides, so x is divided by the bound, by hand. Crank–Nicolson steps."""
    cells, each = 2 * round(10 * scale) + 1, round(8 * scale)
    mesh, dt = fp.Grid1D(2 / cells, cells) + np.array([[-1.0]]), TIMES[1] / each
    mass = fp.CellVariable(mesh, value=(np.arange(cells) == cells // 2) * cells / 2)
    mass.constrain(0, mesh.exteriorFaces)
    bound, solver, gone = fp.Variable(1.0), fp.LinearLUSolver(), [0.0]
    flow = fp.CentralDifferenceConvectionTerm((1 + mesh.faceCenters / 2) / bound)
    equation = fp.TransientTerm() == fp.DiffusionTerm(0.5 / bound**2) - flow
    for step in range(each * (len(TIMES) - 1)):
        bound.value, before = 1 - (step + 0.5) * dt / 2, mass.value.copy()
        equation.solve(mass, dt=dt / 2, solver=solver)
        if step:
            mass.value = 2 * mass.value - before
        else:  # a second implicit half step damps the point's ringing
            equation.solve(mass, dt=dt / 2, solver=solver)
        gone.append(1 - 2 * mass.value.mean())
    return np.abs(gone[::each] - DECIDED).max()


def plume_error(x, y, z, u):
    r = np.array([np.sqrt(x**2 + y**2 + (z - height) ** 2) for height in (0.6, -0.6)])
    exact = (np.exp((x - r) / 0.1) / (4 * np.pi * 0.05 * r)).sum(0)
    return np.abs(u - exact).max() / exact.max()


def our_plume(rtol):
    grid = pde_nn.Grid(
        (0.5, 4.5), (-1.5, 1.5), (40, 30, 20), {"back": "reflecting"}, z_range=(0, 2)
    )
    terms = {"diffusivity": 0.05, "density": 0, "source": pde_nn.Point((0, 0, 0.6))}
    equation = pde_nn.TransportEquation((1, 0, 0), **terms, end_time=9)
    return plume_error(*grid.mesh(), pde_nn.solve(equation, grid, rtol=rtol, progress=False).u)


def fipy_plume(scale):
    """The steady state by central fluxes, in a box that is just wide enough."""
    width = 1.2 / (2 * round(2 * scale) + 1)  # which puts a centre on the chimney
    before, beside = round(0.5 / width), round(2 / width)
    shape = before + round(4.8 / width), 2 * beside + 1, round(2.6 / width)
    mesh = fp.Grid3D(width, width, width, *shape)
    x, y, z = np.asarray(mesh.cellCenters) - width * np.array([[before + 0.5], [beside + 0.5], [0]])
    chimney = fp.CellVariable(mesh, value=(x**2 + y**2 + (z - 0.6) ** 2 < 1e-9) / width**3)
    outlet = fp.CellVariable(mesh, value=(x > x.max() - width / 2) / width)
    rate = fp.DiffusionTerm(0.05) - fp.CentralDifferenceConvectionTerm((1.0, 0.0, 0.0))
    u, solver = fp.CellVariable(mesh), fp.LinearGMRESSolver(tolerance=1e-7, iterations=5000)
    (rate - fp.ImplicitSourceTerm(outlet) + chimney).solve(u, solver=solver)
    seen = (x > 0.5) & (x < 4.5) & (np.abs(y) < 1.5) & (z < 2)
    return plume_error(x[seen], y[seen], z[seen], u.value[seen])


def cheapest(tool, settings):
    """The first setting that meets the target, or the last that was tried."""
    for setting in settings:
        seconds = []
        while len(seconds) < 5 and sum(seconds) < 3:
            began, error = time.perf_counter(), tool(setting)
            seconds.append(time.perf_counter() - began)
        if error <= TARGET or min(seconds) > LONGEST:
            break
    return {"setting": setting, "error": error, "seconds": min(seconds)}


if __name__ == "__main__":
    problems = {
        "wall": (our_wall, fipy_wall),
        "decisions": (our_decisions, fipy_decisions),
        "plume": (our_plume, fipy_plume),
    }
    results = {}
    for name, (ours, theirs) in problems.items():
        results[name] = {
            "pde-nn": cheapest(ours, [None, 3e-3, 1e-3]),
            "FiPy": cheapest(theirs, (1.4 ** np.arange(8)).tolist()),
        }
        print(name, results[name], flush=True)
    write_results("gallery", {"target_error": TARGET, "fipy": version("fipy"), **results})
