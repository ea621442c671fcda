"""What defines each random corruption, and how lengths follow the image's size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

from pde_nn import corrupt
from pde_nn.vision.corruptions import BENCHMARK, EXTRAS, NOISES, filters
from pde_nn.vision.corruptions.batch import Batch
from pde_nn.vision.corruptions.frost import texture
from pde_nn.vision.corruptions.spatter import _distance_to, _edges
from tests.vision.corruptions.reference import CLEAN, rms

ON_THE_PIXEL_GRID = {*NOISES, "speckle_noise", "jpeg_compression", "pixelate"}


def flat(level, count=20, size=(32, 32), channels=3):
    return np.full((count, *size, channels), level, np.uint8)


def resized(image, side):
    return np.asarray(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))


def coordinates(count, step=1):
    """Images whose first two channels hold `step` times each pixel's row and column."""
    images = flat(0, count)
    images[..., 0], images[..., 1] = step * np.mgrid[:32, :32]
    return images


@pytest.mark.parametrize(
    ("size", "sigma"), [((32, 32), 0.1), ((48, 100), 0.1), ((49, 49), 0.18), ((128, 64), 0.18)]
)
def test_gaussian_noise_takes_its_constant_from_the_shorter_side(size, sigma):
    noisy = corrupt(flat(128, size=size), "gaussian_noise", 5)
    assert noisy.std() / 255 == pytest.approx(sigma, rel=0.015)


def test_results_are_truncated():
    assert corrupt(flat(128), "gaussian_noise", 1).mean() == pytest.approx(127.5, abs=0.15)


@pytest.mark.parametrize("level", [0, 30, 120])
def test_shot_and_speckle_noise_grow_with_the_light(level):
    shot, speckle = (corrupt(flat(level), name, 5) for name in ("shot_noise", "speckle_noise"))
    assert shot.std() == pytest.approx(np.sqrt(255 * level / 50), rel=0.02)
    assert speckle.std() == pytest.approx(0.2 * level, rel=0.02)


def test_impulse_noise_hits_each_channel_alone():
    noisy = corrupt(flat(128), "impulse_noise", 5)
    assert_allclose([(noisy == level).mean() for level in (0, 255)], 0.035, rtol=0.08)
    assert (noisy != 128).any(3).mean() == pytest.approx(1 - 0.93**3, rel=0.05)


def test_glass_blur_copies_from_above_and_the_left():
    clean = coordinates(20)
    moves = corrupt(clean, "glass_blur", 1)[..., :2] - clean[..., :2].astype(int)
    assert set(np.unique(moves)) == {-1, 0}
    assert not moves[:, :2].any()
    assert not moves[:, :, :2].any()
    assert moves[:, 2:, 2:].mean() == pytest.approx(-0.5, abs=0.02)


def test_motion_blur_trails_to_the_left_within_45_degrees():
    clean = flat(0, 50, channels=1)
    clean[:, 16, 16] = 255
    _, rows, columns, _ = np.nonzero(corrupt(clean, "motion_blur", 5))
    assert (np.abs(rows - 16) <= 16 - columns).all()
    assert rows.min() < 13 < 19 < rows.max()


def test_snow_falls_steeply_and_is_its_own_half_turn():
    snow = corrupt(flat(0), "snow", 3).astype(int)
    assert_array_equal(snow, snow[:, ::-1, ::-1])
    assert snow.min() == int(255 * 0.1 * 0.5)
    assert np.diff(snow, axis=1).var() < 0.8 * np.diff(snow, axis=2).var()


def test_fog_spans_its_range_and_roughens_with_severity():
    light, thick = (corrupt(flat(255), "fog", severity).astype(int) for severity in (2, 5))
    assert_allclose(thick.min((1, 2, 3)), 255 / 2.5, atol=1)
    assert_allclose(thick.max((1, 2, 3)), 255, atol=1)
    assert not np.ptp(thick, axis=3).any()
    roughness = [np.diff(fog, 2, axis=1).std() / np.ptp(fog) for fog in (light, thick)]
    assert 1.5 * roughness[0] < roughness[1] < 0.05


def test_frost_has_the_statistics_of_the_photographs():
    # The expected values are over 32 px crops of the five published photographs.
    frost = texture(Batch(flat(0, 400), (0,), 0))
    assert_allclose(frost.mean((0, 1, 2)), [144, 166, 178], rtol=0.04)
    detail = frost.mean(3) - frost.mean((1, 2, 3))[:, None, None]
    assert detail.std() == pytest.approx(23.4, rel=0.08)
    assert (detail[:, 1:] * detail[:, :-1]).mean() / detail.var() == pytest.approx(0.34, abs=0.04)


def test_elastic_transform_is_affine_at_severity_one_only():
    bends = []
    for severity in (1, 5):
        middle = corrupt(coordinates(20, 8), "elastic_transform", severity)[:, 8:24, 8:24, :2]
        bends.append(np.abs(np.diff(middle.astype(int), 2, axis=1)).max())
    assert bends[0] <= 2
    assert bends[1] > 8


def test_water_lightens_and_mud_covers():
    water = corrupt(flat(0), "spatter", 3)
    assert_allclose(water.max((1, 2)), np.tile([87, 119, 119], (20, 1)), atol=1)
    mud = corrupt(flat(255), "spatter", 5)
    assert_allclose(mud.min((0, 1, 2)), [63, 42, 20], atol=1)
    assert 0.5 < (mud == 255).mean() < 0.95


def test_edges_are_thin_and_weak_ones_need_a_strong_neighbour():
    steps = np.zeros((2, 8, 8), int)
    steps[:, :, 4:] = 20
    steps[0, :, 4:] += 4 * np.arange(8)[:, None]
    edges = _edges(steps, 50, 150)
    assert_array_equal(edges[0].sum(1), 1)
    assert not edges[1].any()


def test_distances_are_nearly_euclidean_and_capped():
    edges = np.zeros((1, 32, 32), bool)
    edges[0, 3, 5] = True
    exact = ndimage.distance_transform_edt(~edges).clip(max=20)
    assert_allclose(_distance_to(edges), exact, rtol=0.02)


@pytest.mark.parametrize(
    ("size", "blocks"), [((28, 28), [21, 21]), ((64, 64), [38, 38]), ((192, 384), [38, 76])]
)
def test_pixelate_leaves_the_published_number_of_blocks(size, blocks):
    noise = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    result = corrupt(noise, "pixelate", 4)
    assert [np.unique(result, axis=axis).shape[axis] for axis in (0, 1)] == blocks


@pytest.mark.parametrize("name", sorted({*BENCHMARK, *EXTRAS} - ON_THE_PIXEL_GRID))
def test_a_larger_image_gets_the_same_corruption_enlarged(name):
    small = corrupt(resized(CLEAN, 64), name, 4, seed=0)
    large = resized(corrupt(resized(CLEAN, 192), name, 4, seed=0), 64)
    assert rms(large, small) < 0.5 * rms(small, resized(CLEAN, 64))


@pytest.mark.parametrize("side", [28, 32, 40])
def test_defocus_keeps_its_width_where_a_scaled_disc_would_be_one_pixel(side):
    line = flat(0, 1, (side, side), 1)
    line[:, side // 2] = 255
    profile = corrupt(line, "defocus_blur", 4)[0, :, 0, 0]
    variance = np.average((np.arange(side) - side // 2) ** 2, weights=profile)
    assert variance == pytest.approx(0.4 * (side / 32) ** 2, rel=0.06)


@pytest.mark.parametrize("name", ["defocus_blur", "motion_blur", "gaussian_blur"])
def test_fourier_and_direct_filters_agree(name, monkeypatch):
    images = np.stack([CLEAN[:20], CLEAN[12:]])
    direct = corrupt(images, name, 5, seed=0)
    monkeypatch.setattr(filters, "_MOST_DIRECT_TAPS", 0)
    assert_allclose(corrupt(images, name, 5, seed=0), direct.astype(int), atol=1)
