"""What every augmentation promises its caller."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pde_nn.augment import AugMix, AutoAugment, CropFlip

PAPER = AugMix(severity=10, width=10, all_operations=True)
EIGHT_BIT = [AugMix(severity=1, width=1), PAPER, AutoAugment()]
each_augmentation = pytest.mark.parametrize("augment", [CropFlip(), *EIGHT_BIT], ids=repr)


def seeded(augment, images):
    torch.manual_seed(1)
    return augment(images)


@each_augmentation
@settings(max_examples=30)
@given(
    shape=st.tuples(st.integers(0, 5), st.sampled_from([1, 3]), *[st.integers(1, 20)] * 2),
    dtype=st.sampled_from([torch.float32, torch.float64, torch.bfloat16]),
)
def test_any_batch_gives_a_new_one_of_its_shape_and_dtype(augment, shape, dtype):
    images = torch.rand(shape, dtype=dtype)
    before = images.clone()
    result = augment(images)
    assert (result.shape, result.dtype) == (shape, dtype)
    assert ((result >= 0) & (result <= 1)).all()
    result.fill_(2)
    assert torch.equal(images, before)


@each_augmentation
def test_torchs_generator_alone_decides_the_result(augment):
    images = torch.rand(16, 3, 8, 8)
    state = torch.get_rng_state()
    first, second = augment(images), augment(images)
    torch.set_rng_state(state)
    assert torch.equal(augment(images), first)
    assert not torch.equal(second, first)


@each_augmentation
def test_channels_last_stays_so_and_gives_the_same_values(augment):
    images = torch.rand(16, 3, 8, 11)
    result = seeded(augment, images.contiguous(memory_format=torch.channels_last))
    assert result.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(result, seeded(augment, images))


@each_augmentation
def test_autocast_and_gradients_change_nothing(augment):
    images = torch.rand(16, 3, 8, 11)
    expected = seeded(augment, images)
    with torch.autocast("cpu", torch.bfloat16):
        result = seeded(augment, images.requires_grad_())
    assert torch.equal(result, expected)
    assert not result.requires_grad


@pytest.mark.parametrize("augment", EIGHT_BIT, ids=repr)
def test_results_are_eight_bit(augment):
    result = augment(torch.rand(16, 3, 8, 8))
    assert torch.equal(result, (255 * result).round() / 255)


@pytest.mark.parametrize("augment", [CropFlip(), PAPER, AutoAugment()], ids=repr)
def test_nothing_is_read_back_from_the_device(augment):
    # A meta tensor has no values, so any read fails.
    images = torch.empty(64, 3, 32, 32, device="meta")
    result = augment(images)
    assert (result.shape, result.device) == (images.shape, images.device)


@each_augmentation
def test_a_device_agrees_with_the_cpu_and_never_waits(augment, device, never_waiting):
    images = torch.rand(256, 3, 32, 32)
    on_device = images.to(device)
    with never_waiting():
        result = seeded(augment, on_device)
    # A rounding tie may fall the other way, and a later operation may magnify that.
    assert (result.cpu() - seeded(augment, images)).abs().mean() < 0.5 / 255


@pytest.mark.parametrize("augment", [CropFlip(np.int64(2)), AugMix(np.int64(5)), AutoAugment()])
def test_settings_survive_json(augment):
    assert type(augment)(**json.loads(json.dumps(asdict(augment)))) == augment


@each_augmentation
@pytest.mark.parametrize(
    ("images", "error", "message"),
    [
        (torch.zeros(2, 3, 8, 8, dtype=torch.uint8), ValueError, r"torch.uint8.*/ 255"),
        (torch.zeros(3, 8, 8), ValueError, r"\(3, 8, 8\).*\(n, channels, height, width\)"),
        (torch.zeros(2, 8, 8, 3), ValueError, "1 or 3 channels"),
        (torch.zeros(2, 3, 0, 8), ValueError, "at least one pixel"),
        (np.zeros((2, 3, 8, 8)), TypeError, "not ndarray"),
    ],
)
def test_a_bad_batch_is_refused(augment, images, error, message):
    with pytest.raises(error, match=message):
        augment(images)


@pytest.mark.parametrize("augment", [AugMix(), AutoAugment()], ids=repr)
@pytest.mark.parametrize("value", [-0.5, 255.0, float("nan")])
def test_values_outside_the_unit_range_are_refused(augment, value):
    images = torch.rand(2, 3, 8, 8)
    images[1, 2, 3, 4] = value
    with pytest.raises(ValueError, match=rf"{value:g}.*values in \[0, 1\]"):
        augment(images)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (AugMix, "severity", 0),
        (AugMix, "severity", 11),
        (AugMix, "severity", 2.5),
        (AugMix, "width", 0),
        (AugMix, "all_operations", "no"),
        (CropFlip, "pad", -1),
        (CropFlip, "flip", 0.5),
    ],
)
def test_a_bad_setting_is_refused(kind, name, value):
    with pytest.raises(ValueError, match=f"{name}={value!r} is not allowed. Give"):
        kind(**{name: value})
