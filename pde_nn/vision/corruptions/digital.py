"""Warping, pixelation and JPEG compression."""

from collections.abc import Callable
from io import BytesIO

import numpy as np
from PIL import Image

from pde_nn.vision.corruptions.batch import Batch, to_levels
from pde_nn.vision.corruptions.filters import smooth
from pde_nn.vision.corruptions.resampling import resize, sample


def elastic_transform(batch: Batch, strength: float, sigma: float, jolt: float) -> np.ndarray:
    """An affine warp, then a smooth displacement. All three are shares of the shorter side."""
    frame = batch.frame
    pixels = np.dstack(np.meshgrid(np.arange(frame.width), np.arange(frame.height)))
    values = sample(batch.values, _affine(batch, pixels, jolt), repeat_edge=False)
    if strength:
        field = smooth(batch.uniform(-1, 1, *frame.grid, 2), sigma * frame.side, "symmetric", 3)
        places = pixels + strength * min(frame.size) * resize(field, frame.size)
        values = sample(values, places, repeat_edge=True)
    return to_levels(values)


def _affine(batch: Batch, pixels: np.ndarray, jolt: float) -> np.ndarray:
    """Where each pixel is read from, once three anchors have moved at random."""
    lengths = np.array(batch.frame.size[::-1])
    anchors = lengths // 2 + np.maximum(lengths // 3, 1) * np.array([[1, 1], [1, -1], [-1, -1]])
    moved = anchors + jolt * lengths.min() * batch.uniform(-1, 1, 3, 2)
    inverse = np.linalg.solve(np.insert(moved, 2, 1, axis=2), anchors[None])
    per_column, per_row, offset = inverse.swapaxes(0, 1)[:, :, None, None]
    return pixels[..., :1] * per_column + pixels[..., 1:] * per_row + offset


def pixelate(batch: Batch, share: float) -> np.ndarray:
    frame = batch.frame
    rows, columns = (
        max(int(share * length), 1) for length in (frame.grid if frame.scale > 1 else frame.size)
    )
    box = Image.Resampling.BOX
    return _each(batch, lambda image: image.resize((columns, rows), box).resize(image.size, box))


def jpeg_compression(batch: Batch, quality: int) -> np.ndarray:
    def recode(image: Image.Image) -> Image.Image:
        file = BytesIO()
        image.save(file, "JPEG", quality=quality)
        return Image.open(file, formats=["JPEG"])

    return _each(batch, recode)


def _each(batch: Batch, change: Callable[[Image.Image], Image.Image]) -> np.ndarray:
    pixels = batch.pixels[..., 0] if batch.pixels.shape[3] == 1 else batch.pixels
    changed = [np.asarray(change(Image.fromarray(image))) for image in pixels]
    return np.array(changed).reshape(batch.pixels.shape)
