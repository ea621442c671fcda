"""Obstacles as a side: curved, of any kind, and moving."""

from dataclasses import replace

import numpy as np
import pytest
from numpy import cos, exp, hypot, log, pi, sin, sqrt
from scipy.optimize import brentq
from scipy.special import ndtr

from pde_nn import Flux, Grid, Point, solve, steady_state
from pde_nn import TransportEquation as Equation
from pde_nn.solvers import Formula
from tests.solvers.problems import quiet_solve, random_flow, unrefined
from tests.solvers.test_schemes import fitted_order

WALLS = "left", "right", "bottom", "top"
DISC = "hypot(x, y) < 0.41"


def plane(cells, walls, surface, obstacles):
    sides = dict.fromkeys(WALLS, walls) | {"obstacles": surface}
    return Grid((-1, 1), (-1, 1), cells, sides, obstacles)


def miss(u, grid, answer, t=0.0):
    exact = Formula(answer)(grid.mesh(), t)[0]
    return np.abs(u - exact)[~grid.at(t).blocked].max()


@pytest.mark.parametrize(
    ("answer", "surface"),
    [
        ("x * (1 + 0.41^2 / (x^2 + y^2 + 1e-12))", "reflecting"),
        ("exp(x) * sin(y)", "exp(x) * sin(y)"),
        (
            "log(hypot(x, y) + 1e-12) + x",
            Flux("-(1 + x) / 0.41", exchange=3, outside="log(.41) + x"),
        ),
    ],
)
def test_a_curved_surface_is_of_second_order(answer, surface):
    equation, sizes = Equation(diffusivity=1, initial=answer, end_time=0.05), (48, 96, 192)
    grids = [plane(n, answer, surface, DISC) for n in sizes]
    errors = [miss(unrefined(equation, grid), grid, answer) for grid in grids]
    assert fitted_order(sizes, errors) > 1.7
    assert errors[-1] < 1e-3


def test_a_sphere_takes_up_heat_through_its_surface():
    surface = {"obstacles": Flux(exchange=2, outside=1)}
    grid = Grid((-1, 1), (-1, 1), 20, surface, "x^2 + y^2 + z^2 > 1", z_range=(-1, 1))
    solution = solve(Equation(diffusivity=1, initial=0, end_time=0.1), grid)
    roots = [brentq(lambda z: z * cos(z) + sin(z), k * pi + 1e-6, (k + 1) * pi) for k in range(9)]
    z, radius = np.array(roots), np.linalg.norm(grid.mesh(), axis=0)[~grid.blocked, None]
    terms = 4 * (sin(z) - z * cos(z)) / (2 * z - sin(2 * z)) * exp(-0.1 * z**2)
    exact = 1 - (terms * np.sinc(z * radius / pi)).sum(1)
    np.testing.assert_allclose(solution.u[~grid.blocked], exact, atol=0.003)
    taken = 4 * pi * (1 / 3 - (terms * (sin(z) - z * cos(z)) / z**3).sum())
    assert solution.mass == pytest.approx(taken, rel=0.005)


def test_two_obstacles_may_be_of_two_kinds():
    surface = {"hypot(x, y) < 0.5": 1, "hypot(x, y) > 0.5": Flux(exchange=2)}
    grid = plane(40, "reflecting", surface, "not 0.2 < hypot(x, y) < 0.9")
    solution = steady_state(Equation(diffusivity=1, density=0), grid)
    slope = 1 / (log(0.9 / 0.2) + 1 / 1.8)
    assert miss(solution.u, grid, f"1 - {slope} * log(hypot(x, y) / 0.2)") < 0.003


def test_a_rectangle_need_not_lie_on_the_faces():
    grid = Grid((0, 1.3), (0, 1.2), 26, obstacles="not (0.11 < x < 1.11 and 0.07 < y < 1.07)")
    wave = "cos(pi*(x - 0.11)) * cos(pi*(y - 0.07))"
    solution = solve(Equation(diffusivity=0.05, initial=wave), grid)
    assert miss(solution.u, grid, f"exp(-0.1*pi^2) * {wave}") < 0.002


@pytest.mark.parametrize("obstacles", [DISC, "hypot(x - t/2, y) < 0.3", "t > 0.5 and abs(x) < 0.3"])
@pytest.mark.parametrize("seed", range(2))
def test_mass_is_kept_among_cut_cells(seed, obstacles):
    grid = Grid((-1, 1), (-1, 1), 16, ("reflecting", "periodic"), obstacles)
    equation = Equation(random_flow(seed), 0.4, density=Point((-0.7, 0.2), mass=3))
    solution = quiet_solve(equation, grid)
    assert solution.mass == pytest.approx(3, rel=2e-3)
    assert solution.u.min() == solution.u[solution.grid.blocked].max() == 0


@pytest.mark.parametrize("fence", ["abs(x + 0.4*y - 0.1) < 1e-6", "abs(hypot(x, y) - 0.5) < 0.01"])
def test_nothing_crosses_a_thin_fence(fence):
    grid = Grid((-1, 1), (-1, 1), 20, "reflecting", fence)
    u = quiet_solve(Equation(diffusivity=1, density=Point((-0.1, 0.05))), grid).u
    assert u[9, 10] > 0.4
    assert not u[17:].any()


def test_a_speck_between_the_centres_absorbs():
    grid = plane(16, 1, 0, "hypot(x - 0.013, y - 0.021) < 0.004")
    with pytest.warns(UserWarning, match="budget"):
        solution = steady_state(Equation(diffusivity=1, initial=0), grid, effort=0.01)
    assert solution([[0.2, 0]]) < 0.8


def test_a_bound_that_closes_in_absorbs_as_its_image_says():
    grid = Grid((-3, 1), 64, {"obstacles": 0}, "x > 1 - t/2")
    solution = solve(Equation(sigma=1, density=Point(0)), grid, times=[0.5, 1])
    answer = "(exp(-x^2 / 2) - e * exp(-(x - 2)^2 / 2)) / sqrt(2*pi)"
    assert miss(solution.u, grid, answer, 1.0) < 1e-3
    t = solution.times
    gone = ndtr((t / 2 - 1) / sqrt(t)) + np.e * ndtr(-(1 + t / 2) / sqrt(t))
    np.testing.assert_allclose(solution.absorbed["obstacles"], gone, atol=1e-3)
    assert solution([0.6], t=0.5) > 0 == solution([0.6])


def test_a_piston_pushes_mass_ahead_of_it():
    solution = solve(Equation(sigma=1, density="exp(-x)"), Grid((0, 4), 64, obstacles="x < t/2"))
    assert miss(solution.u, solution.grid, "exp(0.5 - x)", 1.0) < 0.005


def test_a_flow_may_be_undefined_inside_an_obstacle():
    def sigma(x, y):
        return np.where(hypot(x, y) < 0.41, np.nan, 1.0)

    grid = Grid((-1, 1), (-1, 1), 24, "reflecting", DISC)
    solution = steady_state(Equation((0.5, 0), sigma, density=1), grid)
    ratio = (solution.u / exp(grid.mesh()[0]))[~grid.blocked]
    np.testing.assert_allclose(ratio, ratio.mean(), rtol=1e-3)


def test_each_snapshot_is_drawn_with_its_own_obstacles():
    grid = Grid((-1, 1), (-1, 1), 16, "reflecting", "hypot(x - t + 0.5, y) < 0.3")
    figure = quiet_solve(Equation(sigma=1, initial="x"), grid, times=2).plot(t=[0, 1])
    land = [ax.images[-1].get_array()[..., 3].T > 0 for ax in figure.axes[:2]]
    np.testing.assert_array_equal(land, [grid.at(0).blocked, grid.at(1).blocked])


def test_a_named_scheme_says_what_it_does_not_take():
    with pytest.raises(ValueError, match=r"upwind scheme takes no Flux.*Leave scheme"):
        solve(Equation(sigma=1, initial=1), plane(8, 0, 0, DISC), "upwind")


def test_a_grid_keeps_its_surface_when_it_is_changed():
    grid = plane(8, 1, 0, DISC)
    assert replace(grid, shape=16) == plane(16, 1, 0, DISC) != plane(16, 1, "reflecting", DISC)
    assert plane(8, 1, 0, "x > 0.5 + t") != plane(8, 1, 0, "x > 0.5")


def test_a_measured_mask_goes_on_beyond_an_open_window():
    xarray = pytest.importorskip("xarray")
    x = np.arange(-31.5, 32) / 16
    grid = Grid((-0.5, 0.5), 16, obstacles=xarray.DataArray(abs(x) > 1, {"x": x}))
    solution = steady_state(Equation(sigma=1, density="abs(x) < 0.5"), grid, pad=1)
    np.testing.assert_allclose(solution.u, 0.5, rtol=1e-6)


def test_a_slit_narrower_than_a_cell_lets_its_flux_through():
    sides = dict.fromkeys(WALLS, "reflecting") | {"left": 1, "right": 0}
    grid = Grid((0, 1), (0, 1), 32, sides, "abs(x - 0.5) < 0.1 and abs(y - 0.41) > 0.005")
    flux = steady_state(Equation(diffusivity=1, density=0), grid).absorbed["right"]
    # In series: the slit, the two halves of the box, and the narrowing on both sides of it.
    resistance = 0.2 / 0.01 + 0.8 + 2 / pi * log(1 / (0.005 * pi * sin(0.41 * pi)))
    assert flux == pytest.approx(1 / resistance, rel=0.03)


def test_a_fin_thinner_than_a_cell_conducts():
    sides = dict.fromkeys(WALLS, "reflecting") | {"left": 100}
    grid = Grid((0, 1), (-0.5, 0.5), 32, sides, "abs(y - 0.013) > 0.01")
    fin = solve(Equation(diffusivity=1, initial=20, end_time=0.5), grid)
    first_mode = 100 - 320 / pi * sin(pi * grid.x / 2) * exp(-(pi**2) / 8)
    np.testing.assert_allclose(fin.u[~grid.blocked], first_mode, atol=0.2)


def test_a_flux_through_a_narrow_part_of_a_surface_is_kept():
    grid = plane(32, "reflecting", Flux("abs(y) < 0.01 and x > 0"), DISC)
    fed = quiet_solve(Equation(diffusivity=1, density=0, end_time=0.1), grid, rtol=0.1)
    assert fed.mass == pytest.approx(0.002, rel=0.05)


def test_the_wait_for_a_narrow_escape():
    grid = Grid(
        (-1.1, 1.1),
        (-1.1, 1.1),
        48,
        {"obstacles": {"abs(atan2(y, x)) < 0.1": 0}},
        "hypot(x, y) > 1",
    )
    wait = steady_state(Equation(diffusivity=1, terminal=0, source=1), grid)
    assert wait([[0, 0]]) == pytest.approx(0.25 - log(sin(0.05)), rel=0.02)


def test_a_part_may_be_named_by_its_obstacles_own_formula():
    inner, outer = "hypot(x, y) < 0.2", "hypot(x, y) > 0.95"
    grid = Grid((-1, 1), (-1, 1), 48, {"obstacles": {inner: 1, outer: 0}}, f"{inner} or {outer}")
    ring = steady_state(Equation(diffusivity=1, initial=0), grid)
    assert miss(ring.u, grid, "log(hypot(x, y) / 0.95) / log(0.2 / 0.95)") < 0.01
