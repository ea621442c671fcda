"""`pde-nn fit`, and the tables that it reads."""

import numpy as np
import pytest

import pde_nn
from pde_nn.data.options import Options
from pde_nn.fitting.tables import read_series
from tests.series import euler_paths, relaxing


def read(folder, *texts, dt=None, time=None, key=None):
    paths = [folder / f"{index}.csv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return read_series(paths, dt, time, key, Options())[0]


def test_the_command_stores_draws_and_compares(cli, tmp_path):
    path = euler_paths(lambda h: 1 - h, lambda h: 0.6 * h, np.ones((1, 1)), 0.1, 900, steps=5)[0]
    np.savetxt(tmp_path / "a.csv", path, header="size", comments="")
    words = ("fit", tmp_path / "a.csv", "--dt", 0.1, "--out", tmp_path / "fit")
    status, printed, _ = cli(*words)
    assert status == 0
    assert "coordinates: 'size'" in printed
    assert float(printed.split("gain")[1].split()[0]) > 0.1
    assert (tmp_path / "fit" / "sde.png").exists()
    assert pde_nn.load(tmp_path / "fit").g(0, [1.0]).item() == pytest.approx(0.6, rel=0.1)
    status, _, errors = cli(*words)
    assert (status, "--overwrite" in errors) == (1, True)
    assert "no held-out loss" in cli(*words, "--overwrite", "--blocks", 1)[1]


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        (["1,5\n2,6\n\n3,7\n4,8\n"], {"dt": 2}),
        (["1,5\n2,6\nNaN,NaN\n3,7\n4,8\n"], {"dt": 2}),
        (["x,y\n1,5\n2,6\n", "y,x\n7,3\n8,4\n"], {"dt": 2}),
        (["t,x,y\n0,1,5\n2,2,6\n4,,9\n6,3,7\n8,4,8\n"], {}),
        (["frame,x,y\n0,1,5\n1,2,6\n\n0,3,7\n1,4,8\n"], {"dt": 2}),
        (["id,s,x,y\na,0,1,5\nb,1,3,7\na,2,2,6\nb,3,4,8\n"], {"time": "s", "key": "id"}),
        (
            [
                "x,y,on\n"
                + "1,5,{0}0\n2,6,{0}2\n\n3,7,{0}4\n4,8,{0}6\n".format("2024-01-31 12:00:0")
            ],
            {},
        ),
    ],
)
def test_layouts_give_the_same_transitions(tmp_path, texts, options):
    data = read(tmp_path, *texts, **options)
    assert data.values[np.isfinite(data.values).all(axis=1)].tolist() == [
        [1, 5],
        [2, 6],
        [3, 7],
        [4, 8],
    ]
    assert data.durations[[1, -1]] == pytest.approx([2, 2])


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["x\n1\n2\n"], {}, "Give --dt"),
        (["t,x\n1,1\n2,2\n"], {"dt": 1, "time": "t"}, "Both"),
        (["t,x\n1,1\n3,2\n2,1\n"], {"time": "t"}, "row 4, the time 2 is not after"),
        (["t,x\n1,1\n2,2\n5,1\n"], {"dt": 1}, "uneven times"),
        (["id,x\na,1\na,2\n"], {"dt": 1}, "--series"),
        (["x\n1\n2\n", "x,y\n1,2\n3,4\n"], {"dt": 1}, "'x', 'y'. Give it 'x'"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, texts, options, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, *texts, **options)


@pytest.mark.parametrize("command", [["evaluate"], ["predict", "rows.csv"]])
def test_the_commands_for_networks_say_what_a_fit_is(command, cli, tmp_path):
    pde_nn.fit_sde(np.random.default_rng(0).normal(size=200).cumsum(), dt=1, out=tmp_path)
    status, _, errors = cli(command[0], tmp_path, *command[1:])
    assert status == 1
    assert "holds a fitted SDE" in errors


MODEL = """
import torch, pde_nn
rate = torch.nn.Parameter(torch.tensor(0.5))
model = pde_nn.SDELayer(lambda t, h, u=0: rate * (u - h), 1.0)
model.pace = rate
"""


def test_the_command_takes_a_model_and_inputs(cli, tmp_path):
    t = 0.1 * np.arange(1000)
    rows = np.c_[t, relaxing(np.full(1000, 0.1))[:, 0] + np.sin(t) - np.cos(t), 2 * np.sin(t)]
    np.savetxt(tmp_path / "a.csv", rows, header="t level rain", comments="")
    (tmp_path / "model.py").write_text(MODEL)
    options = "--model", tmp_path / "model.py", "--inputs", "RAIN", "--out", tmp_path / "fit"
    status, printed, _ = cli("fit", tmp_path / "a.csv", *options)
    assert (status, "inputs: 'rain'" in printed) == (0, True)
    assert float(printed.split("pace = ")[1].split()[0]) == pytest.approx(1, abs=0.2)


def test_the_command_takes_snapshots(cli, tmp_path):
    days = np.repeat([0, 1, 2], 500)
    sizes = days + np.sqrt(1 + days) * np.random.default_rng(0).normal(size=1500)
    np.savetxt(tmp_path / "a.csv", np.c_[days, sizes], header="day size", comments="")
    assert cli("fit", tmp_path / "a.csv", "--snapshots", "--time", "day", "--out", tmp_path)[0] == 0
    assert pde_nn.load(tmp_path).f(0, [1.0]).item() == pytest.approx(1, abs=0.3)


def test_series_that_differ_only_in_case_are_named(tmp_path):
    with pytest.warns(UserWarning, match="'Ann', 'ann' are kept apart"):
        read(tmp_path, "id,x\nAnn,1\nAnn,2\nann,3\nann,4\n", dt=1, key="id")
