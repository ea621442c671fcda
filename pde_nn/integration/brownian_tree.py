"""One Brownian path for each key, whichever intervals are asked for, and in whatever order.

White noise is expanded in wavelets that are linear on each half of a dyadic interval. Both W and
its integral at a time then depend only on the intervals that hold it: one at each level. An
interval's two normal draws are seeded by its place, so nothing needs to be stored.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor

from pde_nn.integration.brownian import Brownian, Shape
from pde_nn.integration.state import Layout

# Finer levels hold under 1% of the variance of a step, even at a million steps.
LEVELS = 24
_ROOT_3 = math.sqrt(3)

Interval = tuple[int, int]
"""Which root it lies in, and its number there: 0 for the root, and n has 2n and 2n + 1 within."""

Weights = tuple[float, float, float, float]
"""Of an interval's two draws in W, and then in its integral."""


class BrownianTree(Brownian):
    """The roots lie between `nodes`. Readings that halve them are the cheapest to ask for."""

    def __init__(self, layout: Layout, key: int, nodes: list[float]) -> None:
        super().__init__(layout)
        self._key, self._nodes = key, nodes
        self._generator = torch.Generator("cpu" if layout.device.type == "meta" else layout.device)
        # Those of the last answer, of which the next step needs many.
        self._draws: dict[Interval, tuple[Tensor, ...]] = {}

    def increment(self, begin: float, end: float, shape: Shape) -> Tensor:
        return self._sum(self._weights(begin, end), 0, shape)

    def with_integral(self, begin: float, end: float, shape: Shape) -> tuple[Tensor, Tensor]:
        weights = self._weights(begin, end)
        return self._sum(weights, 0, shape), self._sum(weights, 2, shape)

    def cut_at(self, clocks: list[float]) -> Brownian:
        return self

    def _weights(self, begin: float, end: float) -> dict[Interval, list[float]]:
        """They are combined in double precision, since most of them nearly cancel."""
        found: dict[Interval, list[float]] = defaultdict(lambda: [0.0] * 4)
        for root in range(bisect_right(self._nodes, begin) - 1, bisect_left(self._nodes, end)):
            low, high = self._nodes[root : root + 2]
            for clock, sign in ((max(begin, low), -1), (min(end, high), 1)):
                for number, (a, b, c, d) in _expansion((clock - low) / (high - low), high - low):
                    weights = found[root, number]
                    weights[0] += sign * a
                    weights[1] += sign * b
                    weights[2] += sign * (c + (end - clock) * a)
                    weights[3] += sign * (d + (end - clock) * b)
        return found

    def _sum(self, weights: dict[Interval, list[float]], first: int, shape: Shape) -> Tensor:
        self._draws = {each: self._draws.get(each) or self._draw(each, shape) for each in weights}
        total = None
        for interval, draws in self._draws.items():
            for draw, weight in zip(draws, weights[interval][first:], strict=False):
                if weight:
                    total = draw * weight if total is None else total.add_(draw, alpha=weight)
        return self.layout.scalar(0.0).expand(shape) if total is None else total

    def _draw(self, interval: Interval, shape: Shape) -> tuple[Tensor, ...]:
        """Always in float32, so that the path is the same in any precision."""
        generator, layout = self._generator.manual_seed(hash((self._key, *interval))), self.layout
        draws = torch.randn(
            2, *shape, generator=generator, dtype=torch.float32, device=layout.device
        )
        return draws.to(layout.dtype).unbind()


def _expansion(place: float, length: float) -> Iterator[tuple[int, Weights]]:
    """The intervals that hold a place between 0 and 1 in a root, by their numbers."""
    x, scale = round(place * 2**40) / 2**40, math.sqrt(length)  # a half that is off by rounding
    if x:
        tilt, tilt_integral = _ROOT_3 * x * (1 - x), _ROOT_3 * x * x * (1 / 2 - x / 3)
        yield 0, (scale * x, scale * tilt, scale**3 * x * x / 2, scale**3 * tilt_integral)
    number = 1
    while 0 < x < 1 and number < 2**LEVELS:
        y, side = (x, 1) if x < 1 / 2 else (1 - x, -1)
        even, odd = side * _ROOT_3 * y * (1 - 2 * y), y * (1 - 3 * y)
        of_even, of_odd = _ROOT_3 * y * y * (1 / 2 - 2 * y / 3), side * y * y * (1 / 2 - y)
        yield number, (scale * even, scale * odd, scale**3 * of_even, scale**3 * of_odd)
        half, x = divmod(2 * x, 1)
        number, scale = 2 * number + int(half), scale / math.sqrt(2)
