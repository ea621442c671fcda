"""Schemes made of a stencil in space and a Runge–Kutta method in time."""

import math
from collections.abc import Sequence

import numpy as np

from ..backends.base import Backend, Slots
from ..backends.stencil import Terms
from ..grid import Grid
from .base import Scheme, Stage

RK4: tuple[Stage, ...] = (
    Stage(Slots(1, 0, 0), 1 / 2, 0),
    Stage(Slots(2, 0, 1), 1 / 2, 1),
    Stage(Slots(3, 0, 2), 1, 1),
    Stage(Slots(0, 1, 3), 1 / 6, 2, mix=(-1 / 3, 1 / 3, 2 / 3, 1 / 3)),
)
HEUN = (Stage(Slots(2, 0, 0), 1, 0), Stage(Slots(0, 1, 2), 1 / 2, 2, mix=(1 / 2, 0.0, 1 / 2, 0.0)))


class MethodOfLines(Scheme):
    stages = RK4  # as many as the order; any others need their own step limit

    def __init__(self, order: int | None, grid: Grid) -> None:
        super().__init__(order, grid)
        self.stencil_radius, self.dissipation = self.stencil.radius, self.stencil.dissipation

    def step_limit(self, speed: float, stiffness: float) -> float:
        turning, damping, diffusing = self.stencil.symbol
        extent = float(np.hypot(speed * turning, speed * damping + stiffness * diffusing).max())
        # RK4 is stable in the left half-disc of radius 2.6, and to 2.82 on the imaginary axis.
        rate = extent / (2.6 if self.dissipation or stiffness else 2.82)
        return 1 / rate if rate else math.inf

    def step(self, backend: Backend, terms: Sequence[Terms], dt: float) -> None:
        for stage in self.stages:
            if stage.mix:
                backend.mix(stage.mix)
            stencil = stage.stencil or self.stencil
            backend.stage(stage.slots, stage.weight * dt, stencil, terms[stage.half_steps])

    def steady_steps(self, backend: Backend, terms: Terms, dt: float, count: int) -> None:
        alike = not any(stage.stencil for stage in self.stages)
        if alike and self.stencil.is_linear and len(self.stages) % 2 == 0:
            # For a steady linear operator, the method is its Taylor polynomial.
            weights = tuple(dt / k for k in range(len(self.stages), 0, -1))
            backend.horner(weights, count, self.stencil, terms)
        else:
            super().steady_steps(backend, terms, dt, count)
