"""`train`, `evaluate`, `predict` and `demo`, as a user runs them."""

import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import pde_nn
from pde_nn.demo import FIGURES, Demo
from tests.samples import bars

QUIET = "--no-progress"


def test_a_toy_run_is_evaluated_on_the_points_drawn_with_it(cli, tmp_path):
    status, out, _ = cli("train", "--data", "moons", "--epochs", 5, "--out", tmp_path, QUIET)
    assert status == 0
    assert Image.open(tmp_path / "curves.png").width > 500
    assert Image.open(tmp_path / "model.png").width > 1000
    seed = json.loads((tmp_path / "settings.json").read_text())["seed"]
    metrics = json.loads(cli("evaluate", tmp_path, "--json", "--paths", 0, QUIET)[1])
    expected = pde_nn.evaluate(
        pde_nn.load(tmp_path), pde_nn.load_dataset("moons", seed=seed), paths=0
    )
    assert metrics["loss"] == pytest.approx(expected.loss, rel=1e-4)
    assert "Test accuracy" in out


def test_a_table_goes_from_training_to_predictions_with_its_text_kept(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = [
        f"{name};{centre + rng.normal():.2f};{rng.normal():.2f}".replace(".", ",")
        for name, centre in [("=1+1", -5), ("größer $x^$", 5)] * 20
    ]
    (tmp_path / "parts.csv").write_text("\n".join(["Kind;width;height", *rows]), "utf-8-sig")
    (tmp_path / "new.csv").write_text("height,width\n0,5\n0,-5\n")
    assert cli("train", "--data", "parts.csv", "--label", "Kind", "--epochs", 20, QUIET)[0] == 0
    run = tmp_path / "runs" / "parts-continuous-pde+"

    monkeypatch.chdir(run)
    with pytest.warns(UserWarning, match="no test split"):
        assert "Training accuracy 100.00%" in cli("evaluate", run, QUIET)[1]
    command = ["predict", run, tmp_path / "new.csv", "--out", tmp_path / "answers.csv", QUIET]
    assert cli(*command)[0] == 0
    answers = list(csv.DictReader(io.StringIO((tmp_path / "answers.csv").read_text("utf-8-sig"))))
    assert [row["class"] for row in answers] == ["größer $x^$", "'=1+1"]
    assert answers[1]["probability"] == answers[1]["p(=1+1)"]
    assert float(answers[0]["spread"]) > 0
    status, _, errors = cli(*command)
    assert status == 1
    assert "--overwrite" in errors


def test_a_messy_workbook_trains_and_its_report_stays_out_of_the_results(cli, tmp_path):
    rows = np.arange(40)
    city = np.array(["Oslo", "Rome"])[rows % 2]
    kept = {"id": [f"c{row}" for row in rows], "plan": np.where(city == "Oslo", "007", "B")}
    frame = pd.DataFrame(kept | {"city": city, "age": np.where(rows % 7, rows % 5, np.nan), "k": 1})
    frame.to_excel(tmp_path / "people.xlsx", index=False)
    frame.to_parquet(tmp_path / "test.parquet")
    (tmp_path / "new.csv").write_text("AGE;City\n;Rome\n\n2,5;oslo\n")
    run, columns = tmp_path / "run", ["--label", "plan", "--features", "city", "--features", "age"]
    data = ["--data", tmp_path / "people.xlsx", "--test", tmp_path / "test.parquet"]
    status, _, errors = cli("train", *data, *columns, "--epochs", 20, "--seed", 0, "--out", run)
    assert (status, errors.count("ignored: 'id', 'k'")) == (0, 2)
    _, out, errors = cli("evaluate", run, "--data", tmp_path / "test.parquet", "--json", QUIET)
    assert json.loads(out)["class_accuracy"] == {"007": 100, "B": 100}
    assert "label: 'plan'" in errors
    _, out, errors = cli("predict", run, tmp_path / "new.csv", QUIET)
    answers = [(row["input"], row["class"]) for row in csv.DictReader(io.StringIO(out))]
    assert answers == [("1", "B"), ("3", "007")]
    assert "with empty cells: 'AGE'" in errors


def test_the_shape_is_stored_and_only_two_features_are_drawn(cli, tmp_path):
    shape = ["--extra", 1, "--width", 8, "--depth", 3, "--steps", 5, "--speed-limit", 0.5]
    command = ["train", "--epochs", 1, "--out", tmp_path / "run", "--seed", 0, QUIET, *shape]
    assert "model.png" in cli(*command, "--data", "moons")[1]
    stored = json.loads((tmp_path / "run/settings.json").read_text())["model"]["options"]
    expected = {"head": "linear", "width": 8, "depth": 3, "speed_limit": 0.5, "steps": 5}
    assert stored == expected | {"extra": 1, "training_steps": [5]}
    assert "options.width=8" in cli(*command, "--data", "moons", "--resume", "--width", 9)[2]

    np.savez(tmp_path / "wide.npz", x=np.eye(4), y=[0, 1, 0, 1])
    assert cli(*command, "--data", tmp_path / "wide.npz", "--overwrite")[0] == 0
    assert not (tmp_path / "run/model.png").exists()


def test_image_folders_go_from_training_to_predictions(cli, tmp_path):
    for index, (image, label) in enumerate(zip(*bars(24), strict=True)):
        folder = tmp_path / "data" / ("train" if index < 16 else "test") / ["up", "across"][label]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{index:02}.png")
    run = tmp_path / "run"
    options = ["--model", "resnet-small", "--method", "erm", "--epochs", 20, "--lr", 0.05]
    assert cli("train", "--data", tmp_path / "data", "--out", run, "--seed", 0, *options)[0] == 0
    assert "Test accuracy 100.00%" in cli("evaluate", run, QUIET)[1]
    answers = list(csv.DictReader(io.StringIO(cli("predict", run, tmp_path / "data/test")[1])))
    assert [row["class"] for row in answers] == ["across"] * 4 + ["up"] * 4
    Image.fromarray(bars(1)[0][0]).resize((40, 30)).convert("L").save(tmp_path / "large.JPG")
    assert "large.JPG,up," in cli("predict", run, tmp_path / "large.JPG", QUIET)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--data", "mons"], "Did you mean 'moons'"),
        (["train", "--data", "cifar100", "--method", "pdeplus"], "Unknown method 'pdeplus'"),
        (["train", "--data", "moons", "--model", "resnet18"], "takes images"),
        (["train", "--data", "moons", "--head", "Linear"], "Did you mean 'linear'"),
        (["train", "--data", "moons", "--speed-limit", "-1"], "speed_limit=-1"),
        (["train", "--data", "digits", "--width", "8"], "samples are images"),
        (["train", "--data", "cifar100", "--model", "resnet18", "--depth", "3"], "--depth shapes"),
        (["evaluate", "nowhere"], "no run in nowhere"),
        (["demo", "--seed", "-1"], "seed=-1"),
    ],
)
def test_bad_input_is_one_line_and_leaves_no_files(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, errors = cli(*arguments)
    assert (status, errors.count("\n")) == (1, 1)
    assert message in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_short_demo_writes_its_figures_and_prints_its_numbers(cli, tmp_path, capsys):
    Demo(tmp_path, 0, progress=False, epochs=10, cells=48, paths=32).run()
    out = capsys.readouterr().out
    assert len(re.findall(r"( +\d+\.\d){3}\n", out)) == 4
    assert float(re.search(r"mean difference in probability +(\S+)", out)[1]) < 0.02
    for name in FIGURES:
        assert name in out
        assert np.asarray(Image.open(tmp_path / name).convert("RGB")).std() > 10
    assert "--overwrite" in cli("demo", "--out", tmp_path)[2]
