"""Each operation, at every magnitude and sign, against Pillow."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from pde_nn.vision.augment.chains import SKIP, Menu
from pde_nn.vision.augment.operations import AUGMIX, AUTOAUGMENT, describe
from pde_nn.vision.augment.policies import AUGMIX_OPERATIONS, CIFAR_POLICY, ENHANCEMENTS
from tests.references.pillow_augment import photo_patches, pillow_operation

VARIANTS = list(product(range(10), (-1, 1)))
EXACT = ("posterize", "solarize", "invert", "equalize", "translate_x", "translate_y")
WARPS = ("shear_x", "shear_y", "rotate")
PHOTOS = photo_patches(3, 32, 32)


@pytest.fixture(params=[PHOTOS, PHOTOS[:, :19, :27], PHOTOS[:, :, :21, :1], PHOTOS[:, :8, :8]])
def images(request):
    return request.param


def ours(images, name, variants=VARIANTS, *, augmix=True):
    """(variants, n, height, width, channels), all from one batched call."""
    convention = AUGMIX if augmix else AUTOAUGMENT
    menu = Menu([describe(name, *variant, convention, *images.shape[1:3]) for variant in variants])
    choices = np.arange(len(variants)).repeat(len(images)).reshape(1, len(variants), -1)
    levels = torch.tensor(images).permute(0, 3, 1, 2)
    return menu.run(levels, choices).movedim(2, -1).numpy().astype(int)


def pillows(images, name, variants=VARIANTS, *, augmix=True):
    pictures = [Image.fromarray(one[..., 0] if one.shape[2] == 1 else one) for one in images]
    results = [
        np.asarray(pillow_operation(picture, name, *variant, augmix=augmix))
        for variant in variants
        for picture in pictures
    ]
    return np.array(results, int).reshape(len(variants), *images.shape)


@pytest.mark.parametrize("augmix", [True, False])
@pytest.mark.parametrize("name", EXACT)
def test_whole_number_operations_equal_pillow(images, name, augmix):
    expected = pillows(images, name, augmix=augmix)
    np.testing.assert_array_equal(ours(images, name, augmix=augmix), expected)


@pytest.mark.parametrize("name", ["autocontrast", *ENHANCEMENTS])
def test_scalings_are_within_one_level_of_pillow(images, name):
    assert abs(ours(images, name) - pillows(images, name)).max() <= 1


@pytest.mark.parametrize("name", WARPS)
def test_bilinear_warps_are_within_one_level_of_pillow_away_from_the_fill(images, name):
    # Pillow cuts to black at the image's edge; torchvision fades to it across one pixel.
    white = np.full_like(images, 255)
    cover = ours(white, name)
    clear_of_edge = (cover == 0) | (cover == 255)
    assert clear_of_edge.mean() > 0.75
    assert abs(ours(images, name) - pillows(images, name))[clear_of_edge].max() <= 1


def test_a_bilinear_warp_fades_into_the_fill():
    white = np.full((1, 10, 10, 1), 255, np.uint8)
    edge = ours(white, "shear_x", [(9, 1)])[0, 0, :, -1, 0]
    np.testing.assert_allclose(edge, 255 * (1 - 0.3 * np.arange(0.5, 10)).clip(0), atol=0.51)


@pytest.mark.parametrize("name", ["shear_y", "rotate"])
def test_autoaugments_warps_pick_the_same_pixels_as_pillow(images, name):
    used = [magnitude for row in CIFAR_POLICY for each, _, magnitude in row if each == name]
    variants = list(product(used, (-1, 1)))
    expected = pillows(images, name, variants, augmix=False)
    np.testing.assert_array_equal(ours(images, name, variants, augmix=False), expected)


@pytest.mark.parametrize("name", ["equalize", "autocontrast"])
def test_flat_channels_are_left_alone(name):
    flat = np.full((1, 32, 32, 3), (0, 77, 255), np.uint8)
    assert (ours(flat, name) == flat).all()


@settings(max_examples=25)
@given(arrays(np.uint8, st.tuples(st.just(1), st.integers(1, 30), st.integers(1, 30), st.just(3))))
def test_odd_histograms_and_sizes_agree_with_pillow(image):
    for name in ("equalize", "autocontrast", "sharpness", "translate_x"):
        gap = abs(ours(image, name, [(9, 1)]) - pillows(image, name, [(9, 1)])).max()
        assert gap <= (0 if name in EXACT else 1)


def test_batched_chains_equal_their_steps_taken_one_at_a_time():
    entries = list(product(AUGMIX_OPERATIONS + ENHANCEMENTS, (0, 4, 7), (-1, 1)))
    menu = Menu([describe(*entry, AUGMIX, 32, 32) for entry in entries])
    rng = np.random.default_rng(0)
    choices = rng.integers(len(entries), size=(3, 20, len(PHOTOS)))
    choices[rng.random(choices.shape) < 0.3] = SKIP
    chains = menu.run(torch.tensor(PHOTOS).permute(0, 3, 1, 2), choices).movedim(2, -1)
    for chain, index in np.ndindex(choices.shape[1:]):
        image = PHOTOS[index : index + 1]
        for choice in choices[:, chain, index]:
            if choice != SKIP:
                name, *variant = entries[choice]
                image = ours(image, name, [variant])[0].astype(np.uint8)
        np.testing.assert_array_equal(chains[chain, index], image[0])
