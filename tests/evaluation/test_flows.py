"""Predictions and trajectories of the model for vectors."""

import copy

import numpy as np
import pytest
import torch
import torchdiffeq
import torchsde

import pde_nn
from pde_nn.evaluation.resolution import enough_steps
from pde_nn.methods import PDEPlus
from tests.samples import bars

DATA = pde_nn.load_dataset("moons", seed=0)
X = DATA.test.x[:40] + np.random.default_rng(0).normal(0, 0.2, (40, 2)).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    return pde_nn.train(DATA, pde_nn.Continuous(extra=1), epochs=60, seed=0, progress=False).model


@pytest.fixture(scope="module")
def limit(model):
    return pde_nn.predict(model, X, paths=1000, steps=32, seed=1)


@pytest.mark.parametrize("method", [None, "euler", "srk"])
def test_each_method_takes_enough_steps_to_give_the_sdes_answer(method, model, limit):
    found = pde_nn.predict(model, X, paths=500, method=method, seed=0)
    assert np.abs(found - limit).mean() < 0.005
    assert np.abs(pde_nn.predict(model, X, paths=500, steps=1, seed=0) - limit).mean() > 0.01


def test_a_faster_flow_is_found_to_need_more_steps(model):
    faster = copy.deepcopy(model)
    faster.drifts[0].time.data *= 30
    assert enough_steps(faster, DATA.train.x) > model.steps == enough_steps(model, DATA.train.x)


def test_the_default_spends_few_paths_and_is_as_close_as_64_unpaired_ones(model, limit):
    rows = []
    with model.head.register_forward_hook(lambda _, inputs, out: rows.append(len(out))):
        found = pde_nn.predict(model, X, seed=0)
    assert 16 * len(X) < sum(rows) < 48 * len(X)
    with torch.no_grad():
        plain = model(torch.tensor(X).repeat(256, 1), diffusion=True).softmax(dim=1)
    error_of_64 = plain.view(256, len(X), -1).var(dim=0).mean().item() / 64
    assert np.square(found - limit).mean() < 1.5 * error_of_64


@pytest.mark.parametrize(("paths", "library"), [(2, "sdeint"), (0, "odeint")])
def test_a_prediction_is_one_call_of_a_library(paths, library, model, monkeypatch):
    calls, home = [], torchsde if paths else torchdiffeq
    solve = getattr(home, library)
    monkeypatch.setattr(home, library, lambda *a, **k: calls.append(1) or solve(*a, **k))
    pde_nn.predict(model, X, paths=paths)
    assert len(calls) == 1


def test_trajectories_start_at_the_samples_and_end_where_the_head_reads_them(model, limit):
    states = pde_nn.trajectories(model, X, times=torch.tensor([0, 0.3, 1]), paths=500, seed=0)
    assert states.shape == (3, 500, 40, 3)
    np.testing.assert_allclose(states[0, 7], np.pad(X, ((0, 0), (0, 1))), atol=1e-5)
    end = torch.tensor(states[-1]).float()
    end[..., :2] = model.scaling(end[..., :2])
    assert np.abs(model.head(end).softmax(dim=2).mean(dim=0).detach().numpy() - limit).mean() < 0.01


def test_trajectories_without_a_flow_are_brownian_in_the_datas_units():
    shape, x = pde_nn.Continuous(extra=0, speed_limit=0, width=2), DATA.train.x * [100, 1]
    run = pde_nn.train((x, DATA.train.y), shape, PDEPlus(sigma=0.5), epochs=1, progress=False)
    states = pde_nn.trajectories(run.model, x[:1], times=[0.09, 1], paths=4000, seed=0)
    assert states[:, :, 0].std(axis=1) == pytest.approx(np.outer([0.15, 0.5], x.std(0)), rel=0.05)


def test_trajectories_follow_a_users_own_layer_over_its_span():
    layer = pde_nn.SDELayer(lambda t, h: -h, span=(0, 2), method="rk4")
    states = pde_nn.trajectories(torch.nn.Sequential(layer, torch.nn.Linear(2, 2)), X)
    np.testing.assert_allclose(states[::8, 0], np.exp([0, -1, -2])[:, None, None] * X, atol=1e-5)


def test_without_noise_a_users_layer_stands_still_and_an_ode_method_serves(model):
    own = torch.nn.Sequential(pde_nn.SDELayer(lambda t, h: 0 * h, 1.0), torch.nn.Linear(2, 2))
    np.testing.assert_array_equal(pde_nn.trajectories(own, X, paths=0)[-1, 0], X)
    usual, finer = (pde_nn.predict(model, X, paths=0, method=m) for m in (None, "rk4"))
    assert np.abs(usual - finer).mean() < 0.01


def test_what_has_no_one_flow_is_refused(model):
    images = pde_nn.train(bars(4), "resnet-small", "erm", epochs=1, progress=False).model
    with pytest.raises(ValueError, match="one SDELayer, and this model has none"):
        pde_nn.trajectories(images, bars(4)[0])
    with pytest.raises(ValueError, match="method='srk' is for continuous models"):
        pde_nn.predict(images, bars(4)[0], method="srk")
    with pytest.raises(ValueError, match="times holds 2, outside"):
        pde_nn.trajectories(model, X, times=[0, 2])
