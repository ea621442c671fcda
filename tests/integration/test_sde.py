"""The Itô integrator against closed forms, a hand-written loop and finite differences."""

import math

import numpy as np
import pytest
import torch
import torchsde
from torch import nn

from pde_nn import SDELayer, integrate

METHODS = ["euler", "milstein", "srk"]


def decay(t, h):
    return -h


def still(t, h):
    return torch.zeros_like(h)


def ones(*shape):
    return torch.ones(*shape, dtype=torch.float64)


def assert_mean(samples, expected, bias=0.0):
    error = samples.std().item() / math.sqrt(samples.numel())
    assert samples.mean().item() == pytest.approx(expected, abs=4 * error + bias)


def test_euler_equals_a_hand_written_loop():
    def f(t, h):
        return torch.sin(h.roll(1, 1) + t)

    def g(t, h):
        return torch.cos(h.sum(1, keepdim=True) * t)

    h = h0 = torch.randn(5, 3, dtype=torch.float64)
    torch.manual_seed(3)
    for k in range(7):
        t = torch.tensor(2 + 0.5 * k / 7, dtype=torch.float64)
        h = h + f(t, h) * 0.5 / 7 + g(t, h) * math.sqrt(0.5 / 7) * torch.randn_like(h)
    torch.manual_seed(3)
    result = integrate(f, g, h0, steps=7, span=(2, 2.5))
    torch.testing.assert_close(result, h, rtol=0, atol=1e-13)


@pytest.mark.parametrize("method", METHODS)
def test_ornstein_uhlenbeck_moments(method):
    h = integrate(decay, 0.5, ones(20_000), steps=64, method=method, seed=0)
    assert_mean(h, math.exp(-1), bias=0.003)
    assert_mean((h - h.mean()) ** 2, 0.125 * (1 - math.exp(-2)), bias=0.0015)


@pytest.mark.parametrize("method", METHODS)
def test_geometric_brownian_moments_are_those_of_ito(method):
    h = integrate(lambda t, h: 0.2 * h, lambda t, h: 0.5 * h, ones(40_000), method=method)
    assert_mean(h, math.exp(0.2), bias=0.001)  # Stratonovich: exp(0.325)
    assert_mean(h**2, math.exp(0.65), bias=0.012)


@pytest.mark.parametrize("method", METHODS)
def test_noise_that_mixes_coordinates_adds_no_drift(method):
    options = {"steps": 32, "method": method, "seed": 0}
    h = integrate(still, lambda t, h: 0.5 * h.flip(1), ones(30_000, 2), **options)
    assert_mean(h[:, 0], 1)
    assert_mean(h[:, 0] ** 2, math.exp(0.25), bias=0.002)
    assert_mean(h.prod(1), 1)


def test_the_weak_order_of_euler_is_one():
    counts = [4, 8, 16, 32]
    errors = []
    for steps in counts:
        h = integrate(lambda t, h: h, lambda t, h: 0.3 * h, ones(300_000), steps=steps, seed=steps)
        errors.append(abs((h**2).mean().item() - math.exp(2.09)))
    assert -np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("method", "order"), [("milstein", 1), ("srk", 2)])
def test_the_weak_orders_of_torchsdes_schemes(method, order):
    counts, errors = [8, 16, 32], []
    for steps in counts:
        options = {"steps": steps, "method": method, "seed": 0}
        w = integrate(still, 1.0, 0 * ones(5000), **options)
        h = integrate(lambda t, h: h, lambda t, h: 0.3 * h, ones(5000), **options)
        # The exact solution on the same path cancels most of the sampling error.
        errors.append(abs((h**2 - torch.exp(1.91 + 0.6 * w)).mean().item()))
    assert -np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(order, abs=0.15)


@pytest.mark.parametrize(("method", "order"), [("euler", 0.5), ("milstein", 1), ("srk", 1.5)])
def test_the_strong_orders_hold_on_and_between_steps(method, order):
    counts, errors = [32, 64, 128], []
    for steps in counts:
        times = torch.tensor([0, 1 - 0.4 / steps, 1], dtype=torch.float64)
        options = {"times": times, "steps": steps, "method": method, "seed": 0}
        w = integrate(still, 1.0, 0 * ones(2000), **options)
        h = integrate(lambda t, h: 0.3 * h, lambda t, h: 0.8 * h, ones(2000), **options)
        errors.append((h - torch.exp((0.3 - 0.32) * times[:, None] + 0.8 * w))[1:].abs().mean(1))
    slopes = np.polyfit(np.log(counts), np.log(torch.stack(errors).numpy()), 1)[0]
    assert -slopes == pytest.approx([order, order], abs=0.1)


@pytest.mark.parametrize(
    ("method", "values", "next_draw"),
    [
        ("euler", [1.611008, 1.666158, 1.739547], 533166),
        ("milstein", [0.905275, 1.974853, 1.413975], 155654),
    ],
)
def test_results_and_the_use_of_torchs_generator_are_those_released(method, values, next_draw):
    def solve():
        return integrate(
            lambda t, h: torch.sin(h.roll(1, 1) + t),
            lambda t, h: nn.functional.dropout(h.cos(), 0.1),
            torch.linspace(-1, 1, 48).reshape(2, 3, 2, 4).to(memory_format=torch.channels_last),
            steps=7,
            method=method,
        )[1, :, 0, 2]

    torch.manual_seed(5)
    assert solve().tolist() == pytest.approx(values, abs=5e-6)
    assert torch.randint(10**6, ()) == next_draw


def test_srk_has_the_variance_that_torchsdes_own_brownian_motion_gives_it():
    class Stock:
        noise_type, sde_type = "diagonal", "ito"
        f, g = staticmethod(decay), staticmethod(lambda t, h: torch.ones_like(h))

    h0 = ones(200_000, 1)
    noise = torchsde.BrownianInterval(
        0.0, 1.0, h0.shape, h0.dtype, entropy=0, levy_area_approximation="space-time"
    )
    stock = torchsde.sdeint(Stock(), h0, [0, 1], noise, method="srk", dt=1.0)[-1]
    ours = integrate(decay, 1.0, h0, steps=1, method="srk", seed=0)
    assert ours.var().item() == pytest.approx(stock.var().item(), rel=0.015)


@pytest.mark.parametrize("checkpoint", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_gradients_match_finite_differences_when_g_mixes_coordinates(method, checkpoint):
    def solve(h0, drift, mixing):
        return integrate(
            lambda t, h: torch.tanh(h @ drift + t),
            lambda t, h: torch.sigmoid(h @ mixing),
            h0,
            steps=5,
            method=method,
            seed=1,
            checkpoint=checkpoint,
        )

    inputs = [torch.randn(2, 2, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    assert torch.autograd.gradcheck(solve, inputs, atol=1e-8, rtol=1e-6)


class Normalised(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3), nn.Dropout(0.2), nn.Tanh())

    def forward(self, t, h):
        return self.net(h)


def run_normalised(solve):
    torch.manual_seed(0)
    layer = SDELayer(Normalised(), Normalised(), steps=10).double()
    result = solve(layer, torch.randn(2, 3, 4, 4).double())
    result.square().sum().backward()
    return result, [p.grad for p in layer.parameters()], list(layer.buffers()), torch.rand(1)


@pytest.mark.parametrize("return_path", [False, True])
@pytest.mark.parametrize("seed", [None, 5])
def test_checkpointing_changes_no_value_gradient_statistic_or_later_draw(seed, return_path):
    options = {"seed": seed, "return_path": return_path}
    plain = run_normalised(lambda layer, h: layer(h, **options))
    saved = run_normalised(lambda layer, h: layer(h, checkpoint=True, **options))
    torch.testing.assert_close(saved, plain)
    assert plain[2][2] == 10  # BatchNorm's count of updates


def test_torchs_own_checkpoint_around_it_replays_the_noise():
    plain = run_normalised(lambda layer, h: layer(h))
    outer = run_normalised(
        lambda layer, h: torch.utils.checkpoint.checkpoint(layer, h, use_reentrant=False)
    )
    torch.testing.assert_close(outer[1], plain[1])


def test_a_checkpointed_graph_runs_backward_twice():
    h0 = ones(3).requires_grad_()
    result = integrate(decay, 0.1, h0, steps=4, checkpoint=True).sum()
    result.backward(retain_graph=True)
    result.backward()
    torch.testing.assert_close(h0.grad, 2 * 0.75**4 * ones(3))


@pytest.mark.parametrize("g", [None, 0.1])
def test_every_step_count_is_exact(g):
    for steps in range(1, 101):
        times = []
        integrate(
            lambda t, h, seen=times: seen.append(float(t)) or h, g, torch.ones(1), steps=steps
        )
        assert times == pytest.approx(np.arange(steps) / steps, abs=1e-6)


def test_torch_seeds_govern_the_noise_and_numpy_seeds_do_not():
    def draw(torch_seed, numpy_seed, seed=None):
        torch.manual_seed(torch_seed)
        np.random.seed(numpy_seed)  # noqa: NPY002
        return integrate(still, 1.0, ones(4), steps=3, seed=seed)

    assert torch.equal(draw(0, 0), draw(0, 1))
    assert not torch.equal(draw(0, 0), draw(1, 0))
    assert torch.equal(draw(0, 0, seed=7), draw(1, 1, seed=7))


def test_a_seed_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    integrate(still, 1.0, ones(4), seed=1)
    assert torch.equal(torch.get_rng_state(), before)


def test_the_path_holds_true_states_with_the_right_variance():
    path = integrate(still, 1.0, torch.zeros(50_000), steps=8, return_path=True, seed=0)
    torch.testing.assert_close(path.var(1), torch.arange(9) / 8, rtol=0.03, atol=0)
    assert torch.equal(path[-1], integrate(still, 1.0, torch.zeros(50_000), steps=8, seed=0))


def test_twenty_thousand_steps_do_not_recurse():
    h = integrate(decay, 1e-9, ones(1, 1), steps=20_000)
    assert h.item() == pytest.approx(math.exp(-1), abs=1e-5)


@pytest.mark.parametrize("g", [None, 1e-6])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_neither_hangs_nor_loses_small_steps(dtype, g):
    h = integrate(decay, g, torch.ones(2, dtype=dtype), steps=1000)
    assert h.dtype == dtype
    assert h[0].item() == pytest.approx(math.exp(-1), abs=0.003)


@pytest.mark.parametrize("g", [None, 0.0, still])
@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 3), (2, 3, 4, 5), (1, 2, 1, 2, 3)])
def test_any_shape_and_memory_order_is_kept(shape, g):
    h0 = torch.randn(shape[::-1]).permute(tuple(reversed(range(len(shape)))))
    weight = torch.rand(shape)
    h = integrate(lambda t, h: weight * h, g, h0, steps=4)
    torch.testing.assert_close(h, h0 * (1 + weight / 4) ** 4)


def test_large_finite_values_are_not_taken_for_divergence():
    h0 = torch.full((100,), 6e4, dtype=torch.float16)
    assert torch.equal(integrate(still, None, h0, steps=1), h0)


def test_channels_last_reaches_the_networks():
    def f(t, h):
        assert h.is_contiguous(memory_format=torch.channels_last)
        return h

    h = integrate(f, f, torch.ones(2, 3, 4, 4).to(memory_format=torch.channels_last), steps=2)
    assert h.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("method", METHODS)
def test_stepping_reads_nothing_from_the_device(method):
    def f(t, h):
        assert t.device == h.device
        return h * t

    assert integrate(f, f, torch.ones(2, 3, device="meta"), steps=3, method=method).is_meta


def test_the_layer_owns_its_parameters_and_can_leave_the_noise_out():
    layer = SDELayer(Normalised(), Normalised(), steps=3).eval()
    h = torch.randn(2, 3, 4, 4)
    assert len(list(layer.parameters())) == 8
    assert not torch.equal(layer(h), layer(h))
    torch.testing.assert_close(layer(h, diffusion=False), integrate(layer.f, None, h, steps=3))


def test_a_call_can_replace_the_layers_f_and_g():
    layer = SDELayer(decay, decay, steps=4)
    expected = integrate(still, 0.5, ones(3), steps=4, seed=0)
    assert torch.equal(layer(ones(3), f=still, g=0.5, seed=0), expected)
    assert torch.equal(layer(ones(3), f=still, g=0.5, diffusion=False), ones(3))
    assert layer(ones(3), times=[0, 10, 20], f=still).shape == (3, 3)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"method": "heun"}, ValueError, "'heun' solves the Stratonovich.*euler"),
        ({"method": "reversible_heun"}, ValueError, "Stratonovich"),
        ({"method": "eulr"}, ValueError, "'eulr'. Did you mean 'euler'"),
        ({"method": "dopri5"}, ValueError, "method with noise 'dopri5'"),
        ({"adjoint": True, "g": decay}, ValueError, "wrong gradients.*checkpoint=True"),
        ({"steps": 0}, ValueError, "steps=0"),
        ({"steps": 2.5}, ValueError, "steps=2.5"),
        ({"steps": 10**9}, ValueError, "1,000,000"),
        ({"span": (1, 1)}, ValueError, r"span\[1\]=1.*above 1"),
        ({"steps": 4, "dt": 0.1}, ValueError, "steps=4 and dt=0.1"),
        ({"dt": 0}, ValueError, "dt=0.*above 0"),
        ({"dt": 1e-9}, ValueError, r"1e\+09 steps.*1,000,000"),
        ({"args": ones(2)}, TypeError, r"args=\(u,\)"),
        ({"rtol": 1e-3, "steps": 4}, ValueError, "would ignore rtol=0.001"),
        ({"seed": -1}, ValueError, "seed=-1"),
        ({"g": -1.0}, ValueError, "g=-1.0"),
        ({"f": lambda t, h: h[:, :1]}, ValueError, r"shape \(3, 1\).*\(3, 2\)"),
        ({"g": lambda t, h: h[:, :, None]}, ValueError, r"g\(t, h\) returned shape \(3, 2, 1\)"),
        ({"h0": torch.ones(2, dtype=torch.long)}, TypeError, "torch.int64"),
        ({"h0": np.ones(2)}, TypeError, "ndarray"),
        ({"h0": torch.tensor([math.nan, 0])}, ValueError, "h0 holds 1 NaN"),
        ({"f": lambda t, h: 50 * h**2, "steps": 32}, FloatingPointError, "diverged.*steps=32"),
    ],
)
def test_bad_requests_name_the_value_and_the_way_out(changes, error, message):
    with pytest.raises(error, match=message):
        integrate(**{"f": decay, "g": 0.1, "h0": torch.ones(3, 2)} | changes)
