"""The five test distributions of the paper's last analysis, for uint8 images (n, h, w, c).

Strengths are those of the authors' test script at 32 px, and lengths scale with the image.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

Shift = Callable[[np.ndarray, np.random.Generator], np.ndarray]
SIDE = 32


def _rotation(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    pairs = zip(images, rng.uniform(-180, 180, len(images)), strict=True)
    return np.stack([ndimage.rotate(x, angle, reshape=False, order=0) for x, angle in pairs])


def _blur(images: np.ndarray, _: np.random.Generator) -> np.ndarray:
    scale = _scale(images)
    radius = max(round(2 * scale), 1)
    return ndimage.gaussian_filter(
        images.astype(np.float32), 5 * scale, mode="mirror", radius=radius, axes=(1, 2)
    )


def _elastic(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    scale, pixels = _scale(images), np.indices(images.shape[1:3])
    warped = np.empty(images.shape, np.float32)
    for image, result in zip(images, warped, strict=True):
        noise = rng.uniform(-1, 1, pixels.shape)
        # Smoothing over s times the length leaves 1/s of the noise, hence the square.
        moves = (
            75 * scale**2 * ndimage.gaussian_filter(noise, 5 * scale, mode="mirror", axes=(1, 2))
        )
        for channel in range(image.shape[-1]):
            result[..., channel] = ndimage.map_coordinates(
                image[..., channel], pixels + moves, np.float32, order=1, mode="grid-constant"
            )
    return warped


def _inversion(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random((len(images), 1, 1, 1)) < 0.5, 255 - images, images)


def _jitter(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return images * rng.uniform(0, 6, (len(images), 1, 1, 1)).astype(np.float32)


def _scale(images: np.ndarray) -> float:
    return min(images.shape[1:3]) / SIDE


SHIFTS: dict[str, Shift] = {
    "rotation": _rotation,
    "blur": _blur,
    "elastic warp": _elastic,
    "inversion": _inversion,
    "colour jitter": _jitter,
}


def shifted(images: np.ndarray, name: str, seed: int) -> np.ndarray:
    return SHIFTS[name](images, np.random.default_rng(seed)).clip(0, 255).round().astype(np.uint8)
