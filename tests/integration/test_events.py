"""`until=`, against closed forms."""

import math

import pytest
import torch
from scipy import stats

from pde_nn import integrate
from tests.integration.test_equations import MIXING
from tests.integration.test_sde import assert_mean, decay, ones, still
from tests.integration.test_times import leaf


def reaches_one(t, h):
    return h[:, 0] - 1


@pytest.mark.parametrize(
    "options", [{}, {"method": "dopri5"}, {"method": "stiff"}, {"steps": 50, "method": "rk4"}]
)
def test_each_sample_stops_at_its_own_time_and_that_has_its_gradient(options):
    rates, h0 = leaf([[2.0], [1.0], [0.1], [1.0]]), leaf([[0.5], [0.5], [0.5], [1.5]])
    h, t = integrate(lambda t, h: rates * h, None, h0, until=reaches_one, **options)
    exact_t = torch.cat([-h0[:2, 0].log() / rates[:2, 0], ones(2)])
    exact_h = h0 * (rates * exact_t[:, None]).exp()
    found, wanted = (
        (h, t, torch.autograd.grad(t.square().sum() + h.sum(), [rates, h0]))
        for h, t in [(h, t), (exact_h, exact_t)]
    )
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-4)


def test_the_time_has_second_derivatives():
    def time(rate):
        return integrate(lambda t, h: rate * h, None, ones(1), until=lambda t, h: h - 2, steps=4)[1]

    assert torch.autograd.gradgradcheck(time, [leaf(1.3)])


def test_an_event_may_move_and_come_before_a_blow_up():
    options = {"span": (0, 5), "until": lambda t, h: h - 99 - t, "rtol": 1e-3}
    _, t = integrate(lambda t, h: h**2, None, ones(()), **options)
    assert t.item() == pytest.approx((math.sqrt(98**2 + 4 * 98) - 98) / 2, abs=1e-3)


def test_a_path_rests_after_its_event_and_time_may_fall():
    path, t = integrate(decay, None, ones(1), times=[1, 0.5, 0.2, 0], until=lambda t, h: h - 2)
    assert path[:, 0].tolist() == pytest.approx([1, math.exp(0.5), 2, 2])
    assert t.item() == pytest.approx(1 - math.log(2))


@pytest.mark.parametrize("options", [{}, {"steps": 1}, {"steps": 4, "method": "srk", "seed": 0}])
def test_first_passage_has_levys_law_at_any_step(options):
    h, t = integrate(still, 1.0, torch.zeros(10_000, 1), until=reaches_one, **options)
    for time in (0.3, 0.6, 1):
        assert_mean((t < time).double(), 2 * stats.norm.sf(time**-0.5))
    torch.testing.assert_close(h[t < 1], torch.ones_like(h[t < 1]))
    assert_mean(h, 0)


def test_matrix_noise_crosses_by_its_variance_along_the_event():
    h0, options = torch.zeros(10_000, 2).double(), {"noise": "general", "steps": 2}
    _, t = integrate(still, lambda t, h: MIXING, h0, until=lambda t, h: h.sum(1) - 2, **options)
    assert_mean((t < 1).double(), 2 * stats.norm.sf(2 / MIXING.sum(0).norm()))


def test_the_mean_exit_time_is_found_in_a_span_far_longer():
    options = {"span": (0, 100), "until": lambda t, h: h[:, 0].abs() - 1}
    with torch.inference_mode():
        assert_mean(integrate(still, 1.0, torch.zeros(4000, 1), **options)[1], 1, bias=0.02)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"until": lambda t, h: h[:, 0] > 1}, ValueError, "not a comparison"),
        ({"until": lambda t, h: h[0]}, ValueError, r"shape \(2,\).*each sample"),
        ({"until": 1.0}, TypeError, "until is a float"),
        ({"adjoint": True}, ValueError, "until= cannot be combined with adjoint"),
    ],
)
def test_bad_events_name_the_value_and_the_way_out(changes, error, message):
    with pytest.raises(error, match=message):
        integrate(**{"f": decay, "g": None, "h0": ones(3, 2), "until": reaches_one} | changes)
