"""`as_equation` on a line, for densities, with matrix noise and at rest."""

import numpy as np
import pytest
import torch
from scipy.integrate import cumulative_trapezoid
from torch import nn

import pde_nn
from pde_nn import Grid, SDELayer, as_equation, solve, steady_state

LINE = Grid((-5, 5), shape=160)


class Rescale(nn.Module):
    def forward(self, x):
        return (x - 1) / -0.5


def moments(solution):
    points = np.reshape(solution.grid.mesh(), (solution.grid.ndim, -1))
    weights = solution.u.ravel()
    return np.average(points, 1, weights), np.cov(points, aweights=weights, bias=True)


def test_a_model_of_one_feature_agrees_with_its_paths():
    x = np.random.default_rng(0).uniform(90, 110, (200, 1))
    labels = np.where(np.abs(x[:, 0] - 100) < 5, "in", "out")
    shape = pde_nn.Continuous(head="sine")
    model = pde_nn.train((x, labels), shape, epochs=15, seed=0, progress=False).model
    equation = as_equation(model)
    solution = solve(equation, Grid((88, 112), shape=128))
    paths = pde_nn.predict(model, x[:30], paths=500, steps=32, seed=0)
    assert solution.labels == ("in", "out")
    assert np.abs(solution(x[:30]) - paths).mean() < 0.01 < 0.1 * paths.std()
    with pytest.raises(ValueError, match="has one feature"):
        solve(equation, Grid((88, 112), (0, 1), 8))


def test_a_density_moves_in_the_datas_units():
    model = nn.Sequential(Rescale(), SDELayer(lambda t, h: 2 * t + 0 * h, 0.8))
    solution = solve(as_equation(model, density="exp(-2*x^2)"), LINE)
    mean, variance = moments(solution)
    assert (*mean, variance) == pytest.approx((-0.5, 0.25 + 0.4**2), abs=1e-3)


@pytest.mark.parametrize("grid", [LINE, Grid((-4, 4), (-4, 4), 48, "reflecting")])
def test_a_layer_that_ignores_time_has_a_stationary_law_on_either_grid(grid):
    layer = SDELayer(lambda t, h: -h, lambda t, h: torch.ones_like(h))
    equation = as_equation(layer, density=np.ones(grid.shape))
    assert moments(steady_state(equation, grid))[1] == pytest.approx(
        np.eye(grid.ndim).squeeze() / 2, abs=5e-3
    )


@pytest.mark.parametrize(
    "f", [lambda t, h: -h + (abs(t - 0.123) < 1e-6), lambda t, h: h if t == 0.123 else -h]
)
def test_the_briefest_dependence_on_time_is_not_taken_for_none(f):
    with pytest.raises(ValueError, match="velocity depends on time"):
        steady_state(as_equation(SDELayer(f, 1.0), density=1), LINE)


@pytest.mark.parametrize(
    "rows",
    [[[0.6], [-0.3]], [[0.5, 0], [-0.4, 0.3]], [[0.3, 0.2, -0.4], [0.1, -0.5, 0.2]], [[0.3, -0.4]]],
)
def test_matrix_noise_spreads_by_g_times_its_transpose(rows):
    matrix, ndim = torch.tensor(rows), len(rows)
    layer = SDELayer(lambda t, h: 0 * h, lambda t, h: matrix, noise="general")
    terminal = "x^2" if ndim == 1 else "x^2, x*y, y^2"
    grid = Grid((-1, 1), (-1, 1) if ndim == 2 else None, 15)
    at_origin = solve(as_equation(layer, terminal), grid)(np.zeros((1, ndim)))
    expected = (matrix @ matrix.T).numpy()[np.triu_indices(ndim)]
    assert at_origin.ravel() == pytest.approx(expected, abs=2e-3)


def test_a_fitted_layer_settles_to_the_law_of_its_series():
    series = [0.0]
    for step in np.random.default_rng(0).normal(0, 0.3, 2000):
        series.append(0.9 * series[-1] + step)
    layer = pde_nn.fit_sde(np.array(series) + 2, 0.1, sigma="constant")
    law = steady_state(as_equation(layer, density="0 < x < 1"), LINE)
    states = torch.tensor(LINE.x)[:, None]
    slope = (2 * layer.f(0, states) / layer.g(0, states) ** 2).ravel()
    expected = np.exp(cumulative_trapezoid(slope, LINE.x, initial=0))
    assert law.u == pytest.approx(expected / (expected.sum() * LINE.spacing[0]), abs=1e-3)
    assert moments(law)[0] == pytest.approx(2 + np.mean(series), rel=0.05)


@pytest.mark.parametrize("g", [0.5, lambda t, h: h])
def test_a_layer_of_two_features_is_refused_on_a_line(g):
    layer = SDELayer(lambda t, h: h * torch.tensor([1.0, 2.0]), g)
    with pytest.raises(ValueError, match=r"(?i)give the grid a y_range"):
        solve(as_equation(layer, "x"), LINE)
    with pytest.raises(ValueError, match="not both"):
        as_equation(layer, "x", density=1)
