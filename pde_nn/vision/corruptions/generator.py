"""`corrupt`: checks, seeds, and the way through a batch in bounded memory."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

from pde_nn._random import LARGEST_SEED, fresh_seed
from pde_nn.solvers import check_count, check_name
from pde_nn.vision.corruptions.batch import Batch, Frame
from pde_nn.vision.corruptions.catalogue import CORRUPTIONS, NAMES, SEVERITIES

LARGEST_SIDE = 4096
# Few enough for the intermediate arrays to stay in the processor's cache.
_PIXELS_AT_ONCE = 2**16
_CHANNELS = (1, 3)


def corrupt(images: Any, name: str, severity: int, *, seed: int | None = None) -> np.ndarray:
    """A corrupted copy of the images, as a uint8 NumPy array of the same shape.

    Images whose shorter side is at most 48 pixels get CIFAR-10-C's constants, and larger ones
    Tiny-ImageNet-C's, with lengths scaled to the size.

    The benchmark's 15 are `gaussian_noise`, `shot_noise`, `impulse_noise`, `defocus_blur`,
    `glass_blur`, `motion_blur`, `zoom_blur`, `snow`, `frost`, `fog`, `brightness`, `contrast`,
    `elastic_transform`, `pixelate` and `jpeg_compression`. The extras, meant for validation, are
    `speckle_noise`, `gaussian_blur`, `spatter` and `saturate`.

    Snow, frost, fog and spatter are drawn at the published size and stretched. Noise stays per
    pixel, and JPEG's blocks are 8 px. A large image needs up to 160 bytes a pixel. NumPy may change
    its random streams, so keep the files if you need the very same pixels for years.

    These quirks of the published generator are kept:

    - Results are truncated to 8 bits, not rounded.
    - `glass_blur` copies a neighbour where a swap was meant, and so drifts down and to the right.
    - `zoom_blur` counts the unzoomed image twice.
    - Severity is not always monotonic. At 32 px `glass_blur` 3 is milder than 1,
      `elastic_transform` 1 is purely affine, and `saturate` 1 and 2 remove colour.

    Frost has no ferns or large crystals, so a model may score differently on it. The results are
    lossless, whereas Tiny-ImageNet-C's files were saved as JPEG.

    Args:
        images: A uint8 array or tensor (n, height, width, channels) with 1 or 3 channels, or one
            image. Grey images need no channel axis. No side may exceed 4,096 pixels.
        name: Such as "fog"; `pde_nn.vision.corruptions.BENCHMARK` and `EXTRAS` list them.
        severity: From 1 to 5.
        seed: With the name, the severity and an image's place in the batch, it fixes that image's
            draws. By default it is drawn from torch's global generator.
    """
    name = check_name("corruption", name, NAMES)
    severity = check_count("severity", severity, most=len(SEVERITIES))
    source = _as_array(images)
    batch = _as_batch(source)
    result = np.empty(batch.shape, np.uint8)
    done = 0
    for piece in corrupted_pieces(batch, name, severity, settle_seed(seed)):
        result[done : done + len(piece)] = piece
        done += len(piece)
    return result.reshape(source.shape)


def settle_seed(seed: int | None) -> int:
    return fresh_seed() if seed is None else check_count("seed", seed, 0, LARGEST_SEED)


def check_shape(shape: tuple[int, ...], what: str = "The images") -> None:
    """Refuses one image's (height, width, channels), if it cannot be corrupted."""
    height, width, channels = shape
    if channels not in _CHANNELS:
        raise ValueError(
            f"{what} would be read as {height}×{width} pixels with {channels} channels. Give "
            "(n, height, width, channels) with 1 or 3 channels: move torch's channel axis last "
            "with permute(0, 2, 3, 1), and drop any alpha channel."
        )
    if not 1 <= min(height, width) <= max(height, width) <= LARGEST_SIDE:
        raise ValueError(
            f"{what}: {height}×{width} pixels cannot be corrupted. "
            f"Resize to sides from 1 to {LARGEST_SIDE:,}."
        )


def corrupted_pieces(
    images: Any, name: str, severity: int, seed: int, first: int = 0
) -> Iterator[np.ndarray]:
    """The results for a few images at a time, where `images[0]` is image number `first`."""
    frame = Frame(*images.shape[1:3])
    count = max(_PIXELS_AT_ONCE // max(math.prod(frame.size), math.prod(frame.grid)), 1)
    key = (NAMES.index(name), severity, seed)
    for start in range(0, len(images), count):
        pixels = np.ascontiguousarray(images[start : start + count])
        yield CORRUPTIONS[name](Batch(pixels, key, first + start), severity)


def _as_array(images: Any) -> Any:
    """An array, or samples that stay on disk until they are sliced."""
    if isinstance(images, Image.Image) and images.mode not in ("L", "RGB"):
        raise ValueError(f"The image has mode {images.mode!r}. Give image.convert('RGB').")
    if isinstance(images, torch.Tensor):
        images = images.cpu().numpy() if images.dtype == torch.uint8 else images
    elif not (hasattr(images, "dtype") and len(getattr(images, "shape", ())) == 4):
        try:
            images = np.asarray(images)
        except ValueError as error:
            raise ValueError("The images differ in size. Corrupt each size on its own.") from error
    if images.dtype != np.uint8:
        raise ValueError(
            f"The images have dtype {images.dtype}. Give uint8 pixels from 0 to 255; "
            "for floats in [0, 1], multiply by 255, round and convert."
        )
    return images


def _as_batch(images: Any) -> Any:
    shape = tuple(images.shape)
    if len(shape) == 2:
        images = images[None, ..., None]
    elif len(shape) == 3 and shape[2] in (1, 3, 4):
        images = images[None]
    elif len(shape) == 3 and shape[0] == 3:
        raise ValueError(
            f"Shape {shape} may be three grey images, or one with its colours first. "
            "Give images[..., None] for the former; for the latter, move the first axis last."
        )
    elif len(shape) == 3:
        images = images[..., None]
    elif len(shape) != 4:
        raise ValueError(
            f"The images have shape {shape}. Give (n, height, width, channels), or one image."
        )
    check_shape(tuple(images.shape[1:]))
    return images
