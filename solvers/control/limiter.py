"""Brings values within bounds without changing their sum."""

import numpy as np

from ..arrays import Array, detached, is_tensor, like, to_numpy
from ..grid import Grid
from ..grid.cells import filled
from ..grid.resampling import bends
from .answer import by_field


def limited(u: Array, low: Array, high: Array, grid: Grid) -> Array:
    """(fields, ...) values within each field's bounds, and 0 in obstacles.

    What is cut off goes back to the fronts, which caused it. The sum changes only if the mean
    itself is out of bounds. The limiter is no part of the equation, so gradients pass it by.
    """
    plain, free = to_numpy(u), ~grid.blocked
    low, high = by_field(low, plain), by_field(high, plain)
    result = plain.clip(low, high)
    if (owed := _total((plain - result) * free)).any():
        smooth, unit = filled(result, grid), np.abs(plain).max() + 1e-300
        axes = zip(range(-grid.ndim, 0), grid.windows, strict=True)
        roughness: Array = sum(
            (bends(smooth, k, window.periodic, False) / unit) ** 2 for k, window in axes
        )
        # Values that lie on either bound stay there, unless the fronts have no room.
        room = np.minimum(np.minimum(result - low, high - result), unit) * free
        room *= roughness / (roughness.max(tuple(range(1, u.ndim)), keepdims=True) + 1e-300)
        result, owed = _paid(result, owed, room)
        result, _ = _paid(
            result, owed, np.minimum(np.where(owed > 0, high - result, result - low), unit) * free
        )
    result = like(result.clip(low, high) * free, u)
    return result + (u - detached(u)) * like(free, u) if is_tensor(u) else result


def _paid(values: np.ndarray, owed: np.ndarray, room: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With as much of what is `owed` as there is room for; and what is left."""
    capacity = _total(room)
    paid = owed.clip(-capacity, capacity)
    return values + room * (paid / np.where(capacity > 0, capacity, 1)), owed - paid


def _total(values: np.ndarray) -> np.ndarray:
    return values.sum(tuple(range(1, values.ndim)), keepdims=True)
