import numpy as np
import pytest
from numpy import cos, exp, pi, sin

from pde_nn import Grid, TransportEquation, solve
from tests.solvers.problems import DISC, SCHEMES, error, quiet_solve, square, torus, turned_ridge


def blob(x, y):
    return exp(-((x - 0.4) ** 2 + y**2) / 0.02)


CASES = {
    "time runs backward": (
        TransportEquation(lambda x, y, t: (t, x), terminal=lambda x, y: y),
        square(32),
        lambda x, y: x + y + 1 / 6,
    ),
    "initial values run forward": (
        TransportEquation("t, x", initial="y"),
        square(32),
        lambda x, y: y - x + 1 / 3,
    ),
    "open corners are right": (
        TransportEquation("-y,x", terminal="exp(-x^2)"),
        square(48),
        turned_ridge(0),
    ),
    "sigma changes in time": (
        TransportEquation((1, 0), lambda x, y, t: t, terminal="sin(x)"),
        torus(48),
        lambda x, y: exp(-1 / 6) * sin(x + 1),
    ),
    "sigma is a deviation": (
        TransportEquation((1, 2), 0.5, terminal="sin(x) * cos(y)"),
        torus((48, 64)),
        lambda x, y: exp(-1 / 4) * sin(x + 1) * cos(y + 2),
    ),
    "each axis has its sigma": (
        TransportEquation(sigma=(1, 0), terminal="sin(x) * cos(2*y)"),
        torus(48),
        lambda x, y: exp(-1 / 2) * sin(x) * cos(2 * y),
    ),
    "the step counts both axes": (
        TransportEquation((1, 1), terminal="sin(2*pi*x) * cos(2*pi*y)"),
        Grid((0, 1), (0, 1), 96, "periodic"),
        lambda x, y: sin(2 * pi * x) * cos(2 * pi * y),
    ),
    "right": (TransportEquation((1, 0), terminal="x^2"), square(48), lambda x, y: (x + 1) ** 2),
    "left": (TransportEquation((-1, 0), terminal="x^2"), square(48), lambda x, y: (x - 1) ** 2),
    "any end time": (
        TransportEquation("t, 0", 0.4, terminal="sin(x)", end_time=2.5),
        torus(64),
        lambda x, y: exp(-0.2) * sin(x + 2.5**2 / 2),
    ),
    "sigma grows with x": (
        TransportEquation(sigma=("0.3 * x", 0), terminal="x^2"),
        Grid((1, 2), (0, 1), (32, 4)),
        lambda x, y: x**2 * exp(0.09),
    ),
    "Dirichlet edges": (
        TransportEquation(sigma=0.5, terminal="1 + cos(pi*x/2) * cos(pi*y/2)"),
        square(32, 1),
        lambda x, y: 1 + exp(-(pi**2) / 16) * cos(pi * x / 2) * cos(pi * y / 2),
    ),
    "a boundary for each axis": (
        TransportEquation(sigma=0.3, initial="cos(pi*x) * sin(pi*y)"),
        square((48, 40), ("reflecting", 0)),
        lambda x, y: exp(-0.09 * pi**2) * cos(pi * x) * sin(pi * y),
    ),
}


@pytest.mark.parametrize("scheme", ["auto", "weno5", "central"])
@pytest.mark.parametrize("case", CASES)
def test_the_closed_form_is_matched(case, scheme):
    equation, grid, exact = CASES[case]
    # Beside a held side, differences are of third order at best.
    is_held = any(not isinstance(side, str) for side in grid.boundary)
    assert error(solve(equation, grid, scheme), exact) < (
        3e-4 if is_held and scheme != "auto" else 3e-5
    )


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(("velocity", "grid"), [("sin(x), 0", torus(24)), ((1, 0), square(24))])
def test_a_constant_stays_constant(velocity, grid, scheme, unlimited):
    run = quiet_solve if scheme == "euler-central" else solve  # it warns of any pure transport
    u = run(TransportEquation(velocity, terminal=1), grid, scheme).u
    np.testing.assert_allclose(u, 1, atol=1e-12, rtol=0)


def test_a_quarter_turn_goes_the_right_way():
    equation = TransportEquation("-pi/2*y, pi/2*x", terminal=blob)
    assert error(solve(equation, square(96)), lambda x, y: blob(-y, x)) < 2e-3


@pytest.mark.parametrize("scheme", ["auto", "weno5", "semi-lagrangian"])
def test_a_disc_comes_back_with_little_ringing_before_the_limiter(scheme, unlimited):
    solution = solve(
        TransportEquation("-2*pi*y, 2*pi*x", terminal=DISC),
        square(64),
        scheme,
        rtol=None if scheme == "weno5" else 0.5,
    )
    x, y = solution.grid.mesh()
    assert np.abs(solution.u - 0.5).max() < (0.65 if scheme == "semi-lagrangian" else 0.51)
    assert np.mean((solution.u > 0.5) != (np.hypot(x - 0.4, y) < 0.3)) < 0.003


def test_a_central_scheme_rings_on_the_disc():
    equation = TransportEquation("-2*pi*y, 2*pi*x", terminal=DISC)
    assert solve(equation, square(64, "periodic"), "central").u.min() < -0.2


def test_a_dt_that_does_not_divide_the_interval_ends_exactly():
    solution = solve(TransportEquation((1, 0), terminal="sin(x)"), torus(64), dt=0.03)
    assert solution.steps == 34
    assert error(solution, lambda x, y: sin(x + 1)) < 1e-6


@pytest.mark.parametrize("direction", ["terminal", "initial"])
@pytest.mark.parametrize("sigma", [0.2, 2])
def test_snapshots_come_at_the_times_asked_for_in_that_order(direction, sigma):
    times = [0.7, 0, 1, 0.001, 0.7]
    equation = TransportEquation((1, 0), sigma, **{direction: "sin(x)"})
    solution = solve(equation, torus((96, 8)), times=times)
    x, _ = solution.grid.mesh()
    assert solution.times.tolist() == times
    for t, snapshot in zip(times, solution.snapshots, strict=True):
        elapsed, shift = (1 - t, 1 - t) if direction == "terminal" else (t, -t)
        exact = exp(-(sigma**2) * elapsed / 2) * sin(x + shift)
        np.testing.assert_allclose(snapshot, exact, atol=5e-5)


@pytest.mark.parametrize(("scheme", "share"), [("weno5", 0), ("auto", 2e-3)])
def test_fields_are_solved_as_if_each_were_alone(scheme, share):
    fields = [DISC, "1e-6 * sin(pi*x)", "1e6 + 1e3 * cos(pi*y)"]
    grid = square(24, "periodic")
    together = solve(TransportEquation((1, 0.5), 0.2, terminal=fields), grid, scheme).u
    for field, values in zip(fields, together, strict=True):
        alone = solve(TransportEquation((1, 0.5), 0.2, terminal=field), grid, scheme).u
        assert np.abs(values - alone).max() <= share * np.ptp(alone)


def test_the_units_of_an_axis_do_not_matter():
    def unit(x, y):
        return (x - 5e6) / 1e4, y / 1e-2

    scaled = TransportEquation(
        lambda x, y: (-1e4 * unit(x, y)[1], 1e-2 * unit(x, y)[0]),
        (1e4, 1e-2),
        terminal=lambda x, y: exp(-(unit(x, y)[0] ** 2)),
    )
    solution = solve(scaled, Grid((5e6 - 1e4, 5e6 + 1e4), (-1e-2, 1e-2), 32))
    assert error(solution, lambda x, y: turned_ridge(1)(*unit(x, y))) < 2e-5


@pytest.mark.parametrize("scheme", ["auto", "weno5", "upwind"])
def test_paths_stop_at_a_reflecting_wall_and_take_a_dirichlet_value(scheme):
    equation = TransportEquation((1, 0), terminal="x")
    stopped = solve(equation, square((200, 4), "reflecting"), scheme)
    absorbed = solve(equation, square((200, 4), (-3, "periodic")), scheme)
    points = [[-0.9, 0], [-0.5, 0], [0.5, 0], [1, 0]]
    np.testing.assert_allclose(stopped(points), [0.1, 0.5, 1, 1], atol=0.01)
    np.testing.assert_allclose(absorbed(points), [0.1, 0.5, -3, -3], atol=0.01)
