"""Three problems of a first course, and how each tool solves them. Used by transport_speed.py.

A tool is a function of (problem, cells) that does its compiling and returns `run`, which is timed
and gives u at the cell centres.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, pi, sin
from scipy.integrate import dblquad
from scipy.special import erfc, erfcx

import pde_nn


@dataclass(frozen=True)
class Problem:
    """A density between walls, or between an `inlet` on the left and an outflow."""

    name: str
    window: tuple[tuple[float, float], tuple[float, float]]
    velocity: Callable
    sigma: float
    start: Callable
    answer: Callable
    end_time: float  # for a steady state, long enough to come within a tenth of the target
    steady: bool = False
    decay: float = 0.0
    inlet: Callable | None = None

    def shape(self, cells):
        width, height = np.ptp(self.window, axis=1)
        return cells, round(cells * height / width)

    def centres(self, cells):
        return pde_nn.Grid(*self.window, self.shape(cells)).mesh()


def gaussian(x0, y0, variance):
    return lambda x, y: exp(-((x - x0) ** 2 + (y - y0) ** 2) / (2 * variance)) / (2 * pi * variance)


def boltzmann(x, y):
    def weight(x, y):
        return exp(-2 * (x**4 / 4 - x**2 / 2 + y**2 / 2) / 0.49)

    return weight(x, y) / dblquad(weight, -2.5, 2.5, -2.5, 2.5)[0]


def front(x, decay, t=2.0, diffusivity=0.02):
    """Ogata and Banks's answer at unit speed, with decay."""
    speed, width = math.sqrt(1 + 4 * decay * diffusivity), 2 * math.sqrt(diffusivity * t)
    ahead = (x - speed * t) / width
    both = erfc(ahead) + exp(-(ahead**2)) * erfcx((x + speed * t) / width)
    return exp((1 - speed) * x / (2 * diffusivity)) * both / 2


PROBLEMS = (
    Problem(
        "A density spirals in",
        ((-2.5, 2.5), (-2.5, 2.5)),
        lambda x, y: (-x / 2 - 3 * y, 3 * x - y / 2),
        0.3,
        gaussian(1, 0, 0.04),
        gaussian(exp(-0.5) * cos(3), exp(-0.5) * sin(3), 0.09 - 0.05 / np.e),
        1.0,
    ),
    Problem(
        "A double well's steady density",
        ((-2.5, 2.5), (-2.5, 2.5)),
        lambda x, y: (x - x**3, -y),
        0.7,
        gaussian(0, 0, 0.25),
        boltzmann,
        6.0,
        steady=True,
    ),
    Problem(
        "A decaying front in a channel",
        ((0, 4), (0, 1)),
        lambda x, y: (1 + 0 * x, 0 * y),
        0.2,
        lambda x, y: 0 * x,
        lambda x, y: front(x, 0.5) + cos(pi * y) * front(x, 0.5 + 0.02 * pi**2),
        2.0,
        decay=0.5,
        inlet=lambda y: 1 + cos(pi * y),
    ),
)


def ours(problem, cells):
    sides = dict.fromkeys(("left", "right", "bottom", "top"), "reflecting")
    if problem.inlet:
        sides |= {"left": lambda x, y: problem.inlet(y), "right": "outflow"}

    def run():
        grid = pde_nn.Grid(*problem.window, problem.shape(cells), sides)
        equation = pde_nn.TransportEquation(
            problem.velocity,
            problem.sigma,
            density=problem.start,
            decay=problem.decay or None,
            end_time=problem.end_time,
        )
        return (pde_nn.steady_state if problem.steady else pde_nn.solve)(equation, grid).u

    return run


def py_pde(problem, cells):
    """Its own compiled loop at the longest stable step: RK4, or Euler to a steady state."""
    import numba
    import pde

    grid = pde.CartesianGrid(problem.window, problem.shape(cells))
    x, y = problem.centres(cells)
    velocity, diffusivity, decay = (
        np.array(problem.velocity(x, y)),
        problem.sigma**2 / 2,
        problem.decay,
    )
    sides, walls = {"*": {"derivative": 0}}, {"*": {"value": 0}}
    if problem.inlet:
        sides["x-"] = {"value": problem.inlet(y[0])}
    # These act on fluxes. The inlet's speed is 1, so its flux is its value.
    along_x = grid.make_operator("d_dx", sides if problem.inlet else walls, backend="numba")
    along_y = grid.make_operator("d_dy", walls, backend="numba")
    laplace = grid.make_operator("laplace", sides, backend="numba")
    a, b = velocity

    @numba.njit
    def rate(u, t):
        return diffusivity * laplace(u) - along_x(a * u) - along_y(b * u) - decay * u

    class Equation(pde.PDEBase):
        def evolution_rate(self, state, t=0):
            return pde.ScalarField(grid, rate(state.data, t))

        def make_evolution_rate(self, state, backend):
            return rate

    h = grid.discretization[0]
    turning, damping = np.abs(velocity).sum(axis=0).max() / h, 8 * diffusivity / h**2 + decay
    if problem.steady:
        solver, dt = pde.EulerSolver, min(1.98 / damping, 2 * diffusivity / (a**2 + b**2).max())
    else:
        solver, dt = pde.RungeKuttaSolver, 2.6 / math.hypot(turning, damping)
    dt = problem.end_time / math.ceil(problem.end_time / dt)
    state = pde.ScalarField(grid)
    stepper = solver(Equation(), backend="numba", adaptive=False).make_stepper(state, dt)
    stepper(state, 0.0, dt)

    def run():
        state.data[:] = problem.start(x, y)
        stepper(state, 0.0, problem.end_time)
        return state.data.copy()

    return run


def fipy(problem, cells):
    """Central fluxes and Crank–Nicolson; for a steady state, fitted fluxes and one long step."""
    import fipy as fp

    nx, ny = problem.shape(cells)
    (left, right), (bottom, _) = problem.window
    h = (right - left) / nx

    def run():
        mesh = fp.Grid2D(h, h, nx, ny) + np.array([[left], [bottom]])
        u = fp.CellVariable(mesh, value=problem.start(*np.asarray(mesh.cellCenters)))
        faces = np.asarray(mesh.faceCenters)
        velocity = fp.FaceVariable(mesh, value=np.array(problem.velocity(*faces)), rank=1)
        if problem.inlet:
            u.constrain(problem.inlet(faces[1]), mesh.facesLeft)
        flux = (
            fp.ExponentialConvectionTerm if problem.steady else fp.CentralDifferenceConvectionTerm
        )
        rate = fp.DiffusionTerm(problem.sigma**2 / 2) - flux(velocity)
        if problem.decay:
            rate -= fp.ImplicitSourceTerm(problem.decay)
        equation, solver = fp.TransientTerm() == rate, fp.LinearLUSolver()
        if problem.steady:
            equation.solve(u, dt=1e6, solver=solver)
        else:
            steps = cells // 4
            for _ in range(steps):  # an implicit half step, carried on to the whole
                before = u.value.copy()
                equation.solve(u, dt=problem.end_time / steps / 2, solver=solver)
                u.value = 2 * u.value - before
        return u.value.reshape(ny, nx).T

    return run
