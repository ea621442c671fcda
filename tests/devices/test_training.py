"""Every model, method and task, on a device."""

import math

import numpy as np
import pytest
import torch
from torch import nn

import pde_nn
from pde_nn.evaluation.comparison.coverage import coverage_ratios
from pde_nn.methods import PDEPlus, PDEPlusGuided
from pde_nn.methods.baselines.noise import EnResNet
from pde_nn.methods.catalogue import METHODS
from pde_nn.models import MODEL_NAMES, as_input
from pde_nn.models.heads import HEADS
from tests.samples import bars, make_stepper, stopped_after_one_epoch

POINTS = np.random.default_rng(0).normal(size=(24, 2)).astype(np.float32)
CLASSES, TARGETS = (POINTS[:, 0] > 0).astype(int), POINTS.sum(axis=1)


class Field(nn.Linear):
    def forward(self, t, h):
        return super().forward(h).tanh()


def own_layers():
    return nn.Sequential(
        pde_nn.SDELayer(Field(2, 2), Field(2, 2), steps=2, check_finite=False), nn.Linear(2, 2)
    )


def own_network():
    layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 2))
    return pde_nn.add_diffusion(layers, after=["1"], example=torch.rand(2, 3, 8, 8))


def prepared(data, model, method, device, **options):
    data = pde_nn.load_dataset(data, task=options.pop("task", None))
    stepper = make_stepper(data, model() if callable(model) else model, method, device, **options)
    return stepper, as_input(data.train.x, device), torch.tensor(data.train.y, device=device)


@pytest.fixture
def check_step(device, never_waiting):
    def check(data, model, method, warm=False, **options):
        stepper, x, y = prepared(data, model, method, device, **options)
        if warm or device.type == "cuda":  # a first step may move a prior, or load a library
            stepper.step(x, y, 0.01)
        with never_waiting():
            losses = stepper.step(x, y, 0.01)
        assert all(loss.device == x.device and math.isfinite(loss) for loss in losses.values())
        assert "task" in losses

    return check


@pytest.mark.parametrize("name", METHODS)
def test_a_step_of_each_method_never_waits(name, check_step):
    check_step(bars(4), "resnet-small", EnResNet(networks=2) if name == "enresnet" else name)


def test_a_guided_step_never_waits(check_step, tmp_path):
    np.savez(tmp_path / "guide.npz", **dict(zip("xy", bars(4), strict=True)))
    check_step(bars(4), own_network, PDEPlusGuided(guide=str(tmp_path / "guide.npz")), warm=True)


@pytest.mark.parametrize("model", [*(n for n in MODEL_NAMES if n != "resnet-small"), own_network])
def test_a_step_of_each_model_for_images_never_waits(model, check_step):
    check_step(bars(4), model, "pde+")


@pytest.mark.parametrize(
    "model", [*(pde_nn.Continuous(head=h, steps=2) for h in HEADS), own_layers]
)
def test_a_step_of_each_model_for_vectors_never_waits(model, check_step):
    check_step((POINTS, CLASSES), model, "pde+", warm=True)


def test_a_step_of_regression_never_waits(check_step):
    check_step((POINTS, TARGETS), "continuous", "pde+", warm=True, task="regression")


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.usefixtures("device_with_float64")  # in which torch inverts the scale of a loss
def test_a_step_in_mixed_precision_never_waits(precision, check_step):
    check_step(bars(4), "resnet-small", "pde+", precision=precision)


def test_an_epoch_makes_the_same_reads_however_many_its_steps(emulated, transfers):
    def count(batch_size):
        transfers.clear()
        options = {"epochs": 1, "batch_size": batch_size, "device": emulated, "progress": False}
        pde_nn.train(bars(8), own_network(), "gaussian", **options)
        return sum(each.startswith("read") for each in transfers)

    assert count(2) == count(8) > 0


@pytest.mark.parametrize(
    ("data", "model", "task"),
    [
        ((POINTS, CLASSES), pde_nn.Continuous(steps=2), None),
        ((POINTS, TARGETS), pde_nn.Continuous(steps=2), "regression"),
        (bars(8), "resnet-small", None),
    ],
)
def test_a_run_moves_from_the_cpu_to_the_device_and_back(data, model, task, device, tmp_path):
    options = {"epochs": 2, "task": task, "validation": 0.25, "out": tmp_path, "progress": False}
    with stopped_after_one_epoch():
        pde_nn.train(data, model, device="cpu", **options)
    there = pde_nn.train(data, model, device=device, resume=True, **options).model
    here, x = pde_nn.load(tmp_path), data[0]
    assert {parameter.device.type for parameter in there.parameters()} == {device.type}
    found, expected = (pde_nn.predict(model, x, paths=0) for model in (there, here))
    np.testing.assert_allclose(found, expected, atol=0.01)
    first, second = (pde_nn.sample(there, x, paths=2, seed=1) for _ in range(2))
    np.testing.assert_allclose(first, second, atol=1e-5)
    batch = as_input(x, torch.device("cpu"))
    assert all(ratio > 0 for ratio in coverage_ratios(there, batch, batch / 2, 0).values())


def test_a_users_own_loop_learns_g_on_the_device(device):
    model = own_layers().to(device)
    x, y = torch.tensor(POINTS, device=device), torch.tensor(CLASSES, device=device)
    PDEPlus().loss(model, x, y).backward()
    assert all(float(parameter.grad.abs().sum()) > 0 for parameter in model.parameters())


def test_a_model_on_the_device_gives_the_same_equation(device):
    def values(model):
        equation, (x, y) = pde_nn.as_equation(model), POINTS.T
        return [*equation.velocity(x, y, 0.5), *equation.sigma(x, y, 0.5), *equation.terminal(x, y)]

    model = own_layers()
    np.testing.assert_allclose(values(model), values(model.to(device)), atol=1e-4)
