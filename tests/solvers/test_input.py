import signal
import subprocess
import sys

import numpy as np
import pytest

from pde_nn import Grid, TransportEquation, solve, sweep
from tests.solvers.problems import error, square, torus

GRID = square((8, 6), "periodic")
X, Y = GRID.mesh()


def with_nan():
    sigma = np.ones(GRID.shape)
    sigma[3, 4] = np.nan
    return sigma


def test_the_grid_is_cell_centred():
    grid = Grid((0, 1), (-2, 2), (4, 8))
    assert grid.x.tolist() == [0.125, 0.375, 0.625, 0.875]
    assert (grid.y[0], grid.shape, grid.boundary) == (-1.75, (4, 8), ("open", "open"))


@pytest.mark.parametrize(
    "velocity",
    [
        ("-y", "x"),
        lambda x, y: (-y, x),
        lambda x, y: np.stack([-y, x]),
        (lambda x, y: -y, X),
        np.stack([-Y, X]),
        [(-Y).tolist(), X.tolist()],
    ],
)
def test_every_way_to_give_a_coefficient_means_the_same(velocity):
    """On the grid's own cells. Between those, an array is known less well than a formula."""
    grid = square(GRID.shape, "reflecting")
    expected = solve(TransportEquation("-y,x", 1.0, terminal="sin(pi*x)"), grid, "central").u
    given = solve(TransportEquation(velocity, 1, terminal=np.sin(np.pi * X)), grid, "central").u
    np.testing.assert_allclose(given, expected, atol=1e-14)


@pytest.mark.parametrize(
    ("terminal", "fields"),
    [
        (1, ()),
        (X > 0, ()),
        ("x, y", (2,)),
        (["x"], (1,)),
        (X[None], (1,)),
        (lambda x, y: [x, y, 1], (3,)),
    ],
)
def test_fields_keep_the_shape_they_came_in(terminal, fields):
    solution = solve(TransportEquation(terminal=terminal), GRID, times=3)
    assert solution.u.shape == (*fields, 8, 6)
    assert solution.snapshots.shape == (3, *fields, 8, 6)
    assert solution(np.zeros((5, 2))).shape == (5, *fields)


def test_the_input_is_left_alone():
    def velocity(x, y):
        x *= 0
        return x + 1, 0

    sigma, terminal = np.full(GRID.shape, 0.5), np.sin(np.pi * X)
    first = solve(TransportEquation(velocity, sigma, terminal=terminal), GRID)
    second = solve(TransportEquation((1, 0), 0.5, terminal=terminal.copy()), GRID)
    np.testing.assert_allclose(first.u, second.u, atol=1e-14)
    np.testing.assert_array_equal([sigma, terminal], [0 * X + 0.5, np.sin(np.pi * X)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((1, 0), (0, 1), 8), r"x_range=\(1, 0\)"),
        (((0, 1), (0, np.inf), 8), "y_range"),
        (((1e16, 1e16 + 4), (0, 1), 8), "told apart"),
        (((0, 1), (0, 1), 2), "shape=2.*at least 4"),
        (((0, 1), (0, 1), 8.5), "whole number"),
        (((0, 1), (0, 1), 10**6), "limit of 16,777,216"),
        (((0, 1), (0, 1), 8, "perodic"), "'perodic'.*periodic"),
        (((0, 1), (0, 1), 8, np.nan), "boundary=nan"),
    ],
)
def test_a_bad_grid_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Grid(*arguments)


@pytest.mark.parametrize(
    ("equation", "options", "message"),
    [
        ({"terminal": None}, {}, "exactly one"),
        ({"initial": 1}, {}, "exactly one"),
        ({"velocity": 1}, {}, "velocity has 1.*pair"),
        ({"velocity": lambda x, y: x}, {}, "velocity has 1.*pair"),
        ({"velocity": "1/(x-x), 0"}, {}, "velocity is inf at x="),
        ({"velocity": (1e12, 0)}, {"scheme": "weno5"}, "steps, past the limit"),
        ({"velocity": (1e12, 0), "density": 1, "terminal": None}, {}, "past the limit.*too fast"),
        ({"sigma": 1e10}, {"scheme": "weno5"}, "past the limit.*sigma too large"),
        ({"velocity": "1/(t - 0.5), 0"}, {}, "velocity is inf.*t=0.5"),
        ({"velocity": "sin(1e9 * t), 0"}, {}, "changes too fast"),
        ({"sigma": with_nan()}, {}, r"sigma is nan.*\(3, 4\)"),
        ({"sigma": -0.1}, {}, "negative"),
        ({"sigma": "x"}, {}, "sigma is -0.875 at x=-0.875"),
        ({"sigma": 1e200}, {}, "past the limit"),
        ({"sigma": (1, 2, 3)}, {}, "3 components"),
        ({"terminal": X.T}, {}, r"shape \(6, 8\).*\(8, 6\)"),
        ({"terminal": lambda x, y: x.ravel()}, {}, r"returned shape \(48,\)"),
        ({"terminal": lambda x, y: None}, {}, "real numbers"),
        ({"terminal": np.ma.masked_less(X, 0)}, {}, "masked cells"),
        ({"terminal": lambda x, y: 1 if x > 0 else 0}, {}, "np.where for if"),
        ({"velocity": np.zeros((8, 6, 2))}, {}, r"shape \(2, nx, ny\)"),
        ({"terminal": 1j}, {}, "real numbers"),
        ({"terminal": "log(x)"}, {}, "terminal is nan at x="),
        ({"end_time": 0}, {}, "end_time=0"),
        ({"time_samples": 1}, {}, "time_samples=1"),
        ({"labels": ["a", "b"]}, {}, "each of the 1 field"),
        ({}, {"scheme": "weno"}, "'weno'.*weno5"),
        ({}, {"scheme": "central", "order": 7}, "order=7"),
        ({}, {"order": 4}, 'order=4.*"central"'),
        ({}, {"dt": 0}, "dt=0"),
        ({}, {"dt": 1e-9}, "past the limit.*Raise dt"),
        ({"velocity": (3, 3)}, {"dt": 0.5}, r"dt=0\.5 is unstable.*limit is 0\.0\d+\. Leave dt"),
        ({"sigma": 9}, {"dt": 0.5}, r"dt=0\.5 is too long"),
        ({}, {"times": [2]}, "from 0 to 1"),
        ({}, {"pad": -1}, "pad=-1"),
        ({}, {"dtype": np.float32}, "device="),
        ({}, {"threads": 0}, "threads=0"),
        ({}, {"effort": 0}, "effort=0"),
    ],
)
def test_bad_input_is_refused_with_its_value_and_the_way_out(equation, options, message):
    with pytest.raises(ValueError, match=message):
        solve(TransportEquation(**{"terminal": 1, **equation}), GRID, **options)


def test_the_limit_that_a_refusal_names_is_accepted():
    equation = TransportEquation((3, 3), terminal="sin(x)")
    with pytest.raises(ValueError, match="limit is") as refusal:
        solve(equation, torus(32), dt=1)
    limit = float(str(refusal.value).split("limit is ")[1].split(". ")[0])
    assert error(solve(equation, torus(32), dt=limit), lambda x, y: np.sin(x + 3)) < 1e-3
    with pytest.raises(ValueError, match="limit is"):
        solve(equation, torus(32), dt=1.02 * limit)


def test_a_function_that_does_not_name_its_time_t_is_refused():
    with pytest.raises(TypeError, match=r"takes \(x, y, time\).*named t"):
        TransportEquation(lambda x, y, time: (time, 0), terminal=1)


@pytest.mark.parametrize("sigmas", [[], 0.1, "0,1", [0] * 101])
def test_a_sweep_needs_a_list_of_sigmas(sigmas):
    with pytest.raises(ValueError, match="Give a list"):
        sweep(TransportEquation(terminal=1), GRID, sigmas)


def test_a_sweep_names_an_unknown_option():
    with pytest.raises(TypeError, match=r"'schem'.*scheme"):
        sweep(TransportEquation(terminal=1), GRID, [0], schem="upwind")


def test_ctrl_c_stops_a_long_solve_or_sweep_and_torch_is_never_loaded():
    script = """
import itertools, signal, sys, pde_nn
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
def announced(x, y):
    if next(calls) == 0:
        print(flush=True)
    return x
flow = "sin(2*pi*y), sin(2*pi*x)"
equation = pde_nn.TransportEquation(flow, 0.01, terminal=announced, end_time=500)
grid = pde_nn.Grid((0, 1), (0, 1), 400, "periodic")
for run in (pde_nn.solve, lambda *both, **options: pde_nn.sweep(*both, [0.01, 0.02], **options)):
    calls = itertools.count()
    try:
        run(equation, grid, threads=2, progress=False)
    except KeyboardInterrupt:
        print("stopped", {"torch", "matplotlib"} & set(sys.modules), flush=True)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            for _ in range(2):
                child.stdout.readline()
                with pytest.raises(subprocess.TimeoutExpired):
                    child.wait(1.5)
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == "stopped set()\n"
            assert child.wait(60) == 0
        finally:
            child.kill()


@pytest.mark.parametrize("term", [{"velocity": lambda u: u}, {"source": lambda x, u: u * (1 - u)}])
def test_a_coefficient_of_the_solution_is_refused(term):
    with pytest.raises(ValueError, match=r"must be linear.*call it x"):
        solve(TransportEquation(**term, initial="x"), Grid((0, 1), shape=8))
