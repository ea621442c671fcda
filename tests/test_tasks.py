"""A task that the package does not have is trained, stored and scored, once it is in the table."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import pde_nn
from pde_nn import tasks
from pde_nn.data import Data, Split


class Median(tasks.Task):
    outputs = 1

    @staticmethod
    def suits(schema):
        return schema is not None and not schema.classes

    def check(self, y):
        pass

    def loss(self, outputs, y, smoothing=0.0):
        return torch.nn.functional.l1_loss(outputs[:, 0], y)

    def answer(self, outputs):
        return outputs

    draw = answer
    summary = columns = None

    def metrics(self, answers, y, **how):
        return SimpleNamespace(loss=float(abs(answers[:, 0] - y).mean()))


@pytest.mark.parametrize("method", ["pde+", "mixup", "pgd-l2"])
def test_a_new_task_needs_nothing_but_its_line(method, monkeypatch, tmp_path):
    monkeypatch.setattr(tasks, "TASKS", (Median, *tasks.TASKS))
    x = np.random.default_rng(0).uniform(-1, 1, (400, 2)).astype(np.float32)
    y = 3 * x[:, 0] - x[:, 1] + 2
    data = Data(
        "plane",
        (),
        Split(x[:200], y[:200]),
        validation=Split(x[200:300], y[200:300]),
        prior=lambda x: x + 0.02 * torch.randn_like(x),
    )
    run = pde_nn.train(data, method=method, epochs=80, seed=0, out=tmp_path, progress=False)
    losses = [record["validation_loss"] for record in run.history]
    assert losses[run.epoch - 1] == min(losses)
    loaded = pde_nn.load(tmp_path)
    assert abs(pde_nn.predict(loaded, x[300:], seed=0)[:, 0] - y[300:]).mean() < 0.15
    assert pde_nn.evaluate(loaded, Split(x[300:], y[300:] + 5)).loss == pytest.approx(5, abs=0.15)
