"""`Continuous`: the shape that a user gives the model for vectors."""

import numpy as np
import pytest
import torch

import pde_nn
from tests.samples import assert_same_weights


def train(shape, **options):
    return pde_nn.train("moons", shape, **{"seed": 0, "progress": False} | options).model


def weights(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_with_a_linear_head_the_flow_does_the_work():
    data = pde_nn.load_dataset("moons", seed=0)
    flowing = train(pde_nn.Continuous(head="linear"), epochs=120)
    still = train(pde_nn.Continuous(head="linear", speed_limit=0, steps=1), epochs=120)
    assert weights(flowing.head) == 6
    scores = [pde_nn.evaluate(m, data, paths=8, steps=16).accuracy for m in (still, flowing)]
    assert scores[0] < 90 < 97 < scores[1]


@pytest.mark.parametrize("head", ["sine", "mlp", "linear"])
def test_a_shape_is_built_and_comes_back_from_its_folder(head, tmp_path):
    shape = pde_nn.Continuous(head=head, width=6, depth=3, steps=5, speed_limit=0.25)
    model = train(shape, epochs=2, out=tmp_path)
    loaded = pde_nn.load(tmp_path)
    assert_same_weights(loaded, model)
    x = 3 * torch.randn(50, 2)
    np.testing.assert_array_equal(*(pde_nn.predict(m, x, seed=0) for m in (model, loaded)))

    with torch.no_grad():
        loaded.drifts[0].layers[-1].bias += 1000
    for mode in (loaded.train(), loaded.eval()):
        velocities = torch.stack(mode.trace(x, diffusion=True).velocities)
        torch.testing.assert_close(velocities, torch.full((5, 50, 2), 0.25))


def test_width_and_depth_count_hidden_units():
    model = train(pde_nn.Continuous(head="mlp", width=7, depth=3), epochs=1)
    assert weights(model.head) == (2 + 1) * 7 + 2 * (7 + 1) * 7 + (7 + 1) * 2
    assert weights(model.drifts[0]) == weights(model.head) + 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"head": "sin"}, "Did you mean 'sine'"),
        ({"width": 0}, "width=0.*1 to 4,096"),
        ({"depth": 2.5}, "depth=2.5"),
        ({"steps": 10**6}, "steps=1000000.*1,000"),
        ({"speed_limit": float("inf")}, "speed_limit=inf"),
    ],
)
def test_a_bad_shape_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        pde_nn.Continuous(**options)
