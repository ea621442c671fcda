import numpy as np
import pytest
import torch
from pde_nn.solvers.control.limiter import limited

from pde_nn import TransportEquation, solve
from tests.solvers.problems import DISC, square

GRID = square(48, "reflecting")
X, Y = GRID.mesh()


def ringing():
    """A front that overshoots on one side, and far from it a plateau and a smooth hill."""
    front = np.select([X < -0.6, X < -0.55, X < -0.5, X < -0.45], [1, 1.2, 0.7, 0.3], 0.1)
    return (front + 0.5 * np.exp(-((X - 0.5) ** 2 + Y**2) / 0.1))[None]


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_what_is_cut_off_goes_back_to_the_front(convert):
    u = ringing()
    result = np.asarray(limited(convert(u), 0, 1, GRID))
    assert 0 <= result.min() < result.max() <= 1
    assert result.sum() == pytest.approx(u.sum(), rel=1e-14)
    np.testing.assert_allclose(result[:, X > -0.3], u[:, X > -0.3], atol=3e-3)


@pytest.mark.parametrize("spread", [0.3, 3])
def test_complementary_fields_keep_their_sums_in_a_window_of_noise(spread):
    u = np.random.default_rng(0).normal(0.8, spread, GRID.shape)
    result = limited(np.array([u, 1 - u]), 0, 1, GRID)
    assert 0 <= result.min() < result.max() <= 1
    assert result[0].sum() == pytest.approx(u.sum(), rel=1e-13)
    np.testing.assert_allclose(result.sum(axis=0), 1, atol=1e-14, rtol=0)


def test_values_within_bounds_are_left_alone():
    np.testing.assert_array_equal(limited(ringing() / 2, 0, 1, GRID), ringing() / 2)


def test_level_ground_keeps_its_gradient_through_rounding():
    u = (torch.ones(1, 48, 48) + 2e-7 * torch.tensor(X > 0)).requires_grad_()
    result = limited(u, 1, 1, GRID)
    (result * torch.tensor(Y)).sum().backward()
    assert (result == 1).all()
    np.testing.assert_allclose(u.grad[0], Y, atol=1e-6)


@pytest.mark.parametrize("velocity", ["-2*pi*y, 2*pi*x", "sin(pi*y), sin(pi*x + t)"])
def test_weno_keeps_a_disc_in_range_and_keeps_its_mass(velocity):
    equation = TransportEquation(velocity, terminal=DISC)
    frames = solve(equation, square(48, "periodic"), "weno5", times=[1, 0.7, 0]).snapshots
    assert 0 <= frames.min() < frames.max() <= 1
    np.testing.assert_allclose(frames.sum(axis=(1, 2)), frames[0].sum(), rtol=1e-7)


@pytest.mark.parametrize("scheme", ["weno5", "unsplit"])
def test_a_smooth_answer_is_left_alone(scheme, request):
    equation = TransportEquation("-y, x", terminal="exp(-x^2)")
    usual = solve(equation, square(48), scheme).u
    request.getfixturevalue("unlimited")
    np.testing.assert_allclose(usual, solve(equation, square(48), scheme).u, atol=1e-9, rtol=0)
