"""Regression, on laws whose means and deviations are known."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.datasets import load_diabetes

import pde_nn
from tests.samples import bars

QUICK = {"task": "regression", "seed": 0, "progress": False}


def wave(count, seed):
    """In awkward units, and five times as noisy on the right."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (count, 1))
    mean, deviation = 5000 + 100 * np.sin(x[:, 0]), np.where(x[:, 0] > 0, 25, 5)
    return x, rng.normal(mean, deviation), mean, deviation


@pytest.fixture(scope="module")
def model():
    return pde_nn.train(wave(1000, 0)[:2], epochs=60, **QUICK).model


def test_it_finds_the_mean_and_the_uneven_noise(model):
    x, y, mean, deviation = wave(2000, 1)
    found, spread = pde_nn.predict(model, x, paths=16, seed=0, return_spread=True)
    assert found.shape == spread.shape == y.shape
    assert np.sqrt(np.mean((found - mean) ** 2)) < 5
    assert np.median(spread[x[:, 0] > 0.5]) > 2.5 * np.median(spread[x[:, 0] < -0.5])
    metrics = pde_nn.evaluate(model, (x, y), paths=16, seed=0)
    assert metrics.nll < 0.12 - stats.norm.logpdf(y, mean, deviation).mean()
    assert 85 < metrics.coverage < 95


def test_metrics_and_spreads_are_those_of_the_samples(model):
    x, y, *_ = wave(60, 2)
    draws = pde_nn.sample(model, x, paths=2000, steps=2, seed=0)
    assert draws.shape == (2000, 60)
    mean, spread = pde_nn.predict(model, x, paths=500, steps=2, seed=1, return_spread=True)
    np.testing.assert_allclose(draws.std(axis=0), spread, rtol=0.1)
    assert np.abs((draws.mean(axis=0) - mean) / spread).max() < 0.15
    metrics = pde_nn.evaluate(model, (x, y), paths=500, steps=2, seed=1)
    low, high = np.percentile(draws, [5, 95], axis=0)
    assert metrics.coverage == pytest.approx(100 * np.mean((low < y) & (y < high)), abs=3.5)
    assert metrics.rmse == pytest.approx(np.sqrt(np.mean((mean - y) ** 2)), rel=1e-4)
    densities = [stats.gaussian_kde(each)(value) for each, value in zip(draws.T, y, strict=True)]
    assert metrics.nll == pytest.approx(-np.log(densities).mean(), abs=0.04)


@pytest.mark.parametrize("shape", [(80,), (80, 1), (80, 3)])
@pytest.mark.parametrize("method", ["pde+", "erm"])
def test_answers_are_shaped_like_y_and_survive_storing(shape, method, tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(80, 4)), rng.normal(size=shape)
    run = pde_nn.train((x, y), method=method, epochs=3, out=tmp_path, **QUICK)
    loaded = pde_nn.load(tmp_path)
    draws = pde_nn.sample(loaded, x, paths=5, seed=0)
    assert (pde_nn.predict(loaded, x).shape, draws.shape) == (shape, (5, *shape))
    np.testing.assert_array_equal(draws, pde_nn.sample(run.model, x, paths=5, seed=0))
    assert draws.std(axis=0).all()


def test_a_users_module_with_one_output_fits_any_units_and_is_no_classifier(tmp_path):
    def network():
        return torch.nn.Sequential(torch.nn.Linear(1, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))

    pde_nn.train(wave(400, 0)[:2], plain := network(), "erm", out=tmp_path, **QUICK)
    x, _, mean, _ = wave(200, 1)
    assert np.abs(pde_nn.predict(pde_nn.load(tmp_path, module=network()), x) - mean).mean() < 10
    with pytest.raises(ValueError, match=r"fitted to numbers.*run\.model"):
        pde_nn.predict(plain, x)
    with pytest.raises(ValueError, match=r"one output.*task='regression'"):
        pde_nn.predict(network(), x)


def test_images_take_targets_too():
    x, y = bars(64)
    run = pde_nn.train((x, 7.5 + y), "resnet-small", batch_size=16, **QUICK)
    x, y = bars(32, seed=1)
    assert pde_nn.evaluate(run.model, (x, 7.5 + y)).rmse < 0.25


def test_the_mean_solves_the_networks_pde():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (300, 2))
    y = np.sin(3 * x[:, 0]) * x[:, 1] + 0.1 * rng.normal(size=300)
    method = pde_nn.methods.PDEPlus(sigma=0.3)
    model = pde_nn.train((x, y), pde_nn.Continuous(extra=0), method, epochs=40, **QUICK).model
    on_grid = pde_nn.solve(pde_nn.as_equation(model), pde_nn.Grid((-1, 1), (-1, 1), 48))(x[:50])
    noisy, quiet = (
        np.abs(on_grid[:, 0] - pde_nn.predict(model, x[:50], paths=n, seed=0)).mean()
        for n in (2000, 0)
    )
    assert noisy < 0.006 < quiet


def test_a_table_of_two_targets_goes_through_the_command(cli, tmp_path):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(40, 200, 300).round(1), rng.choice(["Ayr", "Oban"], 300)
    price = 1000 * area + 50_000 * (town == "Oban") + rng.normal(0, 3000, 300)
    frame = pd.DataFrame({"price": price.round(2), "area": area, "rent": area / 20, "town": town})
    frame.loc[5, "price"] = None
    frame[:250].to_csv(tmp_path / "old.csv", index=False, sep=";", decimal=",")
    frame[250:][["town", "rent", "area", "price"]].to_csv(tmp_path / "new.csv", index=False)
    run, new = tmp_path / "run", tmp_path / "new.csv"
    options = ["--task", "regression", "--label", "price,rent", "--epochs", 100, "--seed", 0]
    with pytest.warns(UserWarning, match="1 of 250 rows have no label in column 'price'"):
        status, _, said = cli("train", "--data", tmp_path / "old.csv", *options, "--out", run)
    assert status == 0
    assert "label: 'price', 'rent'\n  features: 'area', 'town'" in said
    errors = json.loads(cli("evaluate", run, "--data", new, "--json")[1])["target_rmse"]
    assert errors["price"] < 5000
    assert errors["rent"] < 0.15
    rows = list(csv.DictReader(io.StringIO(cli("predict", run, new)[1])))
    assert list(rows[0]) == ["input", "mean(price)", "spread(price)", "mean(rent)", "spread(rent)"]
    assert [float(row["mean(price)"]) for row in rows] == pytest.approx(price[250:], abs=15_000)
    assert "no accuracy" in cli("compare", run)[2]


def test_numbers_never_become_hundreds_of_classes_in_silence(recwarn):
    x, y = load_diabetes(return_X_y=True)
    with pytest.raises(ValueError, match="task='regression'"):
        pde_nn.load_dataset((x, y + np.arange(len(y)) / 1000))
    pde_nn.load_dataset((x, y), task="classification")
    pde_nn.load_dataset((x, np.arange(len(y)) % 200))
    assert not recwarn
    with pytest.warns(UserWarning, match="214 values.*task='regression'"):
        pde_nn.load_dataset((x, y))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full(30, 2.5), "'y' has the one value 2.5"),
        (np.c_[np.arange(30), np.ones(30)], "'y2' has the one value 1"),
        (np.r_[np.arange(29), np.nan], "row 29 is nan"),
        (["a", "b"] * 15, "not numbers.*leave task out"),
        (np.arange(29), r"shape \(29,\)"),
        (1e9 + np.arange(30), "float32 would blur"),
    ],
)
def test_bad_targets_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        pde_nn.train((np.arange(30)[:, None], y), **QUICK)


def test_a_task_that_does_not_suit_is_refused(model):
    with pytest.raises(ValueError, match="moons holds classes"):
        pde_nn.train("moons", **QUICK)
    with pytest.raises(ValueError, match="Did you mean 'regression'"):
        pde_nn.train("moons", task="regresion")
    with pytest.raises(ValueError, match="2 target"):
        pde_nn.evaluate(model, (np.zeros((3, 1)), np.eye(3, 2)))
    with pytest.warns(UserWarning, match="not calibrated"):
        pde_nn.train(wave(50, 0)[:2], epochs=1, validation=0, **QUICK)


def test_a_classifiers_samples_follow_its_probabilities():
    draws = pde_nn.sample(torch.nn.Identity(), np.log([[0.2, 0.8]]), paths=5000, seed=0)
    assert (draws.shape, draws.mean()) == ((5000, 1), pytest.approx(0.8, abs=0.02))


def test_a_users_own_loop_fits_floats_by_least_squares():
    g = torch.nn.Linear(1, 1)
    layer = pde_nn.SDELayer(lambda t, h: 0 * h, lambda t, h: g(h).sigmoid(), steps=1)
    model, x = torch.nn.Sequential(layer, torch.nn.Linear(1, 1)), torch.randn(256, 1)
    layer.g_net = g
    method = pde_nn.methods.PDEPlus(prior=lambda x: x + 0.5 * torch.randn_like(x))
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(300):
        optimiser.zero_grad()
        method.loss(model, x, 2 * x[:, 0]).backward()
        optimiser.step()
    # Noise on the input is ridge regression.
    assert model[1].weight.item() == pytest.approx(2 / (1 + 0.25 / x.var().item()), abs=0.1)
