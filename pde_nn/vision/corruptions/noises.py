"""Noise, drawn afresh for every pixel and channel."""

import numpy as np

from pde_nn.vision.corruptions.batch import Batch, to_levels


def gaussian_noise(batch: Batch, sigma: float) -> np.ndarray:
    return to_levels(batch.values + sigma * batch.normal(*batch.pixels.shape[1:]))


def shot_noise(batch: Batch, photons: float) -> np.ndarray:
    pairs = zip(batch.generators, batch.values * photons, strict=True)
    return to_levels(np.array([generator.poisson(mean) for generator, mean in pairs]) / photons)


def impulse_noise(batch: Batch, share: float) -> np.ndarray:
    luck = batch.uniform(0, 1, *batch.pixels.shape[1:])
    return np.where(luck < share, np.uint8(255) * (luck < share / 2), batch.pixels)


def speckle_noise(batch: Batch, sigma: float) -> np.ndarray:
    return to_levels(batch.values * (1 + sigma * batch.normal(*batch.pixels.shape[1:])))
