"""The schemes and steps that a lesson breaks on purpose."""

import numpy as np
import pytest
from numpy import cos, exp, pi, sin
from scipy.special import erf

from pde_nn import Grid, TransportEquation, solve
from tests.solvers.problems import DISC, error, quiet_solve, square, torus
from tests.solvers.test_schemes import fitted_order


@pytest.mark.parametrize(
    ("scheme", "gain"),
    [
        ("lax-wendroff", lambda nu, k: 1 - 1j * nu * sin(k) - nu**2 * (1 - cos(k))),
        ("euler-central", lambda nu, k: 1 - 1j * nu * sin(k)),
    ],
)
@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_wave_grows_by_the_textbook_factor_past_the_limit(scheme, gain, device):
    grid = torus((16, 4))
    h = grid.spacing[0]
    equation = TransportEquation((1, 0), initial="cos(5*x)", end_time=(6 * 1.1 + 0.3) * h)
    with pytest.warns(UserWarning, match="past the .* limit of 0.393"):
        solution = solve(equation, grid, scheme, dt=1.1 * h, unstable=True, device=device)
    total = gain(1.1, 5 * h) ** 6 * gain(0.3, 5 * h)
    np.testing.assert_allclose(solution.u, (total * exp(5j * grid.mesh()[0])).real, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("velocity", ["-y, x", "-3*t^2*y, 3*t^2*x"])
def test_lax_wendroff_is_of_second_order_in_a_turning_flow(velocity):
    def exact(x, y):
        return sin(2 * (x * cos(1) - y * sin(1)))

    equation, sizes = TransportEquation(velocity, terminal="sin(2*x)"), (24, 36, 54)
    errors = [error(solve(equation, square(n), "lax-wendroff"), exact) for n in sizes]
    assert fitted_order(sizes, errors) == pytest.approx(2, abs=0.2)


def test_lax_wendroff_is_of_second_order_where_the_flow_converges_and_diffuses():
    equation = TransportEquation("sin(x + y), cos(x - y + t)", 0.3, terminal="sin(x) * cos(y)")
    sizes, errors = (32, 48, 72), []
    for n in sizes:
        rough, fine = (solve(equation, torus(n), name).u for name in ("lax-wendroff", "central"))
        errors.append(np.abs(rough - fine).mean())
    assert fitted_order(sizes, errors) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(("velocity", "end_time"), [((1, 0), 1), ("-y, x", 2 * pi), ((1, 0), 100)])
def test_euler_central_blows_up_visibly_but_finitely_without_sigma(velocity, end_time):
    equation = TransportEquation(velocity, terminal=DISC, end_time=end_time)
    with pytest.warns(UserWarning, match="euler-central scheme is unstable") as caught:
        u = solve(equation, square(32, "periodic"), "euler-central").u
    assert len(caught) == 1
    assert 10 < np.abs(u).max() < 1e100


def test_euler_central_converges_with_enough_sigma():
    equation, sizes = TransportEquation((1, 0), 0.3, terminal="sin(x)"), (128, 256, 512)
    errors = [
        error(
            solve(equation, torus((n, 4)), "euler-central"), lambda x, y: exp(-0.045) * sin(x + 1)
        )
        for n in sizes
    ]
    assert errors[-1] < 2e-3
    assert fitted_order(sizes, errors) > 1


def test_euler_central_keeps_the_textbook_limit_for_heat_between_held_edges():
    grid = Grid((0, 1), (0, 1), (20, 4), (0, "periodic"))
    equation = TransportEquation(sigma=(2**0.5, 0), initial="x < 0.5", end_time=0.25)
    below = solve(equation, grid, "euler-central", dt=0.45 / 400, unstable=True)
    assert error(below, lambda x, y: 2 / pi * exp(-(pi**2) / 4) * sin(pi * x)) < 1e-3
    with pytest.warns(UserWarning, match="limit of 0.00125"):
        above = solve(equation, grid, "euler-central", dt=0.55 / 400, unstable=True)
    assert np.abs(above.u).max() > 1e6


@pytest.mark.parametrize("scheme", ["upwind", "lax-wendroff", "central", "weno5"])
@pytest.mark.parametrize("velocity", [(1, 0), "1 + t/1000, 0"])
def test_an_unstable_step_is_taken_only_on_request_and_keeps_its_snapshots(scheme, velocity):
    equation = TransportEquation(velocity, initial=DISC, end_time=150)
    grid = square(16, "periodic")
    with pytest.raises(ValueError, match=r"dt=0.5 is unstable.*lower it.*unstable=True"):
        solve(equation, grid, scheme, dt=0.5)
    with pytest.warns(UserWarning, match="past the"), pytest.warns(UserWarning, match="overflowed"):
        solution = solve(equation, grid, scheme, dt=0.5, unstable=True, times=[2])
    assert solution.steps == 300
    assert 10 < np.abs(solution.snapshots).max() < np.inf
    assert not np.isfinite(solution.u).all()


def heun(z):
    return 1 + z + z**2 / 2


@pytest.mark.parametrize(
    ("scheme", "gain"),
    [
        ("upwind", lambda nu, k: heun(-nu * (1 - exp(-1j * k)))),
        ("lax-wendroff", lambda nu, k: 1 - 1j * nu * sin(k) - nu**2 * (1 - cos(k))),
        ("euler-central", lambda nu, k: 1 - 1j * nu * sin(k)),
    ],
)
@pytest.mark.parametrize("form", ["initial", "density"])
def test_a_wave_on_a_line_changes_by_the_textbook_factor(form, scheme, gain):
    grid = Grid((0, 2 * pi), shape=16, boundary="periodic")
    (h,) = grid.spacing
    equation = TransportEquation(1, end_time=8 * 0.6 * h, **{form: "2 + cos(3*x)"})
    solution = quiet_solve(equation, grid, scheme, dt=0.6 * h)
    assert error(solution, lambda x: 2 + (gain(0.6, 3 * h) ** 8 * exp(3j * x)).real) < 1e-12


@pytest.mark.parametrize(("scheme", "order"), [("upwind", 1), ("lax-wendroff", 2), ("weno5", 4)])
def test_a_density_on_a_line_is_squeezed_at_the_scheme_s_order_and_keeps_its_mass(scheme, order):
    equation, sizes = TransportEquation("sin(x)", density=1, end_time=0.5), (32, 64, 128)
    grids = [Grid((0, 2 * pi), shape=n, boundary="periodic") for n in sizes]
    solutions = [solve(equation, grid, scheme, dt=0.25 / grid.shape[0]) for grid in grids]
    errors = [
        error(each, lambda x: 1 / (np.cosh(0.5) + np.sinh(0.5) * cos(x))) for each in solutions
    ]
    assert fitted_order(sizes, errors) == pytest.approx(order, rel=0.15)
    assert [each.mass for each in solutions] == pytest.approx([2 * pi] * 3, rel=1e-14)


@pytest.mark.parametrize("form", ["initial", "density"])
def test_a_square_wave_is_smeared_or_rings_or_blows_up(form):
    equation = TransportEquation(1, **{form: "0.25 < x < 0.75"})
    grid = Grid((0, 1), shape=200, boundary="periodic")
    fronts = (erf((grid.x + shift) / 0.1) for shift in (-0.25, -0.75))  # a diffusivity of h / 2
    np.testing.assert_allclose(
        solve(equation, grid, "upwind").u, np.subtract(*fronts) / 2, atol=0.03
    )
    assert 1.1 < solve(equation, grid, "lax-wendroff").u.max() < 1.3
    with pytest.warns(UserWarning, match="euler-central scheme is unstable"):
        assert solve(equation, grid, "euler-central").u.max() > 1e6
