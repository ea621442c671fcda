"""The likelihood of transitions, against closed forms."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import linalg, stats

from pde_nn import SDELayer, evaluate, fit_sde
from tests.series import euler_paths, relaxing

A, SIGMA = np.array([[-1.0, 2.0], [-0.5, -1.0]]), np.array([0.3, 1.0])


@pytest.mark.parametrize("dt", [0.01, 0.5, 5])
def test_a_linear_sde_gets_its_exact_likelihood(dt):
    flow = linalg.expm(A * dt)
    stationary = linalg.solve_continuous_lyapunov(A, -np.diag(SIGMA**2))
    law = stats.multivariate_normal(cov=stationary - flow @ stationary @ flow.T)
    series = [np.zeros(2)]
    for noise in law.rvs(300, random_state=0):
        series.append(flow @ series[-1] + noise)
    series = np.array(series)
    # float32, as a user's own tensors would be.
    matrix, sigma = torch.tensor(A.T).float(), torch.tensor(SIGMA).float()
    score = evaluate(SDELayer(lambda t, h: h @ matrix, lambda t, h: sigma), series, dt=dt)
    exact = -law.logpdf(series[1:] - series[:-1] @ flow.T).mean()
    assert (score.nll, score.transitions) == (pytest.approx(exact, abs=3e-3), 300)


def test_noise_that_is_undefined_below_zero_gets_its_exact_moments():
    x, decay = np.array([0.02, 0.3, 1.1, 0.7, 2.0, 1.6]), np.exp(-0.3)
    variance = x[:-1] * (decay - decay**2) + (1 - decay) ** 2 / 2
    exact = -stats.norm.logpdf(x[1:], 1 + (x[:-1] - 1) * decay, variance**0.5).mean()
    layer = SDELayer(lambda t, h: 1 - h, lambda t, h: h.sqrt())
    assert evaluate(layer, x, dt=0.3).nll == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("read", [lambda t: t, float], ids=["as a tensor", "as a number"])
def test_each_transition_has_its_own_time(read):
    t, x = np.array([1, 1.5, 3, 3.1, 4]), np.array([0, 1, np.nan, 4, 7])
    exact = -stats.norm.logpdf(np.diff(x), np.diff(t**2) / 2, 2 * np.diff(t) ** 0.5)
    score = evaluate(SDELayer(lambda t, h: 0 * h + read(t), 2.0), x, times=t)
    assert (score.nll, score.transitions) == (pytest.approx(np.nanmean(exact)), 2)


def test_a_frames_columns_are_matched_by_name():
    path = euler_paths(np.negative, lambda h: SIGMA, np.zeros((1, 2)), 0.1, 200, steps=2)[0]
    frame = pd.DataFrame(path, columns=["x", "y"])
    layer = fit_sde(frame, 0.1)
    assert evaluate(layer, frame[["y", "x"]], dt=0.1) == evaluate(layer, path, dt=0.1)


@pytest.mark.parametrize("g", [None, 0.0])
def test_a_layer_without_noise_has_no_likelihood(g):
    with pytest.raises(ValueError, match="Give it a g"):
        evaluate(SDELayer(lambda t, h: -h, g), relaxing([1, 1, 1]), dt=0.1)
