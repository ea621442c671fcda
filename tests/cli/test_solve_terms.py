"""`pde-nn solve` with densities, sources, sides, obstacles, matrices, lines and steady states."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pde_nn import Grid, Solution, TransportEquation, solve
from pde_nn.cli.field_files import read_field

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: cli("solve", "--out", "out", *line.split())


@pytest.fixture
def solved(run, monkeypatch):
    """The first solution. Drawing takes most of a command's time, and is left to `run`."""

    def solved(line):
        found = []
        monkeypatch.setattr(
            "pde_nn.plots.sweep_report.write_report",
            lambda results, *_: (found.extend(results), []),
        )
        status, _, errors = run(line)
        assert status == 0, errors
        return found[0]

    return solved


def test_a_steady_density_is_drawn_stored_and_weighed(run):
    line = "--density exp(-x^2-y^2) --velocity x-x^3,-y --sigma 0.7 --steady"
    assert run(f"{line} --window -3,3 --size 48 --boundary reflecting")[0] == 0
    solution = Solution.load("out/solution-1.npz")
    x, y = solution.grid.mesh()
    law = np.exp(-2 * (x**4 / 4 - x**2 / 2 + y**2 / 2) / 0.49)
    assert solution.u / solution.u.sum() == pytest.approx(law / law.sum(), abs=5e-5)
    assert (solution.t, solution.form) == (np.inf, "density")
    (row,) = csv.DictReader(Path("out/smoothness.csv").read_text("utf-8-sig").splitlines())
    assert float(row["mass"]) == pytest.approx(np.pi, rel=1e-4)


def test_a_line_with_a_source_and_decay_has_a_row_for_each_field(run):
    terms = "--initial 0,1.5 --velocity 1 --sigma 0.5 --decay 2 --source 3"
    status, printed, _ = run(f"{terms} --dimensions 1 --size 8 --boundary periodic")
    expected = np.outer([1.5 * (1 - np.exp(-2)), 1.5], np.ones(8))
    assert Solution.load("out/solution-1.npz").u == pytest.approx(expected, abs=1e-4)
    assert (status, printed.count("solution-1.npz  ")) == (0, 2)


@pytest.mark.parametrize("ends", ["0,1", "left=0,right=1", "1,LEFT=0", "x"])
def test_the_ends_of_a_line_can_be_named_or_not(solved, ends):
    terms = "--initial 0 --velocity 1 --sigma 0.2 --steady"
    solution = solved(f"{terms} --dimensions 1 --window 0,1 --size 16 --boundary {ends}")
    assert solution.u == pytest.approx(np.expm1(50 * solution.grid.x) / np.expm1(50), abs=3e-3)


def test_a_box_takes_a_kind_of_side_for_each_axis(solved):
    box = "--dimensions 3 --size 4,5,6 --window 0,1,0,1,0,2 --boundary periodic,reflecting,z"
    solution = solved(f"--initial 0 --sigma 1 --steady --rtol 0.001 {box}")
    assert solution.u == pytest.approx(solution.grid.mesh()[2], abs=2e-3)


def test_sides_that_are_not_named_take_the_other_kind(solved):
    np.save("inlet.npy", np.full(6, 2.0))
    sides = "reflecting,left=inlet.npy,right=max(3,y)"
    solution = solved(f"--initial 0 --sigma 1 --steady --size 8,6 --boundary {sides}")
    assert solution.u == pytest.approx(2.5 + solution.grid.mesh()[0] / 2)


def test_options_override_only_their_part_of_a_preset(solved):
    solution = solved("--preset layer --boundary right=3 --sigma 1 --velocity 0 --size 8")
    assert solution.u == pytest.approx(3 * solution.grid.x)
    solution = solved("--preset wells --no-steady --initial 2 --size 8 --sigma 0 --end-time 0.1")
    assert (solution.t, solution.form, solution.u.min()) == (0.1, "initial", pytest.approx(2))
    assert solved("--preset plume --size 16 --sigma 0.5 --end-time 0.1").u.shape == (16, 8)


@pytest.mark.parametrize(
    "matrix", ["((1,0),(-0.8,0.6))", "matrix.npy", "((ones.npy,0),(-0.8,0.6))"]
)
def test_a_matrix_correlates_the_noise(solved, matrix):
    np.save("matrix.npy", [[1, 0], [-0.8, 0.6]])
    np.save("ones.npy", np.ones((12, 12)))
    solution = solved(f"--terminal x*y --sigma {matrix} --size 12 --end-time 0.1")
    assert solution.u == pytest.approx(np.prod(solution.grid.mesh(), 0) - 0.08, abs=1e-3)


@pytest.mark.parametrize(
    "land", ["(x<-0.5)*(y>0) --size 8,4 --window -1,1,-.5,.5", "a.npy", "a.png"]
)
def test_mass_stays_off_an_obstacle_in_any_form(solved, land):
    mask = np.zeros((8, 4), bool)
    mask[:2, 2:] = True
    np.save("a.npy", mask)
    Image.fromarray(~mask.T[::-1]).save("a.png")
    terms = "--density x>0 --velocity -1,0 --sigma 0.3 --boundary reflecting"
    solution = solved(f"{terms} --obstacles {land}")
    np.testing.assert_array_equal(solution.u == 0, mask)
    assert solution.mass == pytest.approx(16 * np.prod(solution.grid.spacing))


def test_an_array_of_one_axis_makes_a_line(solved):
    np.save("wave.npy", wave := np.sin(2 * np.pi * (np.arange(32) + 0.5) / 32))
    solution = solved("--initial wave.npy --velocity 0.25 --window 0,1 --boundary periodic")
    assert solution.u == pytest.approx(np.roll(wave, 8), abs=1e-4)


@pytest.mark.parametrize("flow", ["wind.nc", "wind.nc:u,wind.nc:v", "frames.npy"])
def test_a_measured_flow_changes_through_time(solved, flow):
    xarray = pytest.importorskip("xarray")
    frames = np.multiply.outer([[0, 0], [0.25, -0.5], [0.5, -1]], np.ones((8, 8)))
    np.save("frames.npy", frames)
    along = np.linspace(1, -1, 8)
    fields = {name: (("time", "y", "x"), frames[:, k]) for k, name in enumerate("uv")}
    xarray.Dataset(fields, {"time": [0, 0.5, 1], "y": along, "x": along}).to_netcdf("wind.nc")
    solution = solved(f"--initial x+2*y --velocity {flow} --window -1,1 --size 8")
    x, y = solution.grid.mesh()
    assert solution.u == pytest.approx((x - 0.25) + 2 * (y + 0.5), abs=1e-4)


def test_a_netcdf_file_needs_a_window_and_a_variable_that_it_has(run):
    xarray = pytest.importorskip("xarray")
    xarray.Dataset({"heat": ("x", [1.0, 2])}, {"x": [0, 9]}).to_netcdf("a.nc")
    Path("b.nc").write_text("not what it seems")
    assert "Give a --window" in run("--initial a.nc")[2]
    assert "Did you mean 'heat'" in run("--initial a.nc:hat")[2]
    assert "Cannot read b.nc" in run("--initial b.nc")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--density 1 --initial x", "--initial or --density, not both"),
        ("--source 1", "--density 0"),
        ("--density x --size 8", "negative"),
        ("--initial x --velocity 1", "--dimensions 1"),
        ("--initial x --dimensions 4", "from 1 to 3"),
        ("--initial y --dimensions 1", "a line has no y"),
        ("--initial x --dimensions 1 --size 8,8", "On a line, give 1"),
        ("--initial x --dimensions 1 --window 0,1,0,1", "On a line, give 2"),
        ("--initial x --dimensions 1 --plot contour", "needs a plane"),
        ("--initial x --dimensions 1 --boundary top=1", "left, right"),
        ("--initial a.png --dimensions 1", "is an image"),
        ("--preset pulse --dimensions 2", "has 1 dimension"),
        ("--initial x --boundary left=periodic", "its partner"),
        ("--initial x --boundary lft=1", "Did you mean 'left'"),
        ("--initial x --boundary left=1,left=2", "twice"),
        ("--initial x --boundary 0,1,2,3", "name the sides"),
        ("--initial x --obstacles x<2", "cover the whole grid"),
        ("--initial x --sigma (1,2,3)", "matrix by rows"),
        ("--initial x --steady --gif", "--gif is for a solve through time"),
        ("--preset wells --end-time 2", "--no-steady"),
        ("--initial 0 --source 1 --sigma 1 --steady --boundary periodic --size 8", "no steady"),
        ("--initial 0 --velocity wind.nc:u,0", "no file 'wind.nc'"),
    ],
)
def test_bad_input_ends_in_one_message_and_writes_nothing(run, line, message):
    Image.new("L", (8, 8)).save("a.png")
    status, printed, errors = run(line)
    assert (status, printed, errors.strip().count("\n")) == (1, "", 0)
    assert message in errors
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("units", "calendar", "days"),
    [("days", "noleap", 1), ("months", "360_day", 30), ("Months", "standard", 30.436875)],
)
def test_netcdf_times_are_read_in_any_calendar(units, calendar, days, tmp_path):
    xarray = pytest.importorskip("xarray")
    clock = "time", [1440, 1441], {"units": f"{units} since 1900-01-01", "calendar": calendar}
    rising = xarray.Dataset(
        {"s": (("time", "x"), [[0, 0], [2.0, 2]])}, {"time": clock, "x": [0, 1]}
    )
    rising.to_netcdf(tmp_path / "a.nc")
    stamps = read_field(tmp_path / "a.nc", None, "s")
    equation = TransportEquation(initial=0, source=stamps, end_time=86400 * days)
    u = solve(equation, Grid((0, 1), shape=8, boundary="reflecting")).u
    np.testing.assert_allclose(u, 86400 * days, rtol=1e-4)


def test_diffusivities_fluxes_and_parts_are_read(solved):
    line = "--initial 0 --steady --window 0,1 --size 16 --diffusivity 2"
    sides = "reflecting,left={y<0.5:1,y>=0.5:1},right=Flux(1,exchange=4,outside=-0.25)"
    solution = solved(f"{line} --boundary {sides}")
    assert solution.u == pytest.approx(1 - 2 * solution.grid.mesh()[0] / 3)


def test_what_obstacles_absorb_of_a_point_is_in_the_table(run):
    line = "--dimensions 1 --density point(0,mass=2) --diffusivity 0.5 --window -3,1 --size 32"
    assert run(f"{line} --obstacles x>1-t/2 --boundary obstacles=0")[0] == 0
    with Path("out/smoothness.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["diffusivity"], float(row["absorbed_obstacles"])) == (
        "0.5",
        pytest.approx(0.98, 0.01),
    )
