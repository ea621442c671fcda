"""Output times, jumps, falling spans, and gradients with respect to time."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from pde_nn import SDELayer, integrate
from tests.integration.test_sde import METHODS, assert_mean, decay, ones, still

FLOWS = [
    {"method": "euler", "steps": 1000},
    {"method": "rk4"},
    {"method": "rk4", "checkpoint": True},
    {"method": "rk4", "adjoint": True},
    {"method": "dopri5", "rtol": 1e-7},
    {"adjoint": True, "rtol": 1e-7},
]


def tolerance(options):
    return 3e-3 if options.get("method") == "euler" else 1e-5


def leaf(value):
    return torch.tensor(value, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("checkpoint", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_a_seeded_state_does_not_depend_on_the_other_times_asked_for(method, checkpoint):
    def g(t, h):
        return nn.functional.dropout(h.cos(), 0.2)

    def solve(**options):
        options |= {"steps": 4, "method": method, "seed": 3, "checkpoint": checkpoint}
        return integrate(decay, g, ones(6), **options)

    few, many = solve(times=[0, 0.4, 1]), solve(times=np.array([0, 0.1, 0.3, 0.4, 0.45, 0.5, 1]))
    assert torch.equal(few, many[[0, 3, 6]])
    assert torch.equal(solve(times=[0.4], span=(0, 1))[0], few[1])
    assert torch.equal(many[[0, 5, 6]], solve(return_path=True)[::2])


@pytest.mark.parametrize("unit", [1, 1e-9, 1e7])
@pytest.mark.parametrize("method", METHODS)
def test_states_between_steps_have_the_covariance_of_brownian_motion(method, unit):
    elapsed = torch.tensor([0, 1e-6, 0.1, 0.25, 0.3, 0.31, 0.5, 0.9, 1], dtype=torch.float64)
    h0 = torch.zeros(20_000, dtype=torch.float64)
    path = integrate(still, unit**-0.5, h0, times=(5 + elapsed) * unit, steps=2, method=method)
    moves = path.diff(dim=0) / elapsed.diff().sqrt()[:, None]
    torch.testing.assert_close(moves.cov(), torch.eye(8).double(), rtol=0, atol=0.04)


def test_unseeded_calls_draw_new_states_between_steps():
    first, second = (integrate(still, 1.0, ones(5000), times=[0, 0.5, 1], steps=1) for _ in "ab")
    bends = torch.stack([path[1] - (path[0] + path[2]) / 2 for path in (first, second)])
    assert bends.corrcoef()[0, 1].abs() < 0.06


def test_euler_calls_f_and_g_once_a_step_whatever_the_times():
    seen = []

    def field(t, h):
        seen.append(float(t))
        return h

    integrate(field, field, ones(2), times=[2, 2.1, 2.2, 3.3, 4], steps=2)
    assert seen == [2, 2, 3, 3]


@pytest.mark.parametrize("checkpoint", [False, True])
def test_gradients_reach_states_between_steps(checkpoint):
    def solve(h0):
        options = {"times": [0, 0.1, 0.6, 1], "steps": 4, "seed": 0, "checkpoint": checkpoint}
        return integrate(decay, lambda t, h: h.flip(0).sin(), h0, **options)

    assert torch.autograd.gradcheck(solve, [leaf([0.3, 1.0])])


def test_float32_times_fall_on_the_steps_that_they_round_from():
    h0, times = torch.ones(3), torch.linspace(0, 1, 11)
    path = integrate(decay, 1.0, h0, steps=10, seed=0, return_path=True)
    assert torch.equal(integrate(decay, 1.0, h0, steps=10, seed=0, times=times), path)
    assert len(integrate(decay, 1.0, h0, span=(0, 0.1), times=torch.tensor([0.1]))) == 1


def test_chained_seeded_calls_have_independent_noise():
    h = torch.zeros(20_000)
    for start in range(-1, 3):
        h = integrate(still, 1.0, h, span=(start, start + 1), steps=2, seed=0)
    assert_mean(h**2, 4)


@pytest.mark.parametrize(("dt", "starts"), [(0.1, np.arange(3) / 10), (0.2, [0, 0.2]), (1, [0])])
@pytest.mark.parametrize("g", [None, 1e-9])
def test_dt_is_each_steps_length_but_the_last(g, dt, starts):
    seen = []
    h = integrate(lambda t, h: seen.append(float(t)) or 1 + 0 * h, g, ones(1), dt=dt, span=(0, 0.3))
    assert seen == pytest.approx(starts)
    assert h.item() == pytest.approx(1.3)


@pytest.mark.parametrize("g", [None, 1.0])
def test_two_times_that_round_to_one_step_both_get_a_state(g):
    path = integrate(decay, g, ones(1), steps=10, times=[0, 0.3, 0.1 * 3, 1])
    assert len(path) == 4
    assert path[1] == path[2]


def test_a_calls_dt_replaces_a_layers_steps():
    assert len(SDELayer(decay, steps=3)(ones(1), dt=0.25, return_path=True)) == 5


@pytest.mark.parametrize(
    ("span", "jumps", "dtype"),
    [
        ((0, 1), None, torch.float32),
        ((2020, 2021), None, torch.float32),
        ((1.7e9, 1.7e9 + 60), None, torch.float64),
        ((0, 0.7), torch.linspace(0, 0.7, 8), torch.float32),
        ((0, 1), [0.5, 0.5 + 1e-8], torch.float64),
    ],
)
def test_t_is_float32_unless_that_cannot_resolve_a_step(span, jumps, dtype):
    seen = set()
    integrate(
        lambda t, h: seen.add((t.dtype, h.dtype)) or h / 60,
        None,
        torch.ones(1),
        span=span,
        jumps=jumps,
    )
    assert seen == {(dtype, torch.float32)}


@pytest.mark.parametrize("times", [[0.5, 0.51, 1.1, 1.5], [1.5, 1.1, 0.51, 0.5]])
@pytest.mark.parametrize("options", FLOWS)
def test_flows_and_their_time_gradients_follow_the_closed_form(options, times):
    times, rate = leaf(times), leaf(0.7)
    path = integrate(lambda t, h: rate * t * h, None, ones(1), times=times, **options)[:, 0]
    exact = torch.exp(rate * (times**2 - times[0] ** 2) / 2)
    found, wanted = ((h, torch.autograd.grad(h.sum(), [times, rate])) for h in (path, exact))
    torch.testing.assert_close(found, wanted, rtol=tolerance(options), atol=0)


@pytest.mark.parametrize("method", METHODS)
def test_a_span_can_fall_when_g_is_zero(method):
    h = integrate(decay, 0.0, ones(1), span=(1, 0), steps=200, method=method)
    assert h.item() == pytest.approx(math.e, rel=3e-3)


def test_the_derivative_in_the_end_time_is_the_drift():
    end = leaf(0.8)
    h = integrate(lambda t, h: t - h, None, ones(()), span=(torch.tensor(0), end), steps=3)
    (first,) = torch.autograd.grad(h, end, create_graph=True)
    assert first.item() == pytest.approx(0.8 - h.item())
    assert torch.autograd.grad(first, end)[0].item() == pytest.approx(1 - first.item())


def test_a_returned_path_moves_with_its_span():
    def solve(span):
        return integrate(decay, None, ones(1), span=span, steps=8, method="rk4", return_path=True)

    assert torch.autograd.gradcheck(solve, [leaf([0.2, 0.9])])


@pytest.mark.parametrize("method", METHODS)
def test_with_noise_the_spans_gradient_is_that_of_the_mean(method):
    span = leaf([0.5, 2.0])
    h0 = torch.zeros(40_000, dtype=torch.float64)
    options = {"span": span, "steps": 1, "method": method}
    (constant,) = torch.autograd.grad(integrate(still, 0.5, h0, **options).square().mean(), span)
    assert constant.tolist() == pytest.approx([-0.25, 0.25], rel=0.03)

    def solve(span):
        torch.manual_seed(0)
        options = {"span": span, "steps": 3, "method": method}
        return integrate(lambda t, h: -t * h, lambda t, h: (t * h).cos(), ones(2), **options)

    assert torch.autograd.gradcheck(solve, [span])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("inside", [lambda t: 5.1 <= t < 5.6, lambda t: 5.1 < float(t) <= 5.6])
@pytest.mark.parametrize(
    "options",
    [
        {"method": "dopri5"},
        {"adjoint": True},
        {"method": "rk4", "steps": 3, "span": (10, 0)},
        {"method": "rk4", "steps": 3, "adjoint": True},
        {"steps": 100, "checkpoint": True},
        {"method": "srk", "steps": 3, "g": 1e-9},
    ],
)
def test_a_pulse_between_jumps_is_integrated_exactly(options, inside, dtype):
    height = torch.tensor([10.0], dtype=dtype, requires_grad=True)
    options = {"g": None, "span": (0, 10), "jumps": [5.6, 5.1, 12, 5.1 + 1e-15]} | options
    h = integrate(lambda t, h: height * inside(t), h0=torch.zeros(1, dtype=dtype), **options)
    width = 0.5 if options["span"][0] == 0 else -0.5
    assert h.item() == pytest.approx(10 * width, rel=1e-5)
    assert torch.autograd.grad(h, height)[0].item() == pytest.approx(width, rel=1e-5)


def test_a_pulse_of_noise_shorter_than_a_step_has_its_variance():
    options = {"steps": 4, "jumps": [0.3, 0.32], "return_path": True}
    path = integrate(still, lambda t, h: 5.0 * (0.3 < t < 0.32), torch.zeros(20_000), **options)
    assert path.var(1).tolist() == pytest.approx([0, 0, 0.5, 0.5, 0.5], rel=0.04)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"span": np.linspace(0, 2, 11)}, "span holds 11 values.*times="),
        ({"span": 2.0}, "span is 2.0. Give a list"),
        ({"span": (0, math.inf)}, r"span\[1\]=inf is not a time"),
        ({"span": (0, torch.ones(3))}, r"span\[1\]=tensor.*one finite number"),
        ({"span": (1, 0)}, "falls from 1 to 0.*g=None"),
        ({"times": [0, 0.7, 0.5, 1]}, r"times\[2\]=0.5 follows times\[1\]=0.7.*Sort"),
        ({"times": [0, 0.5, 0.5, 1]}, "without repeats"),
        ({"times": [0, 1, 0]}, "starts and ends at 0"),
        ({"times": [0, math.nan]}, r"times\[1\]=nan"),
        ({"times": [0.5]}, "one time and a span"),
        ({"times": torch.rand(3, 4)}, r"shape \(3, 4\).*\(count, batch\)"),
        ({"times": [0, 2], "span": (0.0, 1.0)}, r"holds 2, outside span=\(0, 1\)"),
        ({"times": [0, 1], "return_path": True}, "Choose one"),
        ({"times": leaf([0.0, 1.0])}, "only the ends of span"),
        ({"jumps": leaf([0.5]), "g": None}, "No gradient reaches jumps"),
        ({"times": np.arange(2).astype("datetime64[ns]")}, r"times\[0\]=.*datetime64.*number"),
        ({"jumps": 0.5}, "jumps is 0.5"),
    ],
)
def test_bad_times_name_the_value_and_the_way_out(changes, message):
    with pytest.raises(ValueError, match=message):
        integrate(**{"f": decay, "g": 0.1, "h0": ones(3, 2)} | changes)
