"""A user's own F and G, their standard errors, forecasts, and snapshots."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import pde_nn
from pde_nn import SDELayer, fit_sde
from tests.series import euler_paths, relaxing

pytestmark = pytest.mark.filterwarnings("error")


def layer_of(f, g, **values):
    """F and G take the layer, which holds the parameters."""
    layer = SDELayer(lambda t, h, *u: f(layer, t, h, *u), lambda t, h: g(layer))
    for name, value in values.items():
        setattr(layer, name, nn.Parameter(torch.tensor(value)))
    return layer


def linear():
    return layer_of(lambda m, t, h: -m.rate * h, lambda m: m.sigma, rate=0.3, sigma=2.0)


def assert_within_errors(layer, **truths):
    for name, truth in truths.items():
        error = layer.standard_errors[name].item()
        assert abs(layer.get_parameter(name).item() - truth) < 3 * error < truth


@pytest.fixture(scope="module")
def series():
    return relaxing(np.full(2000, 0.1))


@pytest.fixture(scope="module")
def fitted(series):
    return fit_sde(series, 0.1, model=linear())


def test_a_linear_model_gets_the_closed_form_estimates_and_errors(series, fitted):
    before, after = series[:-1, 0], series[1:, 0]
    decay = before @ after / (before @ before)
    rate, variance = -np.log(decay) / 0.1, np.mean((after - decay * before) ** 2)
    assert fitted.rate.item() == pytest.approx(rate, rel=0.01)
    assert fitted.sigma.item() == pytest.approx(
        np.sqrt(2 * rate * variance / (1 - decay**2)), rel=0.003
    )
    error = np.sqrt(variance / (before @ before)) / decay / 0.1
    assert fitted.standard_errors["rate"].item() == pytest.approx(error, rel=0.03)


def test_a_hidden_velocity_is_inferred():
    paths = euler_paths(
        lambda h: h @ [[0, -4], [1, -0.5]],
        lambda h: np.array([0, 1]),
        np.zeros((4, 2)),
        0.1,
        500,
        50,
    )
    seen = paths[..., :1] + np.random.default_rng(1).normal(0, 0.05, (4, 500, 1))
    model = layer_of(
        lambda m, t, h: torch.stack([h[:, 1], -m.stiffness * h[:, 0] - m.friction * h[:, 1]], 1),
        lambda m: m.sigma * torch.tensor([0, 1]),
        **dict.fromkeys(["stiffness", "friction", "sigma"], 1.5),
    )
    layer = fit_sde(seen, 0.1, model=model, hidden=1)
    assert_within_errors(layer, stiffness=4, friction=0.5, sigma=1)
    assert pde_nn.sample(layer, seen[0], dt=0.1, times=[1, 2], paths=5).shape == (5, 2, 1)
    with pytest.raises(ValueError, match=r"\(n, 1\).*hidden"):
        fit_sde(seen, 0.1, model=model)


def test_f_may_take_the_time_and_inputs(series):
    t = 0.1 * np.arange(2000)
    driven = series + (np.sin(t) - np.cos(t))[:, None]  # by 2 sin t
    timed = layer_of(lambda m, t, h: m.size * t.sin() - h, lambda m: 1.0, size=1.0)
    forced = layer_of(lambda m, t, h, u: m.size * u - h, lambda m: 1.0, size=1.0)
    assert_within_errors(fit_sde(driven, 0.1, model=timed), size=2)
    assert_within_errors(fit_sde(driven, 0.1, model=forced, inputs=np.sin(t)), size=2)


class Network(nn.Sequential):
    def __init__(self, *last):
        super().__init__(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1), *last)

    def forward(self, t, h):
        return super().forward(h)


def test_two_networks_learn_a_double_well():
    paths = euler_paths(lambda h: h - h**3, lambda h: 0.7, np.ones((20, 1)), 0.1, 250)
    seen = paths + np.random.default_rng(1).normal(0, 0.1, paths.shape)
    layer = fit_sde(seen, 0.1, model=SDELayer(Network(), Network(nn.Softplus())))
    h = torch.tensor(paths).float().reshape(-1, 1)
    assert (layer.f(0, h) - h + h**3).norm() < 0.3 * (h - h**3).norm()
    assert (layer.g(0, h) / 0.7 - 1).square().mean() < 0.1**2
    assert layer.standard_errors == {}


def test_it_is_stored(series, tmp_path):
    layer = fit_sde(series[:300], 0.1, model=linear(), out=tmp_path)
    with pytest.raises(ValueError, match="Give module="):
        pde_nn.load(tmp_path)
    again = pde_nn.load(tmp_path, module=linear())
    assert again.standard_errors == layer.standard_errors
    forecasts = (pde_nn.sample(each, series, dt=0.1, seed=0) for each in (layer, again))
    np.testing.assert_array_equal(*forecasts)


def test_a_forecast_has_the_law_of_the_process(series, fitted):
    history, times = np.r_[series[:50], [[2.0]], [[np.nan]]], np.array([0.4, 3])
    draws = pde_nn.sample(fitted, history, dt=0.1, times=times, paths=4000, seed=0)[..., 0]
    rate, sigma = fitted.rate.item(), fitted.sigma.item()
    decay = np.exp(-rate * (times + 0.1))
    np.testing.assert_allclose(draws.mean(0), 2 * decay, atol=0.05)
    np.testing.assert_allclose(draws.var(0), sigma**2 * (1 - decay**2) / 2 / rate, rtol=0.1)


def test_a_forecast_carries_the_doubt_of_the_fit():
    walk = np.random.default_rng(0).normal(size=51).cumsum()
    model = layer_of(lambda m, t, h: m.drift + 0 * h, lambda m: 1.0, drift=0.0)
    layer = fit_sde(walk, 1, model=model, measurement_noise=0)
    draws = pde_nn.sample(layer, walk, dt=1, times=[100], paths=2000, seed=0)
    assert draws.var() == pytest.approx(100 + 100**2 / 50, rel=0.1)


def populations(d, count=2000):
    start = np.random.default_rng(7).normal(1.5, 0.3, (3 * count, d))
    paths = euler_paths(np.negative, lambda h: 0.7, start, 0.5, 5)
    return {0.5 * row: paths[own::3, row] for own, row in enumerate((0, 1, 4))}


@pytest.mark.parametrize("d", [1, pytest.param(2, marks=pytest.mark.slow), 4])
def test_snapshots_give_f_and_g(d):
    seen = populations(d)
    layer, h = fit_sde(snapshots=seen), torch.tensor(seen[0.5])
    assert (layer.f(0, h) + h).norm() < 0.15 * h.norm()
    np.testing.assert_allclose(layer.g(0, h[0]), 0.7, rtol=0.1)


@pytest.mark.parametrize("d", [1, 3])
def test_snapshots_give_named_parameters(d):
    layer = fit_sde(snapshots=populations(d), model=linear())
    assert [each.item() for each in layer.parameters()] == pytest.approx([1, 0.7], rel=0.07)


def test_snapshots_of_a_positive_quantity_keep_their_noise():
    seen = {time: np.abs(states) for time, states in populations(1, 500).items()}
    assert fit_sde(snapshots=seen).g(0, [1.0]).item() > 0.4


def test_a_model_may_set_its_own_step(series):
    model = linear()
    model.options["dt"] = 0.02
    layer = fit_sde(series[:200], 0.1, model=model)
    assert pde_nn.sample(layer, series, dt=0.1, paths=3).shape == (3, 1, 1)


def test_dates_keep_their_origin_and_spans_count_in_seconds(series):
    t, dates = 0.1 * np.arange(2000), pd.date_range("2024-01-01", periods=2000, freq="100ms")
    frame = pd.DataFrame({"date": dates, "h": series[:, 0] + np.sin(t) - np.cos(t)})
    layer = fit_sde(
        frame,
        times="date",
        model=layer_of(lambda m, t, h: m.size * t.sin() - h, lambda m: 1.0, size=1.0),
    )
    ahead = pde_nn.predict(layer, frame[-25:], dt="date", times=pd.to_timedelta(["6s"]), seed=0)
    assert ahead.item() == pytest.approx(np.sin(205.9) - np.cos(205.9), abs=0.2)


def test_a_forecast_goes_on_with_a_trend():
    growing = np.random.default_rng(0).normal(1, 0.5, 500).cumsum()
    ahead = pde_nn.predict(fit_sde(growing, 1), growing, dt=1, times=[100], seed=0)
    assert ahead.item() == pytest.approx(growing[-1] + 100, abs=10)


def test_rows_that_forget_the_last_are_warned_of_and_forecast_at_their_mean():
    noise = np.random.default_rng(1).normal(size=400)
    with pytest.warns(UserWarning, match="correlate by only"):
        layer = fit_sde(noise, 1)
    assert abs(pde_nn.predict(layer, noise, dt=1, seed=0).item()) < 0.5


@pytest.mark.parametrize(
    ("call", "name", "value"),
    [("predict", "paths", 0), ("sample", "method", "srk"), ("evaluate", "steps", 4)],
)
def test_options_that_a_series_has_no_use_for_are_refused(call, name, value):
    layer = pde_nn.SDELayer(lambda t, h: -h, 1.0)
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        getattr(pde_nn, call)(layer, np.zeros(5), dt=0.1, **{name: value})


def test_a_wild_value_does_not_shorten_the_steps(series):
    with pytest.warns(UserWarning, match="misses something"):
        layer = fit_sde(np.insert(series[:600], 300, -999), 0.1)
    assert layer.steps_over(1) < 200
