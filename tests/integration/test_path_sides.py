"""Paths with Fick's form, fluxes, curved and moving obstacles, and many dimensions."""

import numpy as np
import pytest
import torch
from numpy import exp, hypot, log, sin
from scipy.special import ndtr

from pde_nn import Flux, Grid, Point, feynman_kac
from pde_nn import TransportEquation as Equation
from tests.integration.test_path_terms import assert_agrees

POINTS = np.array([[0.45, 0.1], [-0.3, 0.35]])
X, Y = POINTS.T


@pytest.mark.parametrize("form", ["initial", "density"])
def test_ficks_form_with_fluxes_at_both_ends(form):
    """The flux of log(1 + x) is steady."""
    grid = Grid((0, 1), 8, [Flux(-1), Flux(exchange=2, outside=0.5 + log(2))])
    equation = Equation(diffusivity="1 + x", end_time=0.2, **{form: "log(1 + x)"})
    assert_agrees(feynman_kac(equation, [0.1, 0.9], 2000, seed=0, grid=grid), log([1.1, 1.9]))


def test_a_matrix_of_diffusivities():
    equation = Equation(diffusivity=((1, 1), (1, 1)), terminal="(x - y)^2 + x*y")
    assert_agrees(feynman_kac(equation, POINTS, 4000, seed=0), (X - Y) ** 2 + X * Y + 2)


@pytest.mark.parametrize(
    "surface",
    [
        "log(0.4) + x",
        Flux("-(1 + x) / 0.4", exchange=2, outside="log(0.4) + x"),
        {"y > 0": "log(0.4) + x", "y <= 0": Flux("-(1 + x) / 0.4")},
    ],
)
def test_a_curved_surface_of_each_kind(surface):
    grid = Grid((-1, 1), (-1, 1), 8, {"obstacles": surface}, "hypot(x, y) < 0.4")
    equation = Equation(diffusivity=1, initial="log(hypot(x, y)) + x", end_time=0.05)
    estimate = feynman_kac(equation, POINTS, 1000, 32, seed=0, grid=grid)
    assert_agrees(estimate, log(hypot(X, Y)) + X)
    assert estimate.standard_error.max() < 0.04


def test_the_chance_of_meeting_a_bound_that_closes_in():
    grid = Grid((-3, 1), 8, {"obstacles": 1}, "x > 1 - t/2")
    estimate = feynman_kac(Equation(sigma=1, terminal=0), [0.0], 4000, seed=0, grid=grid)
    assert_agrees(estimate, ndtr(-0.5) + np.e * ndtr(-1.5))


def test_a_squared_norm_in_fifty_dimensions():
    equation = Equation(lambda h, t: -h, 0.5, terminal=lambda h: (h**2).sum(-1), dimensions=50)
    starts = np.random.default_rng(0).normal(size=(2, 50))
    exact = exp(-2) * (starts**2).sum(1) + 50 / 8 * (1 - exp(-2))
    assert_agrees(feynman_kac(equation, starts, 500, seed=0), exact)


def test_noise_that_depends_on_whole_states():
    sizes = torch.linspace(0.1, 0.5, 5, dtype=torch.float64)
    equation = Equation(sigma=lambda h: sizes * h, terminal=lambda h: h.square(), dimensions=5)
    assert_agrees(
        feynman_kac(equation, np.ones((1, 5)), 2000, seed=0), exp(sizes.numpy()[None] ** 2)
    )


def test_a_matrix_and_a_vector_for_all_states():
    matrix, drift = np.tril(np.ones((4, 4))), np.arange(4.0)
    equation = Equation(drift, matrix, terminal=lambda h: sin(h[:, 3] / 2), dimensions=4)
    assert_agrees(feynman_kac(equation, np.zeros(4), 2000, seed=0), exp(-0.5) * sin(1.5))


@pytest.mark.parametrize(
    ("equation", "obstacles", "message"),
    [
        (Equation(sigma=1, density=Point(0.5)), None, "No path ends exactly on a Point"),
        (Equation(diffusivity="1 + (x > 0.5)", initial="x"), None, "diffusivity jumps"),
        (Equation(sigma=1, density=1), "x < t/4", "moving obstacles push"),
        (Equation(sigma=1, terminal=lambda h: h[:, 0], dimensions=5), None, "grid has 1"),
    ],
)
def test_what_paths_cannot_express_is_refused(equation, obstacles, message):
    with pytest.raises(ValueError, match=message):
        feynman_kac(equation, [0.5], grid=Grid((0, 1), 8, "reflecting", obstacles))
