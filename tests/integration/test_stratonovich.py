"""Stratonovich solves and their adjoint, against closed forms and stock torchsde."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torchsde
from torch import nn

from pde_nn import Grid, SDELayer, as_equation, integrate, solve
from pde_nn.integration.methods import STRATONOVICH_METHODS
from tests.integration.test_brownian import interval
from tests.integration.test_equations import diagonal, matrix, swirl
from tests.integration.test_sde import assert_mean, decay, ones, still

STRATONOVICH = {"calculus": "stratonovich"}
NOISES = [(diagonal, "diagonal", 2), (matrix, "general", 3)]


def same(t, h):
    return h


@pytest.mark.parametrize(("g", "noise", "width"), NOISES)
@pytest.mark.parametrize("method", STRATONOVICH_METHODS)
def test_values_and_gradients_equal_torchsdes_on_one_brownian_interval(method, g, noise, width):
    h0 = torch.randn(5, 2, dtype=torch.float64, requires_grad=True)
    times = torch.tensor([1, 2, 3], dtype=torch.float64)
    bm = interval(5, width, span=(1.0, 3.0), area="foster")
    options = {"times": times, "dt": 0.25, "method": method, "noise": noise, "bm": bm}
    ours = integrate(swirl, g, h0, **options, **STRATONOVICH)
    sde = SimpleNamespace(noise_type=noise, sde_type="stratonovich", f=swirl, g=g)
    stock = torchsde.sdeint(sde, h0, times, bm, method, dt=0.25)
    results = [(path, torch.autograd.grad(path.square().sum(), h0)) for path in (ours, stock)]
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("method", ["heun", "midpoint", "euler_heun"])
def test_the_strong_order_is_one(method):
    counts, options = [16, 32, 64], {"method": method, "seed": 0} | STRATONOVICH
    exact = integrate(still, 1.0, 0 * ones(1000), steps=1, seed=0).mul(0.5).sub(1).exp()
    solves = (integrate(decay, lambda t, h: h / 2, ones(1000), steps=n, **options) for n in counts)
    errors = [(h - exact).abs().mean() for h in solves]
    assert -np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("method", [None, "reversible_heun"])
def test_chosen_steps_give_stratonovichs_mean(method):
    h = integrate(still, lambda t, h: h / 2, ones(5000), method=method, **STRATONOVICH)
    assert_mean(h, math.exp(1 / 8))


@pytest.mark.parametrize(("g", "noise", "width"), NOISES)
@pytest.mark.parametrize(("method", "error"), [("reversible_heun", 1e-9), ("heun", 0.05)])
def test_the_adjoint_agrees_with_backpropagation_when_g_mixes(method, error, g, noise, width):
    def gradients(adjoint):
        h0, scale = ones(3, 2).requires_grad_(), torch.tensor(0.5, requires_grad=True)
        options = {"times": [0, 0.5, 1], "jumps": [0.3], "steps": 64, "seed": 0, "noise": noise}
        options |= {"method": method, "adjoint": adjoint, "prior_drift": decay} | STRATONOVICH
        path, kl = integrate(swirl, lambda t, h: scale * (g(t, h) + 1), h0, **options)
        found = torch.autograd.grad(path.square().sum() + kl.sum(), [h0, scale])
        return torch.cat([each.flatten() for each in found])

    ours, reference = gradients(True), gradients(False)
    assert (ours - reference).norm() < max(error, 1e-6) * reference.norm()


@pytest.mark.parametrize("options", [{}, {"steps": 200}, {"steps": 200, "method": "euler"}])
def test_with_a_number_for_g_the_ito_adjoint_is_right(options):
    rate = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    h = integrate(lambda t, h: -rate * h, 0.5, 0 * ones(4000), adjoint=True, **options)
    # The variance is (1 − exp(−2 rate)) / (8 rate).
    (slope,) = torch.autograd.grad(h.square().mean(), rate)
    assert slope.item() == pytest.approx((3 * math.exp(-2) - 1) / 8, rel=0.08)


@pytest.mark.parametrize("source", [{"seed": 0}, {"bm": interval(4, 2)}])
def test_a_falling_span_retraces_the_path(source):
    options = {"steps": 256, "method": "midpoint"} | source | STRATONOVICH
    end = integrate(swirl, lambda t, h: h.sin() / 2, ones(4, 2), **options)
    back = integrate(swirl, lambda t, h: h.sin() / 2, end, span=(1, 0), **options)
    torch.testing.assert_close(back, ones(4, 2), rtol=0, atol=0.01)


@pytest.mark.parametrize("noise", ["diagonal", "general"])
def test_as_equation_converts_the_drift(noise):
    def g(t, h):
        return h.flip(1)[..., None] / 2 if noise == "general" else h / 2

    # In both, each coordinate gains the drift h / 8.
    layer = SDELayer(lambda t, h, rate: rate * h, lambda t, h, _: g(t, h), args=(0.1,), noise=noise)
    layer.options |= STRATONOVICH
    u = solve(as_equation(layer, terminal="x"), Grid((-1, 1), (-1, 1), 16))
    assert u([[0.5, 0.25]]).item() == pytest.approx(0.5 * math.exp(0.1 + 1 / 8), rel=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "milstein"}, "'milstein' is wrong when g mixes"),
        ({"method": "srk"}, "'srk' is Itô's.*heun"),
        ({"calculus": "strat"}, "Unknown calculus 'strat'"),
        ({"method": "reversible_heun", "checkpoint": True}, "combined with checkpoint"),
        ({"adjoint": True, "g": lambda t, h: nn.functional.dropout(h)}, r"g\(t, h\) gave two"),
        ({"method": "srk", "adjoint": True, "g": 0.1}, "no adjoint"),
    ],
)
def test_what_would_be_wrong_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        integrate(**{"f": decay, "g": same, "h0": ones(9, 2), "steps": 2} | STRATONOVICH | changes)
