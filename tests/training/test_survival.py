"""Runs that are killed, fill the disk or diverge, and folders that already hold one."""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import pde_nn
from pde_nn import _files as files
from pde_nn.checkpoints import RunFolder
from pde_nn.checkpoints.description import rebuild_model
from pde_nn.methods import PDEPlus
from pde_nn.models import MODEL_NAMES
from pde_nn.training import recorder
from tests.samples import assert_same_weights, bars

STORED = Path(__file__).parent / "format-1"


@pytest.fixture(autouse=True)
def _save_every_epoch(monkeypatch):
    monkeypatch.setattr(recorder, "LEAST_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(recorder, "WORK_PER_SAVE", 0)


def train(out, data="moons", **options):
    defaults = {"epochs": 4, "seed": 0, "progress": False, "device": "cpu"}
    return pde_nn.train(data, out=out, **defaults | options)


def stored_history(folder):
    lines = (folder / "history.jsonl").read_text().splitlines()
    return [json.loads(line) | {"seconds": None} for line in lines]


def fail_at_write(monkeypatch, number, error):
    """The numbered write stops with its content on the disk, and not yet in its place."""
    count, fsync = iter(range(1000)), os.fsync

    def failing(descriptor):
        if next(count) == number:
            raise error
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)


@pytest.mark.parametrize("write", range(7))
def test_a_run_stopped_in_any_write_resumes_to_the_same_files(write, tmp_path, monkeypatch):
    options = {"epochs": 3, "validation": 0.1}
    train(tmp_path / "whole", **options)
    fail_at_write(monkeypatch, write, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "cut", **options)
    train(tmp_path / "cut", resume=True, **options)
    assert_same_weights(pde_nn.load(tmp_path / "cut"), pde_nn.load(tmp_path / "whole"))
    assert stored_history(tmp_path / "cut") == stored_history(tmp_path / "whole")


@pytest.mark.parametrize("model", ["resnet-small", "continuous"])
def test_a_full_disk_keeps_the_checkpoint_and_images_resume_exactly(model, tmp_path, monkeypatch):
    options = {"data": bars(16), "model": model, "epochs": 3, "batch_size": 8}
    fail_at_write(monkeypatch, 3, OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(OSError, match=r"No space left.*epoch 1 in .* is intact"):
        train(tmp_path, **options)
    assert not list(tmp_path.glob(".*.partial"))
    assert_same_weights(train(tmp_path, resume=True, **options).model, train(None, **options).model)


def test_a_process_killed_outright_resumes_without_being_told_its_seed(tmp_path):
    script = "import pde_nn, sys; pde_nn.train('moons', epochs=60, out=sys.argv[1], device='cpu')"
    environment = os.environ | {"OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], env=environment) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.safetensors").exists():
            time.sleep(0.01)
        time.sleep(0.1)
        process.kill()
    assert len(RunFolder(tmp_path).read_checkpoint().history) < 60
    with (tmp_path / "history.jsonl").open("a") as history:
        history.write('{"epoch": 9')
    resumed = train(tmp_path, epochs=60, seed=None, resume=True)
    assert_same_weights(resumed.model, train(None, epochs=60, seed=resumed.settings["seed"]).model)
    assert [record["epoch"] for record in stored_history(tmp_path)] == list(range(1, 61))


def test_a_nan_loss_stops_the_run_with_the_last_good_weights_on_disk(tmp_path):
    steps = iter(range(100))

    @dataclass(frozen=True)
    class Failing(PDEPlus):
        def task_loss(self, model, x, y):
            return super().task_loss(model, x, y) * (torch.nan if next(steps) == 2 else 1)

    with pytest.raises(FloatingPointError, match=r"task loss became nan in epoch 3.*epoch 2 in"):
        train(tmp_path, method=Failing())
    assert all(p.isfinite().all() for p in pde_nn.load(tmp_path).parameters())
    assert len(stored_history(tmp_path)) == 2


def test_a_diverging_run_names_its_rate():
    with pytest.raises(FloatingPointError, match=r"rate below lr=1e\+30"):
        train(None, bars(16), model="resnet-small", lr=1e30, validation=0.25)


def test_a_run_is_replaced_only_when_asked_and_other_files_stay(tmp_path):
    first = train(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match=r"already holds a run.*--resume.*--overwrite"):
        train(tmp_path, seed=1)
    assert_same_weights(pde_nn.load(tmp_path), first.model)
    assert_same_weights(train(tmp_path, resume=True).model, first.model)
    second = train(tmp_path, seed=1, epochs=2, overwrite=True)
    assert_same_weights(pde_nn.load(tmp_path), second.model)
    assert len(stored_history(tmp_path)) == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_someone_elses_settings_file_is_not_replaced(tmp_path):
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    with pytest.raises(FileExistsError):
        train(tmp_path)
    with pytest.raises(ValueError, match="not written by pde-nn"):
        train(tmp_path, resume=True)
    assert (tmp_path / "settings.json").read_text() == '{"theme": "dark"}'


def test_two_runs_cannot_share_a_folder(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(FileExistsError, match="Another process"):
        train(tmp_path, resume=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epochs": 9}, "recipe.epochs=4, not 9"),
        ({"method": "pde+fixed"}, "method.sigma=None, not 0.1"),
        ({"data": "circles"}, "data.fingerprint"),
        ({"seed": 3}, "seed=0, not 3"),
    ],
)
def test_resuming_with_other_settings_is_refused(change, message, tmp_path):
    train(tmp_path)
    with pytest.raises(ValueError, match=message):
        train(tmp_path, resume=True, **change)


def test_missing_damaged_and_newer_files_are_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="no run in"):
        pde_nn.load(tmp_path)
    weights = tmp_path / "weights.safetensors"
    weights.write_bytes((STORED / "run" / weights.name).read_bytes()[:-10])
    with pytest.raises(ValueError, match="damaged"):
        pde_nn.load(tmp_path)
    files.write_tensors(weights, {}, {"format_version": 99})
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        pde_nn.load(tmp_path)


def test_a_stored_run_of_format_1_loads_and_resumes(tmp_path):
    """`format-1/run` was stopped after epoch 2 of 4. Never write these files again."""
    expected = np.load(STORED / "expected.npz")
    model = pde_nn.load(STORED / "run")
    assert model.schema.classes == ("left", "right")
    found = pde_nn.predict(model, expected["x"], paths=0)
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-5)

    shutil.copytree(STORED / "run", tmp_path, dirs_exist_ok=True)
    run = train(tmp_path, (expected["x"], expected["y"]), resume=True)
    assert stored_history(tmp_path)[:2] == stored_history(STORED / "run")[:2]
    assert run.history[-1]["task_loss"] == pytest.approx(expected["last_loss"], rel=0.02)


@pytest.mark.parametrize("name", [*MODEL_NAMES, "rse", "enresnet", "pde+"])
def test_image_models_keep_the_tensors_that_format_1_stores(name):
    """Their weights are too large to keep here, so their names and shapes stand for them."""
    stored = json.loads((STORED / "image-models.json").read_text())[name]
    with torch.device("meta"):
        model = rebuild_model(stored["model"], None)
    layout = repr([(key, tuple(value.shape)) for key, value in model.state_dict().items()])
    assert hashlib.sha256(layout.encode()).hexdigest() == stored["layout_sha256"]
