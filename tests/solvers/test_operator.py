"""The parts beneath a solve: bounds, integrals over cells, the generator and its exponential."""

from dataclasses import replace

import numpy as np
import pytest
from numpy import cos, pi, sin
from pde_nn.solvers.operator import banded
from pde_nn.solvers.operator.generator import Generators
from pde_nn.solvers.operator.separable import Separable
from scipy.sparse.linalg import expm_multiply

from pde_nn import Grid
from pde_nn import TransportEquation as Equation
from pde_nn.solvers import Formula, Interval
from tests.solvers.problems import quiet_solve, random_flow, square, task_for, unrefined

MIXED = {"left": "1 + y", "right": "outflow", "bottom": "reflecting", "top": 0}


def generator_for(equation, grid):
    task = task_for(equation, grid, 1e-6)
    on = task.on_rung(task.ladder.grid_rung)
    return task, Generators(on.mesh, task.problem.conservative, task.template)(on.rates(0.0))


@pytest.mark.parametrize(
    "text",
    [
        "sin(3*x) * cos(y) - x^3 / (1 + y^2)",
        "tan(x) + 1 / y",
        "exp(-x^2) * (x > y or y < -1) + abs(x)^0.3",
        "where(0 < x < 1, log(x), max(x, -y)) + x % 0.7",
        "atan2(y, x) + hypot(x, y) * sign(y) - floor(x) + cosh(y) + acos(x / 9)",
    ],
)
def test_bounds_hold_every_value_in_a_box_and_close_in_on_a_point(text):
    rng, formula = np.random.default_rng(0), Formula(text)
    low, width = rng.uniform(-3, 3, (2, 300)), 10 ** rng.uniform(-3, 0.5, (2, 300))
    (bound,) = formula(list(map(Interval, low, low + width)), 0.0)
    (values,) = formula(low[:, None] + width[:, None] * rng.random((2, 50, 300)), 0.0)
    assert (bound.low - 1e-12 <= values).all()
    assert (values <= bound.high + 1e-12).all()
    (tight,) = formula(list(map(Interval, low, low + 1e-12)), 0.0)
    assert (tight.high - tight.low).max() < 1e-6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_a_spike_of_any_width_keeps_its_mass_and_place(ndim, seed):
    rng = np.random.default_rng(seed)
    middle, width = rng.uniform(-0.5, 0.5, ndim), 10 ** rng.uniform(-6, -1.5)

    def spike(*point):
        return np.exp(-sum((x - m) ** 2 for x, m in zip(point, middle, strict=True)) / width**2)

    x, y, z = [(-1, 1)] * ndim + [None] * (3 - ndim)
    task = task_for(Equation(density=spike), Grid(x, y, 12, "reflecting", z_range=z))
    task.problem.prepare(task.grid.mesh())
    on = task.on_rung(task.ladder.grid_rung)
    masses = on.start.values[0] * (2 / 12) ** ndim
    assert masses.sum() == pytest.approx((pi * width**2) ** (ndim / 2), rel=0.01, abs=0)
    assert [(masses * x).sum() / masses.sum() for x in on.mesh.centres] == pytest.approx(
        middle, abs=1e-3
    )


@pytest.mark.parametrize("form", ["terminal", "density"])
@pytest.mark.parametrize("boundary", ["reflecting", MIXED, 0])
def test_no_mode_grows_under_a_singular_g(boundary, form):
    grid = Grid((-1, 1), (-1, 1), (15, 14), boundary, "hypot(x - 0.6, y - 0.6) < 0.2")
    for angle in (0.2, pi / 4, 2):
        equation = Equation(sigma=((cos(angle), 0), (sin(angle), 0)), **{form: 1})
        matrix = generator_for(equation, grid)[1].banded.matrix().toarray()
        assert np.linalg.eigvals(matrix).real.max() < 1e-9


@pytest.mark.parametrize("side", ["reflecting", "outflow"])
@pytest.mark.parametrize("sigma", [0, 0.01])
def test_a_density_is_right_where_the_flow_stalls_at_a_wall(sigma, side):
    grid = Grid((0, 1), 32, side)
    u = unrefined(Equation("sin(pi*x) / (2*pi)", sigma, density=1), grid)
    np.testing.assert_allclose(u, 1 / (np.cosh(0.5) + np.sinh(0.5) * cos(pi * grid.x)), atol=0.01)


@pytest.mark.parametrize("sigma", [0, 0.1, 3])
def test_the_series_is_the_exponential(sigma):
    equation = Equation(random_flow(2), sigma, density=1, decay="x")
    task, generator = generator_for(equation, square((14, 11), MIXED))
    u = np.random.default_rng(0).random((2, 14 * 11))
    found = task.exponential(generator.banded, generator.spectrum, 2)(u, 0.7)
    exact = expm_multiply(0.7 * generator.banded.matrix(), u.T).T
    np.testing.assert_allclose(found, exact, atol=1e-9)


@pytest.mark.parametrize("form", ["terminal", "density"])
def test_axes_that_do_not_interact_are_stepped_one_at_a_time(form):
    sides = {"left": 0, "right": "outflow", "bottom": "periodic", "top": "periodic", "front": 0}
    grid = Grid((0, 1), (0, 1), (7, 8, 9), sides | {"back": "reflecting"}, z_range=(0, 1))
    equation = Equation("1, -2, z", "0.1 + x, 0, 1", decay="x - z", **{form: 1})
    banded = generator_for(equation, grid)[1].banded
    u, separable = np.random.default_rng(0).random((2, 7 * 8 * 9)), Separable.of(banded)
    for dt in (0.05, 0.1):
        exact = expm_multiply(dt * banded.matrix(), u.T).T
        np.testing.assert_allclose(separable(u, dt), exact, atol=1e-12)
    for coupled in ({"decay": "x * z"}, {"velocity": "y, 0, 0"}):
        assert not Separable.of(generator_for(replace(equation, **coupled), grid)[1].banded)


@pytest.mark.parametrize("scheme", ["unsplit", "semi-lagrangian"])
@pytest.mark.parametrize("boundary", ["periodic", ("reflecting", 0.5)])
def test_tiles_and_threads_give_the_same_answer(boundary, scheme, monkeypatch):
    equation = Equation(random_flow(1), 0.1, terminal="sin(pi*x), y", end_time=0.1)
    grid = square((530, 41), boundary)
    whole = quiet_solve(equation, grid, scheme, threads=1).u
    monkeypatch.setattr(banded, "_CELLS_A_TILE", 4000)
    np.testing.assert_array_equal(quiet_solve(equation, grid, scheme, threads=3).u, whole)
