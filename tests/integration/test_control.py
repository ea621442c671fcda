"""Solves that choose their own steps, against closed forms."""

import math
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

from pde_nn import SDELayer, integrate
from pde_nn.integration import mesh
from tests.integration.test_compile import Net
from tests.integration.test_libraries import library_calls  # noqa: F401
from tests.integration.test_sde import Normalised, assert_mean, decay, ones, still

FLOWS = [None, "dopri5", "stiff"]


def turn(t, h):
    return torch.stack([h[1], -h[0]])


@pytest.mark.parametrize("method", [*FLOWS, "euler", "midpoint"])
def test_a_fast_decay_decays(method):
    path = integrate(lambda t, h: -70 * h, None, torch.ones(1), method=method, return_path=True)
    torch.testing.assert_close(path[:, 0], (-70 * torch.arange(33) / 32).exp(), rtol=0, atol=0.02)


@pytest.mark.parametrize("span", [20, 50])
def test_a_long_span_keeps_the_stationary_spread(span):
    h = integrate(decay, 1.0, torch.zeros(5000), span=(0, span))
    assert_mean(h**2, 0.5, bias=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_random_linear_flows_in_mixed_units_are_within_the_promise(seed):
    random = np.random.default_rng(seed)
    matrix = torch.tensor(random.normal(size=(4, 4)) * 10 ** random.uniform(-1, 1.3))
    matrix -= torch.linalg.eigvals(matrix).real.max() * random.uniform(0.8, 1.5) * torch.eye(4)
    h0, units = torch.tensor(random.normal(size=4)), torch.tensor(10 ** random.uniform(-9, 6, 4))
    exact = torch.stack([torch.matrix_exp(matrix * t) @ h0 for t in np.linspace(0, 1, 100)])
    h = integrate(lambda t, h: (matrix @ (h / units) * units).float(), None, (h0 * units).float())
    assert ((h / units - exact[-1]).abs() <= 0.02 * (exact - h0).abs().amax(0)).all()


@pytest.mark.parametrize("rtol", [1e-2, 1e-4, 1e-7])
def test_rtol_bounds_the_whole_error(rtol):
    h = integrate(turn, None, torch.tensor([1.0, 0]).double(), span=(0, 20), rtol=rtol)
    assert h.tolist() == pytest.approx([math.cos(20), -math.sin(20)], abs=rtol)


@pytest.mark.parametrize("rtol", [None, 2e-3])
def test_a_seeded_path_is_within_rtol(rtol):
    w = integrate(still, 1.0, 0 * ones(200), steps=1, seed=0)
    h = integrate(lambda t, h: 0.5 * h, lambda t, h: h, ones(200), seed=0, rtol=rtol)
    assert (h - w.exp()).abs().mean() < (rtol or 0.02) * w.exp().std()


def test_one_fast_sample_is_not_lost_in_a_batch():
    rates = torch.ones(500, 1)
    rates[7] = 150
    assert integrate(lambda t, h: -rates * h, None, torch.ones(500, 1))[7].abs() < 0.02
    assert integrate(lambda t, h: -rates * h, 0.01, torch.ones(500, 1))[7].abs() < 0.02


@pytest.mark.parametrize("method", FLOWS)
@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e-6, 0), (1e12, 0), (1e3, 5e6)])
def test_the_states_units_and_origin_do_not_matter(unit, origin, method):
    h0 = origin + unit * torch.tensor([1.0, 0])
    h = integrate(lambda t, h: turn(t, h - origin), None, h0, span=(0, 5), method=method)
    assert ((h - origin) / unit).tolist() == pytest.approx([math.cos(5), -math.sin(5)], abs=0.005)


@pytest.mark.parametrize("method", FLOWS)
def test_nanometres_are_not_lost_beside_kilometres(method):
    def f(t, h):
        return torch.cat([30 * turn(t, h), torch.tensor([1e3])])

    h = integrate(f, None, torch.tensor([1e-9, 0, 0]), method=method)
    assert (1e9 * h[:2]).tolist() == pytest.approx([math.cos(30), -math.sin(30)], abs=0.02)


@pytest.mark.parametrize("options", [{}, {"steps": 200}, {"method": "dopri5"}, {"g": 1e-3}])
def test_small_steps_add_up_beside_a_large_state_and_a_large_time(options):
    options = {"g": None} | options
    assert integrate(lambda t, h: 5 + 0 * h, h0=torch.tensor(5e6), **options) == 5e6 + 5

    def wave(t, h):
        return torch.cos((t - 1.7e9) / 10) + 0 * h

    h = integrate(wave, h0=torch.zeros(1), span=(1.7e9, 1.7e9 + 60), **options)
    assert h.item() == pytest.approx(10 * math.sin(6), abs=0.1)


@pytest.mark.parametrize("g", [None, 0.5])
def test_the_unit_of_time_changes_nothing(g):
    def solve(unit):
        options = {"span": (0, 3 * unit), "seed": 0}
        return integrate(lambda t, h: -h / unit, g and g / unit**0.5, torch.ones(4), **options)

    torch.testing.assert_close(solve(1e-9), solve(1e7))


@pytest.mark.parametrize("start", [0.32, *np.random.default_rng(0).uniform(0, 0.98, 3)])
@pytest.mark.parametrize("method", [None, "dopri5"])
def test_a_pulse_of_two_percent_is_integrated(method, start):
    h = integrate(
        lambda t, h: 50.0 * (start < t < start + 0.02) * ones(1), None, ones(1), method=method
    )
    assert h.item() == pytest.approx(2, abs=0.025)


@pytest.mark.parametrize(
    "options", [{}, {"g": 1.0}, {"method": "dopri5"}, {"method": "bosh3"}, {"method": "stiff"}]
)
def test_f_is_looked_at_every_two_percent_of_the_span(options):
    seen = []
    integrate(lambda t, h: seen.append(float(t)) or 0 * h, h0=ones(1), **{"g": None} | options)
    assert np.diff(sorted([0, *seen, 1])).max() < 0.02


@pytest.mark.parametrize("cycles", [54, 60, 120])
def test_a_fast_wave_is_not_taken_for_a_slow_one(cycles):
    h = integrate(lambda t, h: torch.cos(2 * math.pi * cycles * t) + 0 * h, None, 0 * ones(1))
    assert abs(h.item()) < 0.02 / (2 * math.pi * cycles)


def test_an_element_that_moves_only_by_rounding_does_not_hold_up_the_rest():
    def heat(t, u):
        return nn.functional.pad(u.diff(n=2), (1, 1)) * 16**2

    u0 = torch.sin(2 * math.pi * torch.linspace(0, 1, 17))
    expected = u0 * math.exp(-0.05 * (32 * math.sin(math.pi / 16)) ** 2)
    for method in FLOWS:
        u = integrate(heat, None, u0, span=(0, 0.05), method=method)
        torch.testing.assert_close(u, expected, rtol=0, atol=1e-3)


def test_a_drift_may_be_infinite_at_the_end():
    h = integrate(lambda t, h: (3 - h) / (1 - t), 0.1, torch.zeros(50))
    assert h.mean().item() == pytest.approx(3, abs=0.03)


@pytest.mark.parametrize(("g", "library"), [(None, "odeint"), (0.5, "sdeint")])
def test_a_small_network_is_one_call_of_the_library(g, library, library_calls):  # noqa: F811
    net = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2))
    f = mock.Mock(side_effect=lambda t, h: net(h))
    assert integrate(f, g, torch.randn(64, 2)).requires_grad
    assert library_calls() == [library]
    assert f.call_count <= 83


@pytest.mark.parametrize("options", [{}, {"checkpoint": True}, {"g": 0.3, "seed": 0}])
def test_gradients_come_from_the_solve_that_is_returned(options):
    rate = torch.tensor(6.0, dtype=torch.float64, requires_grad=True)
    options = {"g": None} | options

    def solve(rate):
        return integrate(lambda t, h: rate * turn(t, h), h0=ones(2), **options)

    assert torch.autograd.gradcheck(solve, [rate])


def test_a_state_at_rest_has_the_right_gradient():
    push = torch.zeros(2, requires_grad=True)
    h = integrate(lambda t, h: torch.tensor([1, 70]) * (push - h), None, torch.tensor([1.0, 0]))
    assert torch.autograd.grad(h.sum(), push)[0].tolist() == pytest.approx([0.632, 1], abs=0.01)

    def swing(h0):
        return integrate(lambda t, h: turn(t, h.sin()), None, h0, span=(0, 30))[0]

    slopes = torch.func.grad(swing)(torch.zeros(2))
    assert slopes.tolist() == pytest.approx([math.cos(30), math.sin(30)], abs=0.02)


def test_one_path_of_a_square_root_process_is_solved():
    def g(t, h):
        return h.clamp(min=0).sqrt()

    assert integrate(lambda t, h: 2 * (0.04 - h), g, torch.full((1, 1), 0.04)) > -0.01


def test_f_may_use_autograd():
    def hamiltonian(t, h):
        return 10 * turn(t, torch.autograd.grad(h.square().sum() / 2, h, create_graph=True)[0])

    h = integrate(hamiltonian, None, torch.tensor([1.0, 0], requires_grad=True))
    assert h.tolist() == pytest.approx([math.cos(10), -math.sin(10)], abs=0.02)


def test_trials_leave_batch_norm_alone_and_dropout_keeps_drawing():
    layer, h0 = SDELayer(Normalised(), 0.1), torch.randn(8, 3, 4, 4)
    layer(h0)
    assert layer.f.net[1].num_batches_tracked in (54, 108)
    masks = []

    def f(t, h):
        masks.append(nn.functional.dropout(torch.ones(50)))
        return -masks[-1] * h

    integrate(f, None, torch.ones(50))
    assert not torch.equal(*masks[-2:])


def test_refining_keeps_the_law_of_single_paths():
    # Were a path redrawn whenever its first solve fails, only tame ones would be returned.
    def solve(**options):
        torch.manual_seed(0)
        return integrate(lambda t, h: -(h**3), 2.0, ones(1), **options)

    assert solve(rtol=0.1).item() == pytest.approx(solve(rtol=0.003).item(), abs=0.2)


def test_autocast_needs_no_more_steps():
    f, h0 = mock.Mock(side_effect=Net()), torch.randn(256, 2)
    integrate(f, None, h0)
    plain = f.call_count
    with torch.autocast("cpu", torch.bfloat16):
        integrate(f, None, h0)
    assert f.call_count == 2 * plain


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda t, h: 2 * h**2, r"about t=0\.5.*640 steps.*not finite.*diverges"),
        (lambda t, h: -1e6 * h, "very stiff.*method='stiff'"),
        (lambda t, h: torch.cos(1e5 * t) + 0 * h, "times what rtol allows.*steps= or dt="),
        (lambda t, h: h / 0, "not finite where the solve starts"),
    ],
)
def test_what_cannot_be_solved_names_the_cause_and_the_way_out(f, message, monkeypatch):
    monkeypatch.setattr(mesh, "MAX_CHOSEN_STEPS", 1000)
    with pytest.raises(FloatingPointError, match=message):
        integrate(f, None, ones(1))
