"""The augmentations choose with the right probabilities, afresh for each image."""

from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy import stats

from pde_nn.augment import AugMix, AutoAugment, CropFlip
from pde_nn.vision.augment.chains import SKIP, Menu
from pde_nn.vision.augment.policies import _draw_weights
from tests.references.pillow_augment import (
    as_batch,
    photo_patches,
    pillow_augmix,
    pillow_autoaugment,
)

CHANCE = 1e-3


def assert_alike(first, second, original):
    """Two sets of augmented copies could come from one distribution."""
    for measure in (
        lambda batch: batch.mean((1, 2, 3)),
        lambda batch: batch.std((1, 2, 3)),
        lambda batch: (batch - original).abs().mean((1, 2, 3)),
        lambda batch: batch[:, 0, 5, 12],
    ):
        # Many results repeat exactly, so without a level of dither the test would see rounding.
        samples = [measure(batch) + torch.rand(len(batch)) / 255 for batch in (first, second)]
        assert stats.ks_2samp(*samples, method="asymp").pvalue > CHANCE


@pytest.mark.parametrize("flip", [True, False])
def test_crops_are_uniform_over_pillows_crops_and_mirrors(flip):
    image = photo_patches(1, 6, 9)
    padded = ImageOps.expand(Image.fromarray(image[0]), 2)
    crops = [padded.crop((x, y, x + 9, y + 6)) for x, y in product(range(5), repeat=2)]
    crops += [ImageOps.mirror(crop) for crop in crops if flip]
    results = CropFlip(pad=2, flip=flip)(as_batch(image).expand(1000, -1, -1, -1))
    matches = (results[:, None] == as_batch(np.stack(crops))).flatten(2).all(2)
    assert (matches.sum(1) == 1).all()
    assert stats.chisquare(matches.sum(0)).pvalue > CHANCE


def test_no_padding_and_no_flip_is_a_copy():
    images = torch.rand(3, 3, 5, 7)
    assert torch.equal(CropFlip(pad=0, flip=False)(images), images)


@pytest.mark.parametrize("augmix", [AugMix(), AugMix(severity=10, width=10, all_operations=True)])
def test_augmix_is_distributed_like_pillows(augmix):
    copies = photo_patches(1, 20, 20).repeat(400, axis=0)
    expected = as_batch(pillow_augmix(copies, np.random.default_rng(0), augmix))
    assert_alike(augmix(as_batch(copies)), expected, as_batch(copies))


def test_autoaugment_is_distributed_like_pillows():
    copies = photo_patches(1, 20, 20).repeat(2000, axis=0)
    expected = as_batch(pillow_autoaugment(copies, np.random.default_rng(0)))
    assert_alike(AutoAugment()(as_batch(copies)), expected, as_batch(copies))


@pytest.mark.parametrize(("all_operations", "operations"), [(False, 9), (True, 13)])
def test_augmix_draws_depths_and_steps_uniformly(monkeypatch, all_operations, operations):
    seen, run = [], Menu.run
    monkeypatch.setattr(Menu, "run", lambda *given: seen.append(given[2]) or run(*given))
    AugMix(severity=4, width=10, all_operations=all_operations)(torch.rand(500, 1, 2, 2))
    (choices,) = seen
    depths = np.bincount((choices != SKIP).sum(0).ravel())
    steps = np.bincount(choices[choices != SKIP])
    assert (depths[0], len(depths), len(steps)) == (0, 4, operations * 4 * 2)
    assert stats.chisquare(depths[1:]).pvalue > CHANCE
    assert stats.chisquare(steps).pvalue > CHANCE


def test_mixing_weights_are_uniform_for_the_original_and_dirichlet_for_the_chains():
    weights = _draw_weights(4, 5000)
    np.testing.assert_allclose(weights.sum(0), 1, atol=1e-6)
    assert stats.kstest(weights[0], "uniform").pvalue > CHANCE
    for share in weights[1:] / (1 - weights[0]):
        assert stats.kstest(share, stats.beta(1, 3).cdf).pvalue > CHANCE
