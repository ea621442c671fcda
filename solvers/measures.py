"""How smooth a field is."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .grid.cells import Grid, filled


@dataclass(frozen=True, eq=False)
class Smoothness:
    """Measures of a field; with several fields, each has one entry a field.

    Attributes:
        max_gradient: the largest |∇u|.
        total_variation: ∫|∇u| dx dy over the window.
        mean_wavenumber: the mean of |k|, weighted by the spectrum.
        wavenumbers, spectrum: rings of |k| in radians per unit length, and the part of u's
            variance in each.
    """

    max_gradient: Any
    total_variation: Any
    mean_wavenumber: Any
    wavenumbers: np.ndarray = field(repr=False)
    spectrum: np.ndarray = field(repr=False)


def measure(u: np.ndarray, grid: Grid) -> Smoothness:
    fields, space = filled(u, grid).reshape(-1, *grid.shape), tuple(range(1, grid.ndim + 1))
    slope = np.hypot.reduce([abs(_derivative(fields, grid, axis)) for axis in range(grid.ndim)])
    slope *= ~grid.blocked
    wavenumbers, spectrum, mean = _spectrum(fields, grid)
    steepest, variation = slope.max(space), slope.sum(space) * np.prod(grid.spacing)
    if u.ndim == grid.ndim:
        return Smoothness(steepest.item(), variation.item(), mean.item(), wavenumbers, spectrum[0])
    return Smoothness(steepest, variation, mean, wavenumbers, spectrum)


def _derivative(fields: np.ndarray, grid: Grid, axis: int) -> np.ndarray:
    if grid.boundary[axis] == "periodic":
        change = np.roll(fields, -1, axis + 1) - np.roll(fields, 1, axis + 1)
        return change / (2 * grid.spacing[axis])
    return np.gradient(fields, grid.spacing[axis], axis=axis + 1)


def _spectrum(fields: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An axis that is not periodic takes cosines, so that its two edges do not meet in a jump."""
    from scipy import fft

    modes = fields - fields.mean(tuple(range(1, fields.ndim)), keepdims=True)
    along = []
    for axis, (cells, spacing) in enumerate(zip(grid.shape, grid.spacing, strict=True)):
        periodic = grid.boundary[axis] == "periodic"
        modes = (fft.fft if periodic else fft.dct)(modes, axis=axis + 1, norm="ortho")
        turns = fft.fftfreq(cells) if periodic else np.arange(cells) / (2 * cells)
        along.append(2 * np.pi * turns / spacing)
    power = np.abs(modes.reshape(len(fields), -1)) ** 2 / np.prod(grid.shape)
    k = np.hypot.reduce(np.abs(np.meshgrid(*along, indexing="ij"))).ravel()
    width = max(each[1] for each in along)
    ring = np.rint(k / width).astype(np.intp)
    spectrum = np.array([np.bincount(ring, row) for row in power])
    mean = power @ k / power.sum(axis=1).clip(1e-300)
    return width * np.arange(spectrum.shape[1]), spectrum, mean
