"""Carries smooth values from one rectangular lattice to another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array, like, namespace

Rule = tuple[np.ndarray, np.ndarray]  # for each point, the nodes that it uses and their weights
_BLOCK = 48  # points whose weights make one dense matrix


def polynomial_rule(nodes: np.ndarray, points: np.ndarray, order: int) -> Rule:
    """The polynomials through the `order` nodes that are nearest to each point."""
    order = min(order, len(nodes))
    first = (np.searchsorted(nodes, points) - order // 2).clip(0, len(nodes) - order)
    used = first[:, None] + np.arange(order)
    near, same = nodes[used], np.eye(order)
    ratios = (points[:, None] - near)[:, None] / (near[..., None] - near[:, None] + same)
    return used, np.where(same, 1, ratios).prod(2)


def dense(used: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A rule's matrix, from the first node that it uses to the last."""
    used = used - used.min()
    columns = used.max() + 1
    places = used + columns * np.arange(len(used))[:, None]
    return np.bincount(places.ravel(), weights.ravel(), columns * len(used)).reshape(-1, columns)


def _blocks(used: np.ndarray, weights: np.ndarray) -> list[tuple[int, np.ndarray]]:
    rows = _BLOCK if np.ptp(used) > 2 * _BLOCK else len(used)
    parts = [slice(first, first + rows) for first in range(0, len(used), rows)]
    return [(int(used[part].min()), dense(used[part], weights[part])) for part in parts]


@dataclass(frozen=True)
class Resampling:
    """A banded matrix for each axis, kept as dense blocks with their first columns."""

    across: list[tuple[int, np.ndarray]]
    along: list[tuple[int, np.ndarray]]

    @classmethod
    def weighted(cls, rules: Iterable[Rule]) -> Self:
        return cls(*(_blocks(*rule) for rule in rules))

    @classmethod
    def between(cls, nodes: Sequence[np.ndarray], points: Sequence[np.ndarray], order: int) -> Self:
        """Interpolation. `nodes` and `points` are each a pair of rising coordinates."""
        return cls.weighted(
            polynomial_rule(*pair, order) for pair in zip(nodes, points, strict=True)
        )

    def __call__(self, values: Array) -> Array:
        """Takes the last two axes."""
        xp = namespace(values)
        parts = [values[..., k : k + m.shape[1]] @ like(m.T, values) for k, m in self.along]
        values = xp.concatenate(parts, -1) if len(parts) > 1 else parts[0]
        parts = [like(m, values) @ values[..., k : k + m.shape[1], :] for k, m in self.across]
        return xp.concatenate(parts, -2) if len(parts) > 1 else parts[0]


def lattice(coordinates: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of every point, as views that a formula can evaluate a row at a time."""
    x, y = coordinates
    shape = len(x), len(y)
    return np.broadcast_to(x[:, None], shape), np.broadcast_to(y, shape)


def widened(marks: np.ndarray, cells: int) -> np.ndarray:
    """A 2D mask, grown by `cells` on every side."""
    marks = marks.copy()
    for lines in (marks, marks.T):
        for _ in range(cells):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return marks
