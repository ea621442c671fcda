"""The Lax–Wendroff scheme: second order in space and time, and it rings at jumps."""

from dataclasses import replace

from ...arrays import ahead, like
from ...grid.mesh import Mesh
from ...operator.differences import Differences
from ...operator.rates import Rates, nothing_like
from .base import Scheme, Stage, longest


class LaxWendroff(Scheme):
    """Along each axis in turn, u ← u + ν(u₊ − u₋)/2 + ν²(u₊ − 2u + u₋)/2.

    That is the parabola through three cells, read ν cells away, where the value comes from.
    """

    name, order = "lax-wendroff", 2
    differences, stages = Differences(1), (Stage(1 / 2, 1),)
    safety, patience = 0.8, 0.0  # other terms would be of first order in its step

    def step_limit(self, speed: float, stiffness: float) -> float:
        return longest(1, speed + 2 * stiffness)

    def sweeps(self, rates: Rates, dt: float, mesh: Mesh) -> list[Rates]:
        """Taylor's series in time has (b∂)²u = b²∂²u + b·∂b·∂u, for a drift b."""
        found, nothing = [], nothing_like(rates.decay)
        for axis in mesh.dims:
            own, drift, spread = rates.drift[axis], [nothing] * mesh.ndim, [nothing] * mesh.ndim
            rises = (ahead(own, 1, axis) - own) * like(mesh.linked[axis], own)
            slope = (rises + ahead(rises, -1, axis)) / 2
            drift[axis] = own + dt / 2 * own * slope
            # Where the flow stalls, ν² damps nothing, and ripples that it gathers would grow.
            stalling = abs(slope) / 2 * (1 - (dt * own) ** 2).clip(0, None)
            spread[axis] = rates.diffusivity[axis] + dt / 2 * own**2 + stalling
            found.append(Rates(drift, spread, nothing))
        return [replace(found[0], decay=rates.decay, cross=rates.cross), *found[1:]]
