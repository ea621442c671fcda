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


def test_by_default_the_flow_does_the_work_and_without_it_the_model_is_linear():
    data = pde_nn.load_dataset("moons", seed=0)
    flowing = train("continuous", epochs=120)
    still = train(pde_nn.Continuous(extra=0, speed_limit=0), method="pde+control", epochs=120)
    assert (flowing.extra, weights(flowing.head)) == (0, 6)
    scores = [pde_nn.evaluate(m, data, paths=8).accuracy for m in (still, flowing)]
    assert scores[0] < 90 < 97 < scores[1]
    x = torch.randn(2, 20, 2)
    torch.testing.assert_close(still(x.mean(dim=0)), (still(x[0]) + still(x[1])) / 2)


@pytest.mark.parametrize("head", ["sine", "mlp", "linear"])
def test_a_shape_is_built_and_comes_back_from_its_folder(head, tmp_path):
    shape = pde_nn.Continuous(head=head, extra=2, width=6, depth=3, steps=5, speed_limit=0.25)
    model = train(shape, epochs=2, out=tmp_path)
    loaded = pde_nn.load(tmp_path)
    assert_same_weights(loaded, model)
    x = 3 * torch.randn(50, 2)
    np.testing.assert_array_equal(*(pde_nn.predict(m, x, seed=0) for m in (model, loaded)))

    with torch.no_grad():
        loaded.drifts[0].layers[-1].bias += 1000
    for mode in (loaded.train(), loaded.eval()):
        velocities = torch.stack(mode.trace(x, diffusion=True).velocities)
        share = 1 - (1 - (torch.arange(5) + 0.5) / 5) ** 3
        torch.testing.assert_close(velocities, (0.25 * share).view(5, 1, 1).expand(5, 50, 4))


def test_width_and_depth_count_hidden_units():
    model = train(pde_nn.Continuous(head="mlp", width=7, depth=3), epochs=1)
    assert weights(model.head) == (2 + 1) * 7 + 2 * (7 + 1) * 7 + (7 + 1) * 2
    first = 7 + 4  # waves, and linear features
    assert weights(model.drifts[0]) == (2 + 2) * first + (first + 1) * 7 + (7 + 1) * (7 + 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"head": "sin"}, "Did you mean 'sine'"),
        ({"extra": -1}, "extra=-1"),
        ({"width": 0}, "width=0.*1 to 4,096"),
        ({"depth": 2.5}, "depth=2.5"),
        ({"steps": 10**6}, "steps=1000000.*1,000"),
        ({"speed_limit": float("inf")}, "speed_limit=inf"),
    ],
)
def test_a_bad_shape_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        pde_nn.Continuous(**options)
