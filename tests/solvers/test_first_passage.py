"""Points, the mass that sides absorb, exit times, and readings in time."""

import pickle

import numpy as np
import pytest
import torch
from numpy import exp, pi, sin, sqrt
from scipy.integrate import quad
from scipy.special import k0

from pde_nn import Flux, Grid, Point, Solution, integrate, solve, steady_state
from pde_nn import TransportEquation as Equation
from tests.solvers.problems import error, quiet_solve, quietly, random_flow, square

WELLS = {"velocity": "x - x^3", "sigma": 0.02**0.5}


@pytest.mark.parametrize("left", ["reflecting", "open"])
def test_the_wait_at_a_barrier_of_25_kt(left):
    solution = steady_state(Equation(**WELLS, terminal=0, source=1), Grid((-2, 1), 64, [left, 0]))
    assert solution([-1]) == pytest.approx(3.25e11, rel=0.005)


def test_the_same_wait_is_the_mass_behind_a_unit_source():
    equation = Equation(**WELLS, density=0, source=Point(-1))
    solution = steady_state(equation, Grid((-2, 1), 64, ["reflecting", 0]))
    assert (solution.mass, solution.absorbed["right"]) == pytest.approx((3.25e11, 1), rel=0.005)


def test_exit_chances_from_two_deep_wells():
    def climb(end):
        return quad(lambda x: exp((x**2 - 1) ** 2 / 0.04 - 25), -1.41, end)[0]

    solution = steady_state(Equation(**WELLS, terminal=0), Grid((-1.41, 1.42), 64, [0, 1]))
    expected = [climb(x) / climb(1.42) for x in (-1, 1)]
    np.testing.assert_allclose(solution([-1, 1]), expected, atol=0.005)


def test_a_barrier_past_floating_point_is_refused():
    equation = Equation("x - x^3", 0.1, terminal=0, source=1)
    with pytest.raises(ValueError, match="35 kT is too high"):
        steady_state(equation, Grid((-2, 1), 64, ["reflecting", 0]))


def test_the_law_of_decision_times():
    equation = Equation(1, 1, density=Point(0), end_time=10)
    solution = solve(equation, Grid((-1, 1), 64, 0), times=501)
    left, right = solution.absorbed["left"], solution.absorbed["right"]
    assert right[-1] == pytest.approx(1 / (1 + exp(-2)), abs=1e-4)
    assert np.trapezoid(1 - left - right, solution.times) == pytest.approx(np.tanh(1), abs=1e-3)


def test_each_of_two_collapsing_bounds_takes_its_share():
    """Anderson, Ann. Math. Statist. 31 (1960)."""
    grid = Grid((-1, 1), 32, {"obstacles": {"x > 0": 0, "x < 0": 0}}, "abs(x) > 1 - t/2")
    absorbed = solve(Equation(1, 1, density=Point(0), end_time=1.5), grid).absorbed

    def rate(t, way):
        k, bound = np.arange(-9, 10), 1 - t / 2
        images = (-1.0) ** k * (bound - 2 * k) * exp(k**2 - (bound - 2 * k) ** 2 / (2 * t))
        return images.sum() * exp(way * bound - t / 2) / sqrt(8 * pi * t**3)

    upper, lower = (quad(rate, 0, 1.5, (way,))[0] for way in (1, -1))
    assert absorbed == pytest.approx(
        {"obstacles: x > 0": upper, "obstacles: x < 0": lower}, abs=2e-3
    )
    assert absorbed["obstacles"] == pytest.approx(upper + lower, abs=1e-3)
    with pytest.raises(KeyError, match="neither open nor periodic"):
        absorbed["left"]


@pytest.mark.slow
def test_collapsing_bounds_agree_with_paths():
    grid = Grid((-1, 1), 64, {"obstacles": 0}, "abs(x) > 1 - t/2")
    solution = solve(Equation(1, 1, density=Point(0), end_time=2), grid, times=9)
    _, times = integrate(
        lambda t, h: torch.ones_like(h),
        lambda t, h: torch.ones_like(h),
        torch.zeros(20_000, 1),
        span=(0, 2),
        steps=200,
        until=lambda t, h: h[:, 0].abs() - (1 - t / 2),
        seed=0,
    )
    expected = (times.numpy()[:, None] <= solution.times).mean(0)
    np.testing.assert_allclose(solution.absorbed["obstacles"], expected, atol=0.012)


@pytest.mark.parametrize("seed", range(3))
def test_what_is_absorbed_and_what_is_left_make_up_the_whole(seed):
    sides = {"left": "t * (1 + y)", "right": "outflow", "bottom": Flux(1, exchange=2, outside=1)}
    sides |= {"top": {"x < 0": 0}, "obstacles": [0, Flux(exchange=1), "reflecting"][seed]}
    grid = Grid((-1, 1), (-1, 1), 24, sides, "hypot(x - t/4, y) < 0.3" if seed else "x + y > 1.5")
    fields = [Point((-0.5, 0.5), mass=2), Point((0.5, -0.6))]
    equation = Equation(random_flow(seed), ((1, 0), (0.5, 0.8)), density=fields, end_time=0.3)
    solution = quiet_solve(equation, grid)
    np.testing.assert_allclose(solution.mass + sum(solution.absorbed.values()), [2, 1], rtol=5e-3)


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_a_point_spreads_into_a_normal_law(ndim):
    at = [0.13, -0.21, 1.3][:ndim]
    grid = Grid((-1, 1), (-1, 1) if ndim > 1 else None, 12, z_range=(-1, 1) if ndim > 2 else None)
    solution = solve(Equation(diffusivity=0.1, density=Point(at, mass=2)), grid)

    def exact(*point):
        squares = sum((x - start) ** 2 for x, start in zip(point, at, strict=True))
        return 2 * exp(-squares / 0.4) / (0.4 * pi) ** (ndim / 2)

    assert error(solution, exact) < solution.error < 0.01 * np.ptp(solution.u)


def test_points_keep_their_mass_exactly_at_all_times():
    release = Point([[0.999, 0.3], [-0.2, 0.01]], mass=np.array([1, 2]))
    equation = Equation((1, 0), 0.2, density=release, source=Point((0, 0), mass="2*t"))
    frames = quiet_solve(equation, square(16, "periodic"), times=3).snapshots
    np.testing.assert_allclose(frames.sum((1, 2)) / 64, [3, 3.25, 4], rtol=1e-9)


def test_a_steady_plume():
    equation = Equation((1, 0), diffusivity=0.05, density=0, source=Point((0.03, 0.01)))
    x, y = np.array([[0.5, 2, 3], [0, 0.3, -0.5]])
    solution = steady_state(equation, Grid((-0.5, 3.5), (-1, 1), (64, 32)))
    exact = exp(10 * (x - 0.03)) * k0(10 * np.hypot(x - 0.03, y - 0.01)) / (0.1 * pi)
    np.testing.assert_allclose(solution(np.c_[x, y]), exact, rtol=0.005)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"density": Point(0.5)}, "Give 2 coordinate"),
        ({"density": Point((3, 0))}, "outside the grid"),
        ({"density": Point((0, 0))}, "in an obstacle"),
        ({"density": Point((0.5, 0), mass=-1)}, "negative"),
        ({"density": 0, "source": Point((0.5, 0), mass="x")}, "formula in t"),
        ({"density": 0, "source": Point((0.5, 0), mass=lambda x, y, t: x)}, "formula in t"),
        ({"density": 0, "decay": Point((0.5, 0))}, "Only the known values and the source"),
    ],
)
def test_a_bad_point_is_refused(terms, message):
    with pytest.raises(ValueError, match=message):
        solve(Equation(sigma=1, **terms), Grid((-1, 1), (-1, 1), 8, 0, "hypot(x, y) < 0.2"))


def wave(times):
    grid = Grid((0, 2 * pi), 32, "periodic")
    return solve(Equation(3, sqrt(2), initial="sin(x)"), grid, times=times)


def test_a_solution_is_read_between_its_snapshots():
    x, t = np.array([0.3, 2.0]), np.array([0, 0.123, 0.5, 1])
    solution = wave(21)
    exact = exp(-t[:, None]) * sin(x - 3 * t[:, None])
    np.testing.assert_allclose(solution(x, t=t), exact, atol=1e-4)
    np.testing.assert_allclose(solution(x, t=0.123), exact[1], atol=1e-4)


def test_snapshots_that_are_too_few_are_not_read_in_silence():
    with pytest.warns(UserWarning, match="may be off by.*more times="):
        wave(3)([1.0], t=0.2)
    with pytest.raises(ValueError, match=r"t=0.2 is not allowed.*times="):
        wave(None)([1.0], t=0.2)


@pytest.mark.parametrize("form", ["initial", "density"])
def test_readings_and_absorbed_mass_have_the_gradients_of_finite_differences(form):
    def readings(layer, exchange, inflow, place, mass, t):
        sides = {"left": Flux(inflow), "right": {"y < 0": 0}, "obstacles": Flux(exchange=exchange)}
        grid = Grid((-1, 1), (-1, 1), 8, sides | {"bottom": 0, "top": 1}, "hypot(x, y) < 0.4")
        terms = {form: Point(place, mass), "diffusivity": lambda x, y: 1 + layer * x**2}
        solution = quiet_solve(Equation(**terms, end_time=0.1), grid, times=3)
        values = quietly(lambda **_: solution([[0.6, 0.3]], t=t))
        return values + sum(each[-1] for each in solution.absorbed.values())

    given = [0.5, 2.0, 1.0, [-0.61, 0.52], 1.5, 0.07]
    tensors = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in given]
    assert readings(*tensors).item() == pytest.approx(readings(*given)[0], abs=1e-7)
    assert torch.autograd.gradcheck(readings, tensors, fast_mode=True)


@pytest.mark.parametrize("obstacles", ["hypot(x - t, y) < 0.3", lambda x, y, t: x + y > 2 - t])
def test_all_of_it_is_stored(obstacles, tmp_path):
    sides = {
        "left": Flux("y", exchange=2, outside=np.arange(8.0)),
        "top": {"x < 0": 1, "x > 0.5": Flux(1)},
    }
    grid = Grid((-1, 1), (-1, 1), 8, sides | {"obstacles": Flux(exchange=3)}, obstacles)
    solution = quiet_solve(Equation(diffusivity=1, density=1, end_time=0.5), grid, times=3)
    solution.save(tmp_path / "u.npz")
    for again in (Solution.load(tmp_path / "u.npz"), pickle.loads(pickle.dumps(solution))):
        assert (again.grid, again.mass) == (grid, solution.mass)
        np.testing.assert_equal(again.absorbed, solution.absorbed)
        np.testing.assert_array_equal(again.grid.blocked, grid.at(0.5).blocked)
        assert again([[0.8, 0.6]], t=0.25) == solution([[0.8, 0.6]], t=0.25)
