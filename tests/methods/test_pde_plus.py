import copy
import math
import re
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import pde_nn
from pde_nn.integration import normal_like
from pde_nn.methods import Method, PDEPlus, PDEPlusPaper
from pde_nn.methods.catalogue import METHODS, as_method
from pde_nn.models import as_input
from tests.references.literal_step import LiteralStep
from tests.samples import assert_same_weights, bars, make_stepper


def test_the_paper_step_equals_a_literal_one():
    data = pde_nn.load_dataset(bars(4, side=16))
    stepper = make_stepper(data, "resnet-small", "pde+paper")
    stepper.optimisers["task"].param_groups[0]["nesterov"] = False
    stepper.optimisers["task"].state.clear()  # which is in float32
    ours = stepper.model.double()
    literal = LiteralStep(copy.deepcopy(ours), normal_like=normal_like)
    x, y = as_input(data.train.x, torch.device("cpu")).double(), torch.tensor(data.train.y)
    crop, mix = stepper.method.augment, stepper.method.prior
    assert (crop.pad, mix.severity, mix.width, mix.all_operations) == (2, 10, 10, True)
    for step in range(2):
        torch.manual_seed(step)
        losses = stepper.step(x, y, 0.06)
        torch.manual_seed(step)
        torch.testing.assert_close(
            losses, literal(mix(crop(x)), mix(crop(x)), y), rtol=1e-9, atol=0
        )
    for name, value in literal.model.state_dict().items():
        # A bias before BatchNorm has no gradient but rounding, which Adam magnifies.
        inert = re.fullmatch(r"diffusion\.\d\.([03]\.bias|[14]\.running_mean)", name)
        tolerance = 1e-4 if inert else 1e-9
        torch.testing.assert_close(ours.state_dict()[name], value, rtol=0, atol=tolerance, msg=name)


@pytest.mark.parametrize(("method", "variance"), [(PDEPlus(), 0.25), (PDEPlusPaper(), 0.5)])
def test_coverage_is_a_gaussian_likelihood(method, variance):
    class Fixed:
        def displacements(self, x, moved):
            return {"input": (moved - x, torch.full_like(x, 0.5))}

    x, moved = torch.randn(2, 50)
    density = torch.distributions.Normal(x, math.sqrt(variance)).log_prob(moved)
    expected = -density.mean() - math.log(2 * math.pi) / 2
    torch.testing.assert_close(method.coverage_loss(Fixed(), x, moved), expected)


def test_g_learns_the_width_of_the_prior_where_it_varies():
    data = pde_nn.load_dataset("two-scale", seed=0)
    stepper = make_stepper(data, "continuous", "pde+")
    x, y = torch.tensor(data.train.x), torch.tensor(data.train.y)
    stepper.model.training_steps = (2,)
    times = (np.arange(10) + 0.5) / 10

    def sigma_after(steps):
        for _ in range(steps):
            stepper.step(x, y, rate=0.0)  # F stays near 0, so G's spread should be the jitter's
        equation = pde_nn.as_equation(stepper.model)
        return np.sqrt(np.square([equation.sigma(*data.train.x.T, t) for t in times]).mean(axis=0))

    # Adam's constant rate keeps σ wavering about its mean.
    sigma = np.mean([sigma_after(steps) for steps in (170, 20, 20, 20, 20)], axis=0)
    left = data.train.x[:, 0] < 0
    assert np.median(sigma[:, left], axis=1) == pytest.approx([0.4, 0.4], rel=0.1)
    assert np.median(sigma[:, ~left], axis=1) == pytest.approx([0.04, 0.04], rel=0.15)


@pytest.mark.parametrize(
    ("source", "model", "places"),
    [
        ("moons", "continuous", ["stage 1"]),
        (bars(4), "resnet-small", ["gain", "grain"]),
        (bars(4), "continuous", ["gain", "grain", "stage 1", "stage 2"]),
    ],
)
def test_each_update_keeps_to_its_own_parameters(source, model, places):
    data = pde_nn.load_dataset(source)
    stepper = make_stepper(data, model, "pde+")
    task, coverage = (set(stepper.updates[name].parameters) for name in ("task", "coverage"))
    assert coverage == {p for name, p in stepper.model.named_parameters() if "diffusion" in name}
    assert task == set(stepper.model.parameters()) - coverage
    x = as_input(data.train.x[:2], torch.device("cpu"))
    assert list(stepper.model.displacements(x, x)) == places


def test_the_control_sees_the_same_images_but_for_the_noise():
    data, seen = pde_nn.load_dataset(bars(4)), {}
    x, y = as_input(data.train.x, torch.device("cpu")), torch.tensor(data.train.y)
    for name in ("pde+", "pde+fixed", "pde+control"):
        stepper = make_stepper(data, "resnet-small", name)
        first = stepper.model.input_diffusion or stepper.model.stem
        first.register_forward_pre_hook(lambda _, given, name=name: seen.update({name: given[0]}))
        torch.manual_seed(0)
        stepper.step(x, y, 0.1)
    assert torch.equal(seen["pde+"], seen["pde+control"])
    assert torch.equal(seen["pde+fixed"], seen["pde+control"])
    assert not torch.equal(seen["pde+control"], x)


def test_a_bare_image_module_takes_noise_at_its_input_and_keeps_it_when_stored(tmp_path):
    def network():
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 2))

    data = pde_nn.load_dataset(bars(8))
    run = pde_nn.train(data, network(), epochs=2, seed=0, out=tmp_path, progress=False)
    loaded, x = pde_nn.load(tmp_path, module=network()), data.train.x[:3]
    ours, stored = (pde_nn.predict(m, x, paths=4, seed=0) for m in (run.model, loaded))
    np.testing.assert_allclose(ours, stored, atol=1e-6)
    assert abs(ours - pde_nn.predict(loaded, x)).max() > 1e-4
    np.testing.assert_array_equal(pde_nn.predict(loaded, x), pde_nn.predict(loaded.plain, x))


@pytest.mark.parametrize("later", ["erm", "pde+control", "pde+paper-control"])
def test_training_on_without_diffusion_turns_off_that_of_the_input(later):
    options = {"epochs": 1, "seed": 0, "progress": False}
    model = pde_nn.train(bars(4), "resnet-small", "pde+", **options).model
    assert model.is_noisy
    assert not pde_nn.train(bars(4), model, later, **options).model.is_noisy


def test_a_prior_that_works_in_place_leaves_the_batch_alone():
    def run(prior):
        return pde_nn.train("moons", method=PDEPlus(prior=prior), epochs=3, seed=0, progress=False)

    assert_same_weights(run(lambda x: x.add_(0.1)).model, run(lambda x: x + 0.1).model)


@pytest.mark.parametrize("name", ["erm", *(name for name in METHODS if name.startswith("pde+"))])
@pytest.mark.parametrize("model", ["vectors", "continuous", "resnet-small"])
def test_each_form_and_control_trains_saves_and_loads_every_model(name, model, tmp_path):
    data = pde_nn.load_dataset("moons" if model == "vectors" else bars(8))
    model = model.replace("vectors", "continuous")
    run = pde_nn.train(
        data, model, name, epochs=2, validation=0, seed=0, out=tmp_path, progress=False
    )
    loaded, x = pde_nn.load(tmp_path), data.train.x[:3]
    assert ("coverage_loss" in run.history[0]) == (name in ("pde+", "pde+paper"))
    sigma = {"pde+": None, "pde+paper": None, "pde+fixed": 0.1}.get(name, 0)
    at_input = data.is_images and "paper" not in name
    in_stages = not (at_input and model == "resnet-small")
    assert (loaded.sigma, loaded.input_sigma) == (
        sigma if in_stages else 0,
        sigma if at_input else 0,
    )
    noisy = pde_nn.predict(loaded, x, paths=2, seed=0)
    np.testing.assert_allclose(noisy, pde_nn.predict(run.model, x, paths=2, seed=0), atol=1e-6)
    moved = abs(noisy - pde_nn.predict(loaded, x, paths=0)).max()
    assert moved == 0 if sigma == 0 else moved > 1e-5


@pytest.mark.parametrize("pair", [("pde+paper", "pde+paper-control"), ("pde+", "pde+control")])
def test_a_control_starts_from_the_same_backbone(pair):
    data, backbones = pde_nn.load_dataset(bars(4)), []
    for name in pair:
        torch.manual_seed(0)
        backbones.append(make_stepper(data, "resnet-small", name).model.stages)
    assert_same_weights(*backbones)


def test_a_users_own_method_needs_only_its_losses():
    @dataclass(frozen=True)
    class Noisy(Method):
        deviation: float = 0.05

        def losses(self, model, x, y):
            yield "task", self.task_loss(model, x + self.deviation * torch.randn_like(x), y)

    run = pde_nn.train("moons", method=Noisy(), epochs=40, seed=0, progress=False)
    assert run.history[-1]["task_loss"] < run.history[0]["task_loss"] / 2
    assert run.settings["method"]["deviation"] == 0.05


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PDEPlus(sigma=-1), "sigma=-1"),
        (lambda: PDEPlus(sigma=math.nan), "sigma=nan"),
        (lambda: PDEPlus(prior=0.1), "prior=0.1 is not a function"),
        (lambda: PDEPlus(smoothing=2), "smoothing=2"),
        (lambda: as_method("pde"), r"'pde'. Did you mean 'pde\+'"),
        (
            lambda: pde_nn.train("moons", method=PDEPlus(prior=lambda x: x[:, 0]), progress=False),
            r"prior returned shape \(200,\).*\(200, 2\)",
        ),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("first", ["pde+", "erm"])
def test_a_constant_sigma_stores_the_inputs_g_only_if_one_was_learned(first, tmp_path):
    options = {"epochs": 1, "seed": 0, "progress": False}
    model = pde_nn.train(bars(4), "resnet-small", first, **options).model
    pde_nn.train(bars(4), model, "pde+fixed", out=tmp_path, **options)
    loaded = pde_nn.load(tmp_path)
    assert loaded.input_sigma == model.input_sigma > 0
    assert bool(list(loaded.input_diffusion.parameters())) == (first == "pde+")
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
