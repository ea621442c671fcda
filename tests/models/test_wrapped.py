import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import pde_nn
from tests.samples import assert_same_weights, bars


class Mixed(nn.Module):
    """Feature maps, tokens in a tuple and vectors, with the habits of code in the wild."""

    def __init__(self, classes=2):
        super().__init__()
        self.maps = nn.Conv2d(3, 8, 3, 2, 1)
        self.relu = nn.ReLU(inplace=True)
        self.tokens = nn.MultiheadAttention(8, 2, batch_first=True)
        self.vectors = nn.Linear(256, 12)
        self.head = nn.Linear(12, classes)
        self.tied = self.head
        self.unused = nn.Linear(1, 1)

    def forward(self, x):
        maps = self.relu(self.maps(x))
        tokens = maps.flatten(2).transpose(1, 2)
        tokens, _ = self.tokens(tokens, tokens, tokens)
        both = torch.cat([maps.view(len(x), -1), tokens.flatten(1)], dim=1)
        return SimpleNamespace(logits=self.head(self.relu(self.vectors(both))))


LAYERS = ["maps", "tokens", "vectors"]


def test_it_trains_saves_loads_and_gives_the_plain_network_back(tmp_path):
    (x, y), plain = bars(32), Mixed()
    names = list(plain.state_dict())
    model = pde_nn.add_diffusion(plain, after=LAYERS, example=x[:2])
    before = copy.deepcopy(model.diffusion.state_dict())
    run = pde_nn.train((x, y), model, epochs=30, lr=0.01, seed=0, out=tmp_path, progress=False)
    assert pde_nn.evaluate(run.model, bars(seed=1)).accuracy > 90
    assert all(not torch.equal(v, before[k]) for k, v in model.diffusion.state_dict().items())

    loaded = pde_nn.load(tmp_path, module=Mixed())
    assert_same_weights(loaded, run.model)
    assert run.model.plain is plain
    assert list(plain.state_dict()) == names
    assert not any(layer._forward_hooks for layer in plain.modules())
    np.testing.assert_array_equal(pde_nn.predict(plain, x), pde_nn.predict(loaded, x))

    with pytest.raises(ValueError, match=r"your own Mixed.*module=network"):
        pde_nn.load(tmp_path)
    with pytest.raises(ValueError, match=r"plain.head.weight is \(2, 12\) there and \(3, 12\)"):
        pde_nn.load(tmp_path, module=Mixed(classes=3))


def test_it_changes_nothing_until_diffusion_is_on():
    plain, x = Mixed().eval(), torch.rand(4, 3, 8, 8)
    model = pde_nn.add_diffusion(plain, after=LAYERS[::-1], example=x)
    assert torch.equal(model(x), plain(x).logits)
    trace = model.trace(x, diffusion=True)
    assert [tuple(s.shape) for s in trace.sigmas] == [(4, 8, 4, 4), (4, 16, 8), (4, 12)]
    share = trace.sigmas[2] / trace.states[2].square().mean(1, keepdim=True).sqrt()
    torch.testing.assert_close(share, torch.full_like(share, 0.05), atol=1e-3, rtol=0)
    assert model.trace(x, diffusion=False).states[0].min() < 0  # spared by the in-place ReLU


def test_the_example_moves_no_statistics_or_modes():
    plain = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout().eval(), nn.Linear(4, 2))
    pde_nn.add_diffusion(plain, after="1", example=np.ones((3, 2)))
    assert plain[1].num_batches_tracked == 0
    assert [layer.training for layer in plain] == [True, True, False, True]


def test_a_bare_module_trains_without_diffusion_and_says_how_to_get_it():
    plain = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 2))
    pde_nn.train("circles", plain, "erm", epochs=200, seed=0, progress=False)
    assert pde_nn.evaluate(plain, pde_nn.load_dataset("circles", seed=1)).accuracy > 95
    with pytest.raises(ValueError, match="add_diffusion"):
        pde_nn.train("circles", plain, "pde+")
    with pytest.raises(ValueError, match=r"shape \(2, 3\), but the data has 2 classes"):
        pde_nn.train("circles", nn.Linear(2, 3), "erm")
    with pytest.raises(ValueError, match=r"fails on a float32 batch of shape \(2, 2\)"):
        pde_nn.train("circles", nn.Linear(5, 2), "erm")


@pytest.mark.parametrize(
    ("after", "options", "message"),
    [
        (["map"], {}, "no layer 'map'.*maps"),
        (["relu"], {}, "'relu' ran 2 times"),
        (["unused"], {}, "'unused' ran 0 times"),
        ([], {}, "at least one layer"),
        (["vectors"], {"feature_axis": 2}, r"shape \(2, 12\).*axis 2"),
    ],
)
def test_unusable_layers_are_refused(after, options, message):
    with pytest.raises(ValueError, match=message):
        pde_nn.add_diffusion(Mixed(), after, torch.rand(2, 3, 8, 8), **options)
