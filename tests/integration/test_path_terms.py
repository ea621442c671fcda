"""Paths with densities, sources, walls, obstacles, a matrix G and on a line."""

import numpy as np
import pytest
from numpy import cos, exp, pi, sin

from pde_nn import Grid, feynman_kac, solve
from pde_nn import TransportEquation as Equation
from pde_nn.solvers import LiftedEquation
from tests.integration.test_path_solver import POINTS, X, Y, assert_agrees
from tests.solvers.problems import square
from tests.solvers.test_general import CASES

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

BLOB = "exp(-2*(x + 0.4)^2 - 2*y^2)"
ISLAND = "max(abs(x), abs(y)) < 0.25"
MIXED = {"left": "1 + y/2", "right": "outflow", "bottom": "reflecting", "top": 0}
SLANTED = ((0.6, 0), (0.4, 0.4))


@pytest.mark.parametrize("case", CASES)
def test_the_grids_closed_forms_are_matched_to_the_standard_error(case):
    equation, make_grid, exact, *_ = CASES[case]
    grid = make_grid(16)
    if grid.ndim == 1:
        points = grid.x_range[1] * np.array([[0.12], [0.25]])
    else:
        points = np.array([[0.3, -0.2], [0.9, 0.8]]) * (1 if grid.obstacles is None else 1.3)
    estimate = feynman_kac(equation, points, 1000, seed=0, grid=grid)
    assert_agrees(estimate, exact(*points.T))
    assert estimate.standard_error.max() < 0.04


@pytest.mark.parametrize("form", ["terminal", "initial", "density"])
def test_a_source_fills_what_decay_empties(form):
    equation = Equation(1, 0.5, decay=2, source=(3, 0), **{form: (0, 1)})
    estimate = feynman_kac(equation, [0.1, 0.5, 7], 10, seed=0)
    np.testing.assert_allclose(estimate.value, [[1.5 * (1 - exp(-2)), exp(-2)]] * 3)


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        (Equation(sigma=((1, 0), (0.8, 0.6)), terminal="x*y"), X * Y + 0.8),
        (Equation(sigma=(("x/2", 0), ("y/2", 0)), terminal="x*y"), X * Y * exp(0.25)),
        (Equation(sigma=(("x/2", 0), ("y/2", 0)), density=1), exp(0.75)),
        (
            Equation(sigma=(1, 0), terminal=1, decay="x^2 / 2"),
            exp(-(X**2) * np.tanh(1) / 2) / np.cosh(1) ** 0.5,
        ),
        (Equation((1, 0), terminal=0, source="0.5 < x < 0.53"), 0.03 * np.array([1, 0, 0])),
    ],
)
def test_closed_forms_on_the_whole_plane(equation, expected):
    assert_agrees(feynman_kac(equation, POINTS, 1000, seed=0), expected)


def test_a_density_stays_at_rest_in_a_double_well():
    """Run backward, this flow throws paths to infinity."""
    points = np.array([-1, 0, 0.6])
    equation = Equation("x - x^3", 1, density="exp(x^2 - x^4/2)", end_time=0.5)
    estimate = feynman_kac(equation, points, 1000, seed=0)
    assert_agrees(estimate, exp(points**2 - points**4 / 2))


def test_a_density_stays_at_rest_against_walls_and_an_obstacle():
    grid = Grid((-1, 1), (-1, 1), 16, "reflecting", ISLAND)
    equation = Equation((0.5, -0.25), 1, density="exp(x - y/2)", end_time=0.25)
    assert_agrees(feynman_kac(equation, POINTS, 1000, seed=0, grid=grid), exp(X - Y / 2))


@pytest.mark.parametrize("form", ["terminal", "density"])
def test_the_error_counts_the_bias_of_steps_that_are_too_long(form):
    """Without noise, the bias is all of the error."""
    grown = {"terminal": 0, "density": 1}[form]
    equation = Equation("x", decay="x^2", **{form: 1})
    exact = exp(-grown - abs(exp(2 - 4 * grown) - 1) / 2)
    estimates = [feynman_kac(equation, [1.0], steps=steps) for steps in (4, 8)]
    misses = [abs(each.value[0] - exact) for each in estimates]
    assert np.log2(misses[0] / misses[1]) == pytest.approx(2, abs=0.15)
    for miss, estimate in zip(misses, estimates, strict=True):
        assert 0.9 * miss < estimate.standard_error[0] < 2 * miss


@pytest.mark.parametrize("form", ["initial", "density"])
@pytest.mark.parametrize(
    ("sigma", "boundary"), [("0.7 + 0.1*x", MIXED), (SLANTED, ("outflow", "periodic"))]
)
def test_paths_and_grid_obey_the_same_walls(form, sigma, boundary):
    equation = Equation((0.4, 0.2), sigma, source="x*x", decay=0.5, end_time=0.2, **{form: BLOB})
    coarse, fine = (Grid((-1, 1), (-1, 1), cells, boundary, ISLAND) for cells in (16, 48))
    points = [[-0.35, 0], [0.9, -0.9], [-0.9, 0.8], [0.1, 0.1]]
    estimate = feynman_kac(equation, points, 600, seed=0, grid=coarse)
    assert_agrees(estimate, solve(equation, fine)(points))
    assert estimate.value[-1] == estimate.standard_error[-1] == 0


def test_no_path_tunnels_through_a_thin_wall():
    grid = Grid((-1, 1), (-1, 1), 64, "reflecting", "0 < x < 1/32")
    equation = Equation((3, 0), 2, terminal="x > 0")
    estimate = feynman_kac(equation, [[-0.01, 0], [0.04, 0]], 100, steps=2, seed=0, grid=grid)
    assert estimate.value.tolist() == [0, 1]


def test_obstacles_go_on_beyond_an_open_window():
    grid = Grid((-0.25, 0.25), shape=16, obstacles="abs(x) > 1")
    estimate = feynman_kac(Equation(sigma=0.5, initial="cos(pi*x)"), [0.2], 4000, seed=0, grid=grid)
    assert_agrees(estimate, exp(-(pi**2) / 8) * cos(0.2 * pi))
    distant = feynman_kac(Equation(5, terminal="x"), [0.0], grid=grid)
    assert distant.value == pytest.approx(1)


@pytest.mark.parametrize(
    ("points", "shape"), [(0.3, ()), ([0.3], (1,)), ([0.3, 1], (2,)), ([[0.3], [1], [2]], (3,))]
)
def test_points_on_a_line_are_bare_numbers(points, shape):
    estimate = feynman_kac(Equation(1, terminal=lambda x: sin(x)), points)
    np.testing.assert_allclose(estimate.value, sin(np.reshape(points, shape) + 1), strict=True)


def test_mass_that_a_wall_lets_go_is_not_missed_in_silence():
    equation, grid = Equation("4*cos(pi*t)", density=1), Grid((-1, 1), 16, boundary="reflecting")
    with pytest.warns(UserWarning, match="pressed against a wall.*use solve"):
        feynman_kac(equation, [0.9], steps=64, grid=grid)


def test_an_answer_that_rests_on_rare_paths_says_so():
    with pytest.warns(UserWarning, match=r"point \[0.0\].*rare paths"):
        feynman_kac(Equation(sigma=1, terminal=1, decay="-8*x"), [0.0], 500, seed=0)


@pytest.mark.parametrize(
    ("equation", "points", "message"),
    [
        (Equation(sigma="1 + (x > 0)", density=1), [0.0], "sigma jumps.*use solve"),
        (Equation("1 + (x > 0)", 1, density=1), [0.0], "velocity jumps.*use solve"),
        (Equation(sigma=1, density="x"), [0.0], "density is -.*negative"),
        (Equation(terminal=1, source=(1, 2)), [0.0], "source has 2 components"),
        (Equation(terminal="y"), [0, 1, 2], r"as on a line.*\(n, 2\)"),
        (Equation(terminal=1, decay=-1000), [0.0], "overflowed"),
    ],
)
def test_what_paths_cannot_do_is_refused(equation, points, message):
    with pytest.raises((ValueError, FloatingPointError), match=message):
        feynman_kac(equation, points, 10, seed=0)


@pytest.mark.parametrize("steps", [None, 4])
@pytest.mark.parametrize(
    ("terms", "boundary", "expected"),
    [
        ({"source": "(7200 < t < 7260) / 60", "sigma": 0.01}, "periodic", 1),
        ({"decay": "(7200 < t < 7201)", "initial": 1}, "periodic", exp(-1)),
        ({"velocity": "(7200 < t < 7200.25)", "initial": "x"}, "periodic", 0.25),
        ({"sigma": "(7200 < t < 7200.25)", "initial": "x^2"}, "open", 0.5),
        ({"velocity": 1e-5, "initial": 0}, {"left": "36399 < t < 36401"}, 1),
    ],
)
def test_a_pulse_of_seconds_in_a_day_is_not_missed(terms, boundary, expected, steps):
    equation = Equation(**{"velocity": 0, "initial": 0, "end_time": 86400} | terms)
    grid = Grid((0, 1), 16, boundary=boundary)
    estimate = feynman_kac(equation, [0.5], 1000, steps, seed=0, grid=grid)
    assert_agrees(estimate, expected)
    assert steps or estimate.standard_error < 0.03


@pytest.mark.parametrize(("term", "expected"), [("source", 0.7979), ("initial", 0.3989)])
def test_a_spike_that_no_path_meets_counts_in_the_error(term, expected):
    spike = "exp(-((x - 0.001) / 1e-9)^2) / 1e-9 / sqrt(pi)"
    estimate = feynman_kac(Equation(sigma=1, **{"initial": 0, term: spike}), [0.0], 1000, seed=0)
    assert expected / 3 < estimate.standard_error[0] < 20 * expected


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        (Equation(sigma="1 + (x > 0)", terminal="x > 0"), 1 / 3),
        (Equation("1 + (x > 0.37)", terminal="x"), 1.63),
        (Equation("-100*x", 1, terminal="200*x^2"), 1),
    ],
)
def test_jumps_and_stiffness_get_the_steps_that_they_need(equation, expected):
    estimate = feynman_kac(equation, [0.0], 1000, seed=0)
    assert_agrees(estimate, expected)
    assert estimate.standard_error[0] < 0.07


def test_paths_run_in_space():
    point, rows = np.array([[0.6, -0.7, 0.8]]), ((1, 0, 0), (0, 1, 0), (0.8, 0, 0.6))
    mixed = Equation((0, 0, 1), rows, terminal="x*z")
    assert_agrees(feynman_kac(mixed, point, 2000, seed=0), 0.6 * 1.8 + 0.8)
    growing = Equation(sigma=(("x/2", 0, 0), ("y/2", 0, 0), ("z/2", 0, 0)), density=1)
    assert_agrees(feynman_kac(growing, point, 100, seed=0), exp(1.5))
    cube = "max(abs(x), max(abs(y), abs(z))) < 0.5"
    box = Grid((-1, 1), (-1, 1), 8, "reflecting", cube, z_range=(-1, 1))
    at_rest = Equation((0.5, 0, -0.25), 1, density="exp(x - z/2)", end_time=0.25)
    assert_agrees(feynman_kac(at_rest, point, 2000, seed=0, grid=box), exp(0.2))


@pytest.mark.parametrize("grid", [None, square(8)])
def test_an_added_coordinate_starts_at_zero(grid):
    equation = LiftedEquation("z, 0, y", terminal="x")
    assert_agrees(feynman_kac(equation, POINTS, grid=grid), X + Y / 2)


def test_a_point_beyond_a_closed_side_is_refused():
    with pytest.raises(ValueError, match="outside the grid"):
        feynman_kac(Equation(terminal=1), [2, 0], grid=square(8, {"right": "outflow"}))
