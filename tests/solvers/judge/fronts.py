"""Where a reference has a front thinner than a cell, and what that forgives."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .problems import HALO, points_per_cell

SHARE = 0.75  # of the variation over two cells, what falls within one at a thin front
REACH = 1.5  # cells


def _fronts(fine, m, least):
    """The index and height of each front along the last axis, at its steepest step."""
    padded = np.pad(fine, [(0, 0)] * (fine.ndim - 1) + [(2 * m, 2 * m)], mode="edge")
    steps = abs(np.diff(padded))
    count, half = fine.shape[-1] - m, m // 2
    total = np.nancumsum(np.insert(steps, 0, 0, axis=-1), -1)

    def shifted(array, by):  # each window of one cell begins at 0
        return array[..., 2 * m + by : 2 * m + by + count]

    def variation(start, end):
        return shifted(total, end) - shifted(total, start)

    # By a wall the second cell lies inland. So does a third, or any crest would count as a layer.
    rest = variation(-half, 0) + variation(m, m + half)
    for outside, first, second in ((-half, m, 2 * m), (m + half, -m, -2 * m)):
        inland = np.maximum(variation(first, first + m), variation(second, second + m))
        rest = np.where(np.isnan(shifted(padded, outside)), np.maximum(rest, inland), rest)
    inner = variation(0, m)
    thin = (inner >= SHARE * (inner + rest)) & (inner > least)
    thin &= ~np.isnan(shifted(padded, 0) + shifted(padded, m))
    thin[..., :half] = thin[..., -half:] = False  # the lattice ends there, but the answer goes on
    *lines, start = np.nonzero(thin)
    around = sliding_window_view(padded, 2 * m + 1, -1)[*lines, start + 2 * m - half]
    steepest = np.nanargmax(abs(np.diff(around[:, half : half + m + 1])), -1)
    return lines, start + steepest, np.nanmax(around, -1) - np.nanmin(around, -1)


def forgiven(fine, least=0.0):
    """For each cell, the height of the tallest thin front within reach. NaN marks walls."""
    m, heights = points_per_cell(fine.shape), np.zeros(fine.shape, np.float32)
    for axis in range(fine.ndim):
        lines, place, height = _fronts(np.moveaxis(fine, axis, -1), m, least)
        for end in (place, place + 1):
            np.maximum.at(np.moveaxis(heights, axis, -1), (*lines, end), height)
    reach = int(REACH * m)
    offsets = np.indices((2 * reach + 1,) * fine.ndim) - reach
    ball, first = np.linalg.norm(offsets, axis=0) <= reach, HALO * m + m // 2 - reach
    windows = sliding_window_view(heights, ball.shape)[(slice(first, -first, m),) * fine.ndim]
    return windows[..., ball].max(-1).astype(float)
