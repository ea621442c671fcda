"""One solve over steps that are given, and which integrator takes them."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from pde_nn.integration import loop, ode, stiff
from pde_nn.integration.brownian import Brownian
from pde_nn.integration.equation import Equation
from pde_nn.integration.events import Event, Integrator, Path, stops_of
from pde_nn.integration.replay import checkpointed
from pde_nn.integration.sde import sde_states
from pde_nn.integration.timeline import MAX_STEPS, Leg, Timeline
from pde_nn.integration.tolerance import StepLimits, Tolerance

# The adjoint runs the state backward, which is unstable where the flow contracts.
ADJOINT_RESTARTS = 32
# t's precision is set before an adaptive method's steps are known, as if it took so many.
ADAPTIVE_RESOLUTION = 256


@dataclass(frozen=True)
class Solver:
    """Everything about a solve but its steps.

    Attributes:
        limits: Given if the method adapts its steps between the nodes.
        is_traced: Whether a compiler follows the call.
        scans: Whether that is to see only one step.
        reference: For a solve that only judges another, the steps that it takes instead.
    """

    equation: Equation
    brownian: Brownian
    timeline: Timeline
    method: str
    tolerance: Tolerance
    limits: StepLimits | None = None
    event: Event | None = None
    adjoint: bool = False
    checkpoint: bool = False
    is_traced: bool = False
    scans: bool = False
    reference: loop.Tableau | None = None

    def path(self, flat: Tensor, nodes: list[float], stops: list[float]) -> Path:
        """The states at `stops`, from `flat` at the clock's 0."""
        steps, integrator = len(nodes) - 1, self._integrator()
        restarts = nodes[:: math.ceil(steps / ADJOINT_RESTARTS)] if self.adjoint else []
        legs = self.timeline.legs(
            nodes,
            sorted({*stops, *restarts}),
            math.isqrt(steps) if self.checkpoint else MAX_STEPS,
            finest=max(steps, ADAPTIVE_RESOLUTION) if self.limits else steps,
        )
        if self.checkpoint:
            integrator = checkpointed(integrator, flat.device)
        if self.event:
            return self.event.path(integrator, flat, legs).at(stops)
        pieces = [integrator(flat, legs[0])]
        for leg in legs[1:]:
            pieces.append(integrator(pieces[-1][-1], leg))
        if legs[-1].stops == stops:
            return Path(stops, pieces[-1])
        return Path(stops_of(legs), torch.cat([flat[None], *pieces])).at(stops)

    def _integrator(self) -> Integrator:
        equation, method, adjoint = self.equation, self.method, self.adjoint
        if method == "stiff" and self.limits:
            return partial(stiff.adaptive_stiff_states, equation, self.tolerance, self.limits)
        if method == "stiff":
            return partial(stiff.fixed_stiff_states, equation)
        if self.limits:
            settings = method, adjoint, self.tolerance, self.limits
            return partial(ode.adaptive_states, equation, *settings)
        if self.scans:
            from pde_nn.integration.scan import scanned_states

            return partial(scanned_states, equation, loop.TABLEAUX[method])
        if self.reference:
            return partial(self._reference_states, self.reference)
        if self._needs_own_loop():
            return partial(loop.looped_states, equation, self.brownian, loop.TABLEAUX[method])
        if equation.is_noisy:
            return partial(sde_states, equation, self.brownian, method, adjoint)
        return partial(ode.fixed_states, equation, method, adjoint)

    def _needs_own_loop(self) -> bool:
        """Neither library can be traced whole, or stop a sample.

        torchdiffeq also waits for the state's device at every step, and writes its results in
        place, which `vmap` refuses.
        """
        if self.adjoint or (self.equation.is_noisy and self.method != "euler"):
            return False
        if self.is_traced or self.event:
            return True
        return not self.equation.is_noisy and (
            self.equation.layout.device.type != "cpu" or torch._C._are_functorch_transforms_active()
        )

    def _reference_states(self, tableau: loop.Tableau, flat: Tensor, leg: Leg) -> Tensor:
        # A bridge's drift is infinite at the span's end, which the solve may never look at.
        if leg.nodes[-1] == self.timeline.duration and tableau.places[-1] == 1:
            leg = leg.seen_up_to(sum(leg.nodes[-2:]) / 2)
        return loop.looped_states(self.equation, self.brownian, tableau, flat, leg)
