"""The second solve, with which a method's is compared.

Usually that is the same method on steps twice as long. But two solves that look at f at the same
times can agree on a jump in time, and both be wrong.
"""

import math
from typing import NamedTuple

from pde_nn.integration.loop import TABLEAUX, Tableau


class Reference(NamedTuple):
    """How the second solve differs from the first.

    Attributes:
        tableau: Its steps, unless they are the method's own.
        levels_back: How much coarser its mesh is.
        looks: How many times in a step, evenly, the two solves look at f between them.
        last_level: Beyond it the usual reference serves, which costs less.
    """

    tableau: Tableau | None = None
    levels_back: int = 1
    looks: int = 1
    last_level: float = math.inf


LATE_EULER = Tableau(places=(1,), weights=((1,),))

# Of third order, with stages halfway between those of rk4. No run of them weighs about as much as
# rk4's among them, so the two also differ on a pulse that lies within one step.
BETWEEN_RK4 = Tableau(
    places=(0, 1 / 6, 1 / 2, 5 / 6),
    weights=((1 / 6,), (-1 / 4, 3 / 4), (-41 / 72, 23 / 24, 4 / 9), (-0.6, 1.5, -0.5, 0.6)),
)

FLOW_REFERENCES = {
    "midpoint": Reference(TABLEAUX["rk4"], levels_back=0),
    "heun3": Reference(TABLEAUX["rk4"], levels_back=0),
    "rk4": Reference(BETWEEN_RK4, levels_back=0, looks=6, last_level=4),
}


def reference_for(method: str, *, is_noisy: bool, has_events: bool) -> Reference:
    if method == "euler":
        return Reference(LATE_EULER)
    # On one mesh, two solves would share their error in placing an event within a step.
    return Reference() if is_noisy or has_events else FLOW_REFERENCES.get(method, Reference())
