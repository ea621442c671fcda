"""Tuple states, matrix noise and the KL term, against closed forms and stock torchsde."""

import math
from collections import namedtuple
from types import SimpleNamespace

import pytest
import torch
import torchsde
from torch import nn

from pde_nn import SDELayer, integrate
from tests.integration.test_sde import METHODS, assert_mean, decay, ones, still

MIXING = torch.tensor([[1.0, 0.0, 0.5], [0.8, 0.6, 0.0]], dtype=torch.float64)


def swirl(t, h):
    return torch.sin(h.roll(1, 1) + t)


def diagonal(t, h):
    return 1.2 + torch.cos(h.flip(1) * t)


def matrix(t, h):
    return MIXING * diagonal(t, h)[..., None]


class Increments:
    """The noise that `integrate` draws from torch's generator, as torchsde's Brownian motion."""

    levy_area_approximation = "space-time"

    def __init__(self, shape):
        self.shape = shape

    def __call__(self, begin, end, return_U=False):
        dt = end - begin
        move = torch.randn(self.shape, dtype=torch.float64) * dt.sqrt()
        if not return_U:
            return move
        return move, dt * (move / 2 + torch.randn_like(move) * (dt / 12).sqrt())


def stock(g, h0, width, method="euler", noise="diagonal", **options):
    sde = SimpleNamespace(noise_type=noise, sde_type="ito", f=swirl, g=g, h=decay)
    times = torch.tensor([1, 1.5, 2], dtype=torch.float64)
    torch.manual_seed(0)
    increments = Increments((len(h0), width))
    return torchsde.sdeint(
        sde, h0, times, increments, method, dt=1 / 8, options={"grad_free": True}, **options
    )


def ours(g, h0, **options):
    torch.manual_seed(0)
    return integrate(swirl, g, h0, times=[1, 1.5, 2], steps=8, **options)


@pytest.mark.parametrize(
    ("g", "width", "options"),
    [*((diagonal, 2, {"method": method}) for method in METHODS), (matrix, 3, {"noise": "general"})],
)
def test_values_and_gradients_equal_torchsdes_on_the_same_noise(g, width, options):
    h0 = torch.randn(5, 2, dtype=torch.float64, requires_grad=True)
    paths = ours(g, h0, **options), stock(g, h0, width, **options)
    results = [(path, torch.autograd.grad(path.square().sum(), h0)) for path in paths]
    torch.testing.assert_close(*results, rtol=0, atol=1e-12)


def test_matrix_noise_has_the_covariance_g_g_transposed_between_steps_too():
    h0 = torch.zeros(100, 300, 2, dtype=torch.float64)
    path = integrate(still, lambda t, h: MIXING, h0, noise="general", times=[0, 0.3, 1], steps=2)
    for time, h in zip((0.3, 1), path[1:], strict=True):
        torch.testing.assert_close(
            h.flatten(0, 1).T.cov(), time * MIXING @ MIXING.T, rtol=0.04, atol=0
        )


def test_a_number_replaces_matrix_noise_by_that_times_the_identity():
    layer = SDELayer(decay, matrix, noise="general", seed=0)
    assert torch.equal(layer(ones(4, 2), g=0.5), integrate(decay, 0.5, ones(4, 2), seed=0))
    assert torch.equal(layer(ones(4, 2), diffusion=False), integrate(decay, None, ones(4, 2)))


@pytest.mark.parametrize("options", [{"method": "rk4"}, {"method": "dopri5"}, {"adjoint": True}])
def test_a_tuple_keeps_its_shapes_dtypes_and_names(options):
    Phase = namedtuple("Phase", ["q", "p", "clock"])
    h0 = Phase(ones(2, 3).requires_grad_(), 0 * ones(2, 3), torch.zeros(()))

    def f(t, h):
        return h.p, -h.q, torch.ones(())

    path = integrate(f, None, h0, times=[0, 0.4, 1], **options)
    torch.testing.assert_close(path.clock, torch.tensor([0, 0.4, 1]))
    torch.testing.assert_close(path.q[-1], math.cos(1) * h0.q, rtol=1e-4, atol=0)
    (gradient,) = torch.autograd.grad(path.p[-1].sum(), h0.q)
    torch.testing.assert_close(gradient, -math.sin(1) * h0.q, rtol=1e-4, atol=0)


def test_a_large_part_does_not_hide_the_error_of_a_small_one():
    def f(t, h):
        return 0 * h[0], 10 * torch.cos(10 * t) * h[1]

    _, beside = integrate(f, None, (ones(10_000), ones(1)), method="dopri5")
    _, alone = integrate(f, None, (ones(1), ones(1)), method="dopri5")
    torch.testing.assert_close(beside, alone)


@pytest.mark.parametrize("method", METHODS)
def test_noise_can_enter_one_part_of_a_tuple(method):
    h0 = (torch.zeros(20_000), torch.zeros(20_000))
    q, p = integrate(lambda t, h: (h[1], 0 * h[1]), lambda t, h: (0, 2), h0, method=method)
    assert_mean(p**2, 4)
    assert_mean(q**2, 4 / 3, bias=0.065)


def test_the_parts_of_a_tuple_share_matrix_noise():
    def rows(t, h):
        return matrix(t, torch.cat(h, 1)).split(1, 1)

    h0, options = ones(4, 2), {"noise": "general", "seed": 0, "steps": 3}
    parts = integrate(lambda t, h: (-h[0], -h[1]), rows, h0.split(1, 1), **options)
    torch.testing.assert_close(torch.cat(parts, 1), integrate(decay, matrix, h0, **options))


@pytest.mark.parametrize("checkpoint", [False, True])
def test_the_kl_term_equals_torchsdes_logqp(checkpoint):
    h0 = torch.randn(5, 2, dtype=torch.float64, requires_grad=True)

    def as_matrix(t, h):
        return diagonal(t, h).diag_embed()

    # With diagonal noise, torchsde would draw one more column, for the KL term itself.
    for g, reference, width, noise in [
        (diagonal, as_matrix, 2, "diagonal"),
        (matrix, matrix, 3, "general"),
    ]:
        path, kl = ours(g, h0, prior_drift=decay, noise=noise, checkpoint=checkpoint)
        assert torch.equal(path, ours(g, h0, noise=noise))
        _, logqp = stock(reference, h0, width, noise="general", logqp=True)
        results = [(each, torch.autograd.grad(each.sum(), h0)) for each in (kl.diff(dim=0), logqp)]
        torch.testing.assert_close(*results)


def test_the_kl_of_ornstein_uhlenbeck_from_brownian_motion():
    # ½∫E[h²]/σ² dt for each of 6 elements, where E[h²] = σ²(1 − e^(−2t))/2.
    _, kl = integrate(decay, 0.5, torch.zeros(4000, 2, 3), prior_drift=still, steps=100)
    assert kl.shape == (4000,)
    assert_mean(kl, 6 * (1 + math.exp(-2)) / 8, bias=0.004)


def test_a_part_without_noise_adds_no_kl_where_the_drifts_agree():
    push = torch.tensor(3.0, requires_grad=True)
    _, kl = integrate(
        lambda t, h: (h[1], push - h[0]),
        lambda t, h: (0, 2),
        (torch.ones(2), torch.ones(2)),
        prior_drift=lambda t, h: (h[1], -h[0]),
        times=[0, 0.3, 1],
    )
    torch.testing.assert_close(kl[:, 0], 9 / 8 * torch.tensor([0, 0.3, 1]))
    assert torch.autograd.grad(kl[-1, 0], push)[0].item() == pytest.approx(3 / 4)


def test_a_layer_owns_its_priors_parameters():
    layer = SDELayer(decay, 1.0, prior_drift=nn.Bilinear(1, 1, 1))
    assert list(layer.state_dict()) == ["prior_drift.weight", "prior_drift.bias"]


GENERAL = {"noise": "general", "g": matrix}


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"g": matrix}, ValueError, r"shape \(4, 2, 3\).*noise='general'"),
        ({"g": MIXING}, ValueError, "lambda t, h: g"),
        ({"noise": "generl"}, ValueError, "Did you mean 'general'"),
        (GENERAL | {"g": diagonal}, ValueError, r"shape \(4, 2\).*\(\.\.\., d, m\)"),
        (GENERAL | {"g": lambda t, h: ones(3, 2, 2)}, ValueError, r"shape \(3, 2, 2\)"),
        (GENERAL | {"method": "srk"}, ValueError, "'srk'.*noise='general'.*'euler'"),
        ({"h0": [ones(2)]}, TypeError, "list.*tuple of tensors"),
        ({"h0": (ones(2), 1.0)}, TypeError, "float"),
        ({"h0": (ones(2),) * 2, "f": lambda t, h: h[0]}, ValueError, "a tuple of 2"),
        ({"prior_drift": still, "g": 0.0}, ValueError, "g=0.0.*infinite"),
        ({"prior_drift": 0}, TypeError, "prior_drift is a int"),
        ({"prior_drift": still, "h0": (ones(2), ones(3))}, ValueError, "same first axis"),
        ({"prior_drift": lambda t, h: h[0]}, ValueError, r"prior_drift\(t, h\) returned shape"),
        ({"prior_drift": still, "g": still}, FloatingPointError, "direction without noise"),
        (
            GENERAL | {"prior_drift": still, "g": lambda t, h: MIXING[:, :1]},
            FloatingPointError,
            "direction without noise",
        ),
    ],
)
def test_bad_equations_name_the_value_and_the_way_out(changes, error, message):
    with pytest.raises(error, match=message):
        integrate(**{"f": decay, "g": 0.1, "h0": ones(4, 2)} | changes)
