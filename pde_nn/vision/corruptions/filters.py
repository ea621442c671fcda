"""Linear filters over the rows and columns of arrays (n, height, width, ...)."""

import math
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

Border = Literal["edge", "reflect", "symmetric"]

_SCIPY_BORDERS = {"edge": "nearest", "reflect": "mirror", "symmetric": "reflect"}
# Past this many weights, a Fourier transform is the faster way.
_MOST_DIRECT_TAPS = 128


def correlate(images: np.ndarray, kernel: np.ndarray, border: Border) -> np.ndarray:
    """Weighted sums under a 2-D `kernel` with odd sides. `border` is as for `np.pad`."""
    if kernel.size <= _MOST_DIRECT_TAPS:
        weights = kernel.reshape(1, *kernel.shape, *[1] * (images.ndim - 3))
        return ndimage.correlate(images, weights, mode=_SCIPY_BORDERS[border])
    result = np.empty(images.shape)
    margins = [(length // 2, length // 2) for length in kernel.shape]
    rows, columns = np.add(images.shape[1:3], kernel.shape) - 1
    shape = (fft.next_fast_len(rows, real=True), fft.next_fast_len(columns, real=True))
    response = fft.rfft2(kernel, shape).conj()
    for image, *channel in np.ndindex(len(images), *images.shape[3:]):
        plane = (image, slice(None), slice(None), *channel)
        spectrum = fft.rfft2(np.pad(images[plane], margins, border), shape)
        result[plane] = fft.irfft2(spectrum * response, shape)[: images.shape[1], : images.shape[2]]
    return result


def bell(offsets: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian weights that sum to 1."""
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    return weights / weights.sum()


def smooth(images: np.ndarray, sigma: float, border: Border = "edge", cut: float = 4) -> np.ndarray:
    """A Gaussian blur whose kernel ends at `cut` standard deviations."""
    radius = int(cut * sigma + 0.5)
    if radius == 0:
        return images
    weights = bell(np.arange(-radius, radius + 1), sigma)
    for axis in (1, 2):
        if len(weights) > _MOST_DIRECT_TAPS:
            images = correlate(images, np.expand_dims(weights, 2 - axis), border)
        else:
            images = ndimage.correlate1d(images, weights, axis, mode=_SCIPY_BORDERS[border])
    return images


def streak(levels: np.ndarray, radius: float, sigma: float, degrees: np.ndarray) -> np.ndarray:
    """ImageMagick's motion blur of uint8 images, each at its own angle.

    It is one-sided, steps by whole pixels, and repeats the edge. Its result is rounded to 16 bits,
    and then truncated to 8.
    """
    steps = np.arange(2 * math.ceil(radius) + 1)
    weights = bell(steps, sigma)
    angles = np.radians(degrees)[:, None]
    half = len(steps) - 1
    down, right = (np.ceil(steps * f(angles) - 0.5).astype(int) + half for f in (np.sin, np.cos))
    total = np.zeros(levels.shape)
    if len(steps) > _MOST_DIRECT_TAPS:
        for image in range(len(levels)):
            kernel = np.zeros((2 * half + 1, 2 * half + 1))
            np.add.at(kernel, (down[image], right[image]), weights)
            total[image] = correlate(levels[[image]], kernel, "edge")[0]
    else:
        margins = [(0, 0), (half, half), (half, half), *[(0, 0)] * (levels.ndim - 3)]
        windows = sliding_window_view(np.pad(levels, margins, "edge"), (1, *levels.shape[1:]))
        for step, weight in enumerate(weights):
            shifted = windows[np.arange(len(levels)), down[:, step], right[:, step]]
            total += weight * shifted.reshape(levels.shape)
    return (total + 0.5 / 257).astype(np.uint8)
