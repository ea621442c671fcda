"""Noiseless flows through torchdiffeq: fixed steps, adaptive steps, and the adjoint."""

import math
from contextlib import nullcontext
from typing import Any

import torch
import torchdiffeq
from torch import Tensor, nn

from pde_nn._hardware import widest_float
from pde_nn._random import seeded
from pde_nn.integration.equation import Equation
from pde_nn.integration.replay import running_statistics_kept
from pde_nn.integration.state import unstack_after_first
from pde_nn.integration.timeline import Leg

FIXED_METHODS = ("euler", "midpoint", "heun2", "heun3", "rk4")
ADAPTIVE_METHODS = ("dopri5", "dopri8", "bosh3", "adaptive_heun")
MAX_ADAPTIVE_STEPS = 10_000


class _Drift:
    """The right-hand side, which remembers its last finite call to explain a failure."""

    def __init__(self, equation: Equation, leg: Leg, *, full_precision: bool) -> None:
        self.equation, self.leg, self.full_precision = equation, leg, full_precision
        self.last: tuple[Tensor, Tensor] | None = None

    def __call__(self, clock: Tensor, flat: Tensor) -> Tensor:
        leg, t = self.leg, clock.detach()
        # Most solves rise from 0 without jumps, and small ones are bound by their operations.
        if (leg.start, leg.direction, leg.earliest, leg.latest) != (0, 1, -math.inf, math.inf):
            t = (leg.start + leg.direction * t).clamp(leg.earliest, leg.latest)
        # Rounding in autocast looks like error to a step controller, which then crawls.
        with torch.autocast(t.device.type, enabled=False) if self.full_precision else nullcontext():
            return self.equation.drift(t, self.equation.layout.restore(flat))

    def callback_step(self, clock: Tensor, flat: Tensor, _: Tensor) -> None:
        self.last = clock, flat

    def norm(self, error: Tensor) -> Tensor:
        """The largest RMS of any part, so that a small part is not drowned by a large one."""
        parts = error.detach().flatten().split(self.equation.layout.sizes)
        largest = torch.stack([part.square().mean().sqrt() for part in parts if len(part)]).max()
        # A trial step that met NaN is then rejected, and tried again shorter.
        return largest.nan_to_num(nan=1e10, posinf=torch.inf)


def _require_repeatable(drift: _Drift, flat: Tensor, clock: Tensor, use: str) -> None:
    with torch.no_grad(), running_statistics_kept(), seeded(0, flat.device):
        first, second = drift(clock, flat), drift(clock, flat)
    if not torch.isfinite(first).all():
        raise FloatingPointError(
            f"f(t, h) is not finite at t={drift.leg.time(float(clock)):g}. "
            "Check f and its parameters for NaN or a division by zero."
        )
    if (first - second).abs().max() > 1e-4 * first.abs().max():
        raise ValueError(
            f"f(t, h) gave two different values for one state, as dropout does, and {use} needs a "
            "repeatable drift. Call eval() on the dropout, or use method='rk4' without the adjoint."
        )


def _leaves(drift: _Drift, flat: Tensor, clocks: Tensor) -> tuple[Tensor, ...]:
    """Every tensor that the drift's gradient reaches, whether or not a module holds it."""
    f = drift.equation.f
    found = list(f.parameters()) if isinstance(f, nn.Module) else []
    for clock in clocks:
        with running_statistics_kept():
            value = drift(clock.to(flat.dtype), flat.detach()).clone()
        pending, seen = [value.grad_fn], set()
        while pending:
            node = pending.pop()
            if node is not None and node not in seen:
                seen.add(node)
                pending.extend(parent for parent, _ in node.next_functions)
                if hasattr(node, "variable"):
                    found.append(node.variable)
    return tuple(dict.fromkeys(found))


def ode_states(
    equation: Equation,
    flat: Tensor,
    leg: Leg,
    *,
    method: str,
    adjoint: bool,
    tolerances: dict[str, float],
) -> list[Tensor]:
    """The states at the leg's stops. A step lands on each, unless interpolation is as good."""
    adaptive = method in ADAPTIVE_METHODS
    drift = _Drift(equation, leg, full_precision=adaptive or adjoint)
    clock_dtype = widest_float(flat.device)
    # Euler's path is straight within a step. The adjoint starts a solve at each stop.
    landings = leg.nodes if method == "euler" and not adjoint else sorted({*leg.nodes, *leg.stops})
    clocks, nodes = (
        torch.tensor(readings, dtype=clock_dtype, device=flat.device)
        for readings in ([leg.nodes[0], *leg.stops], landings)
    )

    def grid(_f: object, _h: object, ends: Tensor) -> Tensor:
        inside = nodes[(nodes >= ends.min()) & (nodes <= ends.max())]
        return inside if ends[0] < ends[-1] else inside.flip(0)

    options: dict[str, Any] = {"grid_constructor": grid if adjoint else lambda *_: nodes}
    if adaptive:
        # Steps land on the outputs: torchdiffeq's interpolation can miss rtol fifty times over.
        options = {"step_t": clocks, "max_num_steps": MAX_ADAPTIVE_STEPS, "dtype": clock_dtype}
        options["norm"] = drift.norm
    if adaptive or adjoint:
        use = "the adjoint" if adjoint else f"method={method!r}"
        _require_repeatable(drift, flat, clocks[0].to(flat.dtype), use)
    settings: dict[str, Any] = {"method": method, "options": options, **tolerances}
    try:
        if adjoint and torch.is_grad_enabled():
            leaves = _leaves(drift, flat, nodes)
            path = torchdiffeq.odeint_adjoint(
                _Replayed(drift), flat, clocks, adjoint_params=leaves, **settings
            )
            if path.requires_grad:
                path.register_hook(_refuse_second_order)
        else:
            path = torchdiffeq.odeint(drift, flat, clocks, **settings)
    except AssertionError as error:
        if drift.last is None or not any(word in str(error) for word in _GIVING_UP):
            raise
        clock, last = (each.detach() for each in drift.last)
        raise FloatingPointError(
            f"method={method!r} could not get past t={leg.time(float(clock)):.4g}, "
            f"where the largest |h| is {float(last.abs().max()):.3g}. There the flow diverges, "
            f"f returns NaN, or it is too stiff for {MAX_ADAPTIVE_STEPS:,} steps. Bound f, "
            "with tanh for instance, or loosen rtol and atol."
        ) from error
    return unstack_after_first(path)


def _refuse_second_order(_: Tensor) -> None:
    # A backward pass runs with gradients enabled only under create_graph=True.
    if torch.is_grad_enabled():
        raise RuntimeError(
            "adjoint=True gives first derivatives only, and create_graph=True would drop the "
            "second-order terms. Leave adjoint out; checkpoint=True also saves memory."
        )


_GIVING_UP = ("underflow in dt", "max_num_steps", "non-finite values")


class _Replayed:
    """The drift for the adjoint, whose backward pass is the only one to enable gradients."""

    def __init__(self, drift: _Drift) -> None:
        self.drift, self.callback_step = drift, drift.callback_step

    def __call__(self, clock: Tensor, flat: Tensor) -> Tensor:
        with running_statistics_kept() if torch.is_grad_enabled() else nullcontext():
            return self.drift(clock, flat)
