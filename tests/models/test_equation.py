"""A trained network against the grid solution of its own PDE."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import pde_nn
from pde_nn.methods import PDEPlus
from tests.samples import bars

SCALE, CENTRE = np.array([30, 0.02]), np.array([1000, 5])
FLAT = pde_nn.Continuous(extra=0)


def wave(count, seed):
    """Two classes on either side of a smooth curve, in units that are nothing like each other."""
    x = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    return x * SCALE + CENTRE, np.where(x[:, 1] > 0.5 * np.sin(3 * x[:, 0]), "above", "below")


def window(cells):
    return pde_nn.Grid(*zip(CENTRE - SCALE, CENTRE + SCALE, strict=True), cells)


def gap(first, second):
    return np.abs(first - second).mean()


@pytest.mark.slow
def test_with_default_settings_a_users_own_model_solves_its_pde():
    model = pde_nn.train(wave(300, 0), seed=0, progress=False).model
    assert pde_nn.evaluate(model, wave(500, 1), paths=16, seed=0).accuracy >= 92
    equation, points = pde_nn.as_equation(model), wave(150, 2)[0]
    assert equation.labels == ("above", "below")

    network = pde_nn.predict(model, points, paths=1000, seed=0)
    on_grid = pde_nn.solve(equation, window(128))(points)
    without = pde_nn.solve(replace(equation, sigma=0), window(128))(points)
    assert gap(network, on_grid) <= 0.01
    assert gap(network, on_grid) < gap(network, without) / 4
    assert on_grid.sum(axis=1) == pytest.approx(1, abs=1e-3)

    rough_network = pde_nn.predict(model, points, paths=1000, steps=1, seed=0)
    assert gap(rough_network, on_grid) > 2 * gap(network, on_grid)
    assert gap(network, pde_nn.solve(equation, window(12))(points)) > gap(network, on_grid)

    paths = pde_nn.feynman_kac(equation, points[:30], paths=400, seed=0)
    assert np.all(np.abs(paths.value - on_grid[:30]) <= 4 * paths.standard_error + 0.005)


def test_a_constant_sigma_is_scaled_to_the_datas_units_and_the_equation_is_a_snapshot():
    x, y = wave(50, 0)
    model = pde_nn.train(
        (x, y), FLAT, PDEPlus(sigma=0.1), epochs=1, validation=0, progress=False
    ).model
    equation = pde_nn.as_equation(model)
    assert equation.sigma == pytest.approx(0.1 * x.std(axis=0), rel=1e-4)
    before = equation.terminal(*x.T)
    torch.nn.init.zeros_(model.head.weight)
    np.testing.assert_array_equal(equation.terminal(*x.T), before)


@pytest.mark.parametrize("frequency", [3.0, 16 * np.pi, 3000.0])
def test_time_is_sampled_as_finely_as_f_changes(frequency):
    """At 16π, 17 even samples would see F at its extremes alone."""
    layer = pde_nn.SDELayer(lambda t, h: (0.8 * (frequency * t + 0.5).sin() + 0.3 + 0 * h).tanh())
    equation = pde_nn.as_equation(layer, "x")
    if frequency > 1000:
        assert equation.time_samples is None
        return
    assert (equation.time_samples > 17) == (frequency > 10)
    t = (np.arange(100_000) + 0.5) / 100_000
    travel = np.tanh(0.8 * np.sin(frequency * t + 0.5) + 0.3).mean()
    solution = pde_nn.solve(equation, pde_nn.Grid((-2, 2), (-2, 2), 16))
    assert solution((0, 0)) == pytest.approx(travel, abs=0.001)


def test_a_long_tailed_feature_keeps_its_own_coordinate():
    """Without F, the state is Brownian, so the mean of x needs Itô's term to come out right."""
    z = np.random.default_rng(0).normal(size=300)
    x, shape = np.exp(z)[:, None], pde_nn.Continuous(extra=0, speed_limit=0, width=2)
    model = pde_nn.train((x, z > 0), shape, PDEPlus(sigma=0.5), epochs=1, progress=False).model
    scaling, starts = model.scaling, np.array([[0.5], [1.0], [3.0]])
    assert not scaling.is_linear
    centre, growth = scaling.centre.item(), np.exp((0.5 * scaling.size.item()) ** 2 / 2)
    solution = pde_nn.solve(pde_nn.as_equation(model, "x"), pde_nn.Grid((0, 8), shape=128))
    assert growth > 1.05
    assert solution(starts) == pytest.approx(centre + growth * (starts[:, 0] - centre), rel=0.005)


@pytest.mark.parametrize("features", [1, 2])
def test_a_lifted_model_is_solved_along_its_added_coordinate_too(features):
    x, y = wave(100, 0)
    x, shape = x[:, :features], pde_nn.Continuous(extra=1, width=8)
    model = pde_nn.train((x, y), shape, PDEPlus(sigma=0.3), epochs=20, seed=0, progress=False).model
    grid = window(24) if features == 2 else pde_nn.Grid(window(4).x_range, 24)
    solution = pde_nn.solve(pde_nn.as_equation(model), grid)
    network = pde_nn.predict(model, x[:30], paths=2000, steps=32, seed=0)
    assert solution.u.shape == (2, *grid.shape)
    assert np.abs(solution(x[:30]) - network).max() < 0.01 < np.ptp(network[:, 0]) / 10
    with pytest.raises(ValueError, match=r"none with density=.*extra=0"):
        pde_nn.as_equation(model, density=1)


@pytest.mark.parametrize(
    ("data", "message"), [((np.eye(4), [0, 1, 0, 1]), "4 feature"), (bars(4), "image model")]
)
def test_other_models_are_refused(data, message):
    model = pde_nn.train(data, epochs=1, progress=False).model
    with pytest.raises(ValueError, match=f"2D state.*{message}.*predict"):
        pde_nn.as_equation(model)
    with pytest.raises(ValueError, match="a Linear"):
        pde_nn.as_equation(torch.nn.Linear(2, 2))
