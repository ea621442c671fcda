"""Densities, sources, walls, obstacles, a matrix G and the line, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy import cos, exp, pi, sin
from scipy.special import erfc, erfcx

from pde_nn import Grid, solve, sweep
from pde_nn import TransportEquation as Equation
from tests.solvers.problems import error, quiet_solve, random_flow, square, staircase, unrefined
from tests.solvers.test_schemes import fitted_order

ISLAND = "hypot(x, y) < 0.3"


def box(half, boundary, obstacles=None):
    return lambda cells: Grid((-half, half), (-half, half), cells, boundary, obstacles)


def line(length, boundary):
    return lambda cells: Grid((0, length), shape=cells, boundary=boundary)


def normal(xx, xy, yy, mean=0.0):
    def density(x, y):
        determinant = xx * yy - xy**2
        square = (yy * (x - mean) ** 2 - 2 * xy * (x - mean) * y + xx * y**2) / determinant
        return exp(-square / 2) / (2 * pi * determinant**0.5)

    return density


def ogata_banks(x):
    ahead = (x - 0.25) / 0.125**0.5
    return (erfc(ahead) + exp(-(ahead**2)) * erfcx((x + 0.25) / 0.125**0.5)) / 2


RELAXED = 0.5 - 0.3 * exp(-2)
# name: the equation, its grid, the answer, the least order, the largest error on 64 cells
CASES = {
    "a density relaxes": (
        Equation("-x, -y", 1, density=normal(0.2, 0, 0.2, 0.5)),
        box(4, "reflecting"),
        normal(RELAXED, 0, RELAXED, 0.5 / np.e),
        4,
        1e-5,
    ),
    "noise in one coordinate": (
        Equation("y, 0", (0, 1), density=normal(0.2, 0, 0.2)),
        box(5, "open"),
        normal(0.4 + 1 / 3, 0.7, 1.2),
        4,
        1e-4,
    ),
    "a density under noise that grows with x": (
        Equation("0.1*x", "0.3*x", density="exp(-log(abs(x))^2 / 0.1) / abs(x) / sqrt(0.1*pi)"),
        line(5, {"left": "reflecting"}),
        lambda x: exp(-((np.log(x) - 0.055) ** 2) / 0.28) / x / (0.28 * pi) ** 0.5,
        3,
        1e-3,
    ),
    "a singular G": (
        Equation(sigma=((1, 0), (0.5, 0)), density=normal(0.2, 0, 0.2)),
        box(5, "reflecting"),
        normal(1.2, 0.5, 0.45),
        2.8,
        2e-3,
    ),
    "a matrix G between held sides": (
        Equation(sigma=((1, 0), (0.8, 0.6)), terminal="sin(x + y)", end_time=0.25),
        box(1, "sin(x + y) * exp(-1.8 * (0.25 - t))"),
        lambda x, y: sin(x + y) * exp(-0.45),
        1.9,
        4e-4,
    ),
    # Along (1, 0.8), the direction in which these paths are reflected, it does not change.
    "a matrix G between walls": (
        Equation(sigma=((1, 0), (0.8, 0.6)), initial="sin(pi * (y - 0.8*x))", end_time=0.25),
        box(1, ("reflecting", "periodic")),
        lambda x, y: sin(pi * (y - 0.8 * x)) * exp(-0.045 * pi**2),
        1.9,
        2e-3,
    ),
    "a source that changes in time": (
        Equation(1, 0.5, initial=0, source="t*sin(x) + t^2 * (cos(x)/2 + sin(x)/16)"),
        line(2 * pi, "periodic"),
        lambda x: sin(x) / 2,
        4,
        1e-7,
    ),
    "a source and decay, backward": (
        Equation(1, terminal="sin(x)", decay="1 + cos(x)", source="(1 + cos(x)) * sin(x) - cos(x)"),
        line(2 * pi, "periodic"),
        sin,
        4,
        1e-6,
    ),
    "a held inlet": (
        Equation(1, 0.5, initial=0, end_time=0.25),
        line(2, (1, "outflow")),
        ogata_banks,
        1.9,
        2e-3,
    ),
    "a held inlet of mass": (
        Equation(1, 0.5, density=0, end_time=0.25),
        line(2, {"left": 1}),
        ogata_banks,
        1.9,
        2e-3,
    ),
    "a wave comes in and leaves, with no noise": (
        Equation(1, initial="sin(3*x)"),
        line(2, ("sin(-3*t)", "outflow")),
        lambda x: sin(3 * (x - 1)),
        0.9,
        2e-3,
    ),
    "mass speeds up and leaves": (
        Equation("1 + x", density="1 / (1 + x)^2"),
        lambda cells: line(2, (lambda x, t: exp(t), "outflow"))(8 * cells),
        lambda x: np.e / (1 + x) ** 2,
        0.9,
        1e-3,
    ),
    "an obstacle's faces are walls": (
        Equation(sigma=0.5, initial="cos(pi*x) * cos(pi*y)"),
        lambda cells: staircase(box(2, "reflecting", "max(abs(x), abs(y)) < 1")(cells)),
        lambda x, y: exp(-(pi**2) / 4) * cos(pi * x) * cos(pi * y) * (np.maximum(x * x, y * y) > 1),
        2,
        2e-4,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_closed_form_is_matched_within_the_measured_error(case):
    equation, grid, exact, _, most = CASES[case]
    solution = solve(equation, grid(64))
    assert error(solution, exact) < min(most, solution.error + 1e-7)


@pytest.mark.parametrize("case", CASES)
def test_the_general_method_converges_at_the_right_order(case):
    equation, grid, exact, order, _ = CASES[case]
    sizes = (32, 64)
    errors = [np.abs(unrefined(equation, grid(n)) - exact(*grid(n).mesh())).max() for n in sizes]
    assert fitted_order(sizes, errors) > order


def test_correlated_noise_adds_its_covariance():
    solution = solve(Equation(sigma=((1, 0), (0.8, 0.6)), terminal="x*y"), square(16))
    assert error(solution, lambda x, y: x * y + 0.8) < 5e-5


@pytest.mark.parametrize(
    "sigma",
    [
        np.array([[0.3, -0.1], [0.2, 0.4]]),
        "(0.3, -0.1), (0.2, 0.4)",
        (("0.3 + 0*x", -0.1), (lambda x, y: 0.2, np.full((8, 8), 0.4))),
        lambda x, y: [[0.3, -0.1 + 0 * x], [0.2, 0.4]],
        np.multiply.outer([[0.3, -0.1], [0.2, 0.4]], np.ones((8, 8))),
    ],
)
def test_every_way_to_give_a_matrix_means_the_same(sigma):
    equation = Equation(terminal="sin(pi * (x + y))")
    given, expected = sweep(equation, square(8, "periodic"), [sigma, ((0.3, -0.1), (0.2, 0.4))])
    np.testing.assert_allclose(given.u, expected.u, atol=1e-12)


@pytest.mark.parametrize("form", ["terminal", "initial", "density"])
def test_a_source_fills_what_decay_empties(form):
    equation = Equation(1, 0.5, decay=2, source=(3, 0), **{form: (0, 1)})
    solution = solve(equation, line(1, "periodic")(16))
    np.testing.assert_allclose(solution.mass, [1.5 * (1 - exp(-2)), exp(-2)], rtol=1e-8)


@pytest.mark.parametrize("rate", [30, -30])
def test_strong_decay_and_growth_keep_their_relative_accuracy(rate):
    solution = solve(Equation(1, initial="2 + sin(x)", decay=rate), line(2 * pi, "periodic")(64))
    np.testing.assert_allclose(solution.u * exp(rate), 2 + sin(solution.grid.x - 1), rtol=1e-5)


def test_a_source_narrower_than_a_cell_keeps_its_strength():
    equation = Equation(sigma=0.3, density=0, source="hypot(x - 0.01, y) < 0.02")
    assert solve(equation, square(24, "reflecting")).mass == pytest.approx(pi * 4e-4, rel=0.02)


@pytest.mark.parametrize("form", ["density", "initial"])
def test_a_narrow_patch_far_upstream_arrives_whole(form):
    equation = Equation((3, 0), 0.3, **{form: "exp(-((x - 3.03)^2 + (y - 3)^2) / 0.005) * 200/pi"})
    solution = solve(equation, Grid((5, 6.2), (1, 5), 16))
    assert error(solution, lambda x, y: normal(0.0925, 0, 0.0925, 6.03)(x, y - 3)) < 0.03


def test_a_window_sees_mass_leave_it_and_come_back():
    solution = solve(Equation("-x, -y", 1, density=normal(0.2, 0, 0.2, 0.5)), square(24))
    assert error(solution, normal(RELAXED, 0, RELAXED, 0.5 / np.e)) < 1e-5
    endless = solve(Equation("-x", 0.3, density=1), line(1, "open")(16))
    np.testing.assert_allclose(endless.u, np.e, rtol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_mass_is_kept_and_stays_positive_and_off_the_land(seed):
    sigma = [0, 0.3, (0, 0.4), "0.02 + 0.5*(x > 0)", "abs(y)", ((0.3, 0), ("0.3*x", 0))][seed]
    grid = Grid(
        (-1, 1), (-1, 1), (28, 24), ("reflecting", "periodic"), ISLAND if seed % 3 else None
    )
    equation = Equation(random_flow(seed), sigma, density="hypot(x + 0.5, y) < 0.4")
    frames = quiet_solve(equation, staircase(grid) if seed % 3 else grid, times=4).snapshots
    np.testing.assert_allclose(frames.sum((1, 2)), frames[0].sum(), rtol=1e-12)
    assert frames.min() == 0 or (frames.min() > 0 and not grid.blocked.any())
    assert not frames[:, grid.blocked].any()


def test_paths_caught_on_a_coast_keep_their_value():
    """Traced paths that slide along the coast give 1 in this cell, and in 2.5% of all."""
    equation = Equation(random_flow(3), terminal="hypot(x + 0.5, y) < 0.4", end_time=3)
    u = quiet_solve(equation, staircase(box(1, "reflecting", ISLAND)((22, 20))), effort=0.01).u
    assert u[8, 7] > 0.7
    assert u.mean() == pytest.approx(0.025, abs=0.005)


@pytest.mark.parametrize("boundary", [("reflecting", "periodic"), 0])
@pytest.mark.parametrize(
    "sigma", ["0.6 + 0.2*sin(pi*y)", ((0.5, "0.1*x"), (0.3, 0.2)), "0.4*(x > 0)"]
)
def test_a_density_is_dual_to_terminal_values(sigma, boundary):
    """The mean of the terminal function at the end is the same, seen from either end."""
    grid = staircase(box(1, boundary, "max(x*x, y*y) < 1/9")(24))
    start, end = np.random.default_rng(0).random((2, *grid.shape))
    shared = Equation(random_flow(1), sigma, density=start, decay="x*x", end_time=0.3)
    ahead = unrefined(shared, grid, 1e-9)
    back = unrefined(replace(shared, density=None, terminal=end), grid, 1e-9)
    assert (ahead * end).sum() == pytest.approx((start * back).sum(), rel=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["terminal", "density"])
@pytest.mark.parametrize("cells", [(7, 6), (9,)])
def test_the_back_ends_agree_and_gradients_match_finite_differences(form, cells):
    def answer(velocity, noise, known, source, decay, held):
        sigma = ((noise, 0.1), (0.2, 0.5)) if len(cells) == 2 else noise
        sides = {"left": held, "right": "outflow"}
        sides |= {"bottom": "reflecting", "top": 1} if len(cells) == 2 else {}
        obstacles = np.arange(np.prod(cells)).reshape(cells) == 8
        grid = Grid((0, 1), (0, 1) if len(cells) == 2 else None, cells, sides, obstacles)
        equation = Equation(velocity, sigma, source=source, decay=decay, **{form: known})
        return quiet_solve(replace(equation, end_time=0.05), grid).u

    rng = np.random.default_rng(0)
    shapes = [(len(cells), *cells), cells, cells, cells, cells, cells[1:]]
    arrays = [np.asarray(rng.uniform(0.8, 1, shape)) for shape in shapes]
    tensors = [torch.tensor(each, requires_grad=True) for each in arrays]
    np.testing.assert_allclose(answer(*tensors).detach(), answer(*arrays), atol=1e-11)
    assert torch.autograd.gradcheck(answer, tensors, fast_mode=True)


@pytest.mark.parametrize("scheme", ["auto", "spectral", "semi-lagrangian", "unsplit", "central"])
def test_a_line_gives_and_takes_arrays_of_one_axis(scheme):
    grid = Grid((0, 2 * pi), 48, boundary="periodic")
    equation = Equation(lambda x, t: 2 * t, 0.5, terminal=[sin(grid.x), "cos(x)"])
    solution = solve(equation, grid, scheme, times=3, estimate_error=True)
    assert (solution.u.shape, solution.snapshots.shape) == ((2, 48), (3, 2, 48))
    expected = exp(-0.125) * np.array([sin([1.3, 3]), cos([1.3, 3])]).T
    np.testing.assert_allclose(solution([0.3, 2]), expected, atol=1e-4)
    assert solution.error < 1e-3
    np.testing.assert_allclose(solution.smoothness().mean_wavenumber, 1, atol=1e-4)


def test_the_error_estimate_sees_walls_and_obstacles():
    equation, grid, exact, *_ = CASES["an obstacle's faces are walls"]
    solution = solve(equation, grid(64))
    assert 1 <= solution.error / error(solution, exact) < 30
    assert solution([[0, 0], [1.001, 0]]) == pytest.approx([0, -exp(-(pi**2) / 4)], abs=1e-3)


@pytest.mark.parametrize(
    ("equation", "grid", "message"),
    [
        ({"initial": 1}, {}, "exactly one.*not initial= and density="),
        ({"density": "x"}, {}, r"density is -0.\d+ at x=-0.\d+.*negative"),
        ({"density": -np.ones((8, 8))}, {}, "density is -1, which is negative"),
        ({"source": (1, 2)}, {}, "source has 2 components.*1 field"),
        ({"decay": (1, 2)}, {}, "decay has 2 components"),
        ({}, {"boundary": {"left": "periodic"}}, "left side is periodic.*right side"),
        ({}, {"boundary": {"lft": 0}}, "'lft'.*'left'"),
        ({}, {"boundary": {"top": "outlfow"}}, "'outlfow'.*'outflow'"),
        ({}, {"boundary": {"top": "log(x)"}}, "top boundary value is nan"),
        ({}, {"boundary": {"top": np.ones(3)}}, "that side's 8 cells"),
        ({}, {"obstacles": "x < 5"}, "cover the whole grid"),
        ({}, {"obstacles": "hypot(x, y) - 0.2"}, "not true or false"),
        ({}, {"obstacles": "x < z"}, "one formula in x, y and t"),
        ({}, {"obstacles": np.zeros((3, 3))}, r"shape \(3, 3\)"),
        ({"density": "y"}, {"y_range": None}, "a line has no y"),
        ({"velocity": (1, 2)}, {"y_range": None}, "2 component.*On a line"),
    ],
)
def test_bad_input_is_refused_with_its_cause(equation, grid, message):
    window = {"x_range": (-1, 1), "y_range": (-1, 1), "shape": 8}
    with pytest.raises(ValueError, match=message):
        solve(Equation(**{"density": 1, **equation}), Grid(**window | grid))
