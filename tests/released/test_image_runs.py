"""Runs on images that a09f821 stored. Never write these files again.

`expected.npz` holds what it predicted. The runs on vectors, the solution and the result lie beside
the tests of their readers.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import pde_nn
from pde_nn.checkpoints.old_formats import model_as_begun

STORED = Path(__file__).parent / "format-1"
EXPECTED = np.load(STORED / "expected.npz")


def network():
    layers = [torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(), torch.nn.Flatten()]
    return torch.nn.Sequential(*layers, torch.nn.Linear(144, 2))


@pytest.mark.parametrize("name", ["continuous", "wrapped"])
@pytest.mark.parametrize("paths", [0, 3])
def test_a_stored_run_predicts_as_it_did(name, paths):
    model = pde_nn.load(STORED / name, module=network() if name == "wrapped" else None)
    found = pde_nn.predict(model, EXPECTED["x"], paths=paths, seed=0)
    np.testing.assert_allclose(found, EXPECTED[f"{name}/{paths}"], atol=1e-5)


def test_a_continuous_run_goes_on_with_the_model_that_it_began():
    settings = json.loads((STORED / "continuous" / "settings.json").read_text())
    data = pde_nn.load_dataset((EXPECTED["x"], EXPECTED["y"]))
    model = model_as_begun(settings, "continuous", data)
    model.diffuse_images(None)
    model.load_state_dict(pde_nn.load(STORED / "continuous").state_dict())
    assert json.dumps(model.options()) == json.dumps(settings["model"]["options"])


def test_an_unfinished_run_of_a_users_network_resumes_as_it_did(tmp_path):
    shutil.copytree(STORED / "wrapped", tmp_path, dirs_exist_ok=True)
    model = pde_nn.add_diffusion(network(), after=["1"], example=EXPECTED["x"][:2])
    options = {"epochs": 4, "lr": 0.01, "device": "cpu", "precision": "float32", "progress": False}
    run = pde_nn.train((EXPECTED["x"], EXPECTED["y"]), model, out=tmp_path, resume=True, **options)
    losses = [each["task_loss"] for each in run.history]
    assert losses == pytest.approx(EXPECTED["wrapped/losses"], rel=1e-3)


def with_a_layer():
    f, g = torch.nn.Conv2d(3, 3, 1), torch.nn.Conv2d(3, 3, 1)
    layer = pde_nn.SDELayer(lambda t, h: f(h), lambda t, h: g(h).sigmoid(), steps=2)
    layer.drift, layer.noise = f, g
    return torch.nn.Sequential(layer, *network())


def test_a_users_sde_layer_keeps_the_noise_that_it_was_stored_with(tmp_path):
    expected = np.load(STORED / "layer" / "expected.npz")
    model = pde_nn.load(STORED / "layer", module=with_a_layer())
    found = pde_nn.predict(model, EXPECTED["x"], paths=3, seed=0)
    np.testing.assert_allclose(found, expected["stopped"], atol=1e-5)

    shutil.copytree(STORED / "layer", tmp_path, dirs_exist_ok=True)
    options = {"epochs": 4, "lr": 0.01, "device": "cpu", "precision": "float32", "progress": False}
    data = EXPECTED["x"], EXPECTED["y"]
    run = pde_nn.train(data, with_a_layer(), out=tmp_path, resume=True, **options)
    assert [each["task_loss"] for each in run.history] == pytest.approx(
        expected["losses"], rel=1e-3
    )
