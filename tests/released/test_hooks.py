"""A user's method, as the manual of a09f821 taught it. Never change it to suit the code."""

from dataclasses import dataclass, replace

import pytest
import torch

import pde_nn
from pde_nn.methods import ERM, Method, PDEPlus, PDEPlusPaper, Update
from tests.samples import bars

QUICK = {"epochs": 2, "seed": 0, "progress": False, "device": "cpu", "precision": "float32"}


@dataclass(frozen=True)
class Everything(Method):
    classes: int | None = None

    def for_data(self, data):
        return replace(super().for_data(data), classes=len(data.classes))

    def prepare(self, model):
        model.set_sigma(None)
        if len(model.schema.shape) == 3:
            model.set_input_sigma(0.02)

    def updates(self, model):
        width = Update(list(model.diffusion.parameters()), adam_rate=0.01)
        return super().updates(model) | {"width": width}

    def losses(self, model, x, y):
        stages = []

        def change(stage, h):
            stages.append(stage)
            return h

        trace = model.trace(self.view(x), diffusion=True, change=change)
        assert trace.logits.shape == (len(x), self.classes)
        assert [stage for stage in stages if stage >= 0] == list(range(model.stage_count))
        assert [s.shape for s in trace.sigmas] == [h.shape for h in trace.states] != []
        assert model.trace(x, diffusion=False).sigmas == []
        yield "width", sum((sigma - 0.2).square().mean() for sigma in trace.sigmas)
        yield "task", self.trace_loss(model.trace(x, diffusion=True), y)
        yield "task", self.task_loss(model, x, y, change=lambda stage, h: 2 * h)


def own_network():
    plain = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    return pde_nn.add_diffusion(plain, after=["1"], example=torch.zeros(2, 2))


@pytest.mark.parametrize("model", ["vectors", "own", "continuous", "resnet-small"])
def test_a_method_that_overrides_every_hook_trains(model):
    images = model in ("continuous", "resnet-small")
    chosen = model if images else own_network() if model == "own" else "continuous"
    run = pde_nn.train(bars(8) if images else "moons", chosen, Everything(), **QUICK)
    assert {"task_loss", "width_loss"} <= run.history[0].keys()
    assert run.settings["method"]["classes"] == 2
    assert (run.model.sigma, run.model.input_sigma) == (None, 0.02 if images else 0)
    assert run.model.is_noisy


def test_prepare_may_return_another_model():
    other = pde_nn.train("moons", method="erm", **QUICK).model

    @dataclass(frozen=True)
    class Swap(ERM):
        def prepare(self, model):
            return other

    assert pde_nn.train("moons", method=Swap(), **QUICK).model is other


@pytest.mark.parametrize("base", [PDEPlus, PDEPlusPaper])
@pytest.mark.parametrize("images", [False, True])
def test_a_subclass_of_pde_plus_has_its_overrides_called(base, images):
    called = set()

    @dataclass(frozen=True)
    class Own(base):
        def view(self, x):
            called.add("view")
            return super().view(x)

        def variance(self, sigma):
            called.add("variance")
            return super().variance(sigma)

        def coverage_loss(self, model, x, moved):
            called.add("coverage_loss")
            return super().coverage_loss(model, x, moved)

        def trace_loss(self, trace, y):
            called.add("trace_loss")
            return super().trace_loss(trace, y)

    pde_nn.train(bars(8) if images else "moons", method=Own(), **QUICK)
    assert called == {"view", "variance", "coverage_loss", "trace_loss"}


def test_a_method_serves_a_users_own_loop():
    data = pde_nn.load_dataset("moons", seed=0)
    method, model = PDEPlus().for_data(data), pde_nn.train(data, method="erm", **QUICK).model
    method.prepare(model)
    x, y = torch.tensor(data.train.x), torch.tensor(data.train.y)
    losses = dict(method.losses(model.train(), x, y))
    assert list(losses) == list(method.updates(model)) == ["coverage", "task"]
    assert all(loss.requires_grad and loss.isfinite() for loss in losses.values())
