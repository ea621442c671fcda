"""Noiseless flows through torchdiffeq: fixed steps, adaptive steps, and the adjoint."""

from contextlib import nullcontext
from typing import Any

import torch
import torchdiffeq
from torch import Tensor

from pde_nn.integration.adjoint import Adjoint
from pde_nn.integration.equation import Equation
from pde_nn.integration.replay import require_repeatable
from pde_nn.integration.timeline import Leg
from pde_nn.integration.tolerance import (
    MAX_ADAPTIVE_STEPS,
    StepGauge,
    StepLimits,
    Tolerance,
    largest_rms,
)

_GIVING_UP = ("underflow in dt", "max_num_steps", "non-finite values")


class _Drift:
    """The right-hand side, on the clock."""

    def __init__(self, equation: Equation, leg: Leg, *, full_precision: bool) -> None:
        self.equation, self.leg, self.full_precision = equation, leg, full_precision

    def __call__(self, clock: Tensor, flat: Tensor) -> Tensor:
        t, device = self.equation.time(self.leg, clock.item()), flat.device.type
        # Rounding in autocast looks like error to a step controller, which then crawls.
        with torch.autocast(device, enabled=False) if self.full_precision else nullcontext():
            return self.equation.drift(t, self.equation.state(flat)).to(flat.dtype)


class _GaugedDrift(_Drift):
    """It follows an adaptive solve, to judge its steps and to explain a failure."""

    def __init__(self, equation: Equation, leg: Leg, tolerance: Tolerance, flat: Tensor) -> None:
        super().__init__(equation, leg, full_precision=True)
        self.gauge, self.rtol = StepGauge(equation, leg, tolerance, flat), tolerance.rtol
        self.trial = flat

    def __call__(self, clock: Tensor, flat: Tensor) -> Tensor:
        self.trial = flat.detach()  # a step's last stage is at its end
        return super().__call__(clock, flat)

    def callback_step(self, clock: Tensor, flat: Tensor, _: Tensor) -> None:
        if flat.isfinite().all():
            self.gauge.reach(float(clock), flat)

    def callback_step_adjoint(self, clock: Tensor, parts: tuple[Tensor, ...], _: Tensor) -> None:
        self.gauge.reach(abs(float(clock)), parts[1])
        self.steepest = parts[2].abs().max()

    def norm(self, error: Tensor) -> Tensor:
        return self.gauge.excess(error, self.trial)

    def adjoint_norm(self, errors: tuple[Tensor, ...]) -> Tensor:
        """Of the state and its gradient. The parameters' gradients are only integrals of these."""
        rtol = self.rtol + torch.finfo(self.equation.layout.dtype).eps
        of_gradient = largest_rms(self.equation.layout, errors[2], rtol * self.steepest)
        return self.norm(errors[1]).maximum(of_gradient)


def fixed_states(equation: Equation, method: str, adjoint: bool, flat: Tensor, leg: Leg) -> Tensor:
    """The states at the leg's stops. A step lands on each, unless interpolation is as good."""
    # Euler's path is straight within a step. The adjoint starts a solve at each stop.
    landings = leg.nodes if method == "euler" and not adjoint else leg.landings()
    nodes = flat.new_tensor(landings)

    def grid(_f: object, _h: object, ends: Tensor) -> Tensor:
        inside = nodes[(nodes >= ends.min()) & (nodes <= ends.max())]
        return inside if ends[0] < ends[-1] else inside.flip(0)

    options = {"grid_constructor": grid if adjoint else lambda *_: nodes}
    drift = _Drift(equation, leg, full_precision=adjoint)
    return _solve(drift, flat, adjoint, method=method, options=options)


def adaptive_states(
    equation: Equation,
    method: str,
    adjoint: bool,
    tolerance: Tolerance,
    limits: StepLimits,
    flat: Tensor,
    leg: Leg,
) -> Tensor:
    require_repeatable(equation, flat, leg, f"method={method!r}")
    drift = _GaugedDrift(equation, leg, tolerance, flat)
    options = {
        # Steps land on the outputs: torchdiffeq's interpolation can miss rtol fifty times over.
        "step_t": flat.new_tensor([leg.nodes[0], *leg.stops]),
        "first_step": limits.longest,
        "max_step": limits.longest,
        "min_step": limits.shortest,
        "max_num_steps": MAX_ADAPTIVE_STEPS,
        "dtype": flat.dtype,
    }
    # These tolerances hand the norms the errors as they are.
    settings = {"method": method, "rtol": 0, "atol": 1, "options": options | {"norm": drift.norm}}
    if adjoint:
        settings["adjoint_options"] = options | {"norm": drift.adjoint_norm}
    try:
        return _solve(drift, flat, adjoint, **settings)
    except AssertionError as error:
        if not any(words in str(error) for words in _GIVING_UP):
            raise
        raise drift.gauge.failure(method) from error


def _solve(drift: _Drift, flat: Tensor, adjoint: bool, **settings: Any) -> Tensor:
    clocks = flat.new_tensor([drift.leg.nodes[0], *drift.leg.stops])
    if not adjoint:
        return torchdiffeq.odeint(drift, flat, clocks, **settings)[1:]
    backward = Adjoint(drift.equation, flat, drift.leg)
    drift.equation = backward.equation
    return backward.solve(torchdiffeq.odeint_adjoint, drift, flat, clocks, **settings)[1:]
