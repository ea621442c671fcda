"""First-order upwind differences, with Heun's method."""

from ...operator.differences import Differences
from .base import HEUN, Scheme, longest


class Upwind(Scheme):
    name, order = "upwind", 1
    differences, stages = Differences(1, damping=1), HEUN

    def step_limit(self, speed: float, stiffness: float) -> float:
        return longest(1, speed + 2 * stiffness)  # keeps every weight of an Euler step positive
