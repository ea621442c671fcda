"""Slips in a user's own code and settings cost no work."""

from dataclasses import dataclass

import numpy as np
import pytest

import pde_nn
from pde_nn.methods import GaussianNoise, Method, PDEPlus
from tests.samples import assert_same_weights


def train(method="erm", data="moons", **options):
    return pde_nn.train(data, method=method, epochs=1, seed=0, progress=False, **options)


@dataclass(frozen=True)
class Returns(Method):
    def losses(self, model, x, y):
        return self.task_loss(model, x, y)


@dataclass(frozen=True)
class YieldsNoName(Method):
    def losses(self, model, x, y):
        yield self.task_loss(model, x, y)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Returns(), 'returned a Tensor. Write: yield "task"'),
        (YieldsNoName(), "other than a name and a single number"),
        (PDEPlus(prior=np.asarray), "prior returned"),
    ],
)
def test_a_method_that_fails_at_once_does_not_overwrite_a_run(method, message, tmp_path):
    first = train(out=tmp_path)
    with pytest.raises(ValueError, match=message):
        train(method, out=tmp_path, overwrite=True)
    assert_same_weights(pde_nn.load(tmp_path), first.model)
    assert_same_weights(train(out=tmp_path, overwrite=True).model, first.model)


def test_logs_and_snapshots_that_are_not_a_runs_are_left_alone(tmp_path):
    for name in ("a/tensorboard/events.out.tfevents.1", "b/snapshots/epoch-1.safetensors"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("mine")
    train(out=tmp_path / "a")
    with pytest.raises(FileExistsError):
        train(out=tmp_path / "b")
    assert [path.read_text() for path in tmp_path.glob("?/*/e*")] == ["mine", "mine"]


def test_a_numpy_number_is_a_setting_like_any_other(tmp_path):
    train(GaussianNoise(sigma=np.float32(0.5)), out=tmp_path)
    with pytest.raises(ValueError, match=r"sigma=0\.5, not 2"):
        train(GaussianNoise(sigma=np.float32(2)), out=tmp_path, resume=True)


def test_a_share_for_validation_overrides_the_datas_own_split():
    data = pde_nn.load_dataset((np.arange(400.0).reshape(200, 2), np.arange(200) % 2), limit=40)
    counts = train(data=data, validation=0.25).settings["data"]
    assert (counts["train_samples"], counts["validation_samples"]) == (30, 10)
