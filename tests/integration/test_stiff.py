"""`method="stiff"`, against closed forms and SciPy."""

import math

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from pde_nn import integrate
from tests.integration.test_sde import decay, ones
from tests.integration.test_times import leaf

RATES = (0.04, 1e4, 3e7)


def robertson(t, h, rates=RATES):
    a, b, c = h.unbind(-1)
    first, second = rates[0] * a - rates[1] * b * c, rates[2] * b * b
    return torch.stack([-first, first - second, second], dim=-1)


def reference(end, rates=RATES):
    def f(t, h):
        return robertson(t, torch.tensor(h), rates).numpy()

    return torch.tensor(solve_ivp(f, (0, end), [1, 0, 0], "LSODA", rtol=1e-9, atol=1e-16).y[:, -1])


def test_robertsons_kinetics_in_float32():
    h = integrate(robertson, None, torch.tensor([1.0, 0, 0]), times=[0, 40, 1e6], method="stiff")
    assert h[1].tolist() == pytest.approx([0.7158, 9.19e-6, 0.2842], rel=1e-3)
    torch.testing.assert_close(h[2].double(), reference(1e6), rtol=1e-3, atol=0)


def test_robertsons_gradient_equals_finite_differences_of_scipys():
    rates, h0 = leaf(RATES), torch.tensor([[1.0, 0, 0]] * 2, dtype=torch.float64)
    h = integrate(robertson, None, h0, span=(0, 40), args=(rates,), method="stiff")
    (slopes,) = torch.autograd.grad(h[1, 0], rates)
    up, down = (reference(40, (0.04, 1e4 * factor, 3e7))[0] for factor in (1.001, 0.999))
    assert slopes[1].item() == pytest.approx((up - down).item() / 20, rel=2e-3)


def test_the_order_is_three():
    counts, h0 = [16, 32, 64], torch.tensor([[1.0], [0.0]], dtype=torch.float64)
    exact = torch.tensor([[math.cosh(0.5)], [math.sinh(0.5)]], dtype=torch.float64)
    solves = (
        integrate(lambda t, h: t * h.flip(0), None, h0, steps=n, method="stiff") for n in counts
    )
    errors = [(h - exact).norm() for h in solves]
    assert -np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(3, abs=0.15)


def test_one_step_damps_any_decay_and_follows_a_forcing():
    assert integrate(lambda t, h: -1e9 * h, None, ones(1), steps=1, method="stiff").abs() < 1e-8
    h = integrate(lambda t, h: 1e6 * (t.cos() - h), None, ones(1), span=(0, 3), method="stiff")
    assert h.item() == pytest.approx(math.cos(3), abs=1e-4)


def test_the_rows_of_a_grid_are_one_system():
    def heat(t, u):
        return 1e4 * sum(u.roll(shift, axis) - u for shift in (1, -1) for axis in (0, 1))

    u0 = torch.rand(6, 6, dtype=torch.float64)
    u = integrate(heat, None, u0, steps=4, method="stiff")
    torch.testing.assert_close(u, u0.mean().expand(6, 6))


def test_a_tuple_is_one_system_for_each_sample():
    def f(t, h):
        return -h[0], 1e6 * (h[0].sum(1, keepdim=True) - h[1])

    _, fast = integrate(f, None, (ones(3, 2), ones(3, 1)), method="stiff")
    torch.testing.assert_close(fast, 2 / math.e * ones(3, 1), rtol=1e-4, atol=0)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"h0": ones(10_000)}, ValueError, r"10,000² entries.*h0\[:, None\]"),
        ({"adjoint": True}, ValueError, "cannot be run backward"),
        ({"f": lambda t, h: (0.3 - t).sqrt() * h}, FloatingPointError, r"past t=0\.3.*NaN"),
    ],
)
def test_what_it_cannot_do_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        integrate(**{"f": decay, "g": None, "h0": ones(2), "method": "stiff"} | changes)
