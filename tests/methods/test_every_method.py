"""Each named method, under the one training loop."""

import math

import numpy as np
import pytest
import torch

import pde_nn
from pde_nn.methods.catalogue import METHODS
from tests.samples import assert_same_weights, bars, make_stepper, stopped_after_one_epoch

FOR_ANY_MODEL = ["gradreg", "nfm", "gaussian", "mixup", "pgd-linf", "pgd-l2", "rlat"]


@pytest.mark.parametrize("method", METHODS)
def test_it_trains_saves_and_resumes_to_the_same_weights(method, tmp_path):
    def train(**options):
        settings = {"epochs": 2, "seed": 0, "progress": False, "device": "cpu"}
        return pde_nn.train(bars(8), "resnet-small", method, **settings | options)

    with stopped_after_one_epoch():
        train(out=tmp_path)
    halfway = pde_nn.load(tmp_path)
    resumed, unbroken = train(out=tmp_path, resume=True), train()
    assert resumed.settings["method_name"] == method
    assert_same_weights(resumed.model, unbroken.model)
    stored, kept, earlier = (
        pde_nn.predict(model, bars(2)[0], seed=0)
        for model in (pde_nn.load(tmp_path), unbroken.model, halfway)
    )
    np.testing.assert_allclose(stored, kept, atol=1e-5)
    assert not np.allclose(earlier, kept)


@pytest.mark.parametrize("method", METHODS)
def test_its_step_works_in_mixed_precision(method):
    data = pde_nn.load_dataset(bars(4))
    x, y = torch.rand(4, 3, 8, 8), torch.arange(4) % 2
    stepper = make_stepper(data, "resnet-small", method, precision="bfloat16")
    assert math.isfinite(stepper.step(x, y, 0.1)["task"])
    assert all(parameter.isfinite().all() for parameter in stepper.model.parameters())


@pytest.mark.parametrize("method", FOR_ANY_MODEL)
def test_it_also_trains_a_continuous_model_on_vectors(method):
    data = pde_nn.load_dataset("moons", seed=0)
    run = pde_nn.train(data, method=method, epochs=15, seed=0, progress=False)
    assert pde_nn.evaluate(run.model, data).accuracy > 75


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"rse", "enresnet"}))
def test_it_reaches_every_layer_of_the_continuous_model_for_images(method):
    stepper = make_stepper(pde_nn.load_dataset(bars(4)), "continuous", method)
    stepper.model.training_steps = (2,)  # a single step, at t = 0, leaves out what depends on t
    before = [parameter.clone() for parameter in stepper.model.parameters()]
    assert math.isfinite(stepper.step(torch.rand(4, 3, 8, 8), torch.arange(4) % 2, 0.1)["task"])
    assert not any(map(torch.equal, before, stepper.model.parameters()))
