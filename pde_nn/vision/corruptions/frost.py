"""Frost from a procedural texture, where the published generator crops a photograph.

The texture is grain, ice needles and haze. Each kind below takes its colour, contrast, skew and
spatial correlation from 32 px crops of one photograph in github.com/hendrycks/robustness.
"""

from typing import NamedTuple

import numpy as np

from pde_nn.vision.corruptions.batch import CIFAR_SIDE, Batch
from pde_nn.vision.corruptions.filters import smooth


class _Kind(NamedTuple):
    """All but `tilt` are in grey levels; the last four are standard deviations."""

    colour: tuple[float, float, float]
    tilt: tuple[float, float, float]
    """How strongly each channel follows the texture."""
    exposure: float
    """Between images."""
    grain: float
    needles: float
    """Negative where the needles are darker than their ground."""
    haze: float


_TEAL = _Kind((76, 148, 165), (1.4, 0.9, 0.7), 11, 7.2, 7.2, 9.8)
_WHITE = _Kind((199, 203, 212), (1, 1, 1), 9, 8.5, -13.5, 8.0)
_STEEL = _Kind((144, 159, 172), (1, 1, 1), 10, 20.4, -11.5, 10.6)
_SLATE = _Kind((103, 115, 127), (1, 1, 1), 16, 17.5, 24.5, 14.5)
# Two of the five photographs that can be drawn are the same picture.
_KINDS = (_TEAL, _WHITE, _WHITE, _STEEL, _SLATE)
_NEEDLES_PER_PIXEL = 0.09
_NEEDLE_LENGTHS = (2, 9)
_HAZE_SIGMA = 3.5
_CONTRAST_SPREAD = 0.16


def frost(batch: Batch, kept: float, added: float) -> np.ndarray:
    layer = batch.tint(texture(batch))
    return (kept * batch.pixels + added * layer).clip(0, 255).astype(np.uint8)


def texture(batch: Batch) -> np.ndarray:
    """Frost in grey levels, (n, height, width, 3)."""
    kinds = [_KINDS[rng.integers(len(_KINDS))] for rng in batch.generators]
    colour, tilt, exposure, grain, needles, haze = (
        np.array(column)[:, None, None] for column in zip(*kinds, strict=True)
    )
    grid = batch.frame.grid
    # The photographs are reduced to 0.2 of their size for CIFAR, and to 0.3 for Tiny-ImageNet.
    magnified = 1 if batch.frame.side == CIFAR_SIDE else 1.5
    detail = (
        grain * batch.normal(*grid)
        + needles * _standardised(_needles(batch, magnified))
        + haze * _standardised(smooth(batch.normal(*grid), _HAZE_SIGMA * magnified, "symmetric"))
    )
    shade = exposure * batch.normal(1, 1) + np.exp(_CONTRAST_SPREAD * batch.normal(1, 1)) * detail
    return (colour + tilt * batch.fitted(shade)).clip(0, 255)


def _needles(batch: Batch, magnified: float) -> np.ndarray:
    """Short straight strokes at every angle, which wrap around the edges."""
    rows, columns = batch.frame.grid
    count = round(_NEEDLES_PER_PIXEL * rows * columns / magnified**2)
    y, x, turn, size, weight = batch.uniform(0, 1, 5, count, 1).swapaxes(0, 1)
    shortest, longest = _NEEDLE_LENGTHS
    along = np.arange(0, longest * magnified, 0.7)
    ink = weight * (along < magnified * (shortest + (longest - shortest) * size))
    row = np.floor(y * rows + along * np.sin(2 * np.pi * turn)).astype(int) % rows
    column = np.floor(x * columns + along * np.cos(2 * np.pi * turn)).astype(int) % columns
    cells = (np.arange(len(y))[:, None, None] * rows + row) * columns + column
    canvas = np.bincount(cells.ravel(), ink.ravel(), len(y) * rows * columns)
    return smooth(canvas.reshape(-1, rows, columns), 0.35 * magnified)


def _standardised(fields: np.ndarray) -> np.ndarray:
    return (fields - fields.mean((1, 2), keepdims=True)) / fields.std((1, 2), keepdims=True)
