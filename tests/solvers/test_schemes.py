import numpy as np
import pytest
from numpy import cos, exp, sin
from scipy.special import erf

from pde_nn import Grid, TransportEquation, solve
from pde_nn.solvers import SCHEMES
from tests.solvers.problems import (
    BOUNDARIES,
    DISC,
    error,
    quiet_solve,
    random_flow,
    square,
    torus,
)


def fitted_order(sizes, errors):
    return -np.polyfit(np.log(sizes), np.log(errors), 1)[0]


@pytest.mark.parametrize(
    ("scheme", "order", "sizes"),
    [("upwind", 1, (64, 96, 128)), ("weno5", 5, (24, 32, 48))]
    + [("central", order, (20, 24, 32)) for order in range(2, 13, 2)],
)
def test_each_scheme_has_its_order(scheme, order, sizes):
    equation = TransportEquation((1, -0.5), 0.4, terminal="sin(2*x) * cos(y)", end_time=0.25)

    def exact(x, y):
        return exp(-0.1) * sin(2 * x + 0.5) * cos(y - 0.125)

    errors = [error(solve(equation, torus(n), scheme, order=order, dt=1e-3), exact) for n in sizes]
    assert fitted_order(sizes, errors) == pytest.approx(order, abs=0.4)


@pytest.mark.parametrize(("scheme", "given"), [("weno5", None), ("central", 4)])
def test_the_order_is_about_four_where_the_flow_turns_round(scheme, given):
    def exact(x, y):
        return cos(2 * np.arctan(np.tan(x / 2) * exp(0.5)))

    equation = TransportEquation("sin(x), 0", terminal="cos(x)", end_time=0.5)
    sizes = (48, 64, 96)
    errors = [
        error(solve(equation, torus((n, 4)), scheme, dt=2e-3, order=given), exact) for n in sizes
    ]
    assert fitted_order(sizes, errors) == pytest.approx(4, abs=0.5)


@pytest.mark.slow
def test_split_diffusion_is_of_second_order_in_time():
    sigma = "1.5 + 0.3 * sin(x + t) * cos(y)"
    equation = TransportEquation("sin(y), cos(x)", sigma, terminal="sin(x) * cos(y)")
    reference = solve(equation, torus(48), "central", dt=1 / 1000).u
    counts = (32, 48, 72)
    errors = [
        np.abs(solve(equation, torus(48), "central", dt=1 / n).u - reference).max() for n in counts
    ]
    assert errors[0] < 5e-4
    assert fitted_order(counts, errors) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if name != "euler-central"])
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_random_flows_are_stable_at_every_boundary(boundary, scheme, unlimited):
    for seed, sigma in enumerate([0, 0, 0.05, 0.5, 3]):
        waves = "0.5 + 0.5 * sin(pi*x) * cos(pi*y)"
        end_time = 1 if "open" in str(boundary) else 4
        equation = TransportEquation(random_flow(seed), sigma, terminal=waves, end_time=end_time)
        u = quiet_solve(equation, square((20, 16), boundary), scheme).u
        # A central scheme rings on the fronts that these flows sharpen, but must not blow up.
        # It has no dissipation on a torus. WENO is linear in the cells beside a wall.
        ringing = 10 if boundary == "periodic" else 1
        allowed = {"upwind": 1e-12, "weno5": 0.15}.get(scheme, ringing)
        assert np.abs(u - 0.5).max() <= 0.5 + allowed


def test_weno_keeps_a_disc_in_range_even_without_its_limiter(unlimited):
    u = solve(
        TransportEquation("-2*pi*y, 2*pi*x", terminal=DISC), square(48, "periodic"), "weno5"
    ).u
    assert -0.01 <= u.min() < u.max() <= 1.01


@pytest.mark.parametrize("scheme", ["weno5", "upwind"])
@pytest.mark.parametrize("sigma", [0, 0.01, 1, 100, "10^(sin(3*x)*cos(2*y) - 1)", "(x > y) / 2"])
def test_zeros_and_ones_stay_probabilities_under_any_sigma(sigma, scheme):
    equation = TransportEquation((1, 0), sigma, terminal=[DISC, f"1 - ({DISC})"])
    solution = quiet_solve(equation, square(32, "periodic"), scheme, times=[0.999, 0.9, 0])
    assert -1e-12 <= solution.snapshots.min() < solution.snapshots.max() <= 1 + 1e-12
    np.testing.assert_allclose(solution.snapshots.sum(axis=1), 1, atol=1e-9)


def test_large_sigma_takes_no_more_steps_than_none():
    grid = Grid((0, 1), (0, 1), 64, "periodic")
    none, large, huge = (
        solve(TransportEquation((1, 0), sigma, terminal="sin(2*pi*x)"), grid, "weno5")
        for sigma in (0, 1, 100)
    )
    assert none.steps == large.steps == huge.steps
    assert np.abs(huge.u).max() < 1e-9


@pytest.mark.parametrize("boundary", ["periodic", "reflecting"])
@pytest.mark.parametrize("scheme", ["auto", "weno5"])
def test_a_huge_sigma_leaves_the_mean(boundary, scheme):
    equation = TransportEquation(sigma=300, terminal="0.25 + cos(2*pi*x) + y")
    solution = solve(equation, Grid((0, 1), (0, 1), 16, boundary), scheme)
    assert abs(solution.u - 0.75).max() < 1e-5


def test_a_jump_diffuses_into_the_error_function():
    solution = solve(TransportEquation((0.5, 0), 0.3, terminal="x > 0"), square((128, 8)), "weno5")
    assert error(solution, lambda x, y: (1 + erf((x + 0.5) / (0.3 * 2**0.5))) / 2) < 1e-4


def test_diffusion_is_right_next_to_a_jump_in_sigma():
    """Paths stop on the circle, and x² − y² is harmonic, so it comes back unchanged."""
    equation = TransportEquation(
        sigma="3 * (hypot(x, y) < 0.7)", terminal="x^2 - y^2 + 5 * (hypot(x, y) < 0.3)"
    )
    solution = solve(equation, square(48, "reflecting"), "weno5")
    assert error(solution, lambda x, y: x**2 - y**2) < 2e-4


def test_upwind_smears_as_its_modified_equation_says():
    grid = torus((200, 4))
    solution = solve(TransportEquation((2, 0), terminal="sin(x)"), grid, "upwind")
    assert error(solution, lambda x, y: exp(-grid.spacing[0]) * sin(x + 2)) < 1e-3


def test_the_default_step_leaves_no_tail_behind_a_steep_front():
    def disc(x, y):
        return 0.5 - 0.5 * np.tanh(60 * (np.hypot(x - 0.5, y - 0.5) - 0.15))

    equation, grid = TransportEquation((1, 0), terminal=disc), Grid((0, 1), (0, 1), 96, "periodic")
    usual, patient = (
        error(quiet_solve(equation, grid, "weno5", dt=dt), disc) for dt in (None, 0.002)
    )
    assert usual < 2 * patient


def test_a_smooth_peak_between_cells_is_not_cut_off():
    grid = torus((32, 4))
    half = grid.spacing[0] / 2
    assert (
        solve(TransportEquation((half, 0), terminal="cos(x)"), grid, "weno5").u.max()
        > 1 - 1e-5
        > cos(half)
    )


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_solution_names_its_scheme_as_the_table_does(scheme):
    assert solve(TransportEquation(terminal=1), torus(8), scheme).scheme == scheme
