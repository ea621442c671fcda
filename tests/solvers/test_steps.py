"""Where a named scheme's usual steps would not be accurate enough."""

import numpy as np
import pytest
import torch
from numpy import exp, pi, sin
from scipy.special import erfc, erfcx

from pde_nn import Grid, TransportEquation, solve
from tests.solvers.problems import error, quiet_solve, random_flow, square, torus
from tests.solvers.test_schemes import fitted_order


@pytest.mark.parametrize(("rtol", "device"), [(1e-4, "cpu"), (1e-6, None)])
def test_rtol_bounds_the_error_in_time(rtol, device):
    equation, grid = TransportEquation((4, 0), terminal="sin(3*x)"), torus((64, 4))
    exact = sin(3 * (grid.mesh()[0] + 4))
    usual, careful = (
        solve(equation, grid, "central", order=12, rtol=r, device=device) for r in (None, rtol)
    )
    assert np.abs(np.asarray(usual.u) - exact).max() > 1e-3
    assert np.abs(np.asarray(careful.u) - exact).max() < 2 * rtol  # the range is 2
    assert careful.steps <= 32 * usual.steps


@pytest.mark.slow
def test_rtol_also_shortens_steps_that_the_coefficients_have_cut():
    equation = TransportEquation("cos(40*t), 0", terminal="sin(x)")
    usual, careful = (
        solve(equation, torus((32, 4)), "central", order=12, rtol=r) for r in (None, 1e-9)
    )
    errors = [error(each, lambda x, y: sin(x + sin(40) / 40)) for each in (usual, careful)]
    assert errors[1] < 2e-9 < errors[0]


@pytest.mark.parametrize("scheme", ["weno5", "central"])
@pytest.mark.parametrize("velocity", [(1, 0), "1 + 0*t, 0"])
def test_a_held_inlet_converges_at_second_order(scheme, velocity):
    def ogata_banks(x, y):
        width = 2 * (0.125 * 0.25) ** 0.5
        ahead = (x - 0.25) / width
        return (erfc(ahead) + exp(-(ahead**2)) * erfcx((x + 0.25) / width)) / 2

    equation, sizes = TransportEquation(velocity, 0.5, initial=0, end_time=0.25), (48, 96, 192)
    grids = [Grid((0, 2), (0, 1), (n, 4), (1, "periodic")) for n in sizes]
    misses = [solve(equation, grid, scheme).u - ogata_banks(*grid.mesh()) for grid in grids]
    errors = [np.abs(miss[: len(miss) // 3]).max() for miss in misses]  # the far edge is held too
    assert errors[-1] < 1.5e-4
    assert fitted_order(sizes, errors) > 1.75


@pytest.mark.parametrize(("scheme", "peclet"), [("weno5", 0.59), ("central", 1.99)])
def test_images_across_held_edges_are_stable_with_the_least_sigma(scheme, peclet, unlimited):
    grid = square(16, 0.5)
    noise = np.random.default_rng(0).random(grid.shape)
    for seed in range(3):
        flow = random_flow(seed)
        sigma = np.sqrt(2 * np.abs(flow(*grid.mesh())).max() * grid.spacing[0] / peclet)
        equation = TransportEquation(flow, sigma, terminal=noise, end_time=4)
        assert np.abs(quiet_solve(equation, grid, scheme).u - 0.5).max() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("velocity", ["-y, x", "-y, x + 0*t"])
def test_weno_is_right_where_the_flow_and_sigma_jump_together(velocity):
    """40,000 paths of 4,000 steps give 0.020 ± 0.003. Split steps give 0.2 on any grid."""
    equation = TransportEquation(velocity, "0.05 + 0.6*(x > 0.1)", terminal="cos(pi*x) * cos(pi*y)")
    solution = quiet_solve(equation, square(64, "periodic"), "weno5")
    assert solution([[-0.94, 0.94]])[0] == pytest.approx(0.02, abs=0.01)


@pytest.mark.parametrize("scheme", ["central", "lax-wendroff"])
def test_other_schemes_shorten_their_steps_where_the_flow_crosses_a_jump_in_sigma(scheme):
    equation = TransportEquation("-y, x", "0.05 + 0.6*(x > 0.1)", terminal="cos(pi*x) * cos(pi*y)")
    solution = solve(equation, square(64, "periodic"), scheme)
    assert solution([-0.94, 0.94]) == pytest.approx(0.02, abs=0.01)


@pytest.mark.parametrize("scheme", ["weno5", "central"])
def test_a_line_is_right_where_the_flow_crosses_a_jump_in_sigma(scheme):
    equation = TransportEquation(-1, "0.1 + 0.6*(x > 0.1)", terminal="cos(pi*x)")
    grid = Grid((-1, 1), shape=128, boundary="periodic")
    np.testing.assert_allclose(solve(equation, grid, scheme).u, solve(equation, grid).u, atol=5e-3)


@pytest.mark.parametrize("dt", [None, 0.02])
def test_a_short_pulse_of_sigma_gets_its_share_of_the_steps(dt):
    sigma = "0, 5 * (0.5 < t < 0.52) * (x > 1.05)"
    equation = TransportEquation((1, 0), sigma, terminal="cos(3*y)")
    solution = solve(equation, square(32), "weno5", dt=dt)
    assert solution([0.9, 0]) == pytest.approx(exp(-2.25), abs=0.003)


def test_a_drift_within_the_stages_of_a_sharp_sigma_keeps_a_closed_form():
    """Nothing varies along y, so the sharp noise along it must leave the wave alone."""
    equation = TransportEquation((1, 0), (0.5, "3 * (x > 0)"), terminal="sin(pi*x)")
    solution = solve(equation, square(64, "periodic"), "weno5")
    assert error(solution, lambda x, y: exp(-(pi**2) / 8) * sin(pi * (x + 1))) < 5e-4


@pytest.mark.parametrize(("scheme", "sigma"), [("weno5", 1), ("lax-wendroff", 0.3)])
def test_gradients_pass_through_a_jump_in_sigma(scheme, sigma, unlimited):
    def answer(velocity, noise):
        equation = TransportEquation(velocity, noise, terminal="sin(pi*x) + y", end_time=0.1)
        return quiet_solve(equation, grid, scheme, dt=0.025).u

    grid = square((6, 5), "periodic")
    velocity = torch.tensor(np.random.default_rng(0).normal(size=(2, 6, 5)), requires_grad=True)
    uneven = np.random.default_rng(1).uniform(0.1, 0.11, (6, 5))  # equal values would be a kink
    noise = torch.tensor(uneven + sigma * (grid.mesh()[0] > 0), requires_grad=True)
    assert torch.autograd.gradcheck(answer, (velocity, noise), fast_mode=True)
