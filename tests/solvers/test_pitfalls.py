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


@pytest.mark.parametrize(("sigma", "known"), [(1, "exp(5*x)"), ("2*abs(x)", "x^2")])
def test_values_that_outgrow_every_margin_are_warned_of(sigma, known):
    with pytest.warns(UserWarning, match="rare paths decide"):
        solve(Equation(0, sigma, terminal=known), Grid((-1, 1), 32))


@pytest.mark.parametrize("far", [0, 0.5])
def test_a_gambler_who_escapes_keeps_the_known_value(far):
    solution = steady_state(Equation(1, 1, terminal=far), Grid((0, 3), 64, (1, "open")))
    assert error(solution, lambda x: far + (1 - far) * exp(-2 * x)) < 1e-3


def test_a_stream_from_beyond_the_window_brings_the_known_value():
    solution = steady_state(Equation(1, initial=2, source="exp(-x^2)"), Grid((-4, 4), 64))
    assert solution([-3.9, 3.9]) == pytest.approx([2, 2 + pi**0.5], abs=1e-3)


@pytest.mark.parametrize("run", [solve, steady_state])
def test_a_layer_between_the_centres_is_warned_of(run):
    thin = Equation(0, "1 - 0.99 * (abs(x - 0.5) < 0.01)", density="x < 0.4")
    with pytest.warns(UserWarning, match="sigma has a part thinner than a cell, at x=0.[45]"):
        run(thin, Grid((0, 1), 32, "reflecting"))
    fenced = Grid((-1, 1), (-1, 1), 32, "reflecting", "abs(y) < 0.02")
    with pytest.warns(UserWarning, match="obstacles has a part thinner"):
        run(Equation(sigma=1, density="y < -0.5"), fenced)


def test_a_steady_plume_that_the_cells_smear_is_warned_of():
    plume = Equation((1, 1), 0.05, density=0, source="exp(-(x^2 + y^2) / 0.02)")
    with pytest.warns(UserWarning, match="cells smear this steady state"):
        steady_state(plume, Grid((-1, 3), (-1, 3), 64, "outflow"))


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


def test_paths_trapped_at_a_jump_in_the_flow_are_warned_of():
    with pytest.warns(UserWarning, match="meet head on"):
        solve(Equation("-sign(x), 0", (0, 0.3), terminal="x > 0"), square(32))
    parting = solve(Equation("sign(x), 0", (0, 0.3), terminal="x > 0"), square(32))
    assert error(parting, lambda x, y: x > 0) < 1e-3
