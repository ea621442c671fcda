"""Finite differences along one axis, as the weights of each cell's neighbours.

Higher orders are sums of small matrices, each over a few cells in a row. One that would span a wall
or a jump is left out. Each is symmetric or skew and has no effect on a constant, so what is left is
stable, and its transpose is as accurate as it is.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array, ahead, like, namespace


class Differences(NamedTuple):
    """Central ones of order 2·`radius`. Damping of the same radius makes the drift's upwind."""

    radius: int
    damping: int = 0

    @property
    def reach(self) -> int:
        return max(self.radius, self.damping)

    @property
    def offsets(self) -> list[int]:
        """Of the neighbours, in the order of their weights."""
        return [k for k in range(-self.reach, self.reach + 1) if k]

    def slope(self, linked: np.ndarray, smooth: np.ndarray, axis: int) -> np.ndarray:
        """The weights of ∂. Each mask is of the faces between a cell and the next."""
        total = 0.0
        for span in range(1, self.radius + 1):
            difference, mean = _difference(span), np.convolve(_difference(span - 1), [0.5, 0.5])
            matrix = np.outer(mean, difference)
            matrix = _factor(span) * (matrix if span == 1 else (matrix - matrix.T) / 2)
            total = total + self._spread(
                runs(smooth, span, axis) if span > 1 else linked, matrix, axis
            )
        return np.asarray(total)

    def curvature(self, linked: np.ndarray, smooth: np.ndarray, axis: int) -> np.ndarray:
        """The weights of ∂²."""
        total = self._spread(linked, _squared(1), axis)
        for span in range(2, self.radius + 1):
            matrix = _factor(span) / span * _squared(span)
            total = total + self._spread(runs(smooth, span, axis), matrix, axis)
        if self.radius > 1:  # the cell before a smooth face that follows a wall has its own image
            beside = smooth * (2 - ahead(linked, -1, axis) * 1 - ahead(linked, 1, axis))
            total = total + self._spread(beside, _squared(1) / 12, axis)
        return total

    def closure(self, drift: Array, smooth: np.ndarray, axis: int) -> list[tuple[int, Array]]:
        """Weights, by offset, that cancel the flux of a changing drift where runs end.

        Without them a density would be wrong on any mesh where the flow stalls at a wall.
        """
        pairs = runs(smooth, 2, axis) * 1
        flux = (ahead(drift, 1, axis) - drift) * like(pairs - ahead(pairs, -1, axis), drift) / 12
        return [(1, flux / 2), (-1, -ahead(flux, -1, axis) / 2)]

    def damper(self, speed: Array, smooth: np.ndarray, axis: int) -> Array:
        """The weights of the damping, which follows the speed in the middle of each run."""
        span = self.damping
        middle = namespace(speed).maximum(*(ahead(speed, (span + k) // 2, axis) for k in (0, 1)))
        amount = middle * like(runs(smooth, span, axis), speed)
        return self._spread(amount, _factor(span) / 2 * _squared(span), axis)

    def symbol(self) -> tuple[np.ndarray, np.ndarray, float]:
        """How fast unit drift turns and damps each wave, and the most that unit diffusivity can."""
        angles = np.linspace(0, np.pi, 65)
        bend, spans = (2 * np.sin(angles / 2)) ** 2, range(1, self.radius + 1)
        turning = np.sin(angles) * sum(_factor(span) * bend ** (span - 1) for span in spans)
        damping = _factor(self.damping) / 2 * bend**self.damping if self.damping else 0 * bend
        return turning, damping, sum(_factor(span) / span * 4**span for span in spans)

    def _spread(self, amount: Array, matrix: np.ndarray, axis: int) -> Array:
        """The weights of a `matrix` on the run of cells that begins at each, times its `amount`."""
        rows = np.arange(len(matrix))
        columns = np.add.outer(self.offsets, rows)
        table = np.where(
            (columns >= 0) & (columns <= rows[-1]), matrix[rows, columns % len(rows)], 0
        )
        amounts = namespace(amount).stack([ahead(amount, -row, axis) for row in rows.tolist()])
        weights = like(table, amount) @ like(amounts, amount).reshape(len(rows), -1)
        return weights.reshape(len(table), *amount.shape)


FIFTH_ORDER = Differences(3, damping=3)
COMPACT = Differences(0)  # every face is fitted


def fitted_excess(drift: Array, diffusivity: Array) -> Array:
    """The further diffusivity with which central differences are exact in a steady layer.

    No rate is then negative. Scharfetter and Gummel, IEEE Trans. Electron Devices 16 (1969).
    """
    xp, half = namespace(drift), abs(drift) / 2
    slow, fast = half <= 1e-3 * diffusivity, half >= 30 * diffusivity
    peclet = xp.where(fast, 1.0, half) / xp.where(fast, 1.0, diffusivity)
    usual = half / xp.tanh(xp.where(slow, 1.0, peclet)) - diffusivity
    return xp.where(fast, half - diffusivity, xp.where(slow, half * peclet / 3, usual))


def fitted_rate(drift: Array, diffusivity: Array) -> Array:
    """That at which paths go on to the next cell, toward which `drift` points."""
    return drift / 2 + diffusivity + fitted_excess(drift, diffusivity)


def transfer(outward: Array, spread: Array, gap: Array, exchange: Array) -> tuple[Array, Array]:
    """What a unit of flux through a side adds to values, and to a density, a `gap` away.

    The flux and the `exchange` act on the side itself, across the resistance of that gap. Paths
    that drift toward the side spend longer on it.
    """
    xp, pull = namespace(outward), outward * gap
    spread = spread + 1e-9 * (abs(outward) + exchange) + 1e-30
    crowding = fitted_rate(2 * abs(pull), spread) / spread
    passing = fitted_rate((-pull).clip(0, None), spread)
    # The floor is for a centre that lies behind the side, while the exchange is too strong to see.
    share = passing / xp.maximum(passing + exchange * gap, passing / 4 + exchange / 20)
    return share * xp.where(pull > 0, crowding, 1 / crowding), share


def runs(faces: np.ndarray, span: int, axis: int) -> np.ndarray:
    """Whether all of so many faces in a row are marked, from each cell on."""
    return np.logical_and.reduce([ahead(faces, k, axis) for k in range(span)])


def _factor(span: int) -> float:
    """1, 1/6, 1/30 and so on: the series of ∂ in central differences."""
    return math.factorial(span - 1) ** 2 / math.factorial(2 * span - 1)


@cache
def _difference(span: int) -> np.ndarray:
    return np.diff(np.eye(span + 1), span)[:, 0]


def _squared(span: int) -> np.ndarray:
    return -np.outer(_difference(span), _difference(span))
