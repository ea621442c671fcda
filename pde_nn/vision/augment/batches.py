"""What goes in and out: checks, 8-bit levels, and the way from the host to the device."""

import numpy as np
import torch
from torch import Tensor


def check_images(images: object) -> None:
    if not isinstance(images, Tensor):
        raise TypeError(
            f"Augmentation needs a torch.Tensor, not {type(images).__name__}. "
            "Convert it with torch.as_tensor."
        )
    if not images.is_floating_point():
        raise ValueError(
            f"Augmentation needs floats in [0, 1], not {images.dtype}. "
            "Convert 8-bit images with images.float() / 255."
        )
    if images.ndim != 4 or images.shape[1] not in (1, 3) or 0 in images.shape[2:]:
        raise ValueError(
            f"Cannot augment a batch of shape {tuple(images.shape)}. "
            "Give (n, channels, height, width), with 1 or 3 channels and at least one pixel."
        )


def check_switch(what: str, value: object) -> None:
    if not isinstance(value, bool):
        raise ValueError(f"{what}={value!r} is not allowed. Give True or False.")


def to_levels(images: Tensor) -> Tensor:
    """The nearest 8-bit images, contiguous."""
    levels = (images.detach().float() * 255).round_()
    # On any other device, looking at the values would stall the training step.
    if levels.is_cpu and len(levels) and not 0 <= levels.amin() <= levels.amax() <= 255:
        raise ValueError(
            f"These images run from {images.min():g} to {images.max():g}, but this augmentation "
            "needs values in [0, 1]. Scale them to that range, and normalise afterwards."
        )
    pixels = torch.empty(images.shape, dtype=torch.uint8, device=images.device)
    store(pixels, levels.clamp_(0, 255))
    return pixels


def store(pixels: Tensor, values: Tensor) -> None:
    """Writes floats in [0, 256) into uint8 `pixels`, truncating them."""
    # On the CPU, two casts by way of int16 are three times as fast as the direct one.
    pixels.copy_(values.short() if values.is_cpu else values)


def from_levels(levels: Tensor, like: Tensor) -> Tensor:
    """Levels from 0 to 255 as floats in [0, 1], with the dtype and memory layout of `like`."""
    return torch.empty_like(like).copy_(levels).div_(255)


def draw_integers(count: int, *shape: int) -> np.ndarray:
    """Uniform on 0 … count − 1, from torch's global CPU generator."""
    return torch.randint(count, shape, device="cpu").numpy()


def draw_uniform(*shape: int) -> np.ndarray:
    """Uniform on [0, 1), from torch's global CPU generator."""
    return torch.rand(shape, dtype=torch.float32, device="cpu").numpy()


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """`array` on the device. The host does not wait for a CUDA device's queue."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
