"""The error that `feynman_kac` states must cover the truth, and no more than cover it."""

import numpy as np
import pytest
from numpy import exp, pi
from scipy.special import j1, jn_zeros, ndtr

from pde_nn import Grid, TransportEquation, feynman_kac
from tests.solvers.problems import square

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

# Oscillating Brownian motion, with σ = 0.4 on the left and 1.2 on the right, from x = 0.2.
TWO_MEDIA = TransportEquation(sigma="0.4 + 0.8*(x > 0), 0", terminal="x > 0")
ENDS_ON_THE_RIGHT = 1 - 1.5 * ndtr(-0.2 / 1.2)
PULSE = TransportEquation((1, 0), "0, 5 * (0.5 < t < 0.52) * (x > 1.05)", terminal="cos(3*y)")


def scores(estimate, exact):
    return (estimate.value - exact) / estimate.standard_error


@pytest.mark.slow
def test_paths_stop_where_sigma_does():
    equation = TransportEquation(sigma="hypot(x,y) < 1", terminal="hypot(x,y) < 1", end_time=0.5)
    zeros = jn_zeros(0, 10)
    survival = (2 / (zeros * j1(zeros)) * exp(-(zeros**2) / 4)).sum()
    estimate = feynman_kac(equation, [[0, 0]] * 4, paths=2500, seed=0)
    assert abs(scores(estimate, survival).mean()) < 2.5 / 2
    assert estimate.standard_error.max() < 0.016


@pytest.mark.slow
@pytest.mark.parametrize(
    ("equation", "exact"),
    [
        (TWO_MEDIA, ENDS_ON_THE_RIGHT),
        (TransportEquation(sigma="2*abs(x), 0", terminal="x > 0.1"), ndtr((np.log(2) - 2) / 2)),
        # Its stationary density is 4 exp(−8|x|).
        (TransportEquation("-4*sign(x), 0", (1, 0), terminal="abs(x)", end_time=2), 1 / 8),
    ],
)
def test_scores_are_standard_normal_where_coefficients_are_rough(equation, exact):
    z = scores(feynman_kac(equation, [[0.2, 0]] * 40, paths=400, seed=0), exact)
    assert abs(z.mean()) < 0.5
    assert 0.6 < z.std() < 1.25


def test_no_path_crosses_where_sigma_vanishes():
    equation = TransportEquation(sigma="2*abs(x)", terminal="x > 0")
    assert feynman_kac(equation, [[-0.01, 0], [0.01, 0]], 1000, seed=0).value.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("equation", "point", "steps", "exact"),
    [
        (TWO_MEDIA, [0.2, 0], 4, ENDS_ON_THE_RIGHT),
        (TransportEquation("-4*x, 0", 1, terminal="x^2"), [0, 0], 2, (1 - exp(-8)) / 8),
        (TransportEquation("-6*y, 6*x", terminal="x"), [1, 0], 5, np.cos(6)),
        (PULSE, [0.9, 0], 10, exp(-2.25)),
    ],
)
def test_the_bias_of_given_steps_is_counted(equation, point, steps, exact):
    estimate = feynman_kac(equation, point, steps=steps, seed=0)
    assert estimate.steps == steps
    assert 0.6 < abs(scores(estimate, exact)) < 1.5


@pytest.mark.parametrize("steps", [None, 7, 200])
def test_a_jump_in_a_flow_without_noise_is_counted_wherever_it_is_crossed(steps):
    equation = TransportEquation("0.5 + 1.5*(x > 0), 0", terminal="x")
    x = np.linspace(-0.45, -0.01, 60)
    estimate = feynman_kac(equation, np.column_stack([x, 0 * x]), steps=steps, seed=0)
    assert np.abs(scores(estimate, 2 + 4 * x)).max() < 3
    assert estimate.standard_error.max() < 3 / (steps or 1000)


@pytest.mark.parametrize("steps", [7, 33])
@pytest.mark.parametrize("boundary", ["open", "reflecting"])
def test_faint_noise_does_not_hide_a_jump_in_the_flow(boundary, steps):
    equation = TransportEquation("0.5 + 1.5*(x > 0)", 1e-6, terminal="x")
    x, grid = np.linspace(-0.45, -0.001, 200), Grid((-1, 3), 8, boundary=boundary)
    estimate = feynman_kac(equation, x, 20, steps, seed=0, grid=grid)
    assert np.abs(scores(estimate, 2 + 4 * x)).max() < 3


def test_steps_that_a_stiff_flow_needs_may_be_given():
    equation = TransportEquation("-150*x^3, 0", terminal="x")
    estimate = feynman_kac(equation, [1, 0], steps=300)
    assert abs(scores(estimate, 301**-0.5)) < 3


@pytest.mark.parametrize("grid", [None, square(16, "open")])
def test_a_pulse_is_seen_where_paths_go(grid):
    estimate = feynman_kac(PULSE, [0.9, 0], seed=0, grid=grid)
    assert abs(scores(estimate, exp(-2.25))) < 3
    assert estimate.standard_error < 0.008


@pytest.mark.parametrize(
    ("velocity", "exact"),
    [
        ("3, 90 * exp(-((t - 0.7) / 0.004)^2) * (x > 2)", 0.36 * pi**0.5),
        # Only the first pulse takes paths to the second.
        ("500 * (0.2 < t < 0.21), 100 * (0.633 < t < 0.637) * (x > 4)", 0.4),
        ("0, 100 * (0.5 < t < 0.505)", 0.5),  # it starts just where a step ends
        ("0, x > t - 0.3", 0.3),
    ],
)
def test_pulses_in_the_flow_are_followed(velocity, exact):
    estimate = feynman_kac(TransportEquation(velocity, terminal="y"), [0, 0])
    assert estimate.value == pytest.approx(exact, rel=2e-3)


def test_a_pulse_that_few_paths_reach_is_seen():
    equation = TransportEquation("0, 200 * (0.9 < t < 0.905) * (x > 2)", (1, 0), terminal="y")
    assert abs(scores(feynman_kac(equation, [0, 0], seed=0), ndtr(-2 / 0.9025**0.5))) < 3
