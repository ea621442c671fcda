"""How much error a method that adapts each step may make, in any units and from any origin."""

from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.sensitivity import rounding_in_drift
from pde_nn.integration.state import Layout
from pde_nn.integration.timeline import Leg

MAX_ADAPTIVE_STEPS = 10_000
WHOLE_RTOL, STEP_RTOL = 0.02, 1e-5


class Tolerance(NamedTuple):
    rtol: float
    atol: float


class StepLimits(NamedTuple):
    """The shortest is taken whatever its error: from rest, no step across a jump in f is small
    beside the movement."""

    shortest: float
    longest: float


class StepGauge:
    """It judges each element by how far it has moved, or by its size where that is less."""

    def __init__(self, equation: Equation, leg: Leg, tolerance: Tolerance, flat: Tensor) -> None:
        self._equation, self._leg, self._tolerance = equation, leg, tolerance
        self._clock, self.state = leg.nodes[0], flat.detach()
        self._low = self._high = self.state

    def reach(self, clock: float, flat: Tensor) -> None:
        self._clock, self.state = clock, flat.detach()
        self._low, self._high = self._low.minimum(self.state), self._high.maximum(self.state)

    def excess(self, error: Tensor, trial: Tensor) -> Tensor:
        """The error of a step to `trial`, where 1 is the most allowed."""
        (rtol, atol), layout, trial = self._tolerance, self._equation.layout, trial.detach()
        eps, error = torch.finfo(layout.dtype).eps, error.detach()
        movement = self._high.maximum(trial) - self._low.minimum(trial)
        size = self.state.abs().maximum(trial.abs())
        allowed = rtol * movement.minimum(size) + atol + eps * movement.maximum(size)
        if (found := largest_rms(layout, error, allowed)) <= 1:
            return found
        t = self._equation.time(self._leg, self._clock)
        usual_step = self._leg.nodes[1] - self._leg.nodes[0]
        rounding = usual_step * rounding_in_drift(self._equation, self.state, t)
        return largest_rms(layout, error, allowed + rounding.clamp(max=eps * movement.max()))

    def failure(self, method: str) -> FloatingPointError:
        time = self._leg.time(self._clock)
        way_out = "check f" if method == "stiff" else "use method='stiff'"
        return FloatingPointError(
            f"method={method!r} could not get past t={time:.6g}, where the largest |h| "
            f"is {float(self.state.abs().max()):.3g}. There the flow diverges, f returns NaN, or "
            f"it needs over {MAX_ADAPTIVE_STEPS:,} steps between two outputs. Bound f, with tanh "
            f"for instance; ask for more times; loosen rtol; or {way_out}."
        )


def largest_rms(layout: Layout, error: Tensor, allowed: Tensor) -> Tensor:
    """That of any part, so that a small part is not drowned by a large one."""
    ratios = torch.where(error == 0, 0.0, error / allowed).flatten().split(layout.sizes)
    largest = torch.stack([part.square().mean() for part in ratios if len(part)]).max().sqrt()
    # A trial step that met NaN is then rejected, and tried again shorter.
    return largest.nan_to_num(nan=1e10, posinf=1e10)
