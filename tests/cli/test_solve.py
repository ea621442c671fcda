import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from pde_nn import Solution
from tests.solvers.problems import error, turned_ridge

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line, *more: cli("solve", "--out", "out", *line.split(), *more)


def table():
    with open("out/smoothness.csv", encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def test_formulas_give_the_figure_the_data_and_the_table(run):
    status, printed, _ = run(
        "--velocity -y,x --terminal exp(-x^2) --sigma 0,0.1,1 --size 32 --estimate-error"
    )
    assert status == 0
    for row, sigma in zip(table(), (0, 0.1, 1), strict=True):
        solution = Solution.load(f"out/{row['file']}")
        assert float(row["sigma"]) == sigma
        assert error(solution, turned_ridge(sigma)) < 2e-5
        assert float(row["max_gradient"]) == pytest.approx(
            solution.smoothness().max_gradient, rel=1e-4
        )
        assert row["error"] in printed
    with Image.open("out/solution.png") as figure:
        assert figure.width > 2 * figure.height


def test_the_options_reach_the_solver(run):
    options = "--window 0,2*pi,0,1 --size 32,8 --boundary periodic,reflecting --end-time 2"
    run(f"--initial sin(x) --velocity 1,0 --sigma (0.5,0) --scheme central --order 6 {options}")
    solution = Solution.load("out/solution-1.npz")
    assert solution.grid.boundary == ("periodic", "reflecting")
    assert (solution.scheme, solution.order) == ("central", 6)
    assert error(solution, lambda x, y: np.exp(-0.25) * np.sin(x - 2)) < 1e-4


@pytest.mark.parametrize("preset", ["rotation", "shear", "vortex", "random"])
def test_each_preset_of_terminal_values_gets_smoother_as_sigma_grows(run, preset):
    assert run(f"--preset {preset} --size 32")[0] == 0
    none, small, large, *adaptive = (float(row["total_variation"]) for row in table())
    assert none > small > large
    assert all(small > value > large for value in adaptive)


def test_arrays_set_the_size(run):
    values = np.random.default_rng(0).random((8, 6))
    np.save("my data, v1.5.npy", values)
    np.save("zero.npy", 0 * values)
    run(
        "--velocity zero.npy,0 --sigma zero.npy,0.5 --boundary periodic --terminal",
        "my data, v1.5.npy",
    )
    np.testing.assert_allclose(Solution.load("out/solution-1.npz").u, values, atol=0.03)
    assert Solution.load("out/solution-2.npz").u.std() < 0.2 * values.std()


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535)])
def test_an_image_stays_upright_and_keeps_its_proportions(run, dtype, white):
    pixels = np.zeros((8, 16), dtype)
    pixels[:4, :4] = white
    Image.fromarray(pixels).save("top left.PNG")
    run("--terminal", "top left.PNG")
    solution = Solution.load("out/solution-1.npz")
    assert solution.grid.ranges == ((-1, 1), (-0.5, 0.5))
    assert solution([[-0.8, 0.3], [-0.8, -0.3], [0.8, 0.3]]).tolist() == [1, 0, 0]


def test_a_solve_from_an_image_never_loads_torch(tmp_path):
    Image.new("RGBA", (8, 8)).save(tmp_path / "clear.png")
    arguments = ["solve", "--terminal", str(tmp_path / "clear.png"), "--out", str(tmp_path)]
    script = f"""
import atexit, sys, pde_nn.cli
atexit.register(lambda: print("torch" in sys.modules))
pde_nn.cli.main({arguments!r})
"""
    done = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert done.stdout.split()[-1] == b"False"
    assert (Solution.load(tmp_path / "solution-1.npz").u == 1).all()  # on white paper


def test_each_field_has_its_row(run):
    run("--terminal x,3*y --size 8 --pad 0")
    assert [(row["field"], row["max_gradient"]) for row in table()] == [("0", "1"), ("1", "3")]


def test_an_animation_is_written_on_request(run):
    run("--velocity 1,0 --terminal sin(pi*x) --size 8 --boundary periodic --gif")
    with Image.open("out/solution-1.gif") as gif:
        assert gif.n_frames == 25


def test_earlier_results_are_replaced_only_on_request(run, tmp_path):
    run("--terminal x --size 8 --sigma 0,0.1")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    status, _, message = run("--terminal y --size 8")
    assert (status, "--overwrite" in message, len(table())) == (1, True, 2)
    run("--terminal y --size 8 --overwrite --sigma -(-0.1)")
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"notes.txt", "solution.png", "solution-1.npz", "smoothness.csv"}
    assert table()[0]["sigma"] == "sigma = -(-0.1)"  # a spreadsheet must not run it


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "--terminal"),
        ("--preset rotaton", "Did you mean 'rotation'"),
        ("--terminal x --initial x", "not both"),
        ("--terminal __import__('os')", "not allowed"),
        ("--terminal w", "'w' is not known"),
        ("--terminal z", "a plane has no z"),
        ("--terminal missing.npy", "no file 'missing.npy'"),
        ("--terminal broken.png", "Cannot read broken.png"),
        ("--terminal broken.npy", "Cannot read broken.npy"),
        ("--terminal colours.npy", "(8, 6, 4), with its components last"),
        ("--terminal x --velocity 1", "pair"),
        ("--terminal x --sigma nan", "sigma is nan"),
        ("--terminal x --sigma 0,,1", "formula"),
        ("--terminal x --velocity 1,1 --dt 0.5", "dt=0.5 is unstable"),
        ("--terminal x --velocity -1e9*y,1e9*x", "past the limit"),
        ("--terminal x --size 100000", "past the limit"),
        ("--terminal x --size big", "--size 'big'"),
        ("--terminal x --window 0,x", "--window"),
        ("--terminal x --boundary wall", "reflecting"),
        ("--terminal x --plot heat", "contour"),
        ("--terminal x --out broken.png/inside", "is a file"),
    ],
)
def test_bad_input_ends_in_one_message_and_writes_nothing(run, tmp_path, line, message):
    for name in ("broken.png", "broken.npy"):
        (tmp_path / name).write_text("not what it seems")
    np.save("colours.npy", np.zeros((8, 6, 4)))
    status, printed, errors = run(line)
    assert (status, printed, errors.strip().count("\n")) == (1, "", 0)
    assert message in errors
    assert not (tmp_path / "out").exists()
