"""Replayed steps must be the plain ones, or be refused."""

import random

import numpy as np
import pytest
import torch
from torch import nn

import pde_nn
from pde_nn._random import seeded
from pde_nn.methods import ERM
from pde_nn.models import as_input
from tests.devices.emulator import NAME
from tests.devices.replay import emulate_graphs
from tests.devices.test_training import CLASSES, POINTS, Field, own_layers
from tests.samples import bars, make_stepper


@pytest.fixture
def trained(device, monkeypatch):
    """The losses and weights after five steps, each with its own samples and rate."""
    if device.type == NAME:
        emulate_graphs(monkeypatch)
    elif device.type != "cuda":
        pytest.skip("needs CUDA graphs")
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)

    def train(data, model, method, **machine):
        data, losses = pde_nn.load_dataset(data), []
        x, y = as_input(data.train.x, device), torch.tensor(data.train.y, device=device)
        with seeded(0, device):
            model = model() if callable(model) else model
            stepper = make_stepper(data, model, method, device, **machine)
        for step in range(5):
            with seeded(step, device):  # as each epoch is
                losses.append(stepper.step(x.roll(step, 0), y.roll(step, 0), 2.0 ** -(9 - step)))
        weights = stepper.model.state_dict()
        return [{name: value.cpu() for name, value in each.items()} for each in (*losses, weights)]

    return train


@pytest.mark.parametrize(
    ("data", "model", "method"),
    [
        ((POINTS, CLASSES), pde_nn.Continuous(steps=2), "pde+"),
        ((POINTS, CLASSES), own_layers, "erm"),
        *((bars(4), "resnet-small", name) for name in ("pde+", "pde+paper", "rlat-augmix")),
    ],
)
def test_replayed_steps_are_the_plain_ones(data, model, method, trained):
    replayed, plain = (trained(data, model, method, cuda_graph=on) for on in (True, False))
    torch.testing.assert_close(replayed, plain, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize(
    ("model", "method"), [("continuous", "erm"), (pde_nn.Continuous(steps=2), "mixup")]
)
def test_a_draw_on_the_host_is_refused(model, method, trained):
    with pytest.raises(ValueError, match="draws random numbers on the host"):
        trained((POINTS, CLASSES), model, method, cuda_graph=True)


class Centred(nn.Linear):
    """`centre` gives its new mean."""

    def __init__(self, centre):
        super().__init__(2, 2)
        self.centre = centre
        self.register_buffer("mean", torch.zeros(2))

    def forward(self, x):
        if self.training:
            self.mean = self.centre(self.mean, x.mean(dim=0))
        return super().forward(x - self.mean)


def choosing_its_steps():
    return nn.Sequential(pde_nn.SDELayer(Field(2, 2), check_finite=False), nn.Linear(2, 2))


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (lambda: Centred(lambda old, new: old.lerp_(new, random.random())), "on the host"),
        (lambda: Centred(lambda old, new: old.lerp_(new, np.random.rand())), "on the host"),  # noqa: NPY002
        (lambda: Centred(lambda old, new: (old + new) / 2), "replaces the buffer '.*mean'"),
        (choosing_its_steps, "chooses its own steps"),
    ],
)
def test_what_a_graph_would_freeze_in_a_users_model_is_refused(model, fault, trained):
    with pytest.raises(ValueError, match=fault):
        trained((POINTS, CLASSES), model, "erm", cuda_graph=True)


def test_a_replay_checks_what_an_augmentation_returns(trained):
    rows = iter([None] * 4 + [1])
    method = ERM(augment=lambda x: x[: next(rows)])
    with pytest.raises(ValueError, match=r"augment returned shape \(1, 2\)"):
        trained((POINTS, CLASSES), own_layers, method, cuda_graph=True)


def test_an_augmentation_that_learns_is_refused(trained, device):
    method = ERM(augment=nn.Linear(2, 2, device=device))
    with pytest.raises(ValueError, match="needs a gradient"):
        trained((POINTS, CLASSES), own_layers, method, cuda_graph=True)


def test_it_is_refused_on_a_cpu():
    with pytest.raises(ValueError, match="this run has 1 on cpu"):
        pde_nn.train((POINTS, CLASSES), cuda_graph=True, device="cpu")


@pytest.mark.cuda
def test_a_read_is_refused_and_leaves_the_device_usable(trained):
    def checking():
        return nn.Sequential(pde_nn.SDELayer(Field(2, 2), steps=2), nn.Linear(2, 2))

    with pytest.raises(RuntimeError, match="cannot read from the device"):
        trained((POINTS, CLASSES), checking, "erm", cuda_graph=True)
    assert trained((POINTS, CLASSES), own_layers, "erm", cuda_graph=True)[0]["task"] > 0


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_a_run_with_graphs_repeats_the_plain_one(precision, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    options = {"epochs": 3, "batch_size": 8, "validation": 0.25, "seed": 0, "precision": precision}
    runs = [
        pde_nn.train(bars(32), "resnet-small", cuda_graph=on, **options) for on in (True, False)
    ]
    losses = [[epoch["task_loss"] for epoch in run.history] for run in runs]
    np.testing.assert_allclose(*losses, rtol=0.01)
