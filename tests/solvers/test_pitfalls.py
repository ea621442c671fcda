"""Problems whose answer hangs on what the cells or the margin can easily miss."""

import numpy as np
import pytest
import xarray as xr
from numpy import exp, pi, sin

from pde_nn import Grid, solve, steady_state
from pde_nn import TransportEquation as Equation
from tests.solvers.problems import error, square


@pytest.mark.parametrize(("rate", "sigma"), [(0, 1.5), (0.05, 1)])
def test_a_growing_payoff_counts_its_rare_paths(rate, sigma):
    solution = solve(Equation(f"{rate}*x", f"{sigma}*x", terminal="x^2"), Grid((0, 2), 64))
    assert solution([1.0]) == pytest.approx(exp(2 * rate + sigma**2), rel=5e-3)


@pytest.mark.parametrize(
    ("sigma", "known", "exact"),
    [(1, "exp(5*x)", lambda x: exp(5 * x + 12.5)), ("2*abs(x)", "x^2", lambda x: exp(4) * x * x)],
)
def test_rare_paths_may_decide_the_answer(sigma, known, exact):
    solution = solve(Equation(0, sigma, terminal=known), Grid((-1, 1), 32))
    assert error(solution, exact) < 0.01 * np.ptp(solution.u)


@pytest.mark.parametrize("far", [0, 0.5])
def test_a_gambler_who_escapes_keeps_the_known_value(far):
    solution = steady_state(Equation(1, 1, terminal=far), Grid((0, 3), 64, (1, "open")))
    assert error(solution, lambda x: far + (1 - far) * exp(-2 * x)) < 1e-3


def test_a_stream_from_beyond_the_window_brings_the_known_value():
    solution = steady_state(Equation(1, initial=2, source="exp(-x^2)"), Grid((-4, 4), 64))
    assert solution([-3.9, 3.9]) == pytest.approx([2, 2 + pi**0.5], abs=1e-3)


def test_a_quiet_layer_between_the_centres_holds_its_mass():
    """The density goes as 1 / σ², so the layer holds 0.02 × 100 against 0.98."""
    thin = Equation(0, "1 - 0.9 * (abs(x - 0.5) < 0.01)", density=1)
    solution = steady_state(thin, Grid((0, 1), 32, "reflecting"))
    assert solution.mass == pytest.approx(1)
    np.testing.assert_allclose(solution.u[[0, 8, 31]], 1 / 2.98, rtol=0.01)


def test_a_fence_between_the_centres_lets_nothing_through():
    fenced = Grid((-1, 1), (-1, 1), 32, "reflecting", "abs(y) < 0.02")
    u = solve(Equation(sigma=1, density="y < -0.5"), fenced).u
    assert u[:, 17:].max() < 1e-12 < u[:, :15].min()


def test_a_thin_steady_plume_is_not_smeared():
    """Far downstream it is normal across the flow, with the variance of its source and its age."""
    plume = Equation((1, 0), (0, 0.05), density=0, source="exp(-(x^2 + y^2) / 0.02)")
    solution = steady_state(plume, Grid((-1, 3), (-1, 1), (64, 32), "outflow"))
    variance = 0.01 + 0.05**2 * solution.grid.x[-8]
    exact = 0.02 * pi * exp(-(solution.grid.y**2) / 2 / variance) / (2 * pi * variance) ** 0.5
    np.testing.assert_allclose(solution.u[-8], exact, atol=0.01 * exact.max())


def test_a_push_that_lasts_an_instant_is_felt():
    push = Equation("1e4 * (0.3 < t < 0.3001)", terminal="x")
    assert solve(push, Grid((-1, 1), 16))([0.0]) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("width", [2e-2, 1e-4, 1e-9])
@pytest.mark.parametrize("written", [True, False])
def test_a_pulse_of_noise_is_found_in_a_formula_or_a_function(width, written):
    def sigma(x, y, t):
        return 0.1 + 0 * x + (t > 0.6) * (t < 0.6 + width) / width**0.5

    formula = f"0.1 + (0.6 < t < 0.6 + {width}) / {width}^0.5"
    equation = Equation(sigma=(formula if written else sigma, 0.5), terminal="cos(x)")
    variance = 0.01 * (1 - width) + (0.1 + width**-0.5) ** 2 * width
    assert error(solve(equation, square(12)), lambda x, y: exp(-variance / 2) * np.cos(x)) < 1e-3


@pytest.mark.parametrize("sigma", [0, 0.2])
def test_a_source_far_smaller_than_a_cell_keeps_its_strength(sigma):
    equation = Equation(sigma=sigma, density=0, source="hypot(x - 0.013, y + 0.021) < 0.001")
    assert solve(equation, square(32, "reflecting")).mass == pytest.approx(pi * 1e-6, rel=0.003)


def test_a_speck_that_no_line_of_centres_crosses_keeps_its_mass():
    speck = Equation(density="hypot(x - 0.013, y + 0.021) < 0.001")
    solution = solve(speck, square(8, "reflecting"), rtol=0.002)
    assert solution.mass == pytest.approx(pi * 1e-6, rel=0.003)


def test_a_steady_state_of_tiny_mass_keeps_it():
    solution = steady_state(Equation("-x", 1, density=1e-18), Grid((-1, 1), 32, "reflecting"))
    assert solution.mass == pytest.approx(2e-18, rel=1e-9, abs=0)


def test_a_measured_spike_between_the_probes_keeps_its_mass():
    spike = xr.DataArray(1000.0 * (np.arange(2001) == 701), {"x": np.linspace(0, 2, 2001)})
    solution = solve(Equation(0, 0.5, density=spike), Grid((0, 2), 16, "reflecting"))
    assert solution.mass == pytest.approx(1, rel=0.1)


def test_faded_heat_keeps_its_rate():
    solution = solve(Equation(0, 1, initial="sin(pi*x)", end_time=4), Grid((0, 1), 32, boundary=0))
    np.testing.assert_allclose(solution.u * exp(2 * pi**2), sin(pi * solution.grid.x), atol=1e-3)


def test_a_huge_decay_takes_few_steps():
    solution = solve(Equation(sigma=0.1, initial=1, decay=1e6, source=1e6), square(8, "periodic"))
    np.testing.assert_allclose(solution.u, 1, rtol=1e-6)
    assert solution.steps < 200


def test_a_function_of_time_alone_serves_anywhere():
    equation = Equation(lambda t: 1, initial="-x", source=lambda t: 2 * t, end_time=0.5)
    solution = solve(equation, Grid((0, 1), 32, (lambda t: t + t * t, "outflow")))
    assert error(solution, lambda x: 0.75 - x) < 5e-3


def test_paths_that_meet_head_on_at_a_jump_have_no_answer_and_those_that_part_do():
    with pytest.warns(UserWarning, match="budget of work ran out"):
        solve(Equation("-sign(x), 0", (0, 0.3), terminal="x > 0"), square(32), effort=0.002)
    parting = solve(Equation("sign(x), 0", (0, 0.3), terminal="x > 0"), square(32))
    assert error(parting, lambda x, y: x > 0) < 0.01
