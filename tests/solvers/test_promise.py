"""The solver refines by itself, within a budget, in any number of dimensions and any units."""

import numpy as np
import pytest
import torch
from numpy import cos, exp, pi, sin
from scipy.special import erf

from pde_nn import Grid, Solution, solve, steady_state
from pde_nn import TransportEquation as Equation
from tests.solvers.problems import error, square

NARROW = Equation("1 + sin(pi*x) / 2", 0.02, density="exp(-200 * x^2)")


def box(cells, boundary="open", obstacles=None):
    return Grid((0, 2), (0, 2), cells, boundary, obstacles, z_range=(0, 2))


def test_a_coarse_grid_only_says_where_to_read():
    equation = Equation(1, 0.05, terminal="sin(8*pi*x)")
    solution = solve(equation, Grid((-1, 1), 7, "periodic"), "unsplit")
    assert error(solution, lambda x: exp(-0.08 * pi**2) * sin(8 * pi * x)) < solution.error < 0.01


@pytest.mark.parametrize("rtol", [1e-3, 1e-5])
def test_rtol_tightens_the_error_in_space(rtol):
    equation = Equation(0.5, 0.2, density="x > 0", decay=1)
    solution = solve(equation, Grid((-1, 1), 16), rtol=rtol)
    found = error(solution, lambda x: (1 + erf((x - 0.5) / 0.08**0.5)) / 2 / np.e)
    assert found < solution.error < rtol * np.ptp(solution.u)


@pytest.mark.parametrize("find", [solve, steady_state])
def test_one_warning_gives_the_error_when_the_budget_runs_out(find):
    equation = Equation(1, 0.02, density=0, source="exp(-200 * x^2)", decay=3)
    grid = Grid((-1, 1), 24, "periodic")
    with pytest.warns(UserWarning, match=r"error of about [\d.]+% .* 1% was .*effort=") as caught:
        rough = find(equation, grid, effort=1e-9)
    fine = find(equation, grid, rtol=1e-4)
    assert len(caught) == 1
    assert 0.01 * np.ptp(fine.u) < np.abs(rough.u - fine.u).max() < 3 * rough.error


def test_a_long_run_ends_in_the_steady_state():
    cloud = Equation("-x, -y", 1, density="exp(-(x - 1)^2 - y^2) / pi", end_time=50)
    solution = solve(cloud, Grid((-3, 3), (-3, 3), 32, "reflecting"))
    assert error(solution, lambda x, y: exp(-x * x - y * y) / pi) < 1e-3


def test_a_front_is_resolved_where_that_is_cheap():
    values = solve(Equation(0.3, 0.01, initial="x > 0.02"), Grid((-1, 1), 33), "unsplit")
    assert error(values, lambda x: (1 + erf((x - 0.32) / 2e-4**0.5)) / 2) < 0.01


def test_a_density_finer_than_a_cell_keeps_its_mass():
    solution = solve(NARROW, Grid((-1, 1), 12, "periodic"))
    assert solution.mass == pytest.approx((pi / 200) ** 0.5, rel=1e-3)
    assert solution.u.min() >= 0


@pytest.mark.parametrize("find", [solve, steady_state])
def test_results_do_not_depend_on_units(find):
    def answer(length, time, size):
        x, y = f"(x / {length})", f"(y / {length})"
        equation = Equation(
            f"{length / time} * (1 - {y}), {length / time} * {x}",
            f"{length / time**0.5} * (0.3 + 0.2 * ({x} > 0.13))",
            density=f"{size} * (hypot({x}, {y}) < 0.4)",
            end_time=time,
        )
        return find(
            equation, Grid((-length, length), (-length, length), 20, "reflecting"), rtol=0.1
        )

    np.testing.assert_allclose(answer(1e-7, 1e5, 1e12).u / 1e12, answer(1, 1, 1).u, atol=2e-4)


@pytest.mark.parametrize("scheme", ["auto", "unsplit", "semi-lagrangian", "central"])
def test_a_wave_in_a_box_drifts_and_fades(scheme):
    equation = Equation((1, 0.5, -0.25), (0.3, 0.2, 0.1), terminal="sin(pi * (x + y + z))")
    solution = solve(equation, box((16, 18, 20), "periodic"), scheme)
    assert error(solution, lambda x, y, z: exp(-0.07 * pi**2) * sin(pi * (x + y + z + 1.25))) < 3e-3


def test_correlated_noise_in_a_box_adds_its_covariance():
    matrix = np.array([[0.3, 0, 0], [0.1, 0.2, 0], [-0.2, 0.1, 0.2]])
    solution = solve(Equation(sigma=matrix, terminal="x*z + y*z", end_time=0.5), box(10))
    added = (matrix @ matrix.T)[2, :2].sum() / 2
    assert error(solution, lambda x, y, z: x * z + y * z + added) < 1e-3


def test_a_steady_box_is_harmonic():
    held = "exp(x) * cos(0.6*y) * cos(0.8*z)"
    solution = steady_state(Equation(sigma=1, initial=0), box(10, held))
    assert error(solution, lambda x, y, z: exp(x) * cos(0.6 * y) * cos(0.8 * z)) < 0.05


def test_a_box_is_stored_read_at_points_and_differentiable(tmp_path):
    sigma = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    solution = solve(Equation(sigma=sigma, terminal="cos(pi*z)"), box(12, "reflecting"))
    solution([1.0, 1.0, 0.25]).backward()
    expected = exp(-(pi**2) / 8) * cos(pi / 4)
    assert sigma.grad.item() == pytest.approx(-0.5 * pi**2 * expected, rel=0.01)
    solution.save(tmp_path / "u.npz")
    assert Solution.load(tmp_path / "u.npz")([1, 1, 0.25]) == pytest.approx(expected, rel=0.01)
    assert solution.to_xarray().u.dims == ("x", "y", "z")


def test_a_box_is_drawn_in_slices():
    solution = solve(Equation(terminal="x + 10*y + 100*z"), box((4, 5, 10)), times=2)
    x, y, z = solution.grid.mesh()
    middle = solution.plot().axes[0]
    assert (middle.get_xlabel(), middle.get_ylabel(), middle.get_title()) == ("x", "y", "z = 0.9")
    first, second, _ = solution.plot(y=[0.2, 1.9]).axes
    assert (first.get_ylabel(), second.get_title()) == ("z", "y = 1.8")
    np.testing.assert_allclose(second.images[0].get_array().T, (x + 10 * y + 100 * z)[:, 4])
    assert solution.animate(x=1).gif.startswith(b"GIF")
    with pytest.raises(ValueError, match=r"z=3.*from 0 to 2"):
        solution.plot(z=3)
    with pytest.raises(ValueError, match=r"slices a box.*a plane"):
        solve(Equation(terminal=1), square(4)).plot(z=0)
