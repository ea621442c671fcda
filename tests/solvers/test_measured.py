"""Arrays with a time axis, and xarray objects, as coefficients."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy import cos, pi, sin

from pde_nn import Grid, Solution, TransportEquation, feynman_kac, solve, steady_state, sweep

TORUS = Grid((0, 2 * pi), (0, 2 * pi), (20, 16), "periodic")
BOX = Grid((0, 1), (0, 2), (8, 6), "reflecting")
LINE = Grid((0, 2 * pi), shape=32, boundary="periodic")
X, Y = TORUS.mesh()
DAY = 86400


def in_time(values, grid=TORUS):
    return np.multiply.outer(values, np.ones(grid.shape))


def labelled(function, **coords):
    places = np.meshgrid(*coords.values(), indexing="ij")
    return xr.DataArray(function(*places), coords, tuple(coords))


def plane_field(x=(0, 0.3, 0.7, 1), y=(0, 1, 2)):
    return labelled(lambda x, y: 1 + x + 2 * y, x=np.array(x), y=np.array(y))


def as_read(field, grid):
    return solve(TransportEquation(initial=field), grid, times=[0]).snapshots[0]


# Straight lines through these move a path by 0.75 and by -0.25.
U, V = in_time([0, 1.5, 0]), in_time([1, 0, -2])
PAIRS = {
    "pair": (U, V),
    "time first": np.stack([U, V], 1),
    "time second": np.stack([U, V]),
    "beside a formula": (U, "-0.5*t"),
    "two frames": (in_time([0, 1.5]), in_time([0, -0.5])),
}


@pytest.mark.parametrize("velocity", PAIRS.values(), ids=PAIRS)
def test_a_velocity_runs_straight_between_its_frames(velocity):
    u = solve(TransportEquation(velocity, initial="sin(x) * cos(y)"), TORUS).u
    np.testing.assert_allclose(u, sin(X - 0.75) * cos(Y + 0.25), atol=2e-3)


def test_frames_keep_their_times_when_solving_backward():
    equation = TransportEquation(in_time([0, 0, 2], LINE), terminal="sin(x)", end_time=2)
    solution = solve(equation, LINE, times=[1])
    np.testing.assert_allclose([solution.u, *solution.snapshots], [sin(LINE.x + 1)] * 2, atol=1e-3)


def test_sigma_source_and_decay_take_a_time_axis():
    sigma, decay = in_time([0, 1, 0], LINE), in_time([2, 0], LINE)
    u = solve(TransportEquation(0, sigma, initial="sin(x)", decay=decay), LINE).u
    np.testing.assert_allclose(u, sin(LINE.x) * np.exp(-1 / 6 - 1), atol=1e-4)
    source = in_time([1, 0, 3], LINE)
    np.testing.assert_allclose(solve(TransportEquation(initial=0, source=source), LINE).u, 1)
    each = solve(TransportEquation(initial=lambda x: [0 * x] * 3, source=source), LINE)
    np.testing.assert_allclose(each.u, source, atol=1e-9)


def test_a_matrix_takes_a_time_axis():
    g = in_time(np.multiply.outer([0, 1, 0], [[1, 0], [-0.8, 0.6]]))
    u = solve(TransportEquation(sigma=g, terminal="sin(x + y)"), TORUS).u
    np.testing.assert_allclose(u, sin(X + Y) * np.exp(-0.4 / 6), atol=2e-3)


def test_each_frame_gets_its_gradient():
    frames = torch.full((3, 32), 0.5, dtype=torch.float64, requires_grad=True)
    solve(TransportEquation(frames, initial="sin(x)"), LINE).u[0].backward()
    expected = -cos(LINE.x[0] - 0.5) * np.array([0.25, 0.5, 0.25])
    np.testing.assert_allclose(frames.grad.sum(1), expected, atol=2e-3)


def test_held_values_take_a_time_axis(tmp_path):
    """u = x² + t."""
    ends = np.linspace(0, 1, 3), labelled(lambda t: 1 + t, t=[0, 1])
    line = Grid((0, 1), shape=16, boundary=ends)
    solution = solve(TransportEquation(0, 1, initial="x**2"), line)
    np.testing.assert_allclose(solution.u, line.x**2 + 1, atol=2e-3)
    solution.save(tmp_path / "u.npz")
    assert [end.value for end in Solution.load(tmp_path / "u.npz").grid.boundary[0]] == [1, 2]


def test_one_field_can_hold_every_side():
    grid = Grid((0, 1), (0, 2), (8, 6), plane_field())
    x, y = grid.mesh()
    u = steady_state(TransportEquation(sigma=1, initial=0), grid).u
    np.testing.assert_allclose(u, 1 + x + 2 * y, atol=1e-8)


@pytest.mark.parametrize(
    "reshaped",
    [
        lambda f: f.T,
        lambda f: f.isel(x=[2, 0, 3, 1], y=[2, 1, 0]),
        lambda f: f.rename(x="Longitude", y="lat").expand_dims(level=[850], time=[5]),
        lambda f: f.swap_dims(x="i", y="j").to_dataset(name="tracer"),
        lambda f: f.assign_coords(x=f.x.assign_attrs(axis="X")).rename(x="along"),
    ],
)
def test_coordinates_may_run_any_way(reshaped):
    x, y = BOX.mesh()
    np.testing.assert_allclose(as_read(reshaped(plane_field()), BOX), 1 + x + 2 * y)


def test_uneven_nodes_are_interpolated_to_fourth_order():
    line = Grid((0, 1), shape=200, boundary="reflecting")
    fields = [labelled(np.exp, x=np.sinh(np.linspace(0, 0.89, n))) for n in (10, 20)]
    coarse, fine = (np.abs(as_read(field, line) - np.exp(line.x)).max() for field in fields)
    assert fine < coarse / 16 < 1e-5


@pytest.mark.parametrize(
    ("lon", "window"),
    [
        (np.arange(0, 360, 10), (-180, 180)),
        (np.arange(-180, 181, 10), (0, 360)),
        (np.r_[0:50:10, 320:360:10], (-30, 30)),
        (np.arange(200, 300, 10), (-150, -90)),
    ],
)
def test_longitudes_go_round(lon, window):
    line = Grid(window, shape=24, boundary="reflecting")
    field = labelled(lambda lon: sin(np.radians(lon)), lon=lon)
    np.testing.assert_allclose(as_read(field, line), sin(np.radians(line.x)), atol=1e-4)


def gusts():
    dates = np.datetime64("2020-02-28") + np.array([3, 1, 0])
    places = {"time": dates, "lat": [7, 3, 0], "lon": [0, 7]}
    u, v = (np.multiply.outer(each, np.ones((3, 2))) / DAY for each in ([-1, 1, 0], [0.25] * 3))
    return xr.Dataset({"v10": (tuple(places), v), "u10": (tuple(places), u)}, places)


def test_dates_count_in_seconds_on_the_grid_and_on_paths():
    equation = TransportEquation(gusts(), terminal="sin(x) * cos(y)", end_time=2 * DAY)
    for sigma, solution in zip([0, 1e-3], sweep(equation, TORUS, [0, 1e-3]), strict=True):
        expected = sin(X + 1) * cos(Y + 0.5) * np.exp(-2 * DAY * sigma**2)
        np.testing.assert_allclose(solution.u, expected, atol=2e-3)
    value = feynman_kac(equation, [[1.0, 2.0]], paths=2, steps=4).value
    assert float(value[0]) == pytest.approx(sin(2) * cos(2.5), abs=1e-3)


def test_likely_mistakes_of_units_are_warned_of():
    with pytest.warns(UserWarning, match="t counts seconds"):
        TransportEquation(gusts(), initial=0, end_time=2)
    with pytest.warns(UserWarning, match="degrees a second"):
        TransportEquation(gusts() * DAY, initial=0, end_time=DAY)


def test_an_open_window_reads_on_as_far_as_the_field_goes():
    line = Grid((0, 1), shape=16)
    equation = TransportEquation(1, terminal=labelled(sin, x=np.linspace(-1, 4, 41)))
    np.testing.assert_allclose(solve(equation, line).u, sin(line.x + 1), atol=1e-4)
    short = TransportEquation(1, terminal=labelled(sin, x=np.linspace(-1, 1.5, 21)))
    with pytest.warns(UserWarning, match="terminal is an array, and paths go beyond it"):
        solve(short, line)


def test_paths_that_outrun_a_field_are_warned_of():
    field = plane_field(x=(0, 1, 2, 3))
    inside = feynman_kac(TransportEquation((1, 0), terminal=field), [[1.0, 1.0]], paths=2)
    assert float(inside.value[0]) == pytest.approx(5)
    with pytest.warns(UserWarning, match="terminal is an array, and paths go beyond it"):
        feynman_kac(TransportEquation((3, 0), terminal=field), [[1.0, 1.0]], paths=2)


def test_land_may_be_nan_or_masked_where_there_are_obstacles():
    nodes = {"y": np.linspace(2, 0, 15), "x": np.linspace(0, 1, 11)}
    sea = labelled(lambda y, x: np.where(np.hypot(x - 0.5, y - 1) < 0.3, np.nan, 0.3), **nodes)
    grid = Grid((0, 1), (0, 2), (8, 12), "reflecting", sea.isnull())
    assert (grid.blocked[4, 6], grid.blocked[4, 2], grid.blocked[0, 6]) == (True, False, False)
    masked = np.ma.array(np.where(grid.blocked, -999, 0.3), mask=grid.blocked)
    plain, *others = (
        solve(TransportEquation((each, 0), each, density=each, end_time=0.2), grid).u
        for each in (0.3, sea, masked)
    )
    np.testing.assert_allclose(others, [plain] * 2, atol=1e-6)
    for elsewhere in (None, "y > 1.8"):
        with pytest.raises(ValueError, match=r"sigma is nan.*obstacles=field.isnull"):
            solve(TransportEquation(sigma=sea, initial=0), Grid((0, 1), (0, 2), 8, 0, elsewhere))


def test_labelled_output_serves_as_a_coefficient_again():
    first = TransportEquation(1, 0.5, initial=["sin(x)", "1"], labels=["wave", "level"])
    solution = solve(first, LINE, times=3)
    data = solution.to_xarray()
    assert data.snapshots.dims == ("t", "field", "x")
    np.testing.assert_array_equal(data.snapshots.sel(t=1, field="wave"), solution.u[0])
    finer = Grid((0, 2 * pi), shape=48, boundary="periodic")
    later = solve(TransportEquation(1, 0.5, initial=data), finer).u
    np.testing.assert_allclose(later[0], sin(finer.x - 2) * np.exp(-0.25), atol=1e-3)
    fed = solve(TransportEquation(initial=[0, 0], source=data.snapshots), LINE).u
    np.testing.assert_allclose(fed, np.average(solution.snapshots, 0, [1, 2, 1]), atol=1e-8)


def test_a_sweep_is_labelled_by_sigma_and_survives_netcdf(tmp_path):
    equation = TransportEquation(initial="sin(x)")
    sweep(equation, LINE, [0.5, 1], times=2).to_xarray().to_netcdf(tmp_path / "u.nc")
    data = xr.load_dataset(tmp_path / "u.nc")
    assert (data.snapshots.dims, data.steps.dims) == (("sigma", "t", "x"), ("sigma",))
    assert abs(data.u - sin(data.x) * np.exp(-(data.sigma**2) / 2)).max() < 1e-4
    named = sweep(equation, LINE, {"flat": 0, "measured": 1 + 0 * data.x}).to_xarray()
    np.testing.assert_allclose(named.u.sel(sigma="measured"), data.u.sel(sigma=1), atol=1e-4)
    assert sweep(equation, LINE, [0 * data.x] * 2).to_xarray().indexes["sigma"].is_unique


def test_measured_fields_serve_the_torch_back_end():
    """A density in a wind of 2t, under a source that is measured too."""
    nodes = {"t": np.array([0, 0.3, 1]), "x": np.linspace(7, -1, 40)}
    wind, source = labelled(lambda t, x: 2 * t, **nodes), labelled(lambda t, x: t, **nodes)
    sigma = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    start = labelled(lambda x: 1 + sin(x), x=nodes["x"])
    solution = solve(TransportEquation(wind, sigma, density=start, source=source), LINE)
    wave = sin(LINE.x - 1) * np.exp(-1 / 8)
    np.testing.assert_allclose(solution.to_xarray().u, 1.5 + wave, atol=2e-3)
    solution.u[12].backward()
    assert sigma.grad.item() == pytest.approx(-0.5 * wave[12], abs=2e-3)


FIELD = plane_field()
LATER = gusts().v10.assign_coords(time=gusts().time - np.timedelta64(1, "D"))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"velocity": np.ones((2, 2, 8, 6))}, "either of its first two axes"),
        ({"velocity": np.ones((3, 4, 8, 6))}, "cannot have 3 or 4 components"),
        ({"sigma": (np.ones((2, 8, 6)),) * 2}, "could be time, or part of a matrix"),
        ({"initial": np.ones((3, 2, 8, 6))}, "known values have none"),
        ({"sigma": plane_field(x=(0, 0.2, 0.4, 0.6))}, "along x run from 0 to 0.6"),
        ({"sigma": FIELD.expand_dims(t=[0, 0.9])}, "time span.*0 to 0.9"),
        ({"sigma": FIELD.expand_dims(month=3)}, "3 values along 'month'"),
        ({"initial": FIELD.rename(y="level")}, "'level' cannot be placed"),
        ({"initial": FIELD.isel(x=[0, 1, 1, 3])}, "0.3 along 'x', which repeats"),
        ({"initial": FIELD.sel(y=slice(2, 0))}, "empty"),
        ({"initial": FIELD.drop_vars("x")}, "4 values along 'x' and no coordinates"),
        ({"initial": xr.Dataset({"a": FIELD, "b": FIELD})}, "Say which"),
        ({"density": -FIELD, "initial": None}, "negative"),
        ({"velocity": (gusts().u10, LATER), "end_time": DAY}, "different dates"),
    ],
)
def test_a_field_that_cannot_be_read_says_why(terms, message):
    with pytest.raises(ValueError, match=message):
        solve(TransportEquation(**{"initial": 1, **terms}), BOX)


def test_netcdfs_fill_value_is_missing():
    field = labelled(lambda x, y: 1 + 0 * x, x=BOX.x, y=BOX.y).astype("float32")
    field[0, 0] = 9.969209968386869e36
    with pytest.raises(ValueError, match=r"NaN.*fill value"):
        as_read(field, BOX)
    coast = Grid((0, 1), (0, 2), (8, 6), "reflecting", obstacles=field > 1e36)
    assert np.nanmax(as_read(field, coast)) == pytest.approx(1)


def test_two_levels_are_not_taken_for_components():
    wind = plane_field().expand_dims(level=[850, 200])
    with pytest.raises(ValueError, match=r"\[850, 200\] along 'level'.*\.sel\(level="):
        solve(TransportEquation(wind, initial="x"), BOX)
