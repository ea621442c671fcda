import numpy as np
import pytest
from numpy.testing import assert_allclose

from pde_nn import corrupt, load_dataset
from pde_nn.vision.corruptions import BENCHMARK, EXTRAS, NOISES, SEVERITIES
from pde_nn.vision.corruptions.catalogue import CORRUPTIONS
from pde_nn.vision.corruptions.filters import streak
from tests.vision.corruptions.reference import CLEAN, DETERMINISTIC, REFERENCE, RMS_CHANGE, rms


def test_the_names_are_the_published_ones():
    assert tuple(RMS_CHANGE) == BENCHMARK + EXTRAS
    assert len(BENCHMARK) == 15
    assert NOISES == ("gaussian_noise", "shot_noise", "impulse_noise")


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_deterministic_corruptions_match_pixel_for_pixel(name):
    # Builds of libjpeg differ in their rounding.
    allowed = 1 if name == "jpeg_compression" else 0.1
    for severity, expected in zip(SEVERITIES, REFERENCE[name], strict=True):
        assert np.abs(corrupt(CLEAN, name, severity) - expected.astype(float)).mean() < allowed


@pytest.mark.parametrize("severity", SEVERITIES)
def test_motion_blur_is_imagemagicks_at_some_angle(severity):
    angles = np.arange(-45, 45, 0.5)
    constants = CORRUPTIONS["motion_blur"].cifar[severity - 1]
    blurred = streak(np.repeat(CLEAN[None], len(angles), 0), *constants, angles)
    errors = np.abs(blurred - REFERENCE["motion_blur"][severity - 1].astype(float))
    assert errors.mean((1, 2, 3)).min() < 0.05


def test_every_corruption_is_as_strong_as_published(real_data):
    clean = load_dataset("cifar10").test.x[:500]
    for name, expected in RMS_CHANGE.items():
        found = [rms(corrupt(clean, name, severity, seed=0), clean) for severity in SEVERITIES]
        assert_allclose(found, expected, rtol=0.08, err_msg=name)
