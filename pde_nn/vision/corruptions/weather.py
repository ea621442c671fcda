"""Snow and fog."""

import math

import numpy as np

from pde_nn.vision.corruptions.batch import Batch, grey, to_levels
from pde_nn.vision.corruptions.filters import streak
from pde_nn.vision.corruptions.resampling import zoom


def snow(
    batch: Batch,
    mean: float,
    deviation: float,
    flake_size: float,
    threshold: float,
    radius: float,
    sigma: float,
    kept: float,
) -> np.ndarray:
    field = zoom(mean + deviation * batch.normal(*batch.frame.grid), flake_size)
    flakes = to_levels(np.where(field < threshold, 0, field))
    falling = streak(flakes, radius, sigma, batch.uniform(-135, -45)) / 255
    values = batch.values
    whitened = kept * values + (1 - kept) * np.maximum(values, 1.5 * grey(values) + 0.5)
    return to_levels(whitened + batch.fitted(falling + falling[:, ::-1, ::-1]))


def fog(batch: Batch, thickness: float, decay: float) -> np.ndarray:
    values = batch.values
    peak = values.max((1, 2, 3), keepdims=True)
    foggy = values + thickness * batch.fitted(_plasma(batch, decay))
    return to_levels(foggy * (peak / (peak + thickness)))


def _plasma(batch: Batch, decay: float) -> np.ndarray:
    """A diamond-square fractal in [0, 1], which wraps around."""
    side, (rows, columns) = batch.frame.side, batch.frame.grid
    shape = (math.ceil(rows / side), math.ceil(columns / side))
    jitter = batch.uniform(-1, 1, shape[0] * side, shape[1] * side)
    field = np.zeros((len(jitter), *shape))
    for level in range(int(math.log2(side))):
        step = side >> (level + 1)
        # The published amplitude is the square of what `decay` divides.
        finer = jitter[:, ::step, ::step] / decay ** (2 * level)
        finer[:, ::2, ::2] = field
        below, beside = field + np.roll(field, -1, 1), field + np.roll(field, -1, 2)
        centres = finer[:, 1::2, 1::2]
        centres += (below + np.roll(below, -1, 2)) / 4
        finer[:, ::2, 1::2] += (beside + centres + np.roll(centres, 1, 1)) / 4
        finer[:, 1::2, ::2] += (below + centres + np.roll(centres, 1, 2)) / 4
        field = finer
    field = field[:, :rows, :columns]
    return (field - field.min((1, 2), keepdims=True)) / np.ptp(field, (1, 2), keepdims=True)
