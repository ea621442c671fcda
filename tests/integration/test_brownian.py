"""`bm=`: solves along a Brownian motion that the caller gives."""

import math
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
import torchsde
from torch import nn

from pde_nn import SDELayer, integrate
from tests.integration.test_equations import diagonal, matrix, swirl
from tests.integration.test_sde import METHODS, decay, ones, still

GENERAL = {"g": matrix, "noise": "general"}


def interval(*size, span=(0.0, 1.0), area="space-time"):
    return torchsde.BrownianInterval(
        *span, size, torch.float64, entropy=0, levy_area_approximation=area
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("method", "g", "noise", "width"),
    [*((method, diagonal, "diagonal", 2) for method in METHODS), ("euler", matrix, "general", 3)],
)
def test_values_and_gradients_equal_torchsdes_on_one_brownian_interval(method, g, noise, width):
    h0 = torch.randn(5, 2, dtype=torch.float64, requires_grad=True)
    times, bm = torch.tensor([1, 2, 4], dtype=torch.float64), interval(5, width, span=(1.0, 4.0))
    ours = integrate(swirl, g, h0, times=times, steps=12, method=method, noise=noise, bm=bm)
    sde = SimpleNamespace(noise_type=noise, sde_type="ito", f=swirl, g=g)
    stock = torchsde.sdeint(sde, h0, times, bm, method, dt=0.25, options={"grad_free": True})
    results = [(path, torch.autograd.grad(path.square().sum(), h0)) for path in (ours, stock)]
    torch.testing.assert_close(*results, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("checkpoint", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_a_function_is_asked_once_between_each_two_steps_or_outputs(method, checkpoint):
    asked = []

    def bm(ta, tb, return_U=False):
        asked.append((ta, tb))
        move = torch.tensor(tb**2 - ta**2, dtype=torch.float64)
        return (move, move) if return_U else move

    g = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    options = {"span": (0.3, 0.9), "times": [0.5, 0.9], "jumps": [0.7], "checkpoint": checkpoint}
    h = integrate(still, lambda t, h: g, ones(3), steps=4, method=method, bm=bm, **options)[-1]
    h.sum().backward()
    torch.testing.assert_close(h, (1 + 2 * (0.9**2 - 0.3**2)) * ones(3))
    assert asked == [
        pytest.approx(step) for step in pairwise([0.3, 0.45, 0.5, 0.6, 0.7, 0.75, 0.9])
    ]
    assert asked[-1][1] == 0.9  # which 0.3 + (0.9 − 0.3) exceeds
    assert {type(time) for step in asked for time in step} == {float}


def test_a_checkpoint_replays_a_function_that_never_repeats():
    def gradient(checkpoint):
        torch.manual_seed(0)
        h0, own = ones(8).requires_grad_(), torch.Generator().manual_seed(0)

        def bm(ta, tb):
            return torch.randn(8, generator=own) * torch.rand(8)

        def g(t, h):
            return nn.functional.dropout(h, 0.2)

        h = integrate(still, g, h0, steps=9, bm=bm, checkpoint=checkpoint)
        return torch.autograd.grad(h.sum(), h0)[0], h.detach()

    # The solve is linear in h0, which is 1.
    torch.testing.assert_close(*gradient(checkpoint=True))


def test_opposite_increments_cancel_in_a_linear_equation():
    def paired(ta, tb):
        half = math.sqrt(tb - ta) * torch.randn(1, 4, 3)
        return torch.cat([half, -half])

    layer, h0 = SDELayer(decay, 0.5, steps=5), torch.ones(2, 4, 3)
    pair = layer(h0, bm=paired)
    assert not torch.allclose(*pair)
    torch.testing.assert_close(pair.mean(0), 0.8**5 * h0[0])


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (3, 1, 5)])
def test_increments_broadcast_to_images_and_tuples(shape):
    image = torch.zeros(2, 3, 4, 5).to(memory_format=torch.channels_last)
    bm = interval(*shape)
    w = bm(0.0, 1.0).float().expand_as(image)
    torch.testing.assert_close(integrate(still, 1.0, image, steps=3, bm=bm), w)
    parts = integrate(lambda t, h: (0 * h[0],) * 2, 1.0, (image,) * 2, bm=lambda *s: (bm(*s), 0))
    torch.testing.assert_close(parts, (w, image))


@pytest.mark.parametrize(
    ("method", "error"),
    [("euler", 0.01), ("milstein", 0.01), ("srk", 1e-6), ("rk4", 1e-8), ("dopri5", 1e-4)],
)
def test_with_the_noise_off_bm_is_ignored_and_any_method_serves(method, error):
    layer = SDELayer(decay, 0.5, method=method, steps=32, seed=0)
    h = layer(ones(1), diffusion=False, bm=lambda ta, tb: pytest.fail("bm was called"))
    assert h.item() == pytest.approx(math.exp(-1), abs=error)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"seed": 3}, ValueError, "seed=3 and bm=.*seed=None"),
        ({"bm": ones(4, 2)}, TypeError, "bm is a Tensor.*BrownianInterval"),
        ({"bm": interval(4, 3)}, ValueError, r"bm\(ta, tb\).*\(4, 3\).*\(4, 2\).*broadcasts"),
        ({"bm": lambda ta, tb: None}, ValueError, "returned NoneType"),
        ({"bm": lambda ta, tb: torch.randn(4, 2)}, ValueError, "two answers.*steps="),
        (GENERAL, ValueError, r"returned shape \(4, 2\).*Return shape \(4, 3\)"),
        ({"method": "srk", "bm": interval(4, 2, area="none")}, ValueError, "'space-time'"),
    ],
)
def test_a_bad_bm_names_the_value_and_the_way_out(changes, error, message):
    with pytest.raises(error, match=message):
        integrate(**{"f": decay, "g": 0.1, "h0": ones(4, 2), "bm": interval(4, 2)} | changes)
