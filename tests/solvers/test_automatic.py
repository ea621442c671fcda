"""The default solve: which method it picks, and inputs that plain steps or samples get wrong."""

import numpy as np
import pytest
import torch
from numpy import cos, exp, sin

from pde_nn import Grid, TransportEquation, solve
from pde_nn.solvers import progress
from tests.solvers.problems import (
    BOUNDARIES,
    DISC,
    error,
    quiet_solve,
    random_flow,
    square,
    torus,
    turned_ridge,
)

ON_CELLS = ["semi-lagrangian", "unsplit"]
SWIRL = "sin(y) + cos(x)/2, cos(x) + sin(y)/2", "0.3 * (1 + sin(x)*cos(y)/2)"


@pytest.mark.parametrize(
    ("sigma", "boundary", "scheme"),
    [
        (0, "open", "characteristics"),
        (0.3, "periodic", "spectral"),
        (0.05, "open", "semi-lagrangian"),
        ("0.2 + 0.6*(x > 0.1)", "periodic", "unsplit"),
    ],
)
def test_the_solution_says_which_method_was_picked(sigma, boundary, scheme):
    equation = TransportEquation("sin(pi*y), 0.5", sigma, terminal="cos(pi*x)")
    picked = solve(equation, square(64, boundary))
    assert picked.scheme == scheme
    np.testing.assert_allclose(solve(equation, square(64, boundary), scheme).u, picked.u, atol=1e-4)


@pytest.mark.parametrize(
    ("scheme", "options", "message"),
    [
        ("characteristics", {}, 'sigma is not 0.*"auto"'),
        ("spectral", {}, 'closed edges.*"auto"'),
        ("unsplit", {"dt": 0.01}, "rtol= in place of dt=0.01"),
        ("auto", {"rtol": 2}, "rtol=2"),
    ],
)
def test_a_method_that_cannot_serve_says_why(scheme, options, message):
    with pytest.raises(ValueError, match=message):
        solve(TransportEquation((1, 0), 0.1, terminal="x"), square(8), scheme, **options)


def test_independent_methods_agree_on_the_swirl_and_long_steps_do_not_multiply():
    equation = TransportEquation(*SWIRL, terminal="exp(cos(x - y) - 1)")
    misses, steps = [], []
    for cells in (48, 96):
        waves, long = (solve(equation, torus(cells), s) for s in ("spectral", "semi-lagrangian"))
        misses.append(
            [np.abs(u - waves.u).max() for u in (long.u, solve(equation, waves.grid, "unsplit").u)]
        )
        steps.append(long.steps)
    assert max(misses[1]) < 1e-5
    assert (np.divide(*misses) > 4).all()
    assert steps[1] <= 32


@pytest.mark.parametrize("scheme", ["spectral", *ON_CELLS])
@pytest.mark.parametrize("rtol", [1e-3, 1e-7])
def test_rtol_bounds_the_error(scheme, rtol):
    equation = TransportEquation("3*cos(5*t)", "0.5 * exp(t)", terminal="sin(x)")
    solution = solve(equation, Grid((0, 2 * np.pi), 12, "periodic"), scheme, rtol=rtol)
    decay = exp(-(exp(2) - 1) / 16)
    assert error(solution, lambda x: decay * sin(x + 0.6 * sin(5))) < rtol * 2 * decay


def test_without_noise_a_jump_is_exact_at_every_centre():
    solution = solve(TransportEquation("-y, x", terminal=DISC), square(100))
    assert error(solution, lambda x, y: np.hypot(x - 0.4 * cos(1), y + 0.4 * sin(1)) < 0.3) == 0


def test_the_flow_and_sigma_may_jump_together():
    """40,000 paths of 4,000 steps give 0.020 ± 0.003. Split steps give 0.2 on any grid."""
    equation = TransportEquation("-y, x", "0.05 + 0.6*(x > 0.1)", terminal="cos(pi*x) * cos(pi*y)")
    solution = quiet_solve(equation, square(96, "periodic"), effort=0.005)
    assert solution([-0.94, 0.94]) == pytest.approx(0.02, abs=0.008)


@pytest.mark.parametrize("cells", [32, 64])
@pytest.mark.parametrize("terminal", ["900*exp(-(x^2+y^2)/0.0002)", "450*(hypot(x,y)<0.02)"])
def test_data_finer_than_a_cell_is_averaged(terminal, cells):
    solution = solve(TransportEquation(sigma=0.3, terminal=terminal), square(cells))
    assert error(solution, lambda x, y: exp(-(x**2 + y**2) / 0.18)) < 0.01


def test_a_pulse_in_the_margin_is_seen():
    equation = TransportEquation(
        (1, 0), "0, 5 * (0.5 < t < 0.52) * (x > 1.05)", terminal="cos(3*y)"
    )
    solution = solve(equation, square((32, 24)))
    assert solution([0.9, 0]) == pytest.approx(exp(-2.25), abs=0.003)


def test_no_value_crosses_a_line_without_noise():
    solution = solve(TransportEquation(0, "2*abs(x)", terminal="x > 0"), Grid((-1, 1), 32))
    assert error(solution, lambda x: x > 0) < 0.02


def test_an_inward_flow_gets_a_narrow_margin():
    def velocity(x, y):
        reaches.append(np.abs(x).max() if x.ndim == 2 else 0)
        return x - x**3, -y

    reaches = []
    solution = solve(TransportEquation(velocity, 0.7, terminal="y"), Grid((-3, 3), (-3, 3), 48))
    assert error(solution, lambda x, y: y / np.e) < 1e-4
    assert max(reaches) < 5


@pytest.mark.parametrize("scheme", ON_CELLS)
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_jump_barely_rings_before_the_limiter_and_the_back_ends_agree(
    boundary, scheme, unlimited
):
    equation = TransportEquation(random_flow(3), "0.2 + 0.02*x*y", terminal=DISC, end_time=0.3)
    plain, tensor = (
        quiet_solve(equation, square((32, 28), boundary), scheme, pad=0.3, device=device).u
        for device in (None, "cpu")
    )
    assert -0.02 < plain.min() < 0.8 < plain.max() < 1.02
    np.testing.assert_allclose(tensor.numpy(), plain, atol=1e-9)


@pytest.mark.parametrize("scheme", ["auto", *ON_CELLS])
def test_gradients_match_the_closed_form(scheme):
    speed, sigma = (torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in (0.7, 0.3))
    equation = TransportEquation((speed, 0), sigma, terminal="sin(x)")
    solve(equation, torus((48, 4)), scheme)([1.0, 0.0]).backward()
    expected = exp(-0.045) * np.array([cos(1.7), -0.3 * sin(1.7)])
    np.testing.assert_allclose([speed.grad, sigma.grad], expected, atol=2e-4)


@pytest.mark.parametrize("sigma", [0, 0.2])
def test_the_error_estimate_covers_the_true_error(sigma):
    equation = TransportEquation("-y, x", sigma, terminal="exp(-x^2)")
    solution = solve(equation, square(48))
    assert error(solution, turned_ridge(sigma)) < solution.error < 1e-4


@pytest.mark.parametrize(
    ("shown", "long", "said"), [(None, 0, True), (None, 1e9, False), (False, 0, False)]
)
def test_only_a_long_solve_says_so(shown, long, said, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LONG", long)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    solve(TransportEquation("-y, x", 0.1, terminal="sin(x)"), square(16), rtol=1e-6, progress=shown)
    assert ("will take about" in capsys.readouterr().err) == said
