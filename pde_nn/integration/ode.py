"""Noiseless flows through torchdiffeq: fixed steps, adaptive steps, and the adjoint."""

from contextlib import nullcontext
from typing import Any

import torch
import torchdiffeq
from torch import Tensor, nn

from pde_nn._random import seeded
from pde_nn.integration.state import Coefficients, running_statistics_kept

FIXED_METHODS = ("euler", "midpoint", "heun2", "heun3", "rk4")
ADAPTIVE_METHODS = ("dopri5", "dopri8", "bosh3", "adaptive_heun")
MAX_ADAPTIVE_STEPS = 10_000


class _Drift:
    """The right-hand side, which remembers its last finite call to explain a failure."""

    def __init__(self, coefficients: Coefficients, *, full_precision: bool) -> None:
        self.coefficients, self.full_precision = coefficients, full_precision
        self.last: tuple[Tensor, Tensor] | None = None

    def __call__(self, clock: Tensor, flat: Tensor) -> Tensor:
        t = clock + self.coefficients.start
        # Rounding in autocast looks like error to a step controller, which then crawls.
        precision = torch.autocast(flat.device.type, enabled=False)
        with precision if self.full_precision else nullcontext():
            return self.coefficients.drift(t, self.coefficients.restore(flat))

    def callback_step(self, clock: Tensor, flat: Tensor, _: Tensor) -> None:
        self.last = clock.detach(), flat.detach()


def _require_repeatable(drift: _Drift, flat: Tensor, clock: Tensor, use: str) -> None:
    with torch.no_grad(), running_statistics_kept(), seeded(0, flat.device):
        first, second = drift(clock, flat), drift(clock, flat)
    if not torch.isfinite(first).all():
        raise FloatingPointError(
            f"f(t, h) is not finite at t={drift.coefficients.start + float(clock):g}. "
            "Check f and its parameters for NaN or a division by zero."
        )
    if (first - second).abs().max() > 1e-4 * first.abs().max():
        raise ValueError(
            f"f(t, h) gave two different values for one state, as dropout does, and {use} needs a "
            "repeatable drift. Call eval() on the dropout, or use method='rk4' without the adjoint."
        )


def _leaves(drift: _Drift, flat: Tensor, clocks: Tensor) -> tuple[Tensor, ...]:
    """Every tensor that the drift's gradient reaches, whether or not a module holds it."""
    f = drift.coefficients.f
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
    coefficients: Coefficients,
    flat: Tensor,
    marks: range,
    *,
    dt: float,
    method: str,
    adjoint: bool,
    tolerances: dict[str, float],
) -> Tensor:
    """The states at the steps numbered in `marks`, of which `flat` is the first."""
    adaptive = method in ADAPTIVE_METHODS
    drift = _Drift(coefficients, full_precision=adaptive or adjoint)
    clock_dtype = torch.float32 if flat.device.type == "mps" else torch.float64
    clocks = torch.tensor(marks, dtype=clock_dtype, device=flat.device) * dt

    def grid(_f: object, _h: object, ends: Tensor) -> Tensor:
        steps = round(abs(float(ends[-1] - ends[0])) / dt)
        if steps + 1 == len(ends):
            return ends
        return torch.linspace(ends[0], ends[-1], steps + 1, dtype=ends.dtype, device=ends.device)

    options: dict[str, Any] = {"grid_constructor": grid}
    if adaptive:
        # Steps land on the outputs: torchdiffeq's interpolation can miss rtol fifty times over.
        options = {"step_t": clocks, "max_num_steps": MAX_ADAPTIVE_STEPS, "dtype": clock_dtype}
    if adaptive or adjoint:
        use = "the adjoint" if adjoint else f"method={method!r}"
        _require_repeatable(drift, flat, clocks[0].to(flat.dtype), use)
    settings: dict[str, Any] = {"method": method, "options": options, **tolerances}
    try:
        if adjoint and torch.is_grad_enabled():
            leaves = _leaves(drift, flat, grid(None, None, clocks))
            return torchdiffeq.odeint_adjoint(
                _Replayed(drift), flat, clocks, adjoint_params=leaves, **settings
            )
        return torchdiffeq.odeint(drift, flat, clocks, **settings)
    except AssertionError as error:
        if drift.last is None or not any(word in str(error) for word in _GIVING_UP):
            raise
        clock, state = drift.last
        raise FloatingPointError(
            f"method={method!r} could not get past t={coefficients.start + float(clock):.4g}, "
            f"where the largest |h| is {float(state.abs().max()):.3g}. There the flow diverges, "
            f"f returns NaN, or it is too stiff for {MAX_ADAPTIVE_STEPS:,} steps. Bound f, "
            "with tanh for instance, or loosen rtol and atol."
        ) from error


_GIVING_UP = ("underflow in dt", "max_num_steps", "non-finite values")


class _Replayed:
    """The drift for the adjoint, whose backward pass is the only one to enable gradients."""

    def __init__(self, drift: _Drift) -> None:
        self.drift, self.callback_step = drift, drift.callback_step

    def __call__(self, clock: Tensor, flat: Tensor) -> Tensor:
        with running_statistics_kept() if torch.is_grad_enabled() else nullcontext():
            return self.drift(clock, flat)
