"""Sources of noise. Each gives what W does between two readings of the clock."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from pde_nn._random import RandomState
from pde_nn.integration.shapes import broadcast_flat, broadcasts, refuse
from pde_nn.integration.state import Layout
from pde_nn.integration.timeline import Timeline

Shape = Sequence[int]


class Brownian:
    """Plain increments, which torch draws afresh on the state's device."""

    has_integrals = True

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def increment(self, begin: float, end: float, shape: Shape) -> Tensor:
        return self._normal(end - begin, shape)

    def with_integral(self, begin: float, end: float, shape: Shape) -> tuple[Tensor, Tensor]:
        """The increment, and ∫(W(t) − W(begin)) dt, which torchsde calls U."""
        increment, dt = self.increment(begin, end, shape), end - begin
        return increment, dt * (increment / 2 + self._normal(dt / 12, shape))

    def with_area(self, begin: float, end: float, shape: Shape) -> tuple[Tensor, Tensor]:
        """The increment, and the mean of the Lévy area given it and its integral."""
        increment, integral = self.with_integral(begin, end, shape)
        half = (integral / (end - begin))[..., None] * increment[..., None, :]
        return increment, half - half.mT

    def cut_at(self, clocks: list[float]) -> "Brownian":
        """A source that can be asked again for a step up to any of these readings within it."""
        return _Pieces(self, clocks)

    def _normal(self, variance: float, shape: Shape) -> Tensor:
        dtype, device = self.layout.dtype, self.layout.device
        return torch.normal(0.0, math.sqrt(variance), shape, dtype=dtype, device=device)


class _Pieces(Brownian):
    """Asks `source` once for each piece of a step that is cut, and joins the answers."""

    def __init__(self, source: Brownian, cuts: list[float]) -> None:
        super().__init__(source.layout)
        self._source, self._cuts = source, cuts
        self._increment, self._with_integral = cache(source.increment), cache(source.with_integral)

    def increment(self, begin: float, end: float, shape: Shape) -> Tensor:
        if not (pieces := self._pieces(begin, end)):
            return self._source.increment(begin, end, shape)
        return torch.stack([self._increment(*piece, shape) for piece in pieces]).sum(0)

    def with_integral(self, begin: float, end: float, shape: Shape) -> tuple[Tensor, Tensor]:
        if not (pieces := self._pieces(begin, end)):
            return self._source.with_integral(begin, end, shape)
        increment = integral = self.layout.scalar(0.0)
        for low, high in pieces:
            move, own = self._with_integral(low, high, shape)
            increment, integral = increment + move, integral + own + (high - low) * increment
        return increment, integral

    def _pieces(self, begin: float, end: float) -> list[tuple[float, float]]:
        """None for a step that no cut touches, so that its noise is not kept."""
        cuts = self._cuts[bisect_left(self._cuts, begin) : bisect_right(self._cuts, end)]
        return list(pairwise(sorted({begin, *cuts, end}))) if cuts else []


class Reversed(Brownian):
    """`source`, whose clock runs with time, for a solve in which time falls."""

    def __init__(self, source: Brownian, duration: float) -> None:
        super().__init__(source.layout)
        self._source, self._duration = source, duration
        self.has_integrals = source.has_integrals

    def increment(self, begin: float, end: float, shape: Shape) -> Tensor:
        return -self._source.increment(self._duration - end, self._duration - begin, shape)

    def with_integral(self, begin: float, end: float, shape: Shape) -> tuple[Tensor, Tensor]:
        low, high = self._duration - end, self._duration - begin
        increment, integral = self._source.with_integral(low, high, shape)
        return -increment, integral - (end - begin) * increment


class GivenBrownian(Brownian):
    """The user's `bm`, which counts in real time and answers in the state's shape."""

    def __init__(self, layout: Layout, bm: Any, timeline: Timeline, *, diagonal: bool) -> None:
        super().__init__(layout)
        if not callable(bm):
            raise TypeError(
                f"bm is a {type(bm).__name__}. Give a torchsde.BrownianInterval, or a function "
                "bm(ta, tb) that returns W(tb) − W(ta)."
            )
        self._bm, self._duration, self._diagonal = bm, timeline.duration, diagonal
        self._low, self._high = sorted([timeline.start, timeline.end])
        self.has_integrals = getattr(bm, "levy_area_approximation", "none") != "none"

    def increment(self, begin: float, end: float, shape: Shape) -> Tensor:
        return self._shaped(self._ask(begin, end), shape)

    def with_integral(self, begin: float, end: float, shape: Shape) -> tuple[Tensor, Tensor]:
        increment, integral = self._pair(begin, end, "U", "space-time")
        return self._shaped(increment, shape), self._shaped(integral, shape)

    def with_area(self, begin: float, end: float, shape: Shape) -> tuple[Tensor, Tensor]:
        increment, area = self._pair(begin, end, "A", "foster")
        return self._shaped(increment, shape), self._shaped(area, (*shape, shape[-1]))

    def require_one_path(self) -> None:
        first, second = (_listed(self._ask(0.0, self._duration)) for _ in range(2))
        if first != second:
            raise ValueError(
                "bm gave two answers for one interval, and a solve that chooses its steps must "
                "follow one path several times. Give steps= or dt=, or a BrownianInterval."
            )

    def remember(self, *, with_draws: bool) -> None:
        """A backward pass that asks again gets the same answers.

        With `with_draws`, each also leaves torch's generators where it left them the first time.
        """
        bm, device = self._bm, self.layout.device

        @cache
        def answer(*times: float, **keywords: bool) -> tuple[Any, RandomState]:
            return bm(*times, **keywords), RandomState(device)

        def remembered(*times: float, **keywords: bool) -> Any:
            value, draws = answer(*times, **keywords)
            if with_draws:
                draws.restore()
            return value

        self._bm = remembered

    def _ask(self, begin: float, end: float, **keywords: bool) -> Any:
        # The sum can round past the span's end, where a BrownianInterval stops.
        tb = self._high if end == self._duration else self._low + end
        return self._bm(self._low + begin, tb, **keywords)

    def _pair(self, begin: float, end: float, name: str, approximation: str) -> Sequence[Any]:
        pair = self._ask(begin, end, **{f"return_{name}": True})
        if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[1] is None:
            remedy = (
                f"This method needs the increment and {name}. Give a BrownianInterval "
                f"levy_area_approximation={approximation!r}, or leave method out."
            )
            refuse(self.layout, f"bm(ta, tb, return_{name}=True)", pair, remedy)
        return pair

    def _shaped(self, value: Any, shape: Shape) -> Tensor:
        if self._diagonal:
            remedy = "Return W(tb) − W(ta) as a tensor that broadcasts to the state's shape."
            return broadcast_flat(self.layout, "bm(ta, tb)", value, remedy)
        if not (isinstance(value, Tensor) and broadcasts(value.shape, shape)):
            remedy = f"Return shape {tuple(shape)}: an increment for each column of g."
            refuse(self.layout, "bm(ta, tb)", value, remedy)
        return value.to(self.layout.dtype).expand(shape)


def _listed(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_listed(part) for part in value]
    return value.flatten()[:100].tolist() if isinstance(value, Tensor) else value
