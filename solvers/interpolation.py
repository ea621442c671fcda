"""Values between cell centres."""

import numpy as np

from .arrays import Array, is_tensor, like, namespace, to_numpy
from .grid import Grid

_RIM = 2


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
        along_x = _with_rim(values.swapaxes(1, 2), grid.boundary[0] == "periodic").swapaxes(1, 2)
        self.values = _with_rim(along_x, grid.boundary[1] == "periodic")

    def __call__(self, x: Array, y: Array) -> Array:
        """An array of shape (fields, *x.shape)."""
        (i, x_weights), (j, y_weights) = self._locate(x, 0), self._locate(y, 1)
        rows = [
            _limited_cubic([self.values[:, i + di, j + dj] for dj in range(4)], y_weights)
            for di in range(4)
        ]
        return _limited_cubic(rows, x_weights)

    def _locate(self, coordinate: Array, axis: int) -> tuple[np.ndarray, list[Array]]:
        cells = self.grid.shape[axis]
        coordinate = coordinate.double() if is_tensor(coordinate) else coordinate
        position = (coordinate - self.grid.ranges[axis][0]) / self.grid.spacing[axis]
        periodic = self.grid.boundary[axis] == "periodic"
        position = (position % cells if periodic else position.clip(0, cells)) + _RIM - 0.5
        first = np.floor(to_numpy(position)).astype(np.intp) - 1
        return first, lagrange_weights(like(position - like(first, position), self.values), 4)


def _minmod(a: Array, b: Array) -> Array:
    xp = namespace(a)
    return xp.minimum(a, b).clip(0, None) + xp.maximum(a, b).clip(None, 0)


def _limited_cubic(values: list[Array], weights: list[Array]) -> Array:
    """Stays between the middle two values, but for the room that a smooth extremum needs."""
    a, b, c, d = values
    xp = namespace(a)
    room = _minmod(a - 2 * b + c, b - 2 * c + d) / 4
    low, high = xp.minimum(b, c) - room.clip(0, None), xp.maximum(b, c) - room.clip(None, 0)
    cubic = b + weights[0] * (a - b) + weights[2] * (c - b) + weights[3] * (d - b)
    return xp.minimum(xp.maximum(cubic, low), high)


def _with_rim(values: Array, periodic: bool) -> Array:
    """Two more cells at each end of the last axis."""
    if periodic:
        before, after = [values[..., -_RIM:]], [values[..., :_RIM]]
    else:
        before = _continued([values[..., k, None] for k in range(4)])[::-1]
        after = _continued([values[..., -1 - k, None] for k in range(4)])
    return namespace(values).concatenate([*before, values, *after], -1)


def _continued(inward: list[Array]) -> list[Array]:
    """Carries a parabola past the edge; one that a jump would steepen is flattened."""
    near, middle, far = (inward[k] - inward[k + 1] for k in range(3))
    bend = _minmod(near - middle, middle - far)
    slope = _minmod(near, middle + bend)
    return [inward[0] + slope + bend, inward[0] + 2 * slope + 3 * bend]
