import numpy as np
import pytest
import torch
from numpy import cos, exp, pi, sin

from pde_nn import Grid, TransportEquation, feynman_kac, solve
from tests.solvers.problems import square, torus, turned_ridge

POINTS = np.array([[0.3, -0.2], [0.9, 0.9], [-0.95, 0.5]])
X, Y = POINTS.T

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def assert_agrees(estimate, expected):
    assert np.all(np.abs(estimate.value - expected) <= 3.5 * estimate.standard_error + 1e-5)


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        (TransportEquation("-y, x", 0.3, terminal="exp(-x^2)"), turned_ridge(0.3)(X, Y)),
        (TransportEquation("-2*pi*y, 2*pi*x", terminal="x"), X),
        (TransportEquation("-20*y, 20*x", 0.1, terminal="x^2 + y^2"), X**2 + Y**2 + 0.02),
        (TransportEquation("t, x", terminal="y"), X + Y + 1 / 6),
        (TransportEquation("t, x", initial="y"), Y - X + 1 / 3),
        (TransportEquation((1, 0), "t", terminal="sin(x)"), exp(-1 / 6) * sin(X + 1)),
        (TransportEquation("100 * (0.611 < t < 0.616), 0", terminal="x"), X + 0.5),
        (
            TransportEquation((1, 0), (0, 1), terminal="x * cos(y)", end_time=2),
            (X + 2) * cos(Y) / np.e,
        ),
    ],
)
def test_the_closed_form_is_matched_to_the_standard_error(equation, expected):
    assert_agrees(feynman_kac(equation, POINTS, paths=3000, seed=0), expected)


def test_the_standard_error_is_the_real_scatter_even_on_a_large_mean():
    equation = TransportEquation(sigma=2, terminal="1e9 + x")
    many = feynman_kac(equation, np.zeros((400, 2)), paths=100, steps=1, seed=0)
    assert many.value.std() == pytest.approx(0.2, rel=0.1)
    assert many.standard_error.mean() == pytest.approx(0.2, rel=0.02)
    chunked = feynman_kac(equation, [0, 0], paths=160_000, steps=1, seed=0)
    assert chunked.standard_error == pytest.approx(0.005, rel=0.02)


def test_noise_that_mixes_the_axes_has_little_bias_even_in_two_steps():
    """E[x² + y²] grows as exp(0.64 t). Two of Euler's steps would fall 8% short."""
    equation = TransportEquation(sigma="0.8 * abs(y), 0.8 * abs(x)", terminal="x^2 + y^2")
    smooth = TransportEquation(sigma="0.8 * hypot(x, y) / sqrt(2)", terminal="x^2 + y^2")
    for each in (equation, smooth):
        estimate = feynman_kac(each, [[1, 1]], paths=200_000, steps=2, seed=0)
        assert estimate.value == pytest.approx(2 * exp(0.64), rel=0.025)


def test_the_bias_is_of_second_order():
    equation = TransportEquation("-2*x, 0", (1, 0), terminal="x^2")
    exact = (1 - exp(-4)) / 4
    biases = [exact - feynman_kac(equation, [0, 0], 400_000, n, seed=0).value for n in (2, 4)]
    assert np.log2(biases[0] / biases[1]) == pytest.approx(2, abs=0.35)


@pytest.mark.parametrize(
    ("boundary", "terminal", "expected"),
    [
        (
            1,
            "1 + cos(pi*x/2) * cos(pi*y/2)",
            1 + exp(-(pi**2) / 16) * cos(pi * X / 2) * cos(pi * Y / 2),
        ),
        (
            ("reflecting", "periodic"),
            "sin(pi*x/2) * (y <= 1)",
            exp(-(pi**2) / 32) * sin(pi * X / 2),
        ),
    ],
)
def test_walls_are_met_between_steps_too(boundary, terminal, expected):
    equation = TransportEquation(sigma=0.5, terminal=terminal)
    estimate = feynman_kac(equation, POINTS, 20_000, steps=4, seed=0, grid=square(8, boundary))
    assert_agrees(estimate, expected)


@pytest.mark.slow
@pytest.mark.parametrize("boundary", ["open", "reflecting", (1, -1)])
def test_paths_and_grid_agree_where_there_is_no_closed_form(boundary):
    equation = TransportEquation("-y, x", "0.5 + 0.3*sin(3*x)*cos(2*y)", terminal="x*y, tanh(3*x)")
    grid = square(48, boundary)
    estimate = feynman_kac(equation, POINTS, paths=1500, seed=0, grid=grid)
    assert estimate.value.shape == estimate.standard_error.shape == (3, 2)
    assert_agrees(estimate, solve(equation, grid)(POINTS))


def test_arrays_need_their_grid_and_are_interpolated_on_it():
    x, _ = torus(64).mesh()
    equation = TransportEquation(np.stack([0 * x + 1, 0 * x]), 0.5, terminal=sin(x))
    estimate = feynman_kac(equation, POINTS, 1000, seed=0, grid=torus(64))
    assert_agrees(estimate, exp(-1 / 8) * sin(X + 1))
    with pytest.raises(ValueError, match="Pass grid="):
        feynman_kac(equation, POINTS)
    with pytest.warns(UserWarning, match="terminal is an array"):
        feynman_kac(equation, [[6, 1]], 10, grid=Grid((0, 2 * pi), (0, 2 * pi), 64))


def test_a_torch_function_is_given_tensors():
    equation = TransportEquation((1, 0), terminal=lambda x, y: torch.sin(x))
    assert_agrees(feynman_kac(equation, torch.tensor(POINTS)), sin(X + 1))


def test_noise_follows_the_seed_or_else_torch():
    def run(seed):
        return feynman_kac(TransportEquation(sigma=1, terminal="x"), [0, 0], 10, 2, seed).value

    state = torch.get_rng_state()
    assert run(1) == run(1) != run(2)
    assert torch.equal(torch.get_rng_state(), state)
    first, second = run(None), run(None)
    torch.set_rng_state(state)
    assert run(None) == first != second


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"paths": 1}, "paths=1"),
        ({"steps": 0}, "steps=0"),
        ({"paths": 10**12}, "past the limit"),
        ({"points": np.zeros((2, 4))}, r"\(n, 2\)"),
        ({"points": np.zeros((0, 2))}, "empty"),
        ({"points": [[2, 0]], "grid": square(8, 0)}, "outside the grid"),
        ({"equation": TransportEquation(sigma=1, terminal="log(x)")}, "terminal is nan"),
        ({"equation": TransportEquation(sigma="-1", terminal=1)}, "standard deviation"),
    ],
)
def test_bad_input_is_refused(options, message):
    defaults = {"equation": TransportEquation(sigma=1, terminal="x"), "points": POINTS}
    with pytest.raises(ValueError, match=message):
        feynman_kac(**{**defaults, **options})


def test_a_flow_that_blows_up_is_reported():
    with pytest.raises((FloatingPointError, ValueError), match=r"infinity|velocity is inf"):
        feynman_kac(TransportEquation("x^2, 0", terminal="x"), [[5, 0]])
