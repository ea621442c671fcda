import pytest
import torch
from torch import nn

from pde_nn.data import Schema
from pde_nn.models import build_model

CIFAR = Schema((32, 32, 3), tuple("0123456789"))


def count(model):
    return sum(p.numel() for p in model.parameters())


@pytest.mark.parametrize(("name", "plain"), [("resnet18", 11_173_962), ("resnet34", 21_282_122)])
def test_resnets_have_the_published_sizes(name, plain):
    with torch.device("meta"):
        model = build_model(name, CIFAR)
        assert count(model) == plain
        model.set_sigma(None)
    assert count(model) == plain + 23_716_362 - 11_173_962


@pytest.mark.parametrize("name", ["resnet-small", "continuous"])
@pytest.mark.parametrize("shape", [(8, 8, 1), (28, 28, 1), (17, 40, 3)])
def test_image_models_take_any_size_and_are_noisy_only_when_asked(name, shape):
    model = build_model(name, Schema(shape, ("a", "b", "c")))
    model.set_sigma(None)
    x = torch.rand(2, shape[2], *shape[:2])
    assert model(x).shape == (2, 3)
    assert not torch.equal(model(x), model(x))
    model.eval()
    assert torch.equal(model(x), model(x))
    assert not torch.equal(model(x, diffusion=True), model(x))


def test_residual_noise_has_the_deviation_sigma():
    model = build_model("resnet-small", CIFAR).eval()
    model.set_sigma(0.3)
    entering = []
    model.stages[1].register_forward_pre_hook(lambda _, inputs: entering.append(inputs[0]))
    trace = model.trace(torch.rand(4, 3, 32, 32), diffusion=True)
    assert (entering[0] - trace.states[0]).std().item() == pytest.approx(0.3, rel=0.02)


@pytest.mark.parametrize(("shape", "order"), [((5,), 2), ((8, 8, 3), 1)])
def test_a_continuous_model_converges_as_its_steps_grow(shape, order):
    model = build_model("continuous", Schema(shape, ("a", "b"))).double().eval()
    x = torch.rand(3, *shape[::-1], dtype=torch.float64)
    coarse, fine, finest = (model(x, steps=steps).detach() for steps in (64, 128, 256))
    assert (coarse - fine).norm() / (fine - finest).norm() == pytest.approx(2**order, abs=0.3)


def test_no_flow_keeps_statistics_that_would_tie_it_to_a_step_count():
    model = build_model("continuous", CIFAR)
    model.set_sigma(None)
    assert not list(nn.ModuleList([model.drifts, model.diffusion]).buffers())


@pytest.mark.parametrize("shape", [(2,), (8, 8, 3)])
def test_continuous_coverage_pairs_each_state_with_its_own_time(shape):
    model = build_model("continuous", Schema(shape, ("a", "b")), steps=3).eval()
    model.set_sigma(None)
    for parameter in model.diffusion.parameters():
        nn.init.normal_(parameter, std=0.3)
    x, moved = torch.rand(2, 4, *shape[::-1])
    path, other = (model.trace(start, diffusion=False).states[:3] for start in (x, moved))
    displacement, sigma = model.displacements(x, moved)["stage 1"]
    torch.testing.assert_close(displacement, torch.cat(other) - torch.cat(path))
    expected = [model.diffusion[0](torch.tensor(k / 3), h) for k, h in enumerate(path)]
    torch.testing.assert_close(sigma, torch.cat(expected))


def test_wrong_names_and_kinds_are_refused():
    with pytest.raises(ValueError, match=r"'resnet-18'. Did you mean 'resnet18'"):
        build_model("resnet-18", CIFAR)
    with pytest.raises(ValueError, match=r"vectors of 2 features.*'continuous'"):
        build_model("resnet18", Schema((2,), ("a", "b")))
