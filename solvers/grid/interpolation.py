"""Values between nodes, on any number of axes."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np

from ..arrays import (
    Array,
    Coordinates,
    is_tensor,
    like,
    minmod,
    namespace,
    part,
    to_numpy,
    widest_empty,
)
from .nodes import Nodes

_GHOSTS = 3


def lagrange_weights(position: Array, nodes: Sequence[Array]) -> list[Array]:
    """The weight of each of `nodes` in the polynomial through them, at `position`."""
    gaps, weights = [position - node for node in nodes], []
    for k, node in enumerate(nodes):
        weight = 0 * position + 1
        for m, other in enumerate(nodes):
            if m != k:
                weight = weight * gaps[m] / (node - other)
        weights.append(weight)
    return weights


class Interpolant:
    """Cubics through (fields, ...) values at the nodes of `axes`, that do not overshoot at jumps.

    Past the outermost cells, it gives the value on their edge.
    """

    def __init__(self, values: Array, axes: Sequence[Nodes]) -> None:
        self.axes, self._shape = axes, values.shape[1:]
        self._values = values.reshape(len(values), -1)
        low, high = envelope(values, axes)
        self._low, self._high = (each.reshape(len(values), -1) for each in (low, high))

    def __call__(self, point: Coordinates) -> Array:
        """An array of shape (fields, ...), for coordinates that broadcast together."""
        xp, rules = namespace(self._values), list(map(self._rule, self.axes, point))
        cell = np.ravel_multi_index(
            [rule[2] for rule in rules], [n + 1 if n > 1 else 1 for n in self._shape]
        )
        value, low, high = self._weighed(rules, 0, 0), self._low[:, cell], self._high[:, cell]
        # On level ground all three are equal, and the gradient must be the cubic's.
        return xp.where(value < low, low, xp.where(value > high, high, value))

    def _weighed(self, rules: list[tuple], axis: int, offset: Array) -> Array:
        if axis == len(rules):
            return self._values[:, offset]
        indices, weights, _ = rules[axis]
        rows = [self._weighed(rules, axis + 1, offset * self._shape[axis] + k) for k in indices]
        # As differences, so that level values stay exactly level.
        changes = (w * (row - rows[0]) for w, row in zip(weights[1:], rows[1:], strict=True))
        return sum(changes, rows[0])

    def _rule(self, nodes: Nodes, coordinate: Array) -> tuple[list, list, np.ndarray]:
        """The nodes to weigh, their weights, and how many nodes lie before each point."""
        plain, count = to_numpy(coordinate), len(nodes.at)
        if count == 1:
            first = np.zeros(plain.shape, np.intp)
            return [first], [1.0], first
        inside = nodes.turned(plain).clip(*nodes.limits)
        before = nodes.at.searchsorted(inside, "right")
        order = 4 if count >= 4 else 2
        first = before - order // 2
        indices = [
            (first if nodes.closed else first.clip(0, count - order)) + k for k in range(order)
        ]
        offsets = [nodes.unrolled(index) - inside for index in indices]
        position = like(0 * inside, self._values)
        if is_tensor(coordinate):  # nothing but its gradient
            moving = coordinate.to(widest_empty(coordinate.device))
            position = like(moving - moving.detach(), self._values)
        width = np.ptp(nodes.at)  # so that float32 holds their products in any units
        weights = lagrange_weights(position / width, [like(o / width, position) for o in offsets])
        return [index % count for index in indices], weights, before


def envelope(values: Array, axes: Sequence[Nodes]) -> tuple[Array, Array]:
    """How low and how high a smooth extreme can go between each node and the next."""
    xp, varying = namespace(values), [k - len(axes) for k, a in enumerate(axes) if len(a.at) > 1]
    for axis in varying:
        values = _with_ghosts(values, axis, axes[axis].closed)

    def inner(padded: Array, skipped: int | None = None) -> Array:
        for axis in set(varying) - {skipped}:
            padded = padded[part(axis, slice(2, -2))]
        return padded

    rooms = [_bend(inner(values, axis), axis) / 4 for axis in varying]
    low = inner(values) - sum(room.clip(0, None) for room in rooms)
    high = inner(values) - sum(room.clip(None, 0) for room in rooms)
    for axis in varying:
        first, second = part(axis, slice(-1)), part(axis, slice(1, None))
        low, high = xp.minimum(low[first], low[second]), xp.maximum(high[first], high[second])
    return low, high


def _bend(values: Array, axis: int) -> Array:
    """The second difference that three cells in a row agree on. Jumps never have one."""

    def three(each: Array) -> list[Array]:
        return [each[part(axis, slice(k, k - 2 or None))] for k in range(3)]

    before, here, after = three(values)
    return reduce(minmod, three(before - 2 * here + after))


def _with_ghosts(values: Array, axis: int, wraps: bool) -> Array:
    count = values.shape[axis]
    if wraps:
        return values[part(axis, np.arange(-_GHOSTS, count + _GHOSTS) % count)]
    ends = [
        [values[part(axis, slice(k, k + 1))] for k in range(count)[::way][:5]] for way in (1, -1)
    ]
    before, after = map(_extrapolated, ends)
    return namespace(values).concatenate([*before[::-1], values, *after], axis)


def _extrapolated(inward: list[Array]) -> list[Array]:
    """Carries a parabola past the edge; one that a jump would steepen is flattened."""
    rises = [outer - inner for outer, inner in pairwise(inward)]
    rises += rises * (len(rises) == 1)
    bend = reduce(minmod, (outer - inner for outer, inner in pairwise(rises)))
    slope = minmod(rises[0], rises[1] + bend)
    return [inward[0] + k * slope + k * (k + 1) / 2 * bend for k in range(1, _GHOSTS + 1)]
