"""Stiff diffusion and the drift in one step, for where splitting them is wrong.

At a jump in σ, the cells on the noisy side are tied to those on the quiet side. A step of the drift
alone pulls them apart, which changes the flow across the jump by a share that finer grids keep.
"""

import math

from ..backends.base import Slots
from ..backends.stencil import Stencil, Terms
from ..equation.rates import Rates
from .diffusion import MAX_STAGES, SHARP, SplitDiffusion

_COURANT = 0.5  # cells a step, within which an upwind stencil's damping keeps the stages stable


class CoupledDiffusion(SplitDiffusion):
    """Can also take the drift into the stabilised stages that a sharp σ needs anyway."""

    def should_couple(self, rates: Rates, dt: float, crossed: bool) -> bool:
        """`crossed` says that the flow crosses a jump in σ, for which `dt` is too long."""
        sharp = crossed or (rates.speed > 0 and self.steepness(rates.diffusivity) * dt > SHARP)
        return sharp and _stages(rates, dt) <= MAX_STAGES

    def step_with_drift(self, stencil: Stencil, rates: Rates, dt: float) -> None:
        """RKL2, as for diffusion alone, with the drift added to each stage."""
        backend, bands, drift = self.backend, self._stage_bands, Terms(rates.drift, None)
        parts = math.ceil(dt * rates.speed / _COURANT)
        stages = _stages(rates, dt / parts)
        size = stages**2 + stages - 2
        euler = 4 * dt / parts / size
        for _ in range(parts):
            older = old = 0
            for j in range(1, stages + 1):
                out, share = 1 + j % 3, 2 - 1 / j
                backend.relax(Slots(out, older, old), share, rates.diffusivity, euler, bands)
                backend.stage(Slots(out, out, old), share * euler, stencil, drift)
                older, old = old, out
            backend.relax(Slots(0, 0, old), size / (2 * size + 4), rates.diffusivity, 0.0, bands)


def _stages(rates: Rates, dt: float) -> int:
    return max(4, math.ceil((math.sqrt(9 + 36 * (rates.stiffness + rates.speed) * dt) - 1) / 2))
