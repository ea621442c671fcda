import numpy as np
import pytest
import torch
from scipy import fft, integrate

import pde_nn
from pde_nn.methods import PDEPlus
from pde_nn.models import as_input
from pde_nn.noise.input_diffusion import Amplitude, InputDiffusion
from tests.samples import make_stepper

AXES = (1, 2, 3)


def constant(sigma, channels=3, **amplitude):
    diffusion = InputDiffusion(channels, sigma).double()
    diffusion.amplitude = Amplitude(**amplitude)
    return diffusion


def faint_images(count, shape):
    """Far enough from 0 and 1 that nothing is clipped."""
    torch.manual_seed(0)
    return (0.5 + 0.02 * torch.randn(1, *shape, dtype=torch.float64)).expand(count, *shape)


def cosines(images):
    return fft.dctn(np.asarray(images), axes=AXES, norm="ortho")


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 8, 8), (4, 5, 12), (3, 1, 1)])
def test_a_gain_scales_scipys_cosine_coefficients_band_by_band(shape):
    x = faint_images(4, shape)
    factors = cosines(constant(0.02, shape[0], grain=0)(x)) / cosines(x)
    radius = np.hypot(*np.meshgrid(*(np.arange(n) / n for n in shape[1:]), indexing="ij"))
    bands = np.digitize(radius, [0, 5 / 64, 5 / 32, 5 / 16, 5 / 8], right=True)
    for band in np.unique(bands):
        assert np.ptp(factors[..., bands == band], axis=-1).max() < 1e-8
    assert len(np.unique(factors.round(7))) >= 3 * shape[0] * len(np.unique(bands))


def test_gains_have_the_moments_of_geometric_brownian_motion_at_a_random_time():
    x, width = faint_images(40_000, (1, 2, 2)) / 10, 3 * 2 * 0.1
    factors = (cosines(constant(0.1, 1, grain=0)(x)) / cosines(x))[:, 0, 1, 1]
    variance = integrate.quad(lambda u: np.expm1((width * u**2) ** 2), 0, 1)[0]
    assert factors.mean() == pytest.approx(1, abs=0.01)
    assert factors.var() == pytest.approx(variance, rel=0.08)


def test_grain_is_white():
    x = faint_images(20_000, (3, 2, 2))
    noise = (constant(0.05, gain=0)(x) - x).flatten(1)
    # The mean of u⁴ is a fifth.
    np.testing.assert_allclose(np.cov(noise.T) / (0.05**2 / 5), np.eye(12), atol=0.08)


def test_displacements_recover_known_gains():
    x = torch.rand(2, 3, 32, 32, dtype=torch.float64, generator=torch.manual_seed(0))
    coefficients = cosines(x)
    coefficients[:, 1] *= 1.5
    moved = torch.tensor(fft.idctn(coefficients, axes=AXES, norm="ortho"))
    found = InputDiffusion(3).double().displacements(x, moved)
    expected = torch.tensor([0, 0.5, 0], dtype=torch.float64)[:, None].expand(2, 3, 4)
    torch.testing.assert_close(found["gain"][0][..., 2:], expected, atol=0.02, rtol=0)
    assert found["grain"][0].std() < 0.03 * (moved - x).std()


def test_g_learns_what_the_prior_does_to_each_kind_of_image():
    def prior(x):
        mean = x.mean((1, 2, 3), keepdim=True)
        contrast = mean + (x - mean) * (1 + 0.3 * torch.randn_like(mean))
        return torch.where(mean < 0.5, contrast, x + 0.1 * torch.randn_like(x))

    y = np.arange(32) % 2
    images = np.random.default_rng(0).normal(60 + 130 * y[:, None, None, None], 25, (32, 16, 16, 1))
    data = pde_nn.load_dataset((images.clip(0, 255).astype(np.uint8), y))
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(256, 2))
    stepper = make_stepper(data, network, PDEPlus(prior=prior, augment=lambda x: x))
    x = as_input(data.train.x, torch.device("cpu"))
    for _ in range(400):
        stepper.step(x, torch.tensor(y), 0.0)
    with torch.no_grad():
        places = stepper.model.displacements(x, x)
    gain, grain = places["gain"][1][:, 0, -1], places["grain"][1][:, 0, 0]
    assert gain[y == 0].median() == pytest.approx(0.27, rel=0.2)
    assert grain[y == 1].median() == pytest.approx(0.1, rel=0.1)
    assert gain[y == 1].median() < 0.13
    assert grain[y == 0].median() < 0.03


@pytest.mark.parametrize("sigma", [None, 0.1, 1e3, 1e30])
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_flat_images_and_any_sigma_give_images(sigma, value):
    diffusion, x = InputDiffusion(3, sigma), torch.full((16, 3, 8, 8), value)
    noisy = diffusion(x)
    assert ((noisy >= 0) & (noisy <= 1)).all()


def test_mixed_precision_does_not_round_the_image():
    diffusion, x = constant(1e-4).float(), torch.rand(4, 3, 32, 32)
    with torch.autocast("cpu", torch.bfloat16):
        noisy = diffusion(x)
    assert noisy.dtype == torch.float32
    assert (noisy - x).abs().mean() < 3e-4
