"""Values between nodes that need not be evenly spaced."""

import math
from collections.abc import Sequence

import numpy as np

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

    def _locate(self, coordinate: Array, axis: int) -> tuple[np.ndarray, list[Array]]:
        nodes, at = self._axes[axis], self._nodes[axis]
        along = nodes.turned(coordinate)
        if not nodes.closed:
            along = along.clip(at[1:3].mean(), at[-3:-1].mean())
        first = (np.searchsorted(at, along, "right") - 2).clip(0, len(at) - 4)
        return first, _weights(along, [at[first + k] for k in range(4)])


def _weights(along: np.ndarray, near: list[np.ndarray]) -> list[Array]:
    """Of each node, in the polynomial through them."""
    return [
        math.prod((along - other) / (own - other) for other in near if other is not own)
        for own in near
    ]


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
        before = values[..., :4] @ np.array(_weights(left, list(at[:4])))
        after = values[..., -4:] @ np.array(_weights(right, list(at[-4:])))
    values = np.concatenate([before, values, after], -1)
    return np.concatenate([left, at, right]), np.moveaxis(values, -1, axis)
