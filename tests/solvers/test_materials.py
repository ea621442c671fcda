"""Fick's form, fluxes through sides, and sides with parts."""

import numpy as np
import pytest
from numpy import cos, exp, pi, sqrt
from scipy.special import erfc, erfcx

from pde_nn import Flux, Grid, solve, steady_state, sweep
from pde_nn import TransportEquation as Equation
from tests.solvers.problems import error, quiet_solve, random_flow, square, unrefined
from tests.solvers.test_schemes import fitted_order

FORMS = ("terminal", "initial", "density")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layers", ["1 + 9*(x > 0.5)", np.repeat([1.0, 10.0], 50)])
def test_the_flux_is_continuous_between_layers(form, layers):
    solution = steady_state(Equation(diffusivity=layers, **{form: 0}), Grid((0, 1), 100, [1, 0]))
    assert solution.u[49] == pytest.approx(0.1, abs=3e-3)
    assert error(solution, lambda x: np.minimum(1, 1 - x / 0.55).clip((1 - x) / 5.5)) < 3e-3


def test_a_layer_far_thinner_than_a_cell_adds_its_resistance():
    layers = "where(abs(x - .4137) < 1e-4, 2e-4, 1) + 50*(x > 0.9)"
    solution = steady_state(Equation(diffusivity=layers, density=0), Grid((0, 1), 50, [1, 0]))
    assert solution.absorbed["right"] == pytest.approx(1 / (1.9 + 0.1 / 51), rel=1e-3)


def test_a_smooth_diffusivity_is_of_high_order():
    source = "2*pi^2 * (1 + sin(pi*x)) * cos(pi*x)"
    equation, sizes = (
        Equation(diffusivity="2 + sin(pi*x)", initial="cos(pi*x)", source=source),
        (40, 80),
    )
    grids = [Grid((-1, 1), n, "periodic") for n in sizes]
    errors = [np.abs(unrefined(equation, grid, 1e-9) - cos(pi * grid.x)).max() for grid in grids]
    assert fitted_order(sizes, errors) > 5


def test_a_matrix_that_varies_stands_inside_the_derivative():
    matrix = "(2 + x, x*y/2 + 0.3), (x*y/2 + 0.3, 1)"
    equation = Equation(diffusivity=matrix, initial=0, source="-(y + 2*x*y + 0.6)")
    assert error(steady_state(equation, square(32, "x*y")), np.multiply) < 3e-3


def test_a_level_density_stays_level_on_the_open_plane():
    equation = Equation(diffusivity="(1 + x^2/9, 0.3), (0.3, 2 + sin(y))", density=1, end_time=0.2)
    np.testing.assert_allclose(quiet_solve(equation, square(16)).u, 1, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_singular_matrices_that_jump_are_stable_and_keep_mass(seed):
    a, b = np.random.default_rng(seed).uniform(-1, 1, 2)
    scale = f"(0.001 + (sin(5*x + {seed}) > 2*y))"
    matrix = [[f"{p * q} * {scale}" for p in (a, b)] for q in (a, b)]
    equation = Equation(diffusivity=matrix, density="1 + (x > 0)", end_time=3)
    u = unrefined(equation, square(24, "reflecting"))
    assert u.mean() == pytest.approx(1.5, rel=1e-9)
    assert 0.5 < u.min() < u.max() < 2.5


@pytest.mark.parametrize("form", FORMS)
def test_a_side_exchanges_with_the_outside(form):
    equation = Equation(diffusivity=1, **{form: 0})
    cooled = steady_state(equation, Grid((0, 1), 32, [1, Flux(exchange=2)]))
    assert error(cooled, lambda x: 1 - 2 * x / 3) < 1e-9
    heated = steady_state(equation, Grid((0, 1), 32, [Flux(2, exchange=5, outside=20), 0]))
    assert error(heated, lambda x: 17 * (1 - x)) < 1e-8


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("speed", [0, 1, -50])
def test_a_density_takes_in_the_whole_flux(ndim, speed):
    sides = [[Flux("2*t"), "reflecting"], "periodic", "reflecting"][:ndim]
    grid = Grid(
        (0, 1), (0, 2) if ndim > 1 else None, 8, sides, z_range=(0, 3) if ndim > 2 else None
    )
    solution = quiet_solve(Equation((speed, 0, 0)[:ndim], diffusivity=0.1, density=0), grid)
    area = [1, 2, 6][ndim - 1]
    assert (solution.mass, solution.absorbed["left"]) == pytest.approx((area, -area), rel=0.01)


def test_an_exchange_may_change_in_time():
    """u = exp(x + t)."""
    sides = Flux("-exp(t)"), Flux(exchange="1 + t", outside="exp(1 + t) * (2 + t) / (1 + t)")
    solution = solve(Equation(diffusivity=1, initial="exp(x)"), Grid((0, 1), 32, sides))
    assert error(solution, lambda x: exp(x + 1)) < solution.error < 0.02


@pytest.mark.parametrize("seed", range(2))
def test_a_density_is_dual_to_values_across_fluxes_and_parts(seed):
    sides = {"left": Flux(exchange="2 + y"), "right": {"y < 0.1": 0, "y > 0.5": Flux(exchange=1)}}
    grid = square(20, sides | {"bottom": "periodic", "top": "periodic"})
    start, end = np.random.default_rng(seed).random((2, 20, 20))
    terms = {"velocity": random_flow(seed), "diffusivity": "0.3 + (x > y)", "end_time": 0.1}
    ahead = unrefined(Equation(**terms, density=start), grid, 1e-9)
    back = unrefined(Equation(**terms, terminal=end), grid, 1e-9)
    assert (ahead * end).sum() == pytest.approx((start * back).sum(), rel=1e-10)


@pytest.mark.parametrize(
    ("diffusivity", "published"),
    [
        (1e-1, [1.402, 1.146, 0.946, 0.775, 0.621, 0.480, 0.349, 0.227, 0.111]),
        (1e-3, [2.000, 2.000, 1.999, 1.841, 0.951, 0.154, 0.001, 0.000, 0.000]),
        (1e-6, [2.000, 2.000, 1.999, 1.964, 1.000, 0.036, 0.001, 0.000, 0.000]),
    ],
)
def test_smith_and_huttons_outlet(diffusivity, published):
    """Numerical Heat Transfer 5 (1982)."""
    bottom = {"x < 0": "1 + tanh(10*(2*x + 1))", "x >= 0": "outflow"}
    grid = Grid((-1, 1), (0, 1), (80, 40), [0, [bottom, 0]])
    equation = Equation("2*y*(1 - x^2), -2*x*(1 - y^2)", diffusivity=diffusivity, initial=0)
    outlet = steady_state(equation, grid)(np.c_[np.arange(1, 10) / 10, np.zeros(9)])
    np.testing.assert_allclose(outlet, published, atol=0.02)


@pytest.mark.parametrize("form", ["initial", "density"])
@pytest.mark.parametrize("peclet", [5, 50])
def test_ogata_and_banks_front(form, peclet):
    equation = Equation(1, diffusivity=0.01 / peclet, end_time=0.5, **{form: 0})
    width = sqrt(0.02 / peclet)

    def exact(x):
        past = (x - 0.5) / width
        return (erfc(past) + exp(-(past**2)) * erfcx((x + 0.5) / width)) / 2

    assert error(solve(equation, Grid((0, 1), 100, [1, "outflow"])), exact) < 1e-3


def test_a_sweep_varies_the_diffusivity():
    equation = Equation(diffusivity=0, initial="cos(pi*x)")
    results = sweep(equation, Grid((0, 1), 16, "reflecting"), [0.1, 0.2])
    assert results.names == ("D = 0.1", "D = 0.2")
    assert error(results[1], lambda x: exp(-0.2 * pi**2) * cos(pi * x)) < 1e-5


@pytest.mark.parametrize(
    ("terms", "sides", "message"),
    [
        ({"sigma": 1}, 0, "sigma= or diffusivity=, not both"),
        ({"diffusivity": "x"}, 0, "diffusivity is -.*negative"),
        ({"diffusivity": ((1, 2), (2, 1))}, 0, "symmetric matrix with no negative eigenvalue"),
        ({"diffusivity": lambda x, y, u: u}, 0, "must be linear"),
        ({}, Flux(lambda x, y, u: u**4), "must be linear"),
        ({}, Flux(exchange=-1), "exchange is -1.*negative"),
        ({}, Flux(outside=20), "counts only with exchange="),
        ({"diffusivity": 0}, Flux(1), "only diffusion can bring"),
        ({}, {"left": {"y < 0": "periodic"}}, "Only a whole side"),
        ({}, {"left": {"inlet": 1}}, "named by formulas"),
        ({}, {"obstacles": 0}, "say where they are"),
        (
            {},
            [[Flux(1), "reflecting"], "reflecting"],
            "no steady state.*adds more than ever leaves",
        ),
        ({}, [[Flux(1), Flux(-1)], "reflecting"], "any constant can be added"),
    ],
)
def test_an_impossible_problem_is_refused_with_its_cause(terms, sides, message):
    with pytest.raises(ValueError, match=message):
        steady_state(Equation(**{"diffusivity": 1, "initial": 0} | terms), square(8, sides))


def test_a_curved_coat_thinner_than_a_cell_insulates():
    # Outside a coat of resistance R on a circle of radius a, u = x (1 + k a²/r²), k = R/(R + 2a).
    k = 10 / (10 + 1)
    grid = Grid((-1, 1), (-1, 1), 48, f"x * (1 + {k / 4} / (x^2 + y^2))")
    coated = Equation(diffusivity="where(abs(hypot(x, y) - 0.5) < 0.005, 1e-3, 1)", initial=0)
    inside, outside = steady_state(coated, grid)([[0.25, 0], [0.7, 0]])
    assert inside == pytest.approx(0.25 * (1 - k), abs=0.02)
    assert outside == pytest.approx(0.7 + k / 2.8, abs=0.02)
