"""Values between nodes that need not be evenly spaced."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array
from .cells import FEWEST_CELLS
from .interpolation import Interpolant, envelope, extended
from .nodes import Nodes


class UnevenInterpolant(Interpolant):
    """For (fields, nx, ny) values at `axes`. Past the outermost cells, it gives their edge's."""

    def __init__(self, values: np.ndarray, axes: Sequence[Nodes]) -> None:
        self._axes, self._nodes = axes, []
        for axis, nodes in enumerate(axes, start=1):
            at, values = _enough(nodes, values, axis)
            self._nodes.append(at)
        self.low, self.high = envelope(extended(values, [nodes.closed for nodes in axes]))
        for k, nodes in enumerate(axes):
            self._nodes[k], values = _with_ghosts(self._nodes[k], nodes, values, k + 1)
        self.values = values
        self._stencils = [sliding_window_view(at, 4).T.copy() for at in self._nodes]
        self._scales = [_scales(near) for near in self._stencils]

    def _locate(self, coordinate: Array, axis: int) -> tuple[np.ndarray, list[Array]]:
        nodes, at = self._axes[axis], self._nodes[axis]
        along = nodes.turned(coordinate)
        if not nodes.closed:
            along = np.minimum(np.maximum(along, (at[1] + at[2]) / 2), (at[-3] + at[-2]) / 2)
        first = at[2:-2].searchsorted(along, "right")
        near, scales = self._stencils[axis].take(first, 1), self._scales[axis].take(first, 1)
        return first, list(_products(along - near) * scales)


def _products(gaps: np.ndarray) -> np.ndarray:
    """For each of four rows, the product of the other three."""
    a, b, c, d = gaps
    first, second = a * b, c * d
    return np.array([b * second, a * second, first * d, first * c])


def _scales(near: np.ndarray) -> np.ndarray:
    """What turns `_products` of the gaps to four nodes into their weights in a cubic."""
    return 1 / np.array([_products(own - near)[k] for k, own in enumerate(near)])


def _weights(along: np.ndarray, near: np.ndarray) -> np.ndarray:
    return _products(along - near[:, None]) * _scales(near)[:, None]


def _enough(nodes: Nodes, values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes too few for a cubic are joined by straight lines."""
    at = nodes.at
    if len(at) == 1:
        return np.arange(float(FEWEST_CELLS)), values.repeat(FEWEST_CELLS, axis)
    if len(at) >= FEWEST_CELLS:
        return at, values
    index = np.arange(len(at))
    thirds = np.arange(3 * len(at) - 2) / 3
    weights = np.array([np.interp(thirds, index, row) for row in np.eye(len(at))])
    return at @ weights, np.moveaxis(np.moveaxis(values, axis, -1) @ weights, -1, axis)


def _with_ghosts(
    at: np.ndarray, nodes: Nodes, values: np.ndarray, axis: int
) -> tuple[np.ndarray, np.ndarray]:
    """Two more nodes at each end: from the other end, or on the cubic through the nearest four."""
    values = np.moveaxis(values, axis, -1)
    if nodes.closed and nodes.cycle:
        left, right = at[-2:] - nodes.cycle, at[:2] + nodes.cycle
        before, after = values[..., -2:], values[..., :2]
    else:
        left = at[0] - (at[1] - at[0]) * np.array([2, 1])
        right = at[-1] + (at[-1] - at[-2]) * np.array([1, 2])
        before = values[..., :4] @ _weights(left, at[:4])
        after = values[..., -4:] @ _weights(right, at[-4:])
    values = np.concatenate([before, values, after], -1)
    return np.concatenate([left, at, right]), np.moveaxis(values, -1, axis)
