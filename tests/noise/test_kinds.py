"""A kind of noise that the package does not have works everywhere, once it is in the table."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

import pde_nn
from pde_nn.data import Schema
from pde_nn.methods import PDEPlus
from pde_nn.models import build_model
from pde_nn.noise import Noise, as_noise, kinds, read_noise
from tests.samples import bars


@dataclass(frozen=True)
class Proportional(Noise):
    share: float

    def deviation(self, h, learned):
        return self.share * h.abs()


@pytest.fixture(autouse=True)
def _listed(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, Proportional))


@pytest.mark.parametrize("sigma", [None, 0, 0.25, Proportional(0.5)])
def test_each_kind_is_read_back_from_its_description(sigma):
    noise = as_noise(sigma)
    assert (read_noise(noise.describe()), noise.sigma) == (noise, sigma)
    assert (noise.learns, noise.is_on) == (sigma is None, sigma != 0)


def test_a_kind_from_a_later_release_is_named():
    with pytest.raises(ValueError, match="kind of noise 'Jumps'"):
        read_noise({"kind": "Jumps"})


def test_in_a_flow_it_is_geometric_brownian_motion():
    model = build_model("continuous", Schema((1,), ("a", "b")), speed_limit=0, width=1).eval()
    model.head = torch.nn.Identity()
    model.set_sigma(Proportional(0.5))
    ends = model(torch.full((40_000, 1), 2.0), diffusion=True, steps=64).detach()
    assert float(ends.var()) == pytest.approx(4 * np.expm1(0.25), rel=0.05)


@pytest.mark.parametrize("model", ["vectors", "continuous", "resnet-small"])
def test_it_trains_and_is_stored(model, tmp_path):
    data = pde_nn.load_dataset("moons" if model == "vectors" else bars(8), seed=0)
    method, x = PDEPlus(sigma=Proportional(0.3)), data.train.x[:8]
    options = {"epochs": 3, "seed": 0, "out": tmp_path, "progress": False}
    run = pde_nn.train(data, model.replace("vectors", "continuous"), method, **options)
    loaded = pde_nn.load(tmp_path)
    assert Proportional(0.3) in (loaded.noise, loaded.input_noise)
    noisy = pde_nn.predict(loaded, x, paths=2, seed=0)
    np.testing.assert_allclose(noisy, pde_nn.predict(run.model, x, paths=2, seed=0), atol=1e-6)
    assert abs(noisy - pde_nn.predict(loaded, x, paths=0)).max() > 1e-4


def test_its_network_agrees_with_its_equation():
    data = pde_nn.load_dataset("moons", seed=0)
    method = PDEPlus(sigma=Proportional(0.3))
    model = pde_nn.train(
        data, pde_nn.Continuous(extra=0), method, epochs=30, seed=0, progress=False
    ).model
    solution = pde_nn.solve(pde_nn.as_equation(model), pde_nn.Grid((-2, 2), (-1.5, 1.5), 48))
    x = data.test.x[:60]
    noisy, quiet = (abs(solution(x) - pde_nn.predict(model, x, paths=n)).mean() for n in (2000, 0))
    assert noisy < 0.005 < quiet
