import numpy as np
import pytest
import torch
from numpy import cos, exp, pi

from pde_nn import Grid, solve, steady_state
from pde_nn import TransportEquation as Equation
from tests.solvers.problems import error, quietly, square, staircase
from tests.solvers.test_general import box, line

CASES = {
    "noise in one coordinate": (
        Equation("y, -x - y", (0, 1), density=1 / 64),
        box(4, "reflecting"),
        lambda x, y: exp(-(x**2) - y**2) / pi,
        4e-3,
    ),
    "the mean time to leave": (
        Equation(sigma=1, terminal=0, source=1),
        line(1, 0),
        lambda x: x * (1 - x),
        1e-4,
    ),
    "a harmonic function": (
        Equation(sigma=1, initial=0),
        box(1, "exp(x) * cos(y)"),
        lambda x, y: exp(x) * cos(y),
        4e-4,
    ),
    "a plume that decays, with an open side": (
        Equation(1, 1, density=0, decay=1.5),
        line(2, {"left": 1}),
        lambda x: exp(-x),
        4e-4,
    ),
    "a stream with no noise": (
        Equation(1, initial=0, source="cos(x)"),
        line(2, (0, "outflow")),
        np.sin,
        1.2e-3,
    ),
    "a source that takes out what it puts in": (
        Equation(sigma=1, density=1, source="cos(pi*x)"),
        line(1, "reflecting"),
        lambda x: 1 + 2 * cos(pi * x) / pi**2,
        1e-4,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_closed_form_is_matched_within_the_measured_error(case):
    equation, grid, exact, most = CASES[case]
    solution = steady_state(equation, grid(64))
    assert error(solution, exact) < min(most, solution.error)


@pytest.mark.parametrize(("half", "boundary", "most"), [(3, "reflecting", 2e-3), (1, "open", 2e-3)])
def test_a_double_well_settles_to_boltzmanns_law_with_the_given_mass(half, boundary, most):
    def law(x, y):
        return exp(-(x**4 / 2 - x**2 + y**2) / 0.49)

    equation = Equation("x - x^3, -y", 0.7, density="2 * exp(-2 * (x^2 + y^2))")
    solution = steady_state(equation, box(half, boundary)(32))
    scale = pi / (law(*box(3, 0)(32).mesh()).sum() * (6 / 32) ** 2)
    assert error(solution, lambda x, y: scale * law(x, y)) < most
    assert solution.t == np.inf


def test_a_jump_in_sigma_keeps_d_times_p_level():
    grid = line(1, "reflecting")(16)
    u = steady_state(Equation(sigma="1 + 2*(x > 0.5)", density=1), grid).u
    np.testing.assert_allclose(u, np.where(grid.x > 0.5, 0.2, 1.8), atol=0.016)


@pytest.mark.parametrize("form", ["initial", "density"])
def test_a_boundary_layer_is_right_on_sixteen_cells(form):
    solution = steady_state(Equation(1, 0.2, **{form: 0}), line(1, (0, 1))(16))
    exact = np.expm1(50 * solution.grid.x) / np.expm1(50)
    if form == "density":  # its last cell holds the layer's mass
        assert solution.mass == pytest.approx(1 / 50, rel=0.01)
    np.testing.assert_allclose(solution.u[:-2], exact[:-2], atol=2e-3)
    np.testing.assert_allclose(solution.u[-1], exact[-1], atol=3e-3 if form == "initial" else 0.1)


def test_it_is_where_a_long_solve_ends():
    sides = {"left": "1 - y^2", "right": "outflow", "bottom": "reflecting", "top": 0}
    grid = Grid((-1, 1), (-1, 1), 40, sides, "hypot(x, y) < 0.3")
    equation = Equation((1, 0), 0.6, density=(0, 1), decay=1, source="x > 0.5", end_time=10)
    np.testing.assert_allclose(steady_state(equation, grid).u, solve(equation, grid).u, atol=5e-3)


@pytest.mark.parametrize(
    ("equation", "grid", "message"),
    [
        (Equation(sigma=1, density=1, source=1), square(8, "reflecting"), "no steady.*adds more"),
        (Equation(sigma=1, initial=0, source=1), square(8, "periodic"), "no steady.*adds more"),
        (Equation(sigma=1, density=1), square(8, 0), "no steady state but zero"),
        (Equation(sigma=1, density="exp(-x^2)"), line(1, "open")(16), "no steady.*spread away"),
        (Equation("x", 1, density="exp(-x^2)"), line(1, "open")(16), "no steady|more than one"),
        (Equation(sigma=1, initial=0, source=1, decay=-20), line(1, 0)(16), "no steady.*grow"),
        (Equation("t", 1, density=1), line(1, 0)(8), "velocity depends on time"),
        (Equation(sigma=1, initial="x"), square(8, "reflecting"), "more than one.*constant"),
        (Equation(sigma=(0, 1), density=1), square(8, "reflecting"), "more than one"),
        (Equation(sigma=1, density=1), box(1, "reflecting", "abs(x) < 0.2")(8), "more than one"),
        (Equation("x - x^3", 0.05, density=1), Grid((-2, 2), 200, boundary="reflecting"), "more"),
        (
            Equation("-y, x", density=1),
            box(1, "reflecting", "hypot(x, y) > 1")(16),
            "more than one",
        ),
        (Equation("-y, x", initial=0), square(32, 1), "more than one"),
        (
            Equation(sigma=1, density=1),
            staircase(box(1, "reflecting", "x > 0.9")(1500)),
            "past the limit",
        ),
    ],
)
def test_it_says_where_there_is_none_or_more_than_one(equation, grid, message):
    with pytest.raises(ValueError, match=message):
        steady_state(equation, grid)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "boundary"), [("density", "reflecting"), ("terminal", (1, "periodic"))]
)
def test_gradients_match_finite_differences(form, boundary, unlimited):
    def answer(velocity, sigma, known):
        source = None if form == "density" else known
        equation = Equation(velocity, sigma, source=source, **{form: known})
        return quietly(steady_state, equation, square((6, 5), boundary)).u

    rng = np.random.default_rng(0)
    arrays = [rng.uniform(0.5, 1, shape) for shape in ((2, 6, 5), (6, 5), (6, 5))]
    tensors = [torch.tensor(each, requires_grad=True) for each in arrays]
    np.testing.assert_allclose(answer(*tensors).detach(), answer(*arrays), atol=1e-12)
    assert torch.autograd.gradcheck(answer, tensors, fast_mode=True)
