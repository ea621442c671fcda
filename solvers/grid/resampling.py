"""Carries values from one row of cells to another, an axis at a time.

Places are in cells from the first face, so cell i has its centre at i + ½. An `axis` is counted
from the last.
"""

import numpy as np

from ..arrays import Array, along, like, minmod, namespace, part
from .interpolation import lagrange_weights


def polynomial_rule(
    places: np.ndarray, cells: int, order: int, wraps: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The `order` cells that are nearest to each place, and their weights, as (order, places)."""
    order = order if wraps else min(order, cells)
    first = np.floor(places - 0.5 + 1e-9).astype(np.intp) - (order - 1) // 2
    first = first if wraps else first.clip(0, cells - order)
    weights = lagrange_weights(places - 0.5 - first, range(order))
    return (first + np.arange(order)[:, None]) % cells, np.array(weights)


def resampled(
    values: Array, axis: int, places: np.ndarray, wraps: bool = False, order: int = 6
) -> Array:
    """The values at `places`, by polynomials."""
    if values.shape[axis] == 1:
        return values
    nearest = np.floor(places).astype(np.intp)
    if np.abs(places - 0.5 - nearest).max() < 1e-9:
        return values[part(axis, nearest % values.shape[axis])]
    cells, weights = polynomial_rule(places, values.shape[axis], order, wraps)
    base = total = values[part(axis, cells[0])]
    for index, weight in zip(cells[1:], like(weights[1:], values), strict=True):
        total = total + (values[part(axis, index)] - base) * along(weight, axis, values.ndim)
    return total


def integrals(values: Array, axis: int, faces: np.ndarray, wraps: bool) -> Array:
    """Given each cell's mean, the integral between each two of `faces`. Nothing lies beyond."""
    xp, cells, ghosts = namespace(values), values.shape[axis], 3 * wraps
    padded = values[part(axis, np.arange(-ghosts, cells + ghosts) % cells)]
    running = xp.concatenate([0 * padded[part(axis, slice(1))], padded], axis).cumsum(axis)
    running = resampled(running, axis, faces.clip(0, cells) + ghosts + 0.5)
    return running[part(axis, slice(1, None))] - running[part(axis, slice(-1))]


def bends(values: Array, axis: int, wraps: bool, sums_to_zero: bool) -> Array:
    """Second differences. A cell's mean exceeds its centre's value by a 24th of them."""
    xp, cells = namespace(values), values.shape[axis]
    index = np.arange(-1, cells + 1)
    padded = values[part(axis, index % cells if wraps else index.clip(0, cells - 1))]
    found = padded[part(axis, slice(-2))] - 2 * values + padded[part(axis, slice(2, None))]
    if wraps or sums_to_zero or cells < 4:
        return found
    first, last = (minmod(*(found[part(axis, [k])] for k in pair)) for pair in ((1, 2), (-2, -3)))
    return xp.concatenate([first, found[part(axis, slice(1, -1))], last], axis)


def remapped(values: Array, axis: int, faces: np.ndarray, wraps: bool, is_mass: bool) -> Array:
    """Values at the centres of other cells, between `faces`, with the same integral.

    Beyond the given cells there is no mass, and other values stay as they are at the edge.
    """
    cells = values.shape[axis]
    widths, beyond = (
        like(along(np.diff(each), axis, values.ndim), values)
        for each in (faces, (faces - cells).clip(0))
    )
    first, last = (values[part(axis, [end])] * (not is_mass) for end in (0, -1))
    # Taking the first value off leaves nothing before the cells, and no offset to cost digits.
    plain = (integrals(values - first, axis, faces, wraps) + beyond * (last - first)) / widths
    bent = integrals(bends(values, axis, wraps, is_mass), axis, faces, wraps) / widths
    return first + plain + (bent - bends(plain, axis, wraps, is_mass)) / 24
