"""How long the steps are, and whether diffusion is split from the drift."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..grid.mesh import Mesh
from ..limits import MAX_STEPS, MAX_WORK
from ..schemes.base import Scheme

_EXPLICIT_PATIENCE = 4  # explicit steps are more accurate, and worth this many split ones
_FEWEST_SPLIT = 32  # steps before any answer, for accuracy


@dataclass(frozen=True)
class StepRequest:
    """The steps that a solve asks for.

    An error estimate's coarse solves take steps `coarseness` times as long as the solve that they
    check, and `split` where it did. Otherwise they would share its error in time, and hide it.
    """

    dt: float | None = None
    rtol: float | None = None
    unstable: bool = False
    coarseness: int = 1
    split: bool = False


class Plan(NamedTuple):
    steps: int
    split: bool


class StepControl:
    def __init__(
        self, scheme: Scheme, mesh: Mesh, fields: int, duration: float, request: StepRequest
    ) -> None:
        self.scheme, self.duration, self.request = scheme, duration, request
        self.values, self.taken = fields * math.prod(mesh.shape), 0
        # Explicit stencils know neither uneven cells nor the image across a Dirichlet edge.
        self.must_split = mesh.stretched or any(axis.is_dirichlet for axis in mesh.axes)
        cells = max(len(axis.window_centres) for axis in mesh.axes)
        self.fewest = _FEWEST_SPLIT / request.coarseness
        accurate = max(self.fewest, min(cells // 2, 1024 / request.coarseness))
        self.accurate_step = math.inf if request.dt else duration / accurate

    def plan(self, speed: float, stiffness: float, now: float, end: float, stop: float) -> Plan:
        """Equal steps from `now` to `end`, on the way to an answer at `stop`."""
        dt, coarseness = self.request.dt, self.request.coarseness
        finite = math.isfinite(speed + stiffness)
        explicit = self.scheme.step_limit(speed, stiffness) if finite else 0.0
        drift_only = self.scheme.step_limit(speed, 0.0) if finite else 0.0
        if stiffness and self.must_split:
            explicit = 0.0
        if dt is None or coarseness > 1:
            most, safety = coarseness * (dt or math.inf), self.scheme.safety
            explicit = min(safety * explicit, most)
            longest = min(safety * drift_only, most, self.accurate_step, stop / self.fewest)
            split = _EXPLICIT_PATIENCE * explicit < longest or (
                self.request.split and stiffness > 0
            )
            longest = longest if split else explicit
        else:
            limit = max(explicit, min(drift_only, self.duration / self.fewest))
            self._check_dt(dt, limit, drift_only)
            split = dt > explicit * (1 + 1e-9)
            longest = min(dt, stop / self.fewest) if split else dt
        self._check_count(longest, (end if dt is None else self.duration) - now)
        return Plan(max(1, math.ceil((end - now) / longest - 1e-9)), split)

    def accepts(self, tried: Plan, needed: Plan, dt: float, speed: float, stiffness: float) -> bool:
        """A stable step a little longer than the ideal is kept, rather than evaluated again."""
        if needed.steps <= tried.steps:
            return True
        near = needed.steps <= 1.1 * tried.steps
        return near and dt <= self.scheme.step_limit(speed, 0.0 if needed.split else stiffness)

    def _check_dt(self, dt: float, limit: float, stable: float) -> None:
        if min(dt, self.duration) > limit * (1 + 1e-9) and limit > 0:
            fault = "unstable" if dt > stable else "too long for diffusion this strong"
            unit = 10.0 ** (math.floor(math.log10(limit)) - 2)
            raise ValueError(
                f"dt={dt:g} is {fault} on this grid; the limit is "
                f"{math.floor(limit / unit) * unit:.3g}. Leave dt unset, or lower it."
            )

    def _check_count(self, step: float, span: float) -> None:
        total = self.taken + span / step if step else math.inf
        most = min(MAX_STEPS, MAX_WORK // self.values)
        if total > most:
            given = self.request.dt and step
            remedy = "Raise dt, or leave it unset" if given else "Lower the velocity"
            raise ValueError(
                f"This solve needs about {total:.2g} steps, past the limit of {most:,} on a grid "
                f"of this size. {remedy}, or use fewer cells or a shorter end_time."
            )
