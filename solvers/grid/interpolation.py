"""Values between cell centres."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise, product

import numpy as np

from ..arrays import Array, is_tensor, like, namespace, to_numpy, widest_empty
from .cells import Grid

_GHOSTS = 3


def lagrange_weights(position: Array, nodes: int) -> list[Array]:
    """The weights of the nodes 0, 1, ... in the polynomial through them, at `position`."""
    weights = []
    for node in range(nodes):
        weight: Array = 1.0
        for other in range(nodes):
            if other != node:
                weight = weight * (position - other) / (node - other)
        weights.append(weight)
    return weights


class Interpolant:
    """Bicubic interpolation of (fields, nx, ny) values that does not overshoot at jumps.

    Past an edge that is not periodic, it gives the value on that edge.
    """

    def __init__(self, values: Array, grid: Grid) -> None:
        self.grid = grid
        padded = extended(values, [kind == "periodic" for kind in grid.boundary])
        self.values = padded[:, 1:-1, 1:-1]
        self.low, self.high = envelope(padded)

    def __call__(self, x: Array, y: Array) -> Array:
        """An array of shape (fields, *x.shape)."""
        xp = namespace(self.values)
        (i, x_weights), (j, y_weights) = self._locate(x, 0), self._locate(y, 1)
        rows = [
            _cubic([self.values[:, i + di, j + dj] for dj in range(4)], y_weights)
            for di in range(4)
        ]
        corners = [np.s_[:, i + di, j + dj] for di, dj in product(range(2), repeat=2)]
        low = reduce(xp.minimum, (self.low[corner] for corner in corners))
        high = reduce(xp.maximum, (self.high[corner] for corner in corners))
        return xp.minimum(xp.maximum(_cubic(rows, x_weights), low), high)

    def _locate(self, coordinate: Array, axis: int) -> tuple[np.ndarray, list[Array]]:
        cells = self.grid.shape[axis]
        if is_tensor(coordinate):
            coordinate = coordinate.to(widest_empty(coordinate.device))
        position = (coordinate - self.grid.ranges[axis][0]) / self.grid.spacing[axis]
        periodic = self.grid.boundary[axis] == "periodic"
        position = (position % cells if periodic else position.clip(0, cells)) + 1.5
        first = np.floor(to_numpy(position)).astype(np.intp) - 1
        return first, lagrange_weights(like(position - like(first, position), self.values), 4)


def extended(values: Array, periodic: Sequence[bool]) -> Array:
    """(fields, nx, ny) values with three more cells on every side, wrapped or extrapolated."""
    along_x = _with_ghosts(values.swapaxes(1, 2), periodic[0]).swapaxes(1, 2)
    padded = _with_ghosts(along_x, periodic[1])
    return padded.contiguous() if is_tensor(padded) else np.ascontiguousarray(padded)


def envelope(values: Array) -> tuple[Array, Array]:
    """How low and how high a smooth extreme can go near each cell, but for the outer two rings."""
    rooms = _bend(values[:, 2:-2]) / 4, _bend(values.swapaxes(1, 2)[:, 2:-2]).swapaxes(1, 2) / 4
    low = values[:, 2:-2, 2:-2] - sum(room.clip(0, None) for room in rooms)
    return low, values[:, 2:-2, 2:-2] - sum(room.clip(None, 0) for room in rooms)


def minmod(a: Array, b: Array) -> Array:
    xp = namespace(a)
    return xp.minimum(a, b).clip(0, None) + xp.maximum(a, b).clip(None, 0)


def _cubic(values: list[Array], weights: list[Array]) -> Array:
    a, b, c, d = values
    return b + weights[0] * (a - b) + weights[2] * (c - b) + weights[3] * (d - b)


def _bend(values: Array) -> Array:
    """The bend along the last axis that three cells in a row agree on. Jumps never have one."""
    bends = values[..., :-2] - 2 * values[..., 1:-1] + values[..., 2:]
    return reduce(minmod, (bends[..., :-2], bends[..., 1:-1], bends[..., 2:]))


def _with_ghosts(values: Array, periodic: bool) -> Array:
    """Three more cells at each end of the last axis."""
    if periodic:
        before, after = [values[..., -_GHOSTS:]], [values[..., :_GHOSTS]]
    else:
        nearest = range(min(5, values.shape[-1]))
        before = _extrapolated([values[..., k, None] for k in nearest])[::-1]
        after = _extrapolated([values[..., -1 - k, None] for k in nearest])
    return namespace(values).concatenate([*before, values, *after], -1)


def _extrapolated(inward: list[Array]) -> list[Array]:
    """Carries a parabola past the edge; one that a jump would steepen is flattened."""
    rises = [outer - inner for outer, inner in pairwise(inward)]
    bend = reduce(minmod, (outer - inner for outer, inner in pairwise(rises)))
    slope = minmod(rises[0], rises[1] + bend)
    return [inward[0] + k * slope + k * (k + 1) / 2 * bend for k in range(1, _GHOSTS + 1)]
