"""Which precision is chosen, and float16's scaled losses."""

from dataclasses import dataclass

import pytest
import torch

import pde_nn
from pde_nn.methods import ERM
from pde_nn.methods.catalogue import METHODS
from pde_nn.models import as_input
from pde_nn.noise.input_diffusion import InputDiffusion
from pde_nn.training.machine import choose_precision
from tests.samples import assert_same_weights, bars, make_stepper, stopped_after_one_epoch


@dataclass(frozen=True, kw_only=True)
class Scaled(ERM):
    factor: float

    def task_loss(self, model, x, y):
        return self.factor * super().task_loss(model, x, y)


def train(method, **options):
    return pde_nn.train("moons", "continuous", method, seed=0, progress=False, **options)


@pytest.mark.parametrize(
    ("capability", "shape", "method", "expected"),
    [
        ((8, 0), (32, 32, 3), "pde+", "bfloat16"),
        ((8, 0), (32, 32, 3), "rlat", "bfloat16"),
        ((7, 5), (32, 32, 3), "pde+", "float16"),
        ((7, 5), (32, 32, 3), "rlat", "float32"),
        ((7, 5), (2,), "pde+", "float32"),
        ((6, 1), (32, 32, 3), "pde+", "float32"),
    ],
)
def test_auto_takes_what_the_gpu_has(capability, shape, method, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert choose_precision("auto", torch.device("cuda"), shape, METHODS[method]) == expected
    assert choose_precision("auto", torch.device("mps"), shape, METHODS[method]) == "float32"


def test_gradients_too_small_for_float16_still_arrive():
    def gradient(precision):
        torch.manual_seed(0)
        stepper = make_stepper(data, "resnet-small", Scaled(factor=1e-7), precision=precision)
        found, optimiser = [], stepper.optimisers["task"]
        first = next(stepper.model.parameters())
        optimiser.register_step_post_hook(lambda *_: found.append(first.grad.flatten().clone()))
        stepper.step(as_input(data.train.x, torch.device("cpu")), torch.tensor(data.train.y), 0.0)
        return found[0]

    data = pde_nn.load_dataset(bars(4))
    narrow, wide = gradient("float16"), gradient("float32")
    assert (narrow - wide).norm() < 0.2 * wide.norm()


@pytest.mark.usefixtures("device_with_float64")
def test_an_overflow_in_the_first_update_is_skipped_and_leaves_no_trace(device):
    data = pde_nn.load_dataset(bars(4))
    stepper = make_stepper(data, "resnet-small", Scaled(factor=1e38), device, precision="float16")
    before = [parameter.detach().cpu().clone() for parameter in stepper.model.parameters()]
    stepper.step(as_input(data.train.x, device), torch.tensor(data.train.y, device=device), 0.1)
    assert all(map(torch.equal, before, (p.cpu() for p in stepper.model.parameters())))
    state = stepper.optimiser_state()
    assert state["task/scaler/scale"] == 2**15
    assert {float(state[key].abs().sum()) for key in state if "momentum" in key} == {0}


def test_float16_learns_and_resumes_with_its_scale(tmp_path):
    # The factor makes the first updates overflow, so that the scale has moved by the stop.
    options = {"method": Scaled(factor=8.0), "precision": "float16", "epochs": 12}
    with stopped_after_one_epoch():
        train(out=tmp_path, **options)
    resumed, unbroken = train(out=tmp_path, resume=True, **options), train(**options)
    assert_same_weights(resumed.model, unbroken.model)
    assert unbroken.history[-1]["task_loss"] < unbroken.history[0]["task_loss"] / 2


@pytest.mark.parametrize("order", [("float16", "float32"), ("float32", "float16")])
def test_a_run_resumes_in_another_precision(order, tmp_path):
    with stopped_after_one_epoch():
        train("pde+", epochs=3, out=tmp_path, precision=order[0])
    history = train("pde+", epochs=3, out=tmp_path, precision=order[1], resume=True).history
    assert history[-1]["task_loss"] < history[0]["task_loss"]


def test_a_run_whose_every_update_is_skipped_stops():
    with pytest.raises(FloatingPointError, match=r"gradients are no longer finite.*'float32'"):
        train(Scaled(factor=1e30), epochs=1, batch_size=8, precision="float16")


def test_the_noise_on_a_large_bright_image_stays_finite_in_float16():
    x, diffusion = torch.ones(1, 3, 160, 160), InputDiffusion(3)
    with torch.autocast("cpu", torch.float16):
        found = [diffusion(x), *sum(diffusion.displacements(x, x / 2).values(), ())]
    assert all(each.isfinite().all() for each in found)
