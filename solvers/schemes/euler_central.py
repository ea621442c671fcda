"""Forward Euler with central differences, which is unstable unless σ is large enough."""

import math
from collections.abc import Sequence

from ..arrays import to_numpy
from ..backends.base import Backend, Slots
from ..backends.stencil import Stencil, Terms
from ..equation.rates import Rates
from .base import Scheme, Stage

_MOST_PECLET = 50  # speed / stiffness, past which stable steps would be too many
_MOST_GROWTH = 200  # powers of e: plain to see, and finite in float64 even when squared


class EulerCentral(Scheme):
    """u ← u + ν(u₊ − u₋)/2 + d(u₊ − 2u + u₋), summed over the axes.

    A step takes away a diffusion of ν²/2, so it is stable only if Σ ν²/2d ≤ 1.
    """

    name, order = "euler-central", 1
    stencil, stages = Stencil.centred(1, None), (Stage(Slots(0, 0, 0), 1, 0),)
    buffer_cells = 12
    safety = 0.8
    ringing_remedy = 'Use a finer grid, or scheme="weno5".'

    def step_limit(self, speed: float, stiffness: float) -> float:
        """Only what any three-point scheme needs. `instability` tells whether it is enough."""
        rate = max(speed, 2 * stiffness)
        return 1 / rate if rate else math.inf

    def preferred_step(self, speed: float, stiffness: float, duration: float) -> float:
        if not speed:
            return math.inf
        if speed <= _MOST_PECLET * stiffness:
            return stiffness / speed / speed / 2
        return 2 * _MOST_GROWTH / speed / speed / duration  # a step multiplies by √(1 + ν²)

    def instability(self, rates: Rates, dt: float) -> str | None:
        taken, given = to_numpy(rates.drift) ** 2 * (dt / 2), to_numpy(rates.diffusivity)
        if (taken / (given + 1e-100)).sum(axis=0).max() <= 1 + 1e-9:
            return None
        return (
            f"The {self.name} scheme is unstable here: with steps of {dt:.3g}, waves grow wherever "
            "dt·(velocity / sigma)² is over 1, and so at any dt without sigma. Raise sigma, or use "
            'scheme="weno5".'
        )

    def step(self, backend: Backend, terms: Sequence[Terms], dt: float) -> None:
        backend.stage(Slots(1, 0, 0), dt, self.stencil, terms[0])
        backend.slots[0], backend.slots[1] = backend.slots[1], backend.slots[0]
