"""The suites, on a few images in each publisher's layout."""

import json
import shutil
from dataclasses import replace

import filelock
import numpy as np
import paper_table
import pytest
import suite
import suite_report
import torch
from suite_plans import BASELINES, GUIDED, GUIDES, SUITES

import pde_nn
from pde_nn.evaluation import robustness
from pde_nn.methods.catalogue import METHODS
from pde_nn.models import Network
from pde_nn.vision.corruptions import BENCHMARK
from tests.data.files import IMAGES, LABELS, save_cifar, save_classes, save_image
from tests.samples import bars, make_stepper

SHADES = {name: [6 * n + level for level in range(1, 6)] for n, name in enumerate(BENCHMARK)}


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    monkeypatch.setenv("PDE_NN_DATA", str(tmp_path))

    def run(title, method):
        # A ResNet-18 would take minutes.
        monkeypatch.setitem(SUITES, title, replace(SUITES[title], model="resnet-small"))
        suite.main([title, f"{method}:0", "--rehearse", "--runs", str(tmp_path / "runs")])
        path = tmp_path / "runs" / "results" / f"{title}-rehearsal" / f"{method}-seed0.json"
        return json.loads(path.read_text()) if path.exists() else None

    return run


@pytest.fixture
def scored_by_shade(monkeypatch):
    """A model of two steps scores every set alike, so a set's accuracy becomes its mean shade."""

    def evaluate(model, split, **options):
        return replace(pde_nn.evaluate(model, split, **options), accuracy=float(split.x[:].mean()))

    monkeypatch.setattr(robustness, "evaluate", evaluate)


def save_pacs(root):
    for domain in GUIDES:
        save_classes(root / "PACS" / domain)


def save_cifar100_and_its_corruptions(tmp_path):
    save_cifar(tmp_path, "cifar100", binary=True)
    (tmp_path / "CIFAR-100-C").mkdir()
    np.save(tmp_path / "CIFAR-100-C" / "labels.npy", np.tile(LABELS[10:], 5).astype(np.uint8))
    for name, shades in SHADES.items():
        images = np.repeat(np.uint8(shades), IMAGES[10:].size).reshape(10, 32, 32, 3)
        np.save(tmp_path / "CIFAR-100-C" / f"{name}.npy", images)


def test_cifar100_is_scored_on_its_published_corruptions(rehearse, scored_by_shade, tmp_path):
    save_cifar100_and_its_corruptions(tmp_path)
    result = rehearse("cifar100", "pde+paper")
    assert result["corruptions"]["source"] == "CIFAR-100-C"
    assert result["corruptions"]["accuracy"] == SHADES
    assert result["corruption_accuracy"] == 45
    assert {"format_version", "settings", "commit", "hardware", "training_seconds"} < result.keys()
    assert result["coverage"]["epochs"] == [1, 2]


def test_tiny_imagenet_is_scored_on_its_published_corruptions(rehearse, scored_by_shade, tmp_path):
    home = tmp_path / "tiny-imagenet-200"
    for wnid, shade in (("n01", 10), ("n02", 240)):
        places = dict.fromkeys(
            [home / "train" / wnid / "images/a", home / "val/images" / wnid], shade
        )
        for name, shades in SHADES.items():
            places |= {f"Tiny-ImageNet-C/{name}/{n}/{wnid}/a": s for n, s in enumerate(shades, 1)}
        for place, grey in places.items():
            save_image(tmp_path / f"{place}.JPEG", (grey,) * 3, (64, 64))
    (home / "val" / "val_annotations.txt").write_text("n01.JPEG\tn01\t0\nn02.JPEG\tn02\t0\n")
    result = rehearse("tiny-imagenet", "erm")
    assert result["corruptions"]["source"] == "Tiny-ImageNet-C"
    assert result["corruptions"]["accuracy"] == SHADES
    assert result["corruptions"]["clean_accuracy"] == (10 + 240) / 2
    assert result["settings"]["model"]["schema"]["shape"] == [32, 32, 3]


def test_pacs_tests_each_source_on_the_other_three(rehearse, tmp_path):
    save_pacs(tmp_path)
    result = rehearse("pacs", GUIDED)
    assert all({source, *row} == set(GUIDES) for source, row in result["accuracy"].items())
    every = [value for row in result["accuracy"].values() for value in row.values()]
    assert (len(every), result["target_accuracy"]) == (12, pytest.approx(np.mean(every), abs=0.01))
    assert result["settings"]["art_painting"]["method"]["guide"] == "cartoon"


def test_a_suite_skips_what_is_taken_or_done_and_resumes_what_was_cut(
    rehearse, tmp_path, monkeypatch, capsys
):
    save_pacs(tmp_path)
    runs = tmp_path / "runs" / "pacs-small-rehearsal"
    runs.mkdir(parents=True)
    with filelock.FileLock(runs / "erm-seed0.lock"):
        assert rehearse("pacs-small", "erm") is None
    with monkeypatch.context() as patch:
        patch.setattr(suite, "first_samples", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            rehearse("pacs-small", "erm")
    history = runs / "erm-seed0" / "art_painting" / "history.jsonl"
    trained, result = history.read_text(), rehearse("pacs-small", "erm")
    assert history.read_text() == trained
    monkeypatch.setattr(suite, "train", None)
    assert rehearse("pacs-small", "erm") == result
    assert capsys.readouterr().out.endswith("done\n")


def test_erm_on_pacs_has_the_authors_rate_and_augmix(rehearse, tmp_path, monkeypatch):
    save_pacs(tmp_path)
    mixes = []
    monkeypatch.setattr(pde_nn.augment.AugMix, "__call__", lambda mix, x: mixes.append(mix) or x)
    settings = rehearse("pacs", "erm")["settings"]
    assert {each["recipe"]["lr"] for each in settings.values()} == {0.02}
    assert set(mixes) == {pde_nn.augment.AugMix(severity=10, width=10, all_operations=True)}


@pytest.fixture
def paper(tmp_path, monkeypatch, capsys):
    """Rehearses the paper's table, and returns each printed row by its method."""
    monkeypatch.setenv("PDE_NN_DATA", str(tmp_path))
    for title in paper_table.TITLES:
        monkeypatch.setitem(SUITES, title, replace(SUITES[title], model="resnet-small"))

    def run(arguments):
        paper_table.main([*arguments.split(), "--rehearse", "--runs", str(tmp_path / "runs")])
        lines = (line for line in capsys.readouterr().out.splitlines() if line.startswith("| "))
        rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        return {name: cells for name, *cells in rows}

    return run


def test_the_papers_table_stands_beside_ours_and_outlives_a_fault(
    paper, scored_by_shade, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "tests.data.files.IMAGES", IMAGES // 3
    )  # a shade must pass for a percentage
    save_cifar100_and_its_corruptions(tmp_path)
    command = "--methods erm mixup --seeds 1 --devices cpu --suites cifar100"
    with monkeypatch.context() as patch:
        patch.setitem(SUITES, "cifar100", replace(SUITES["cifar100"], rates={"erm": 1e30}))
        with pytest.raises(SystemExit, match=r"(?s)pacs is left out.*erm-seed0: .*epoch"):
            paper(f"{command} pacs")
    rows = paper(f"{command} --print-only")
    assert (rows["erm"][:3], rows["mixup"][0]) == (["0", "–", "77.71"], "1")
    shutil.rmtree(tmp_path / "runs" / "cifar100-rehearsal")
    rows = paper(command)
    assert not (tmp_path / "runs" / "cifar100-rehearsal" / "mixup-seed0").exists()
    assert rows["Method"][3:9] == ["Corrupted", "Paper", "mCE", "Paper", "Severity 5", "Paper"]
    assert rows["erm"][3:9] == ["45.0", "49.27", "100.0", "100.00", "47.0", "33.18"]
    assert rows["mixup"][3:7] == ["45.0", "54.20", "100.0", "–"]


def test_the_papers_table_takes_first_seeds_first_and_has_every_published_row():
    jobs = paper_table.planned_jobs(paper_table.TITLES, (), 2)
    seeds = [seed for _, _, seed in jobs]
    assert (seeds, set(seeds)) == (sorted(seeds), {0, 1})
    for title, rows in paper_table.published.PUBLISHED.items():
        assert {(title, name, 0) for name in (*rows, "pde+paper-control")} < set(jobs)


def test_guide_on_the_command_line(cli, tmp_path, monkeypatch):
    save_pacs(tmp_path)
    monkeypatch.setenv("PDE_NN_DATA", str(tmp_path))
    command = ["train", "--data", "pacs/photo", "--model", "resnet-small", "--epochs", 1]
    assert cli(*command, "--guide", "sketch", "--out", tmp_path / "run")[0] == 0
    assert json.loads((tmp_path / "run" / "settings.json").read_text())["method_name"] == GUIDED
    assert "is the training domain" in cli(*command, "--guide", "photo")[2]
    assert "Leave --method out" in cli(*command, "--guide", "sketch", "--method", "erm")[2]


@pytest.mark.parametrize("name", SUITES["cifar10-small"].seeds)
def test_every_method_of_the_small_suite_trains_on_600_000_views(name, monkeypatch):
    small, views = SUITES["cifar10-small"], []

    def trace(model, x, *, diffusion, change=None, trace=Network.trace):
        views.append(len(x) * diffusion)  # attacks and targets pass without it
        return trace(model, x, diffusion=diffusion, change=change)

    monkeypatch.setattr(Network, "trace", trace)
    stepper = make_stepper(pde_nn.load_dataset(bars(4)), small.model_for(name), small.method(name))
    stepper.step(torch.rand(4, 3, 8, 8), torch.arange(4) % 2, 0.1)
    assert small.epochs(small.method(name)) * small.training_images * sum(views) / 4 == 600_000


def test_the_suites_hold_every_baseline():
    assert {*BASELINES, "erm"} == {name for name in METHODS if not name.startswith("pde+")}


def test_the_tables_in_the_docs_are_those_of_the_result_files():
    page = suite_report.PAGE.read_text(encoding="utf-8")
    assert "<!-- cifar10-small -->" in page
    assert suite_report.page_with_tables(page) == page, "run benchmarks/suite_report.py"


def test_a_lead_has_students_interval_over_the_shared_seeds():
    ours = {0: 71, 1: 82, 2: 63, 3: 74, 4: 95, 5: 0}
    theirs = {4: 90, 3: 70, 2: 60, 1: 80, 0: 70}
    # Leads of 1 to 5 have a standard error of √0.5, and t is 2.776 at four degrees of freedom.
    assert suite_report.lead_with_interval(ours, theirs) == "3.0 (1.0 to 5.0)"
