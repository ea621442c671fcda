"""First-order upwind differences, with Heun's method."""

import math

from ..backends.stencil import Stencil
from .method_of_lines import HEUN, MethodOfLines


class Upwind(MethodOfLines):
    name, order = "upwind", 1
    stencil, stages = Stencil.centred(1, dissipation_radius=1), HEUN
    monotone = True
    smearing_remedy = 'Use a finer grid, or scheme="weno5".'

    def step_limit(self, speed: float, stiffness: float) -> float:
        rate = speed + 2 * stiffness  # keeps every weight of an Euler step positive
        return 1 / rate if rate else math.inf
