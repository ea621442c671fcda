"""With no option given, nothing leaks, is damaged or is lost."""

import errno

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_iris
from torch import nn
from torch.utils.checkpoint import checkpoint

import pde_nn
from pde_nn import _files as files
from pde_nn.data import hold_out, load_dataset
from pde_nn.training.stepper import Stepper
from tests.samples import assert_same_weights, stopped_after_one_epoch


def train(data, model="continuous", method="pde+", **options):
    return pde_nn.train(data, model, method, **{"seed": 0, "progress": False} | options)


def subjects(seed, count=40, rows=25):
    """Nearly equal rows of each, with a target that is no function of them."""
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(count), rows)
    x = rng.normal(size=(count, 6))[owner] + 0.02 * rng.normal(size=(len(owner), 6))
    return x, rng.normal(size=count)[owner], owner


def owners(split, x, owner):
    return set(owner[np.isin(x[:, 0].astype(np.float32), split.x[:, 0])])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_subjects_rows_stay_in_one_split(task, seed):
    x, y, owner = subjects(seed)
    data = hold_out(load_dataset((x, y if task == "regression" else y > 0), task=task), 0.1, seed)
    assert not owners(data.train, x, owner) & owners(data.validation, x, owner)


def test_so_do_those_of_a_few_subjects():
    x, y, owner = subjects(0, count=8, rows=100)
    data = hold_out(load_dataset((x, y), task="regression"), 0.1, 0)
    assert not owners(data.train, x, owner) & owners(data.validation, x, owner)


def test_a_table_sorted_by_a_category_keeps_each_for_training():
    frame = pd.DataFrame(
        {"a": np.random.default_rng(0).normal(size=600), "store": np.arange(600) // 20}
    )
    data = load_dataset((frame.astype({"store": "category"}), frame["a"]), task="regression")
    data = hold_out(data, 0.2, 0)
    assert data.train.x[:, 1:].sum(axis=0).min() >= 10
    assert len(data.validation) > 50


def test_one_large_group_stays_in_training():
    x, groups = np.random.default_rng(0).normal(size=(600, 2)), (np.arange(600) // 10).clip(39)
    data = load_dataset((x, x[:, 0]), task="regression", groups=groups)
    assert max(len(hold_out(data, 0.25, seed).validation) for seed in range(10)) <= 150


def test_resuming_sees_a_change_in_any_row(tmp_path):
    x = np.random.default_rng(0).normal(size=(3000, 2))
    data, options = (x, x[:, 0] > 0), {"epochs": 1, "validation": 0, "out": tmp_path}
    train(data, method="erm", **options)
    x[1, 1] += 1
    with pytest.raises(ValueError, match="Cannot resume"):
        train(data, method="erm", resume=True, **options)


def test_groups_keep_shuffled_subjects_together():
    order = np.random.default_rng(0).permutation(1000)
    x, y, owner = (each[order] for each in subjects(0))
    held = train((x, y > 0), method="erm", epochs=1, groups=owner).held_out
    assert len(held) == 25 * len(owners(held, x, owner)) > 0


def test_a_small_set_sorted_by_class_gets_a_score_for_each():
    run = train(load_iris(return_X_y=True), method="erm", epochs=60)
    assert np.bincount(run.held_out.y).min() >= 7
    assert run.score.accuracy > 85


def save_pictures(folder, draw, count, sides):
    rng = np.random.default_rng(0)
    for number in range(count):
        height, width = rng.integers(*sides, 2)
        pixels = draw(number % 2, *np.mgrid[:height, :width]) * 160 + rng.integers(
            0, 60, (height, width)
        )
        (folder / str(number % 2)).mkdir(exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / str(number % 2) / f"{number}.png")
    return folder


@pytest.mark.slow
def test_left_and_right_arrows_are_told_apart(tmp_path):
    def arrow(right, y, x):
        return np.abs(y - 8) < (13 - x if right else x - 2).clip(0, 9) % 9 * 0.7

    run = train(save_pictures(tmp_path, arrow, 200, (16, 17)), "resnet-small")
    assert run.score.accuracy == 100


def test_pictures_of_mixed_sizes_keep_their_stripes(tmp_path):
    folder = save_pictures(
        tmp_path, lambda level, y, x: (y if level else x) // 2 % 2, 8, (120, 137)
    )
    split = load_dataset(folder).train
    across, down = (split.x[..., 0].mean(axis).std(1) for axis in (1, 2))
    assert np.where(split.y, down, across).min() > 40


def test_a_photograph_turned_by_xmp_alone_is_upright(tmp_path):
    pixels = np.zeros((8, 16), np.uint8)
    pixels[:, :8] = 255
    (tmp_path / "a").mkdir()
    Image.fromarray(pixels).save(tmp_path / "a" / "1.jpg", xmp=b'<x tiff:Orientation="6"/>')
    (found,) = load_dataset(tmp_path).train.x[..., 0]
    np.testing.assert_allclose(found, np.rot90(pixels, -1), atol=3)


def test_seeds_past_32_bits_differ():
    first, second = (train("moons", method="erm", epochs=1, seed=s).history for s in (0, 2**32))
    assert first[0]["task_loss"] != second[0]["task_loss"]


def test_overwriting_on_a_full_disk_keeps_the_old_run(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    old = train("moons", method="erm", epochs=1, out=tmp_path).model
    monkeypatch.setattr(files, "write_tensors", full)
    with pytest.raises(OSError, match="Make room"):
        train("moons", method="erm", epochs=2, out=tmp_path, overwrite=True)
    assert_same_weights(pde_nn.load(tmp_path), old)


def test_running_out_of_memory_names_the_way_out(monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Stepper, "step", exhausted)
    with pytest.raises(MemoryError, match=r"batch_size=50\. Lower it"):
        train("moons", method="erm", batch_size=50)


@pytest.mark.parametrize("size", [1e-24, 1e24])
def test_features_of_any_size_train(size):
    x = np.random.default_rng(0).normal(size=(200, 3))
    assert train((x * size, x[:, 0] > 0), epochs=30).score.accuracy > 90


def test_float64_may_be_torchs_default():
    torch.set_default_dtype(torch.float64)
    try:
        assert train("moons", epochs=20).score.accuracy > 80
    finally:
        torch.set_default_dtype(torch.float32)


class Unusual(nn.Sequential):
    def forward(self, x):
        return checkpoint(self[1], self[0](x), use_reentrant=True)

    def get_extra_state(self):
        return {"note": "mine"}

    def set_extra_state(self, state):
        assert state == {"note": "mine"}


@pytest.mark.parametrize("method", ["erm", "pde+"])
def test_a_module_may_keep_extra_state_and_checkpoint_itself(method, tmp_path):
    def module():
        plain = Unusual(nn.Linear(2, 8), nn.Linear(8, 2))
        return pde_nn.add_diffusion(plain, after=["0"], example=torch.zeros(2, 2))

    run = train("moons", module(), method, epochs=10, out=tmp_path)
    assert run.score.accuracy > 70
    assert_same_weights(pde_nn.load(tmp_path, module=module()).plain[1], run.model.plain[1])


def test_the_command_writes_no_bar_to_a_file_and_no_escape_to_a_terminal(cli, tmp_path):
    rows = "".join(f"{k % 2 + k / 100},{'ab'[k % 2]}\x1b[31m\n" for k in range(40))
    (tmp_path / "a.csv").write_text("x,label\n" + rows)
    arguments = "--data", tmp_path / "a.csv", "--method", "erm", "--epochs", 2
    status, out, errors = cli("train", *arguments, "--out", tmp_path / "run")
    assert (status, "\x1b" in out + errors, "step/s" in errors) == (0, False, False)
    assert r"a\x1b[31m" in out


def test_a_folder_with_a_test_split_resumes(tmp_path):
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        save_pictures(tmp_path / split, lambda level, y, x: (y if level else x) % 2, 8, (8, 9))
    options = {"epochs": 2, "out": tmp_path / ".run", "resume": True}
    with stopped_after_one_epoch():
        train(tmp_path, "resnet-small", "erm", **options)
    assert len(train(tmp_path, "resnet-small", "erm", **options).history) == 2
