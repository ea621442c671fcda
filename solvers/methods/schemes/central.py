"""Central differences: with RK4, and with forward Euler, which needs enough σ to be stable."""

import math

import numpy as np

from ...arguments import is_count, require
from ...grid import Grid
from ...operator.differences import Differences
from ...operator.rates import Rates
from .base import DEFAULT_ORDER, EULER, ORDER_REMEDY, Scheme, longest

_MOST_PECLET = 50  # speed / stiffness, past which stable steps would be too many
_MOST_GROWTH = 200  # powers of e: plain to see, and finite in float64 even when squared


class Central(Scheme):
    name = "central"
    safety = 0.99

    def __init__(self, order: int | None, grid: Grid) -> None:
        order = DEFAULT_ORDER if order is None else order
        require(is_count(order) and order in range(2, 13, 2), "order", order, ORDER_REMEDY)
        self.order, radius = int(order), int(order) // 2
        # An edge reflects sawtooth waves, which central differences would carry for ever.
        # Damping of a higher order than their own removes them and keeps that order.
        endless = all(window.periodic for window in grid.windows) and grid.obstacles is None
        self.differences = Differences(radius, 0 if endless else radius + 1)


class EulerCentral(Scheme):
    """u ← u + ν(u₊ − u₋)/2 + d(u₊ − 2u + u₋), summed over the axes.

    A step takes away a diffusion of ν²/2, so it is stable only if Σ ν²/2d ≤ 1.
    """

    name, order = "euler-central", 1
    differences, stages = Differences(1), EULER
    safety, patience = 0.8, math.inf

    def step_limit(self, speed: float, stiffness: float) -> float:
        """Only what any three-point scheme needs. `instability` tells whether it is enough."""
        return longest(1, max(speed, 2 * stiffness))

    def preferred_step(self, speed: float, stiffness: float, duration: float) -> float:
        if speed <= _MOST_PECLET * stiffness:
            return longest(stiffness / 2, speed**2)
        return 2 * _MOST_GROWTH / speed / speed / duration  # a step multiplies by √(1 + ν²)

    def instability(self, rates: Rates, dt: float) -> str | None:
        shares = (
            drift**2 * dt / 2 / (spread + 1e-100)
            for drift, spread in zip(*rates.plain, strict=True)
        )
        if np.max(sum(shares)) <= 1 + 1e-9:
            return None
        return (
            f"The {self.name} scheme is unstable here: with steps of {dt:.3g}, waves grow wherever "
            "dt·(velocity / sigma)² is over 1, and so at any dt without sigma. Raise sigma, or use "
            'scheme="weno5".'
        )
