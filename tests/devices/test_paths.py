"""`integrate` and fitted SDEs, on a device."""

from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import pde_nn
from pde_nn import integrate
from pde_nn.integration.loop import TABLEAUX
from pde_nn.integration.methods import ADAPTIVE_METHODS
from tests.series import relaxing

FITTED = Path(__file__).parents[1] / "fitting" / "sde-format-1"


def drift(t, h):
    return t - h.flip(-1).tanh()


def noise(t, h):
    return 1 + h.sin() / 2


def solved(device, g=None, **options):
    h0 = torch.linspace(-1, 1, 6).reshape(3, 2).to(device).requires_grad_()
    return with_gradient(h0, g, **options)


def with_gradient(h0, g, **options):
    h = integrate(drift, g, h0, **{"steps": 4} | options)
    h = h[0] + h[1][:, None] if isinstance(h, tuple) else h
    return h, *torch.autograd.grad(h.square().sum(), h0)


@pytest.mark.parametrize(
    "options",
    [{"method": method} for method in [*TABLEAUX, "stiff"]]
    + [{"method": method, "rtol": 0.01, "steps": None} for method in [None, *ADAPTIVE_METHODS]]
    + [{"until": lambda t, h: h[:, 0] - 0.3}, {"times": torch.tensor([[0, 0, 1], [1, 2, 3]])}]
    + [{"adjoint": True, "method": "midpoint", "times": [1, 0.3, 0], "jumps": [0.6]}],
    ids=lambda options: options.get("method") or "-".join(options),
)
def test_an_ode_and_its_gradient_agree_with_the_cpu(options, device):
    found = [each.cpu() for each in solved(device, **options)]
    torch.testing.assert_close(found, solved("cpu", **options), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "options",
    [
        {"g": None},
        {"g": 0.5, "jumps": [0.3], "return_path": True},
        {"g": noise, "checkpoint": True},
        {"g": noise, "prior_drift": lambda t, h: -h},
        {"g": noise, "times": [0, 0.25, 1]},
        {"g": noise, "method": "milstein"},
        {"g": noise, "method": "srk"},
        {"g": noise, "calculus": "stratonovich"},
        {"g": noise, "calculus": "stratonovich", "method": "reversible_heun"},
        {"g": lambda t, h: noise(t, h).diag_embed(), "noise": "general"},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_seeded_sde_repeats_and_never_waits(options, device, never_waiting):
    h0 = torch.ones(3, 2, device=device, requires_grad=True)
    first = with_gradient(h0, seed=0, **options)
    with never_waiting():
        second = with_gradient(h0, seed=0, check_finite=False, **options)
    torch.testing.assert_close([each.cpu() for each in first], [each.cpu() for each in second])


@pytest.mark.parametrize("options", [{}, {"until": lambda t, h: h[:, 0] - 0.3}], ids=len)
def test_a_noisy_solve_chooses_its_steps(options, device):
    h, slope = solved(device, noise, steps=None, **options)
    assert h.device.type == slope.device.type == torch.device(device).type


def test_times_between_steps_cost_no_read(emulated, transfers):
    h0 = torch.ones(3, 2, device=emulated)
    integrate(drift, noise, h0, steps=4, times=[0, 0.125, 0.375, 1], check_finite=False)
    assert not transfers


def test_a_checkpoint_replays_the_devices_noise(device):
    kept, replayed = (solved(device, noise, seed=0, checkpoint=c)[1].cpu() for c in (False, True))
    torch.testing.assert_close(kept, replayed)
    assert not torch.allclose(kept, solved(device, noise, seed=1)[1].cpu())


def test_a_fitted_sde_is_simulated_scored_and_drawn(device):
    here, there = pde_nn.load(FITTED), pde_nn.load(FITTED, device=device)
    start = here.f.basis.box.mean(dim=0, keepdim=True).float()
    found, expected = (
        layer(start.to(layer.f.weights.device), steps=2, diffusion=False).cpu()
        for layer in (there, here)
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    series = here(start, steps=8, span=(0, 0.08), return_path=True)[:, 0].numpy()
    scores = [pde_nn.evaluate(layer, series, dt=0.01).nll for layer in (there, here)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)
    assert np.size(pde_nn.plot_model(there, series, figure=Figure()).axes) > 1


def test_an_sde_is_fitted_and_forecast(device):
    series = relaxing(np.full(300, 0.1)) + np.random.default_rng(1).normal(0, 0.2, (300, 1))
    here, there = (pde_nn.fit_sde(series, 0.1, device=each) for each in ("cpu", device))
    assert there.measurement_noise.device.type == device.type
    torch.testing.assert_close(
        there.measurement_noise.cpu().double(), here.measurement_noise, rtol=0.03, atol=0
    )
    draws = pde_nn.sample(there, series, dt=0.1, paths=64, seed=0)
    assert draws.mean() == pytest.approx(series[-1, 0], abs=0.4)
