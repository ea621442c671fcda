"""What the solver asks of a scheme."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from ..arguments import require
from ..backends.base import Backend, Slots
from ..backends.kernels import Weights
from ..backends.stencil import Stencil, Terms
from ..equation.rates import Rates
from ..grid import Grid

DEFAULT_ORDER = 8
ORDER_REMEDY = 'With scheme="central", give 2, 4, 6, 8, 10 or 12.'


class Stage(NamedTuple):
    slots: Slots
    weight: float
    half_steps: int  # into the step, where the coefficients are taken
    mix: Weights | None = None  # if given, slot 1 first becomes this mean of the four
    stencil: Stencil | None = None  # in place of the scheme's own


class Scheme(ABC):
    """Takes explicit steps of the drift, and of any diffusion that its step limit allows.

    With a `stencil` and `stages` it also serves densities, sources, decay and every kind of wall.
    """

    name: str
    order: int
    stencil: Stencil
    stages: tuple[Stage, ...] = ()
    stencil_radius = 1
    buffer_cells = 4  # over which the disturbance from an open margin's far edge dies away
    safety = 1.0  # the share of the step limit that a step takes by default
    values_per_thread = 120_000  # the fewest that repay waking a thread
    paced = False  # whether changing coefficients need short steps even while the drift is slow
    monotone = False  # whether split diffusion must be so too, at first order
    limited = False  # whether a limiter keeps its steps within the range of the known values
    dissipation: Weights | None = None  # as a Stencil's; it decides the warnings of smearing
    # |drift| / diffusivity, up to which a held edge has images. From 4, an outlet's are unstable.
    image_peclet = 2.0
    coupling: Stencil | None = None  # an upwind drift that can join the stages of a sharp σ
    smearing_remedy = ringing_remedy = "Use a finer grid."

    def __init__(self, order: int | None, grid: Grid) -> None:
        # The default order passes with any scheme, so that one call can try them all.
        require(order in (None, self.order, DEFAULT_ORDER), "order", order, ORDER_REMEDY)

    @abstractmethod
    def step_limit(self, speed: float, stiffness: float) -> float:
        """The longest stable step, given the largest drift and diffusivity over both axes.

        A scheme that cannot diffuse gives 0 for any stiffness, and diffusion is then split off.
        """

    def in_stages(self) -> "Scheme":
        """The form of it whose `stages` take every term of the equation together."""
        return self

    def preferred_step(self, speed: float, stiffness: float, duration: float) -> float:
        """The longest step to take by default, if something besides the limit bounds it."""
        return math.inf

    def instability(self, rates: Rates, dt: float) -> str | None:
        """A warning, from a scheme that can be unstable even within its limit."""
        return None

    @abstractmethod
    def step(self, backend: Backend, terms: Sequence[Terms], dt: float) -> None:
        """Advances the solution. `terms` are those of the step's start, middle and end."""

    def steady_steps(self, backend: Backend, terms: Terms, dt: float, count: int) -> None:
        for _ in range(count):
            self.step(backend, [terms] * 3, dt)
