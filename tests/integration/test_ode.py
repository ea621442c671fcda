"""Noiseless flows: orders, adaptive steps and the adjoint."""

import math

import numpy as np
import pytest
import torch
import torchdiffeq
from torch import nn

from pde_nn import integrate


def decay(t, h):
    return -h


@pytest.mark.parametrize(
    ("method", "order"), [(None, 1), ("midpoint", 2), ("heun2", 2), ("heun3", 3), ("rk4", 4)]
)
def test_fixed_methods_have_their_order(method, order):
    counts, one = [16, 32, 64], torch.ones(1, dtype=torch.float64)
    errors = [
        integrate(lambda t, h: t * h, None, one, steps=n, span=(1, 2), method=method).item()
        - math.exp(1.5)
        for n in counts
    ]
    slope = np.polyfit(np.log(counts), np.log(np.abs(errors)), 1)[0]
    assert -slope == pytest.approx(order, abs=0.15)


@pytest.mark.parametrize("method", ["dopri5", "dopri8", "bosh3", "adaptive_heun", "rk4"])
@pytest.mark.parametrize("checkpoint", [False, True])
def test_the_path_follows_the_closed_form(method, checkpoint):
    path = integrate(
        decay, None, torch.ones(1), steps=9, method=method, return_path=True, checkpoint=checkpoint
    )
    torch.testing.assert_close(path[:, 0], torch.exp(-torch.arange(10) / 9), rtol=2e-4, atol=0)


@pytest.mark.parametrize("method", [None, "rk4"])
def test_the_adjoint_reaches_tensors_that_no_module_holds(method):
    leaf = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    h0 = torch.ones(1, dtype=torch.float64, requires_grad=True)
    derived = leaf**2
    integrate(lambda t, h: (derived + leaf) * h, None, h0, method=method, adjoint=True).backward()
    assert leaf.grad.item() == pytest.approx(2 * math.exp(0.75), rel=1e-4)
    assert h0.grad.item() == pytest.approx(math.exp(0.75), rel=1e-4)


def test_the_adjoint_reaches_a_tensor_that_is_used_only_late():
    late = torch.ones(1, dtype=torch.float64, requires_grad=True)
    h0 = torch.zeros(1, dtype=torch.float64)

    def f(t, h):
        return late * (t - 0.5) if t > 0.5 else 0 * h

    integrate(f, None, h0, steps=32, method="rk4", adjoint=True).backward()
    assert late.grad.item() == pytest.approx(1 / 8)


def test_the_adjoint_updates_batch_norm_only_on_the_way_forward():
    net = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    h = integrate(lambda t, h: net(h), None, torch.randn(8, 2), steps=3, method="rk4", adjoint=True)
    h.square().sum().backward()
    assert net[1].num_batches_tracked == 12
    assert net[0].weight.grad.abs().sum() > 0


def test_euler_equals_torchdiffeqs():
    def f(t, h):
        return torch.sin(h.flip(0) * t)

    h0, times = torch.randn(4, dtype=torch.float64), torch.linspace(2, 1, 8, dtype=torch.float64)
    path = integrate(f, None, h0, span=(2, 1), steps=7, return_path=True)
    stock = torchdiffeq.odeint(f, h0, times, method="euler")
    torch.testing.assert_close(path, stock, rtol=0, atol=1e-13)


def test_a_gradient_penalty_is_right_or_with_the_adjoint_refused():
    def derivative(**options):
        k, h0 = torch.tensor(0.5, requires_grad=True), torch.ones((), requires_grad=True)
        h1 = integrate(lambda t, h: k * h, None, h0, method="dopri5", **options)
        (slope,) = torch.autograd.grad(h1, h0, create_graph=True)
        return torch.autograd.grad(h1 + slope**2, k)[0].item()

    for checkpoint in (False, True):
        assert derivative(checkpoint=checkpoint) == pytest.approx(7.085, abs=1e-3)
    with pytest.raises(RuntimeError, match=r"first derivatives only.*checkpoint=True"):
        derivative(adjoint=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("method", ["dopri5", "dopri8"])
def test_a_trial_step_that_meets_nan_is_tried_again_shorter(method, dtype):
    h0 = torch.ones(1, dtype=dtype, requires_grad=True)
    h = integrate(lambda t, h: -h.sqrt(), None, h0, span=(0, 1.999), method=method)
    assert h.item() == pytest.approx(0.0005**2, abs=1e-6)
    assert torch.autograd.grad(h, h0)[0].item() == pytest.approx(0.0005, abs=5e-4)


def test_autocast_does_not_slow_an_adaptive_solve():
    net, h0, calls = nn.Linear(4, 4), torch.randn(8, 4), []

    def solve():
        calls.append(0)

        def f(t, h):
            calls[-1] += 1
            return net(h).tanh()

        return integrate(f, None, h0, method="dopri5")

    plain = solve()
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(solve(), plain)
    assert calls[0] == calls[1]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"f": lambda t, h: nn.functional.dropout(h)}, ValueError, r"dropout.*eval\(\)"),
        ({"f": lambda t, h: 2 * h**2}, FloatingPointError, r"past t=0\.5.*diverges"),
        ({"f": lambda t, h: (0.3 - t).sqrt() * h}, FloatingPointError, "past t=0.*NaN"),
        ({"f": lambda t, h: h / 0}, FloatingPointError, "not finite at t=0"),
        ({"h0": torch.ones(2, dtype=torch.bfloat16)}, ValueError, "bfloat16.*float32"),
        ({"adjoint": True, "checkpoint": True}, ValueError, "Choose one"),
        ({"method": "srk"}, ValueError, "method without noise 'srk'"),
    ],
)
def test_adaptive_failures_name_their_cause(changes, error, message):
    with pytest.raises(error, match=message):
        integrate(**{"f": decay, "g": None, "h0": torch.ones(20), "method": "dopri5"} | changes)
