"""Blurs. Radii and standard deviations are in published pixels."""

import math
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.optimize import brentq

from pde_nn.vision.corruptions.batch import Batch, to_levels
from pde_nn.vision.corruptions.filters import bell, correlate, smooth, streak
from pde_nn.vision.corruptions.resampling import zoom


def gaussian_blur(batch: Batch, sigma: float) -> np.ndarray:
    return to_levels(smooth(batch.values, sigma * batch.frame.scale))


def defocus_blur(batch: Batch, radius: float, sigma: float) -> np.ndarray:
    kernel = _aperture(radius, sigma, batch.frame.scale)
    return to_levels(correlate(batch.values, kernel, "reflect"))


@lru_cache(maxsize=8)
def _aperture(radius: float, sigma: float, scale: float) -> np.ndarray:
    disc = _distances(int(radius) + 1) <= radius
    softening = bell(np.arange(-1, 2), sigma)
    kernel = correlate(disc[None] / disc.sum(), np.outer(softening, softening), "edge")[0]
    if scale == 1:
        return kernel
    # The published discs are a few pixels each, so a scaled radius would gain or lose whole rings
    # of them: at 28 px, radius 1 would blur nothing. Scale the kernel's variance instead.
    variance = _mean_square_radius(kernel) * scale**2
    distances = _distances(math.ceil(math.sqrt(2 * variance)) + 1)

    def soft_disc(edge: float) -> np.ndarray:
        weights = (edge - distances).clip(0, 1)
        return weights / weights.sum()

    return soft_disc(
        brentq(lambda edge: _mean_square_radius(soft_disc(edge)) - variance, 1, len(distances))
    )


def _distances(radius: int) -> np.ndarray:
    offsets = np.arange(-radius, radius + 1)
    return np.hypot(offsets, offsets[:, None])


def _mean_square_radius(kernel: np.ndarray) -> float:
    return float((kernel * _distances(len(kernel) // 2) ** 2).sum())


def glass_blur(batch: Batch, sigma: float, radius: int, sweeps: int) -> np.ndarray:
    frame = batch.frame
    # In a large image, blocks move as the published pixels do.
    cells = frame.grid if frame.scale > 1 else frame.size
    sources = np.divmod(_scatter(batch, cells, radius, sweeps), cells[1])
    places = np.ogrid[: frame.height, : frame.width]
    homes = [places[axis] * cells[axis] // frame.size[axis] for axis in (0, 1)]
    read = []
    for source, place, home, count, length in zip(
        sources, places, homes, cells, frame.size, strict=True
    ):
        shift = np.rint((source[:, homes[0], homes[1]] - home) * (length / count)).astype(int)
        read.append((place + shift).clip(0, length - 1))
    blurred = to_levels(smooth(batch.values, sigma * frame.scale))
    scattered = blurred[np.arange(len(blurred))[:, None, None], read[0], read[1]]
    return to_levels(smooth(scattered / 255, sigma * frame.scale))


def _scatter(batch: Batch, cells: tuple[int, int], radius: int, sweeps: int) -> np.ndarray:
    """For each cell of each image, the flat index of the cell whose content it ends up with.

    As published, a cell copies its neighbour and does not swap with it, and no offset is +radius.
    """
    rows, columns = cells
    count = len(batch.pixels)
    sources = np.repeat(np.arange(rows * columns), count).reshape(-1, count)
    images = np.arange(count)
    for _ in range(sweeps):
        offsets = batch.draw(lambda rng: rng.integers(-radius, radius, (2, rows * columns)))
        neighbours = (offsets[:, 0] * columns + offsets[:, 1] + np.arange(rows * columns)).T
        for row, column in product(*(range(length - radius, radius, -1) for length in cells)):
            cell = row * columns + column
            sources[cell] = sources[neighbours[cell], images]
    return sources.T.reshape(count, rows, columns)


def motion_blur(batch: Batch, radius: float, sigma: float) -> np.ndarray:
    scale = batch.frame.scale
    return streak(batch.pixels, radius * scale, sigma * scale, batch.uniform(-45, 45))


def zoom_blur(batch: Batch, largest: float) -> np.ndarray:
    factors = np.arange(1, largest + 0.005, 0.01)
    values = batch.values.astype(np.float32)
    total = zoom(values, 1)
    for factor in factors[1:]:
        total += zoom(values, factor)
    # The first factor is 1, so the image itself counts twice.
    return to_levels((values + total) / (len(factors) + 1))
