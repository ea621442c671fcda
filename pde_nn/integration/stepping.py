"""Fixed steps along one Brownian path, with side steps to the times that lie between them."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

from torch import Tensor

from pde_nn.integration.brownian import Bridge
from pde_nn.integration.equation import Equation
from pde_nn.integration.state import State
from pde_nn.integration.timeline import Leg

# The state after some of a step's time, given how far W has moved by then.
Advance = Callable[[float, Tensor], State]


class Scheme(Protocol):
    equation: Equation

    def step(self, state: State, leg: Leg, begin: float, end: float) -> tuple[Advance, Tensor]:
        """The way on from `state`, and the Brownian increment of the whole step."""


def leaves_steps(legs: Sequence[Leg]) -> bool:
    """Whether any state is wanted between two steps."""
    return any(not set(leg.stops) <= set(leg.nodes) for leg in legs)


def walk(scheme: Scheme, bridge: Bridge | None, state: State, leg: Leg) -> list[State]:
    """The states at the leg's stops. No step starts from a side step, so none depends on them."""
    states: list[State] = []
    for begin, end in pairwise(leg.nodes):
        advance, increment = scheme.step(state, leg, begin, end)
        while (stop := leg.stops[len(states)]) < end:
            moved = bridge(begin, end - begin, stop - begin, increment) if bridge else increment
            states.append(advance(stop - begin, moved))
        state = advance(end - begin, increment)
        if stop == end:
            states.append(state)
    return states
