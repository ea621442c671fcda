import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy import cos, exp, pi, sin

from pde_nn import Grid, Solution, TransportEquation, solve, sweep
from tests.solvers.problems import error, square, torus, turned_ridge

STORED = Path(__file__).with_name("solution-v1.npz")


def unmoved(terminal, grid):
    return solve(TransportEquation(terminal=terminal), grid)


def small_solution(**options):
    equation = TransportEquation("1, x", 0.5, initial="sin(pi*x), y", labels=["wave", "$5 é"])
    return solve(equation, square((6, 4), ("periodic", 0.25)), times=[0.5], rtol=0.1, **options)


def test_points_are_interpolated_right_up_to_the_edge():
    points = np.vstack([np.random.default_rng(0).uniform(-1, 1, (500, 2)), [[1, 1], [-1, 1]]])
    values = unmoved("sin(2*x) * cos(y)", square(64))(points)
    np.testing.assert_allclose(values, sin(2 * points[:, 0]) * cos(points[:, 1]), atol=1e-4)


def test_interpolation_wraps_round_and_does_not_overshoot():
    assert unmoved("sin(x)", torus(64))([[-20.0, 9.0]]) == pytest.approx(sin(-20), abs=1e-5)
    points = np.random.default_rng(0).uniform(-1, 1, (5000, 2))
    values = unmoved("hypot(x - 0.7, y) < 0.28", square(24))(points)
    assert (values.min(), values.max()) == (0, 1)


@pytest.mark.parametrize(
    ("points", "message"),
    [([[1.5, 0]], "outside the grid"), ([[0, np.nan]], "not finite"), ([1, 2, 3], r"\(n, 2\)")],
)
def test_a_bad_point_is_refused(points, message):
    with pytest.raises(ValueError, match=message):
        unmoved("x", square(8))(points)


@pytest.mark.parametrize(("scheme", "most"), [("upwind", 3), ("weno5", 10)])
def test_the_error_estimate_covers_the_true_error_without_being_vague(scheme, most):
    equation = TransportEquation("-y, x", terminal="exp(-x^2)")
    solution = solve(equation, square((64, 50)), scheme, estimate_error=True)
    assert 1 <= solution.error / error(solution, turned_ridge(0)) <= most
    assert solve(equation, square(16), scheme).error is None


@pytest.mark.parametrize(("sigma", "dt"), [(2, None), (2, 1 / 40), (1, 1 / 32), (0, 1 / 40)])
def test_the_error_estimate_counts_the_time_steps(sigma, dt):
    equation = TransportEquation((1, 0), sigma, terminal="sin(x)")
    solution = solve(equation, torus((64, 16)), "central", dt=dt, estimate_error=True)
    true = error(solution, lambda x, y: exp(-(sigma**2) / 2) * sin(x + 1))
    assert 0.99 * true < solution.error < 3 * true


@pytest.mark.parametrize("sigma", [0, 0.01, 1])
def test_waves_that_every_coarse_mesh_wipes_out_are_kept_unless_sigma_does_so_too(sigma):
    equation = TransportEquation(6, sigma, density="1 + sin(16*x)")
    solution = solve(equation, Grid((0, 2 * pi), 96, "periodic"))
    assert error(solution, lambda x: 1 + exp(-128 * sigma**2) * sin(16 * (x - 6))) < 0.02


def test_a_named_scheme_that_wipes_them_out_measures_that():
    equation = TransportEquation((6, 0), terminal="sin(16*x)")
    lost = solve(equation, torus((48, 4)), "weno5", estimate_error=True)
    assert 0.5 < lost.error == pytest.approx(error(lost, lambda x, y: sin(16 * (x + 6))))


def test_the_error_of_array_data_is_estimated_too():
    x, y = torus(48).mesh()
    equation = TransportEquation((1, 0), 0.3, terminal=sin(3 * x) * cos(y))
    solution = solve(equation, torus(48), "weno5", estimate_error=True)
    assert (
        1
        <= solution.error / error(solution, lambda x, y: exp(-0.45) * sin(3 * x + 3) * cos(y))
        <= 20
    )


@pytest.mark.parametrize("boundary", ["periodic", "reflecting"])
def test_smoothness_matches_that_of_a_single_wave(boundary):
    measures = unmoved("2 * cos(3*x)", Grid((0, 2 * pi), (0, 2 * pi), 256, boundary)).smoothness()
    assert measures.max_gradient == pytest.approx(6, rel=2e-3)
    assert measures.total_variation == pytest.approx(24 * 2 * pi, rel=2e-3)
    assert measures.mean_wavenumber == pytest.approx(3)
    assert measures.wavenumbers[measures.spectrum.argmax()] == pytest.approx(3)
    assert measures.spectrum.sum() == pytest.approx(2)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_sweep_is_each_solve_in_order_and_gets_smoother(threads):
    equation = TransportEquation((1, 0), 7, terminal="sin(3*x) * cos(y)")
    sigmas = [0, (0.3, 0.1), "0.6 + 0.1*sin(y)"]
    results = sweep(equation, torus(32), sigmas, threads=threads, scheme="central")
    assert results.names == ("σ = 0", "σ = (0.3, 0.1)", "σ = 0.6 + 0.1*sin(y)")
    for sigma, solution in zip(sigmas, results, strict=True):
        alone = solve(dataclasses.replace(equation, sigma=sigma), torus(32), "central")
        np.testing.assert_array_equal(solution.u, alone.u)
    assert np.all(np.diff([measures.total_variation for measures in results.smoothness()]) < 0)


def test_a_sweep_names_the_sigma_that_a_warning_or_an_error_is_about():
    equation = TransportEquation((1, 0), terminal="sin(x)")
    with pytest.warns(UserWarning, match="With tiny: The euler-central"):
        sweep(equation, torus(32), {"ample": 1, "tiny": 0.01}, scheme="euler-central", threads=2)
    with pytest.raises(ValueError, match="sigma is nan"):
        sweep(equation, torus(32), [0, "sqrt(-x)"], threads=2)


def assert_same(first, second):
    for field in dataclasses.fields(Solution):
        a, b = getattr(first, field.name), getattr(second, field.name)
        if hasattr(a, "dtype"):
            np.testing.assert_allclose(a, b, atol=1e-12)
        else:
            assert a == b


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_solution_survives_saving_and_opens_in_plain_numpy(device, tmp_path):
    solution, path = small_solution(device=device), tmp_path / "new" / "u.npz"
    solution.save(path)
    assert_same(Solution.load(path), solution)
    assert_same(pickle.loads(pickle.dumps(solution)), solution)
    with np.load(path) as stored:
        plain = dict(stored)
    assert plain["format_version"] == 3
    np.testing.assert_array_equal(plain["u"], solution.u)
    np.testing.assert_array_equal(plain["x"], solution.grid.x)


def test_a_stored_file_of_version_1_still_loads():
    solution = Solution.load(STORED)
    assert solution.grid == square((6, 4), ("periodic", 0.25))
    assert (solution.labels, solution.t, solution.times.tolist()) == (("wave", "$5 é"), 1, [0.5])
    with np.load(STORED) as stored:
        np.testing.assert_array_equal(solution.u, stored["u"])
        np.testing.assert_array_equal(solution.snapshots, stored["snapshots"])
    np.testing.assert_allclose(solution.velocity[1], solution.grid.mesh()[0])


def test_saving_never_overwrites_unasked(tmp_path):
    path = tmp_path / "u.npz"
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        small_solution().save(path)
    assert path.read_text() == "mine"
    small_solution().save(path, overwrite=True)
    assert [file.name for file in tmp_path.iterdir()] == ["u.npz"]


def test_a_foreign_damaged_or_newer_file_is_refused(tmp_path):
    np.savez(tmp_path / "foreign.npz", u=[1])
    np.savez(tmp_path / "newer.npz", format_version=4)
    (tmp_path / "cut.npz").write_bytes(STORED.read_bytes()[:900])
    for name, message in [("foreign", "not a saved"), ("cut", "damaged"), ("newer", "version 4")]:
        with pytest.raises(ValueError, match=message):
            Solution.load(tmp_path / f"{name}.npz")
