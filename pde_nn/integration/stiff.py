"""ROS34PW2 of Rang and Angermann (2005): linearly implicit, L-stable, and of third order.

It keeps that order with any matrix for the Jacobian, so a difference will do for ∂f/∂t.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.loop import weighted
from pde_nn.integration.replay import Rehearsal, require_repeatable
from pde_nn.integration.sensitivity import irregular
from pde_nn.integration.timeline import Leg
from pde_nn.integration.tolerance import MAX_ADAPTIVE_STEPS, StepGauge, StepLimits, Tolerance

MAX_JACOBIAN = 25_000_000

GAMMA = 0.435866521508459
STATE_WEIGHTS = ((), (0.87173304301691801,), (0.84457060015369423, -0.11299064236484185), (0, 0, 1))
JACOBIAN_WEIGHTS = (
    (),
    (-0.87173304301691801,),
    (-0.90338057013044082, 0.054180672388095326),
    (0.24212380706095346, -1.2232505839045147, 0.54526025533510214),
)
THIRD_ORDER = (0.24212380706095346, -1.2232505839045147, 1.545260255335102, GAMMA)
SECOND_ORDER = (0.37810903145369372, -0.096042292212423178, 0.5, 0.2179332607542295)


class _Systems:
    """The flat state as (samples, unknowns). Rows are samples unless f couples them."""

    def __init__(self, equation: Equation, flat: Tensor, leg: Leg) -> None:
        self.equation, self.leg, shapes = equation, leg, equation.layout.shapes
        has_rows = all(len(shape) > 1 and shape[0] == shapes[0][0] for shape in shapes)
        self._divide(shapes[0][0] if has_rows else 1)
        if self.samples > 1 and self._is_coupled(self.rows(flat.detach())):
            self._divide(1)
        if self.samples * sum(self.widths) ** 2 > MAX_JACOBIAN:
            raise ValueError(
                f"method='stiff' would need {self.samples:,} Jacobian(s) of {sum(self.widths):,}² "
                f"entries, and the limit is {MAX_JACOBIAN:,} in all. Put independent systems along "
                "the first axis, as in h0[:, None], or solve fewer at a time."
            )

    def _divide(self, samples: int) -> None:
        self.samples = samples
        self.widths = [math.prod(shape) // samples for shape in self.equation.layout.shapes]

    def _is_coupled(self, rows: Tensor) -> bool:
        """Whether f in an irregular half of the rows depends on the other half."""
        chosen = irregular(rows[:, :1]) > 0
        chosen[1] = False  # the first is always chosen
        with Rehearsal():
            pull_back = torch.func.vjp(lambda rows: self.drift(self.leg.nodes[0], rows), rows)[1]
        (slopes,) = pull_back((2 + irregular(rows)) * chosen)
        return bool(torch.func.debug_unwrap((slopes.nan_to_num() != 0) & ~chosen).any())

    def rows(self, flat: Tensor) -> Tensor:
        return torch.cat([h.reshape(self.samples, -1) for h in self.equation.split(flat)], dim=1)

    def flat(self, rows: Tensor) -> Tensor:
        layout = self.equation.layout
        parts = zip(rows.split(self.widths, dim=1), layout.shapes, strict=True)
        return layout.join([part.reshape(shape) for part, shape in parts])

    def drift(self, clock: float, rows: Tensor) -> Tensor:
        t, h = self.equation.time(self.leg, clock), self.equation.state(self.flat(rows))
        with torch.autocast(rows.device.type, enabled=False):
            return self.rows(self.equation.drift(t, h)).to(rows.dtype)

    def step(self, flat: Tensor, begin: float, end: float) -> tuple[Tensor, Tensor]:
        """The new state, and an estimate of its error."""
        rows, dt = self.rows(flat), end - begin
        rate, pull_back = torch.func.vjp(lambda rows: self.drift(begin, rows), rows)[:2]
        identity = torch.eye(rows.shape[1], dtype=rows.dtype, device=rows.device)
        (jacobian,) = torch.vmap(pull_back, out_dims=1)(identity[:, None].expand(-1, len(rows), -1))
        with Rehearsal():
            trend = 32 * (self.drift(begin + dt / 32, rows) - rate)  # ∂f/∂t × dt
        factors = torch.linalg.lu_factor_ex(identity - GAMMA * dt * jacobian)[:2]
        stages: list[Tensor] = []
        for alphas, gammas in zip(STATE_WEIGHTS, JACOBIAN_WEIGHTS, strict=True):
            if stages:
                rate = self.drift(begin + sum(alphas) * dt, rows + weighted(alphas, stages))
                rate = rate + (jacobian @ weighted(gammas, stages)[..., None])[..., 0]
            forcing = dt * (rate + (GAMMA + sum(gammas)) * trend)
            stages.append(torch.linalg.lu_solve(*factors, forcing[..., None])[..., 0])
        change = weighted(THIRD_ORDER, stages)
        return self.flat(rows + change), self.flat(change - weighted(SECOND_ORDER, stages))


def fixed_stiff_states(equation: Equation, flat: Tensor, leg: Leg) -> Tensor:
    """The states at the leg's stops, on each of which a step lands."""
    systems, stops, states = _Systems(equation, flat, leg), set(leg.stops), []
    for begin, end in pairwise(leg.landings()):
        flat, _ = systems.step(flat, begin, end)
        if end in stops:
            states.append(flat)
    return torch.stack(states)


def adaptive_stiff_states(
    equation: Equation, tolerance: Tolerance, limits: StepLimits, flat: Tensor, leg: Leg
) -> Tensor:
    systems, gauge = _Systems(equation, flat, leg), StepGauge(equation, leg, tolerance, flat)
    require_repeatable(equation, flat, leg, "method='stiff'")
    clock, dt, states = leg.nodes[0], limits.longest, []
    for stop in leg.stops:
        for _ in range(MAX_ADAPTIVE_STEPS):
            end = min(clock + dt, stop)
            trial, error = systems.step(flat, clock, end)
            excess = float(gauge.excess(error, trial))
            is_shortest = dt <= limits.shortest
            if excess > 1 or end < stop:  # a step cut short says little of the next
                dt = (end - clock) * min(max(0.9 / (excess + 1e-9) ** (1 / 3), 0.1), 5)
                dt = min(max(dt, limits.shortest), limits.longest)
            if excess <= 1 or (is_shortest and trial.isfinite().all()):
                clock, flat = end, trial
                gauge.reach(clock, flat)
            elif is_shortest:
                break
            if clock == stop:
                break
        if clock < stop:
            raise gauge.failure("stiff")
        states.append(flat)
    return torch.stack(states)
