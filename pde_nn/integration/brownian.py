"""Which Brownian path a call follows, and where that path lies between two steps."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from pde_nn._random import LARGEST_SEED, derive_seed
from pde_nn.integration.shapes import broadcast_flat, broadcasts, refuse
from pde_nn.integration.state import Layout
from pde_nn.integration.timeline import Leg, Timeline
from pde_nn.solvers import check_count

_BITS = 16  # significant bits kept of a time's place within its step


def seed_from(seed: int | None, start: float) -> int | None:
    """The seed of a path from time `start`, so that chained calls do not repeat their noise."""
    if seed is None or start == 0:
        return seed
    words = struct.pack("<Qd", check_count("seed", seed, 0, LARGEST_SEED), start)
    return derive_seed(*struct.unpack("<4I", words))


class Brownian:
    """Increments of W between two readings of the clock, drawn by torch on the state's device."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def increment(self, begin: float, end: float, shape: Sequence[int] | None = None) -> Tensor:
        """One for each element of the flat state, unless matrix noise gives another `shape`."""
        return self._normal(end - begin, shape or self.layout.flat_shape)

    def increment_and_integral(self, begin: float, end: float) -> tuple[Tensor, Tensor]:
        """The second is ∫(W(t) − W(begin)) dt, which torchsde calls U."""
        increment, dt = self.increment(begin, end), end - begin
        return increment, dt * (increment / 2 + self._normal(dt / 12, increment.shape))

    def _normal(self, variance: float, shape: Sequence[int]) -> Tensor:
        dtype, device = self.layout.dtype, self.layout.device
        return torch.normal(0.0, math.sqrt(variance), shape, dtype=dtype, device=device)


class GivenBrownian(Brownian):
    """The user's `bm`, which counts in real time and answers in the state's shape."""

    def __init__(self, layout: Layout, bm: Callable[..., Any], timeline: Timeline) -> None:
        super().__init__(layout)
        self.bm, self.timeline = bm, timeline

    def increment(self, begin: float, end: float, shape: Sequence[int] | None = None) -> Tensor:
        value = self._ask(begin, end)
        if shape is None:
            return self._flat(value)
        if not (isinstance(value, Tensor) and broadcasts(value.shape, shape)):
            remedy = f"Return shape {tuple(shape)}: an increment for each column of g."
            refuse(self.layout, "bm(ta, tb)", value, remedy)
        return value.to(self.layout.dtype).expand(shape)

    def increment_and_integral(self, begin: float, end: float) -> tuple[Tensor, Tensor]:
        pair = self._ask(begin, end, return_U=True)
        if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[1] is None:
            remedy = (
                "method='srk' needs the increment and U, its integral over the step. Give a "
                "BrownianInterval levy_area_approximation='space-time', or use method='euler'."
            )
            refuse(self.layout, "bm(ta, tb, return_U=True)", pair, remedy)
        return self._flat(pair[0]), self._flat(pair[1])

    def remember(self, legs: Sequence[Leg], method: str) -> None:
        """Ask for every step now, since `bm` may answer a checkpoint's replay differently."""
        self.bm = cache(self.bm)
        keywords = {"return_U": True} if method == "srk" else {}
        for leg in legs:
            for begin, end in pairwise(leg.nodes):
                self._ask(begin, end, **keywords)

    def _ask(self, begin: float, end: float, **keywords: bool) -> Any:
        timeline = self.timeline
        # The sum can round past the span's end, where a BrownianInterval stops.
        tb = timeline.end if end == timeline.duration else timeline.start + end
        return self.bm(timeline.start + begin, tb, **keywords)

    def _flat(self, value: Any) -> Tensor:
        remedy = "Return W(tb) − W(ta) as a tensor that broadcasts to the state's shape."
        return broadcast_flat(self.layout, "bm(ta, tb)", value, remedy)


class Bridge:
    """W within a step, given the step's increment, by Lévy's construction.

    Each midpoint's draw is seeded by its place, so W(t) depends on no other time that is asked
    for, and torch's generators do not move.
    """

    def __init__(self, device: torch.device) -> None:
        if torch.compiler.is_compiling():
            raise ValueError(
                "integrate cannot be compiled or exported whole with noise and times that lie "
                "between steps. Choose steps so that one ends at each time."
            )
        self._device = torch.device("cpu") if device.type == "meta" else device
        self._generator = torch.Generator(self._device)
        devices = [] if self._device.type == "cpu" else [self._device]
        with torch.random.fork_rng(devices, device_type=self._device.type):
            self._key = int(torch.randint(2**62, (), device=self._device))

    def __call__(self, begin: float, dt: float, elapsed: float, increment: Tensor) -> Tensor:
        """W(begin + elapsed) − W(begin), in the step of length `dt` from the clock's `begin`."""
        mantissa, exponent = math.frexp(elapsed / dt)
        place = math.ldexp(round(mantissa * 2**_BITS), exponent - _BITS)
        value, draw, interval = place * increment, torch.empty_like(increment), 1
        while 0 < place < 1:
            self._generator.manual_seed(hash((self._key, begin, interval)))
            draw.normal_(generator=self._generator)
            value.add_(draw, alpha=min(place, 1 - place) * math.sqrt(dt))
            half, place = divmod(2 * place, 1)
            interval, dt = 2 * interval + int(half), dt / 2
        return value
