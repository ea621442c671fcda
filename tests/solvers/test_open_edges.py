import numpy as np
import pytest
from numpy import cos, exp, sin
from scipy.special import erf

from pde_nn import Grid, TransportEquation, solve
from tests.solvers.problems import error, square, turned_ridge


class Watched:
    """Terminal values that note the box in which they were asked for at the most points."""

    points = 0

    def __call__(self, x, y):
        if x.size > self.points:
            self.box, self.points = (x.min(), x.max(), y.min(), y.max()), x.size
        return sin(x)


@pytest.mark.parametrize("sigma", [0.1, 0.4, 1, 3])
def test_noise_from_beyond_the_window_is_counted(sigma):
    equation = TransportEquation("-y, x", sigma, terminal="exp(-x^2)")
    assert error(solve(equation, square(32)), turned_ridge(sigma)) < 2e-5


def test_the_margin_lies_only_where_paths_go():
    terminal = Watched()
    solve(TransportEquation((2, 0), terminal=terminal), square(200), "upwind")
    beyond = np.subtract(terminal.box, (-1, 3, -1, 1)) * [-1, 1, -1, 1]
    assert 0 < beyond.min() < beyond.max() < 0.5


def test_a_large_sigma_does_not_need_a_huge_margin():
    def still(x, y):
        sizes.append(x.size)
        return 0, 0

    sizes = []
    solution = solve(TransportEquation(still, 5, terminal="x^2"), Grid((0, 1), (0, 1), 64))
    assert max(sizes) < 15 * 64**2  # even cells would be some 2,500 times the window's
    assert error(solution, lambda x, y: x**2 + 25) < 2e-3


def test_fine_detail_in_wide_margin_cells_does_not_alias():
    equation = TransportEquation(sigma=1, terminal=["x + cos(32*x) + cos(57*y)", "x > 2"])
    solution = solve(equation, Grid((0, 1), (0, 1), 64))
    x, _ = solution.grid.mesh()
    assert np.abs(solution.u[0] - x).max() < 0.01
    np.testing.assert_allclose(solution.u[1], (1 + erf((x - 2) / 2**0.5)) / 2, atol=2e-3)


def test_a_flow_that_pulls_inward_still_gets_room_for_its_noise():
    equation = TransportEquation("-4*x, 0", (2, 0), terminal="x^2")
    solution = solve(equation, square((96, 4)))
    assert error(solution, lambda x, y: x**2 * exp(-8) + (1 - exp(-8)) / 2) < 1e-3


def test_the_margin_also_holds_the_paths_of_each_snapshot():
    equation = TransportEquation("4 * (t - 0.5) * (abs(x) < 50), 0", terminal="sin(x)")
    solution = solve(equation, square((64, 4)), times=[0.5])
    np.testing.assert_allclose(solution.snapshots[0], sin(solution.grid.mesh()[0] + 0.5), atol=1e-5)


def test_pad_overrides_the_margin():
    equation = TransportEquation((1, 0), terminal="sin(x)")
    assert error(solve(equation, square(40), pad=0), lambda x, y: sin(x + 1)) > 0.05
    assert error(solve(equation, square(40), pad=(2, 0)), lambda x, y: sin(x + 1)) < 1e-5
    terminal = Watched()
    solve(TransportEquation((1, 0), terminal=terminal), square(200), pad=(2, 0))
    np.testing.assert_allclose(terminal.box, (-3, 3, -1, 1), atol=0.03)


def test_an_array_that_varies_along_a_crossed_edge_is_warned_of():
    x, _ = square(24).mesh()
    with pytest.warns(UserWarning, match="terminal is an array.*edge"):
        solve(TransportEquation((1, 0), terminal=cos(x + 1)), square(24))


def test_an_array_on_a_level_background_is_right_without_warning():
    x, y = square(64).mesh()
    solution = solve(TransportEquation((0.3, 0), terminal=exp(-12 * (x**2 + y**2))), square(64))
    assert error(solution, lambda x, y: exp(-12 * ((x + 0.3) ** 2 + y**2))) < 1e-3


def test_paths_may_run_away_to_infinity():
    solution = solve(TransportEquation("2*x^2, 0", terminal="tanh(x)"), square((32, 4)))
    assert error(solution, lambda x, y: np.where(x < 0.5, np.tanh(x / (1 - 2 * x)), 1)) < 2e-3


def test_a_formula_undefined_beyond_the_window_matters_only_where_paths_go():
    grid = Grid((0, 1), (0, 1), (64, 4))
    solution = solve(TransportEquation((1, 0), terminal="sqrt(x)"), grid)
    assert error(solution, lambda x, y: np.sqrt(x + 1)) < 1e-4
    with pytest.warns(UserWarning, match="terminal is not finite in places beyond"):
        solve(TransportEquation((-1, 0), terminal="sqrt(x)"), grid)
