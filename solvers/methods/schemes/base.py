"""What the solver asks of an explicit scheme."""

import math
from typing import NamedTuple

import numpy as np

from ...arguments import require
from ...arrays import Array
from ...grid import Grid
from ...grid.mesh import Mesh
from ...operator.differences import Differences
from ...operator.generator import Generator
from ...operator.rates import Rates

DEFAULT_ORDER = 8
ORDER_REMEDY = 'With scheme="central", give 2, 4, 6, 8, 10 or 12.'


class Stage(NamedTuple):
    """Of a Runge–Kutta method in which each stage starts from the last one's rate alone."""

    time: float  # as a share of the step
    weight: float


EULER = (Stage(0, 1),)
HEUN = Stage(0, 1 / 2), Stage(1, 1 / 2)
RK4 = Stage(0, 1 / 6), Stage(1 / 2, 1 / 3), Stage(1 / 2, 1 / 3), Stage(1, 1 / 6)


class Scheme:
    """Differences in space, and a Runge–Kutta method in time."""

    name: str
    order: int
    differences: Differences
    stages: tuple[Stage, ...] = RK4  # any others need their own step limit
    safety = 1.0  # the share of the step limit that a step takes by default
    patience = 4.0  # times as many steps as the drift needs, past which diffusion is split off
    limited = False  # whether its answer is brought within the range of the known values

    def __init__(self, order: int | None, grid: Grid) -> None:
        # The default order passes with any scheme, so that one call can try them all.
        require(order in (None, self.order, DEFAULT_ORDER), "order", order, ORDER_REMEDY)

    def step_limit(self, speed: float, stiffness: float) -> float:
        """The longest stable step, given the `speed` and `stiffness` of the rates."""
        turning, damping, bending = self.differences.symbol()
        extent = float(np.hypot(speed * turning, speed * damping + stiffness * bending).max())
        # RK4 is stable in the left half-disc of radius 2.6, and to 2.82 on the imaginary axis.
        return longest((2.6 if self.differences.damping or stiffness else 2.82), extent)

    def preferred_step(self, speed: float, stiffness: float, duration: float) -> float:
        """The longest step to take by default, if something besides the limit bounds it."""
        return math.inf

    def instability(self, rates: Rates, dt: float) -> str | None:
        """A warning, from a scheme that can be unstable even within its limit."""
        return None

    def sweeps(self, rates: Rates, dt: float, mesh: Mesh) -> list[Rates]:
        """The rates that its differences are given. Several take the step in turn."""
        return [rates]

    def rate(self, u: Array, generator: Generator, mesh: Mesh, of_mass: bool) -> Array:
        """Of (fields, cells) values."""
        return generator.banded(u)


def longest(allowed: float, rate: float) -> float:
    return allowed / rate if rate else math.inf
