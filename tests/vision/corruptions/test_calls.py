import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pde_nn import corrupt
from pde_nn.data.lazy import LazySamples
from pde_nn.vision.corruptions import BENCHMARK, EXTRAS, SEVERITIES, generator
from tests.vision.corruptions.reference import CLEAN, DETERMINISTIC

NAMES = BENCHMARK + EXTRAS
IMAGES = np.stack([CLEAN, CLEAN[::-1], CLEAN])


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(
    name=st.sampled_from(NAMES),
    severity=st.sampled_from(SEVERITIES),
    shape=st.tuples(
        st.integers(0, 2), st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 3])
    ),
    span=st.sampled_from([(0, 256), (0, 1), (255, 256)]),
    seed=st.integers(0, 2**63 - 1),
)
def test_any_images_keep_their_shape_and_are_left_untouched(name, severity, shape, span, seed):
    images = np.random.default_rng(seed).integers(*span, shape, np.uint8)
    images.flags.writeable = False
    result = corrupt(images, name, severity, seed=seed)
    assert (result.shape, result.dtype) == (shape, np.uint8)
    assert not np.shares_memory(result, images)


@pytest.mark.parametrize(
    ("name", "size"),
    [("motion_blur", (32, 32)), ("fog", (128, 128)), ("glass_blur", (128, 128))]
    + [(name, (75, 130)) for name in NAMES],
)
def test_no_size_is_assumed(name, size):
    image = np.asarray(Image.fromarray(CLEAN).resize(size[::-1]))
    result = corrupt(image[None], name, 5)
    assert result.shape == (1, *size, 3)
    changed = result[0] != image
    halves = (slice(None, 16), slice(-16, None))
    assert all(changed[rows, columns].any() for rows in halves for columns in halves)


@pytest.mark.parametrize("name", NAMES)
def test_an_image_depends_on_the_seed_and_its_place_alone(name, monkeypatch):
    whole = corrupt(IMAGES, name, 3, seed=1)
    assert_array_equal(corrupt(IMAGES[0], name, 3, seed=1), whole[0])
    assert np.array_equal(whole[0], whole[2]) == (name in DETERMINISTIC)
    assert np.array_equal(corrupt(IMAGES, name, 3, seed=2), whole) == (name in DETERMINISTIC)
    monkeypatch.setattr(generator, "_PIXELS_AT_ONCE", 1)
    assert_array_equal(corrupt(IMAGES, name, 3, seed=1), whole)


def test_only_a_call_without_a_seed_uses_torchs_generator():
    torch.manual_seed(5)
    first, second = (corrupt(IMAGES, "fog", 3) for _ in range(2))
    torch.manual_seed(5)
    corrupt(IMAGES, "fog", 3, seed=0)
    assert_array_equal(corrupt(IMAGES, "fog", 3), first)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("name", [n for n in NAMES if "noise" not in n and n != "saturate"])
def test_a_grey_image_gets_the_luma_of_the_colour_result(name):
    grey = CLEAN[..., 1] // 3
    colour = corrupt(np.dstack([grey] * 3), name, 4, seed=0)
    assert_allclose(corrupt(grey, name, 4, seed=0), colour @ [0.299, 0.587, 0.114], atol=1.01)


def test_tensors_pictures_lists_and_lazy_samples_are_accepted():
    expected = corrupt(IMAGES, "snow", 2, seed=0)
    lazy = LazySamples(IMAGES.__getitem__, np.arange(3), CLEAN.shape)
    for images in (torch.tensor(IMAGES), list(IMAGES), np.asfortranarray(IMAGES), lazy):
        assert_array_equal(corrupt(images, "snow", 2, seed=0), expected)
    assert_array_equal(corrupt(Image.fromarray(CLEAN), "snow", 2, seed=0), expected[0])
    greys = IMAGES[:2, ..., :1]
    assert_array_equal(
        corrupt(greys[..., 0], "snow", 2, seed=0), corrupt(greys, "snow", 2, seed=0)[..., 0]
    )


def test_scratch_memory_does_not_grow_with_the_batch():
    images = np.zeros((2000, 32, 32, 3), np.uint8)
    tracemalloc.start()
    corrupt(images, "contrast", 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes + 10e6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "gausian_noise"}, "Did you mean 'gaussian_noise'"),
        ({"severity": 0}, "severity=0.*from 1 to 5"),
        ({"severity": 6}, "severity=6"),
        ({"severity": 2.5}, "severity=2.5"),
        ({"seed": -1}, "seed=-1"),
        ({"images": IMAGES / 255}, "float64.*multiply by 255"),
        ({"images": torch.rand(2, 8, 8, 3, requires_grad=True)}, "float32.*multiply by 255"),
        ({"images": IMAGES.transpose(0, 3, 1, 2)}, "32 channels.*permute"),
        ({"images": CLEAN.transpose(2, 0, 1)}, "three grey images, or one"),
        ({"images": np.zeros((8, 8, 4), np.uint8)}, "4 channels.*alpha"),
        ({"images": np.zeros(8, np.uint8)}, r"shape \(8,\)"),
        ({"images": np.zeros((2, 0, 8, 3), np.uint8)}, "0×8"),
        ({"images": np.zeros((8, 4097), np.uint8)}, "8×4097.*4,096"),
        ({"images": [CLEAN, CLEAN[1:]]}, "differ in size"),
        ({"images": Image.new("P", (8, 8))}, "mode 'P'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        corrupt(**{"images": IMAGES, "name": "fog", "severity": 1} | change)
