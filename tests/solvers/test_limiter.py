import numpy as np
import pytest
import torch
from pde_nn.solvers.grid.margin import padded_mesh
from pde_nn.solvers.solution.bounds import Bounds

from pde_nn import TransportEquation, solve
from tests.solvers.problems import DISC, square

GRID = square(48, "reflecting")
X, Y = GRID.mesh()


def unit_bounds(fields=1, convert=np.asarray):
    return Bounds(convert(np.array([1.0 * (X > 0)] * fields)), padded_mesh(GRID, 0), True)


def ringing():
    """A front that overshoots on one side, and far from it a plateau and a smooth hill."""
    front = np.select([X < -0.6, X < -0.55, X < -0.5, X < -0.45], [1, 1.2, 0.7, 0.3], 0.1)
    return (front + 0.5 * np.exp(-((X - 0.5) ** 2 + Y**2) / 0.1))[None]


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_what_is_cut_off_goes_back_to_the_front_alone(convert):
    u = ringing()
    result = np.asarray(unit_bounds(1, convert).limit(convert(u)))
    assert 0 <= result.min() < result.max() <= 1
    assert result.sum() == pytest.approx(u.sum(), rel=1e-14)
    np.testing.assert_array_equal(result[:, X > -0.3], u[:, X > -0.3])


@pytest.mark.parametrize("spread", [0.3, 3])
def test_complementary_fields_keep_their_sums_in_a_window_of_noise(spread):
    u = np.random.default_rng(0).normal(0.8, spread, (20, 30))
    result = unit_bounds(2).limit(np.array([u, 1 - u]))
    assert 0 <= result.min() < result.max() <= 1
    assert result[0].sum() == pytest.approx(u.sum(), rel=1e-13)
    np.testing.assert_allclose(result.sum(axis=0), 1, atol=1e-14, rtol=0)


def test_values_within_bounds_are_not_even_copied():
    u = ringing() / 2
    assert unit_bounds().limit(u) is u


def test_the_limiter_has_the_gradient_of_finite_differences():
    u = torch.tensor(np.random.default_rng(1).normal(0.7, 0.4, (1, 6, 5)), requires_grad=True)
    assert torch.autograd.gradcheck(unit_bounds(1, torch.tensor).limit, u)


def test_level_ground_keeps_its_gradient_through_rounding():
    start = torch.ones(1, 48, 48)
    u = (start + 2e-7 * torch.tensor(X > 0)).requires_grad_()
    result = Bounds(start, padded_mesh(GRID, 0), True).limit(u)
    (result * torch.tensor(Y)).sum().backward()
    assert (result == 1).all()
    np.testing.assert_allclose(u.grad[0], Y, atol=1e-6)


@pytest.mark.parametrize("velocity", ["-2*pi*y, 2*pi*x", "sin(pi*y), sin(pi*x + t)"])
def test_weno_keeps_a_disc_in_range_and_keeps_its_mass(velocity):
    equation = TransportEquation(velocity, terminal=DISC)
    frames = solve(equation, square(48, "periodic"), "weno5", times=[1, 0.7, 0]).snapshots
    assert 0 <= frames.min() < frames.max() <= 1
    np.testing.assert_allclose(frames.sum(axis=(1, 2)), frames[0].sum(), rtol=1e-12)


def test_a_faint_overshoot_in_the_margin_leaves_a_smooth_answer_alone(monkeypatch):
    equation = TransportEquation("-y, x", terminal="exp(-x^2)")
    limited = solve(equation, square(48), "weno5").u
    monkeypatch.setattr(Bounds, "limit", lambda self, u: u)
    np.testing.assert_allclose(limited, solve(equation, square(48), "weno5").u, atol=1e-9, rtol=0)
