"""`fit_sde` recovers known processes, in any units, and says when it cannot."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

import pde_nn
from pde_nn import _files as files
from pde_nn import evaluate, fit_sde
from pde_nn.fitting import series as series_module
from tests.series import euler_paths, relaxing

pytestmark = pytest.mark.filterwarnings("error")
STORED = Path(__file__).parent / "sde-format-1"


def errors(layer, series, f, g):
    h = series.reshape(-1, series.shape[-1])
    found = (value.numpy() for value in (layer.f(0, h), layer.g(0, h)))
    truths = f(h), g(h) + 0 * h
    return [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(found, truths, strict=True)]


@pytest.fixture(scope="module")
def series():
    return relaxing(np.full(1500, 0.1))


@pytest.fixture(scope="module")
def layer(series):
    return fit_sde(series, dt=0.1)


@pytest.mark.parametrize(
    ("f", "g", "d"),
    [
        (lambda h: h - h**3, lambda h: 0.7, 1),
        (lambda h: 1 - h, lambda h: 0.5 * h, 1),
        (lambda h: h @ [[-1, 2], [-2, -1]], lambda h: np.sqrt(0.3 + 0.3 * h[:, ::-1] ** 2), 2),
    ],
    ids=["double well", "multiplicative", "spiral"],
)
def test_f_and_g_are_recovered(f, g, d):
    paths = euler_paths(f, g, np.ones((40, d)), dt=0.1, rows=200)
    drift, noise = errors(fit_sde(paths, dt=0.1), paths, f, g)
    assert drift < 0.2
    assert noise < 0.05


@pytest.mark.parametrize("uneven", [False, True])
def test_coarse_sampling_leaves_no_bias(uneven):
    # One Euler step would make F 25% and G 24% too small.
    gaps = np.random.default_rng(1).exponential(0.6, 6000) if uneven else np.full(6000, 0.6)
    series = relaxing(gaps)
    drift, noise = errors(fit_sde(series, times=gaps.cumsum()), series, np.negative, np.ones_like)
    assert drift < 0.08
    assert noise < 0.04


def test_constant_noise_does_not_depend_on_the_state():
    paths = euler_paths(lambda h: 1 - h, lambda h: 0.5 * h, np.ones((20, 1)), dt=0.05, rows=100)
    assert fit_sde(paths, dt=0.05, sigma="constant").g(0, paths).unique().numel() == 1


@pytest.mark.parametrize(("scale", "offset", "unit"), [(1e-9, 0, 1e6), (50, 1e9, 1e-7)])
def test_units_change_nothing(series, layer, scale, offset, unit):
    moved = series * scale + offset
    other = fit_sde(moved, dt=0.1 * unit)
    np.testing.assert_allclose(other.f(0, moved) * unit / scale, layer.f(0, series), atol=1e-5)
    np.testing.assert_allclose(other.g(0, moved) * unit**0.5 / scale, layer.g(0, series), atol=1e-5)
    score, same = (
        evaluate(layer, series, dt=0.1),
        evaluate(other, moved, dt=0.1 * unit),
    )
    assert same.nll == pytest.approx(score.nll + np.log(scale), abs=1e-5)


def test_every_form_of_a_series_gives_one_layer(series):
    series = series[:300]
    first, second, gap = series[:150], series[150:], [[np.nan]]
    second = second + 3  # so that the gap plainly parts two records
    joined = np.concatenate([first, gap, second])
    dates = pd.date_range("2020-01-01", periods=301, freq="100ms", tz="UTC")
    expected = fit_sde([first, second], 0.1).f(0, series)
    for form, when in [
        (joined[:, 0].tolist(), {"dt": 0.1}),
        (torch.tensor(np.stack([first, second])), {"times": 0.1 * np.arange(150)}),
        ([first[:, 0], second], {"times": [0.1 * np.arange(150), 7 + 0.1 * np.arange(150)]}),
        (pd.DataFrame({"when": dates, "x": joined[:, 0]}), {"times": "when"}),
    ]:
        np.testing.assert_allclose(fit_sde(form, **when).f(0, series), expected, atol=0.03)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_states_keep_their_shape_and_dtype(layer, dtype):
    h = torch.randn(3, 4, 1, dtype=dtype)
    for value in (layer.f(0, h), layer.g(0, h), layer(h)):
        assert (value.shape, value.dtype, value.requires_grad) == (h.shape, dtype, False)
    with pytest.raises(ValueError, match=r"\(\.\.\., 1\)"):
        layer.f(0, torch.zeros(5))


def test_paths_from_beyond_the_data_settle_to_its_law(series, layer):
    ends = layer(torch.linspace(-30, 30, 2000)[:, None], span=(0, 20), seed=0)
    assert ends.std().item() == pytest.approx(series.std(), rel=0.1)


def test_a_grid_agrees_with_the_paths(series):
    layer = fit_sde(np.hstack([series[:400], series[-400:]]), 0.1)
    equation = pde_nn.as_equation(layer, terminal="x^2 + y", end_time=0.5)
    solution = pde_nn.solve(equation, pde_nn.Grid((-2, 2), (-2, 2), 32))
    x, y = layer(torch.full((20_000, 2), 0.5), span=(0, 0.5), seed=0).T
    assert solution([0.5, 0.5]) == pytest.approx((x**2 + y).mean().item(), abs=0.03)


def test_a_state_too_coarse_for_the_offset_is_warned_of(series):
    with pytest.warns(UserWarning, match="float64"):
        fit_sde(series[:200] + 1e6, 0.1)(torch.full((1, 1), 1e6))


def test_a_layer_is_stored_and_pickled(series, tmp_path):
    frame = pd.DataFrame(series[:300], columns=["height"])
    layer = fit_sde(frame, 0.1, out=tmp_path)
    for copy in (pde_nn.load(tmp_path), pickle.loads(pickle.dumps(layer))):
        assert copy.columns == ("height",)
        assert copy(torch.ones(4, 1), seed=0).equal(layer(torch.ones(4, 1), seed=0))
    with pytest.raises(FileExistsError, match="overwrite"):
        fit_sde(frame, 0.1, out=tmp_path)
    fit_sde(series[:100], 0.1, out=tmp_path, overwrite=True)
    assert pde_nn.load(tmp_path).columns is None


def test_format_1_still_loads():
    # Fitted to dh = (1 − h) dt + h/2 dW.
    layer, h = pde_nn.load(STORED), torch.tensor([[0.6], [1.5]])
    np.testing.assert_allclose(layer.f(0, h), 1 - h, atol=0.05)
    np.testing.assert_allclose(layer.g(0, h), h / 2, rtol=0.03)


def test_a_newer_format_is_refused(tmp_path):
    files.write_tensors(tmp_path / "sde.safetensors", {}, {}, files.SDE_VERSION + 1)
    with pytest.raises(ValueError, match="Upgrade"):
        pde_nn.load(tmp_path)


def test_format_2_still_loads():
    # Fitted to dh = −h dt + dW in two coordinates. The noises correlate
    # by 0.8, with errors of 0.2.
    layer, h = pde_nn.load(STORED.with_name("sde-format-2")), torch.tensor([[0.5, 0.5]])
    np.testing.assert_allclose(layer.f(0, h), -h, atol=0.15)
    np.testing.assert_allclose(
        layer.covariance(0, h)[0], [[0.9719, 0.745], [0.745, 0.8898]], atol=1e-4
    )
    np.testing.assert_allclose(layer.measurement_noise, 0.2, rtol=0.1)


def well(dt=0.1, rows=250):
    return euler_paths(lambda h: h - h**3, lambda h: 0.7, np.ones((40, 1)), dt, rows, steps=10)


def measured(values, error):
    return values + np.random.default_rng(5).normal(0, error, values.shape)


@pytest.mark.parametrize(("dt", "rows", "share"), [(0.1, 250, 0.1), (0.01, 1000, 0.3)])
def test_errors_of_measurement_are_found_and_do_no_harm(dt, rows, share):
    paths = well(dt, rows)
    layer = fit_sde(measured(paths, share * paths.std()), dt)
    drift, noise = errors(layer, paths, lambda h: h - h**3, lambda h: 0.7)
    assert drift < 0.15
    assert noise < 0.05
    assert layer.measurement_noise.item() == pytest.approx(share * paths.std(), rel=0.1)


def test_none_are_found_where_there_are_none(layer):
    assert layer.measurement_noise.item() == 0


def test_values_may_be_missing_here_and_there():
    paths = np.hstack([relaxing(np.full(2500, 0.1), seed) for seed in (0, 1)])
    seen = measured(paths, 0.2)
    seen[::2, 0] = seen[1::2, 1] = seen[::7] = np.nan  # no row is complete
    drift, noise = errors(fit_sde(seen, 0.1), paths, np.negative, np.ones_like)
    assert drift < 0.25
    assert noise < 0.1


def test_correlated_noise_reaches_the_paths_and_the_equation():
    correlation = np.array([[1, 0.9], [0.9, 1]])
    series = np.hstack([relaxing(np.full(2000, 0.1), seed) for seed in (0, 1)])
    layer, start = fit_sde(series @ np.linalg.cholesky(correlation).T, 0.1), torch.zeros(4000, 2)
    np.testing.assert_allclose(layer.covariance(0, start)[0], correlation, atol=0.07)
    np.testing.assert_allclose(layer.g(0, start)[0], 1, atol=0.04)
    exact = 0.9 * -np.expm1(-2) / 2
    assert layer(start, seed=0).prod(dim=1).mean().item() == pytest.approx(exact, rel=0.15)
    solution = pde_nn.solve(pde_nn.as_equation(layer, "x * y"), pde_nn.Grid((-1, 1), (-1, 1), 8))
    assert solution([0, 0]) == pytest.approx(exact, rel=0.15)


def test_a_known_forcing_reaches_f_and_an_unknown_one_fails_the_check():
    t = 0.1 * np.arange(4000)
    forcing, steady = 1.5 * np.sin(t / 8), 1.5 * (64 * np.sin(t / 8) - 8 * np.cos(t / 8)) / 65
    frame = pd.DataFrame({"h": relaxing(np.full(4000, 0.1))[:, 0] + steady, "u": forcing})
    layer = fit_sde(frame, 0.1, inputs="u")
    found = layer.f(0, torch.ones(2, 1), torch.tensor([[0.0], [1.0]]))
    np.testing.assert_allclose(found[:, 0], [-1, 0], atol=0.15)
    ahead = pde_nn.predict(layer, frame[["h"]][:-100], dt=0.1, times=[10], inputs=forcing, seed=0)
    assert ahead.item() == pytest.approx(steady[-1], abs=0.2)
    with pytest.warns(UserWarning, match="misses something in 'h'"):
        fit_sde(frame["h"], 0.1)


def test_positive_data_gives_positive_paths():
    rng, decay, rates = np.random.default_rng(0), np.exp(-2 / 252), [0.04]
    unit = 0.35**2 * (1 - decay) / 8
    for _ in range(5040):  # exact draws of a square-root process
        rates.append(unit * rng.noncentral_chisquare(0.32 / 0.35**2, rates[-1] * decay / unit))
    layer = fit_sde(rates, 1 / 252)
    paths = layer(torch.full((1000, 1), 0.01), times=np.linspace(0, 1, 50), seed=0)
    assert paths.min() > 0
    assert paths[-1].mean().item() == pytest.approx(0.04 - 0.03 * np.exp(-2), rel=0.25)


@pytest.mark.slow
def test_products_are_found_among_many_coordinates():
    def lorenz_96(h):
        return (np.roll(h, -1, 1) - np.roll(h, 2, 1)) * np.roll(h, 1, 1) - h + 8

    start = np.random.default_rng(1).normal(3, 3, (10, 13))
    paths = euler_paths(lorenz_96, lambda h: 1, start, 0.01, 200, steps=40)
    assert errors(fit_sde(paths, 0.01, sigma="constant"), paths, lorenz_96, np.ones_like)[0] < 0.15


@pytest.mark.parametrize(
    "spoil", [lambda x: x[2:] + x[1:-1] + x[:-2], lambda x: np.insert(x, 700, -9999)]
)
def test_what_no_sde_explains_is_fitted_and_warned_of(series, spoil):
    with pytest.warns(UserWarning, match="misses something in 'h1'"):
        layer = fit_sde(spoil(series), 0.1)
    assert 0.5 < layer.g(0, [0.0]) < 2.5


X, T = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60.0)


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (X[:30], {"dt": 1}, "29 transitions.* 40"),
        (X[:1], {"dt": 1}, "too short"),
        ([], {"dt": 1}, "too short"),
        (X, {"dt": 0}, "dt=0.*above 0"),
        (X, {}, "Neither"),
        (X, {"dt": 1, "times": T}, "Both"),
        (X, {"times": T[::-1]}, "58 in row 1 follows 59"),
        (X, {"times": T[1:]}, r"\(59,\), for 60 rows"),
        ([X, X], {"times": [T] * 3}, "2 series and 3 arrays"),
        (X * [1, 0], {"dt": 1}, "'h2' is constant"),
        (np.c_[T, X[:, 0]], {"dt": 1}, "'h1' moves like a clock"),
        (np.c_[X[:, 0], T // 30], {"dt": 1}, "'h2' changes in only 1.7%"),
        (X.T, {"dt": 1}, r"\(2, 60\).*time down the rows"),
        (list(X), {"dt": 1}, "numpy.stack"),
        ([X, X[:, 0]], {"dt": 1}, "same d"),
        (np.r_[X, [[0, np.inf]]], {"dt": 1}, "Row 60.*infinite"),
        (pd.DataFrame({"x": T, "id": "a"}), {"dt": 1}, "'id'.*not numbers"),
        (X, {"dt": 1, "inputs": T[1:]}, "59 rows.*each of its 60"),
        (X, {"dt": 1, "inputs": 0 * T}, "Input 0 is always 0"),
        (X, {"dt": 1, "hidden": 1}, "Give a model"),
        (X, {"dt": 1, "measurement_noise": -1}, "0 or more"),
        (X, {"snapshots": {0: X, 1: X}}, "not both"),
        (None, {"snapshots": {0: X}}, "two times or more"),
        (X, {"dt": 1, "sigma": "learnt"}, "Did you mean 'learned'"),
    ],
)
def test_bad_input_is_refused(series, options, message):
    with pytest.raises(ValueError, match=message):
        fit_sde(series, **options)


def test_the_limit_of_size_is_named(monkeypatch):
    monkeypatch.setattr(series_module, "MOST_VALUES", 100)
    with pytest.raises(ValueError, match="120 values; the limit is 100"):
        fit_sde(X, 1)


def test_a_dated_index_must_be_as_even_as_dt_says():
    walk = np.random.default_rng(0).normal(size=400).cumsum()
    frame = pd.DataFrame({"level": walk}, pd.date_range("2024-01-01", periods=400, freq="2s"))
    layer = pde_nn.fit_sde(frame, dt=pd.Timedelta("2s"), sigma="constant")
    assert layer.g(0, torch.zeros(1)).item() == pytest.approx(0.5**0.5, rel=0.1)
    ends = [layer(torch.zeros(1), times=np.linspace(0, 9, n), seed=0)[-1] for n in (2, 301)]
    torch.testing.assert_close(*ends)
    with pytest.raises(ValueError, match=r"uneven times.*times=frame\.index"):
        pde_nn.fit_sde(frame.sample(frac=0.5, random_state=0).sort_index(), dt=2)


def test_the_spread_of_g_is_that_of_refits():
    found, spreads = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        path = lfilter([1], [1, -0.95], rng.normal(0, 0.22, 600))
        layer = fit_sde(path + rng.normal(0, 0.2, 600), 0.05, sigma="constant")
        found.append(layer.g(0, [0.0]).item())
        spreads.append(np.std([layer.g(0, [0.0]).item() for _ in layer.plausible()]))
    assert 0.6 < np.mean(spreads) / np.std(found, ddof=1) < 1.7
