import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pde_nn
from pde_nn.evaluation.comparison import table
from pde_nn.evaluation.comparison.groups import by_method
from pde_nn.evaluation.comparison.scores import read_result
from pde_nn.vision.corruptions import BENCHMARK

STORED = Path(__file__).parent / "result-v1.json"


def parsed(printed):
    rows = [[cell.strip() for cell in line[1:-1].split("|")] for line in printed.splitlines()]
    headings, _, *body = (row for row in rows if len(row) > 1)
    return {row[0]: dict(zip(headings, row, strict=True)) for row in body}


def result(name, error, seed=0):
    stored = read_result(STORED)
    stored["corruptions"]["accuracy"] = dict.fromkeys(BENCHMARK, [100 - error] * 5)
    stored["settings"]["seed"] = seed
    return stored | {"name": name}


def test_compare_groups_seeds_and_writes_files_that_it_reads_again(cli, runs, tmp_path):
    folders = [runs / name for name in ("erm-0", "erm-1", "learned")]
    status, printed, _ = cli("compare", *folders, "--seed", 0, "--out", tmp_path, "--no-progress")
    rows = parsed(printed)
    assert status == 0
    assert {name: row["Runs"] for name, row in rows.items()} == {"erm": "2", "pde+paper": "1"}
    assert "Corruptions: generated, 6 images" in printed
    model = pde_nn.load(runs / "learned")
    direct = pde_nn.evaluate_corruptions(model, runs / "bars.npz", seed=0)
    assert rows["pde+paper"]["Corrupted"] == f"{direct.mean_accuracy():.1f}"

    files = sorted(tmp_path.glob("*.json"))
    assert parsed(cli("compare", *files)[1]) == rows
    assert str(runs) not in files[0].read_text()
    with (tmp_path / "runs.csv").open(encoding="utf-8-sig") as file:
        assert [row["Run"] for row in csv.DictReader(file)] == ["erm-0", "erm-1", "learned"]
    assert (tmp_path / "accuracy.png").stat().st_size > 5000
    assert "exists already" in cli("compare", *files, "--out", tmp_path)[2]


def test_runs_of_one_method_with_other_settings_stay_apart(cli, runs):
    printed = cli("compare", runs / "small", runs / "large", "--corruptions", "none")[1]
    assert list(parsed(printed)) == ["PDEPlusPaper (small)", "PDEPlusPaper (large)"]


def test_mce_is_relative_to_the_mean_of_the_baselines_seeds():
    groups = by_method([result("erm", 30), result("erm", 50, seed=1), result("augmix", 10)])
    rows = parsed(table.markdown(table.rows(groups, groups["erm"])))
    assert (rows["erm"]["Corrupted"], rows["erm"]["mCE"]) == ("60.0 ± 14.1", "100.0 ± 35.4")
    assert rows["augmix"]["mCE"] == "25.0"


def test_two_runs_of_one_seed_are_not_averaged():
    assert [len(group) for group in by_method([result("erm", 30), result("erm", 50)]).values()] == [
        1,
        1,
    ]


def test_an_undefined_ratio_is_a_dash():
    groups = by_method([result("erm", 0)])
    assert parsed(table.markdown(table.rows(groups, groups["erm"])))["erm"]["mCE"] == "–"


def test_a_result_of_format_1_opens_and_without_a_baseline_says_how_to_get_one(cli):
    stored = json.loads(STORED.read_text())
    _, printed, warned = cli("compare", STORED)
    (row,) = parsed(printed).values()
    assert float(row["Corrupted"]) == pytest.approx(stored["corruption_accuracy"], abs=0.05)
    assert "mCE" not in row
    assert "--method erm" in warned
    assert "mCE" in parsed(cli("compare", STORED, "--baseline", STORED)[1])["pde+paper"]
    assert pde_nn.analyses.coverage(STORED).values == stored["coverage"]


def test_scoring_the_training_samples_is_not_passed_off_as_a_test(cli, tmp_path):
    np.savez(tmp_path / "all.npz", x=np.eye(4), y=[0, 1, 0, 1])
    pde_nn.train(tmp_path / "all.npz", epochs=1, out=tmp_path / "run", progress=False)
    with pytest.warns(UserWarning, match="not those of a test"):
        assert cli("compare", tmp_path / "run", "--data", tmp_path / "all.npz")[0] == 0


def test_names_stay_text():
    assert table.markdown([["Method"], ["a|b <i>\n*"]]).splitlines()[2] == r"| a\|b \<i> \* |"


def test_what_cannot_be_compared_is_refused(cli, runs, tmp_path):
    assert "There is no run" in cli("compare", tmp_path / "absent")[2]
    assert "holds no clean accuracy" in cli("compare", runs / "erm-0" / "settings.json")[2]

    cut = shutil.copytree(runs / "erm-0", tmp_path / "cut")
    (cut / "history.jsonl").write_bytes((cut / "history.jsonl").read_bytes()[:-9])
    assert "stopped before the end of its 3 epochs" in cli("compare", cut)[2]
    # As when the disk fills between the history's last line and the weights.
    shutil.copy(runs / "erm-0" / "history.jsonl", cut)
    shutil.copy(cut / "snapshots" / "epoch-2.safetensors", cut / "weights.safetensors")
    assert "holds the weights of epoch 2. Resume" in cli("compare", cut)[2]
    with pytest.warns(UserWarning, match="weights of epoch 2"):
        cli("evaluate", cut)

    pde_nn.train("moons", epochs=1, out=tmp_path / "moons", progress=False)
    assert "tests on" in cli("compare", runs / "erm-0", tmp_path / "moons")[2]
    pde_nn.train((np.eye(4), [0, 1, 0, 1]), epochs=1, out=tmp_path / "own", progress=False)
    assert "Name test data with --data" in cli("compare", tmp_path / "own")[2]

    other = result("erm", 10)
    other["corruptions"]["source"] = "CIFAR-10-C"
    with pytest.raises(ValueError, match="6 CIFAR-10-C corrupted ones, but"):
        by_method([result("erm", 10), other])


@pytest.mark.parametrize(
    "change",
    [
        {"clean_accuracy": "n/a"},
        {"clean_accuracy": float("nan")},
        {"name": None},
        {"corruptions": []},
        *(
            {"corruptions": json.loads(STORED.read_text())["corruptions"] | {"accuracy": table}}
            for table in ({"fog": [50] * 4}, {"fog": ["50"] * 5}, {"fog": [500] * 5}, None)
        ),
    ],
)
def test_a_result_with_a_damaged_value_is_refused(change, tmp_path, cli):
    (tmp_path / "r.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    status, _, errors = cli("compare", tmp_path / "r.json")
    assert status != 0
    assert f"its {next(iter(change))} is" in errors


def test_a_name_cannot_drive_the_terminal():
    assert table.markdown([["a"], ["\x1b[31mb\x00|"]]).splitlines()[2] == "| \\[31mb \\| |"
