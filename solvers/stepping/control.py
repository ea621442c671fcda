"""How long the steps are, and whether diffusion is split from the drift."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..equation.rates import Rates
from ..equation.transport import Problem
from ..grid.mesh import Mesh
from ..limits import MAX_STEPS, MAX_WORK
from ..schemes.base import Scheme
from .splitting import step_across_jumps
from .walls import crosses_held_edge, graded

_EXPLICIT_PATIENCE = 4  # explicit steps are more accurate, and worth this many split ones
_FEWEST_SPLIT = 32  # steps before any answer, for accuracy
_JUMP_PATIENCE = 128  # times as many steps, which it is worth to be right at a jump in σ
_DECAY_PER_STEP = 0.1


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


class Span(NamedTuple):
    """A piece of time that no step crosses, between the answers at `since` and at `stop`."""

    start: float
    end: float
    since: float
    stop: float


class Plan(NamedTuple):
    """Equal steps, up to `end`."""

    steps: int
    dt: float
    end: float
    split: bool


class StepControl:
    """`fineness` cuts every step into so many, for an estimate of the error in time.

    No split step takes more than its share of `total_stiffness`, so a pulse of σ gets many.
    """

    _too_many_remedy = "Lower the velocity"

    def __init__(
        self,
        scheme: Scheme,
        mesh: Mesh,
        fields: int,
        problem: Problem,
        request: StepRequest,
        fineness: int = 1,
        total_stiffness: float = math.inf,
    ) -> None:
        self.scheme, self.mesh, self.request = scheme, mesh, request
        self.duration = duration = problem.duration
        self.paced = scheme.paced and not problem.steady
        self.values, self.taken, self.fineness = fields * math.prod(mesh.shape), 0, fineness
        self.forced: str | None = None  # a warning, once a step has been past the limit
        held = [axis for axis in mesh.axes if axis.is_dirichlet]
        # Explicit stencils cannot diffuse on uneven cells, nor at a held edge that has no image.
        # Where it has one they can, but are worth it only if their short steps were asked for.
        self.must_split = mesh.stretched or any(not (axis.imaged and request.dt) for axis in held)
        cells = max(len(axis.window_centres) for axis in mesh.axes)
        self.fewest = _FEWEST_SPLIT / request.coarseness
        accurate = max(self.fewest, min(cells // 2, 1024 / request.coarseness))
        self.accurate_step = math.inf if request.dt else duration / accurate
        self._total_stiffness, self._sigma_varies = total_stiffness, not problem.sigma.is_constant
        self._watched: Rates | None = None
        self._across_jumps: float | None = None
        # Where the flow crosses a held edge, the error of splitting goes as the step to the 3/2.
        # So for second order, steps must shrink a little faster than the cells to the 4/3.
        self._crossed, self._shrink = False, 1.0 if request.dt else min(1, 32 / cells) ** 0.4

    def watch(self, rates: Rates) -> None:
        """Looks for what needs shorter steps than the largest rates alone would show."""
        if not self._crossed and self.scheme.order > 1:
            self._crossed = crosses_held_edge(self.mesh, rates)
        if rates is not self._watched:
            self._watched, self._across_jumps = rates, None

    @property
    def across_jumps(self) -> float:
        """The longest split step that is right, at the rates last watched."""
        if self._across_jumps is None:
            rates = self._watched if self._sigma_varies else None
            self._across_jumps = step_across_jumps(self.mesh, rates) if rates else math.inf
        return self._across_jumps

    def plan(self, speed: float, stiffness: float, now: float, span: Span) -> Plan:
        """The next steps from `now`. They may end before the span does."""
        if forced := self._forced_plan(speed, stiffness, now, span.end):
            return forced
        longest, split = self._longest(speed, stiffness, span.stop)
        if is_graded := split and self._crossed:
            longest *= self._shrink
        end, last = span.end, span.end if self.request.dt is None else self.duration
        self._check_count(longest / self.fineness, last - now)
        if self.fineness > 1:
            length = span.end - span.start
            longest = length / _count(length, longest) / self.fineness
        if is_graded:
            longest, until = graded(longest, now, span.since, span.stop)
            end = min(end, until)
        steps = _count(end - now, longest)
        return Plan(steps, (end - now) / steps, end, split)

    def accepts(self, tried: Plan, needed: Plan, speed: float, stiffness: float) -> bool:
        """A stable step a little longer than the ideal is kept, rather than evaluated again."""
        if tried.dt <= needed.dt:
            return True
        limit = self._limit(speed, 0.0 if needed.split else stiffness)
        return tried.dt <= min(1.1 * needed.dt * (1 + 1e-9), limit)

    def _limit(self, speed: float, stiffness: float) -> float:
        return self.scheme.step_limit(speed, stiffness)

    def _longest(self, speed: float, stiffness: float, stop: float) -> tuple[float, bool]:
        """The longest step on the way to an answer at `stop`, and whether it is split."""
        dt, coarseness = self.request.dt, self.request.coarseness
        if not math.isfinite(speed + stiffness):
            return 0.0, False
        drift_only = self._limit(speed, 0.0)
        explicit = 0.0 if stiffness and self.must_split else self._limit(speed, stiffness)
        if dt is None or coarseness > 1:
            preferred = self.scheme.preferred_step(speed, stiffness, self.duration)
            most, safety = coarseness * dt if dt else preferred, self.scheme.safety
            explicit = min(safety * explicit, most, self.accurate_step if self.paced else math.inf)
            longest = min(safety * drift_only, most, self.accurate_step, stop / self.fewest)
            insisted = self.request.split and stiffness > 0
            if insisted or _EXPLICIT_PATIENCE * explicit < longest:
                longest = self._split_step(longest, stiffness)
            split = insisted or _EXPLICIT_PATIENCE * explicit < longest
            return longest if split else explicit, split
        split = dt > explicit * (1 + 1e-9)
        if self.request.unstable:
            return dt, split
        self._check_dt(dt, max(explicit, min(drift_only, self.duration / self.fewest)), drift_only)
        return self._split_step(min(dt, stop / self.fewest), stiffness) if split else dt, split

    def _split_step(self, longest: float, stiffness: float) -> float:
        """`longest`, or less for a pulse of σ, or a jump in it that the scheme cannot couple."""
        if stiffness:
            longest = min(longest, self._total_stiffness / stiffness / self.fewest)
        if self.scheme.coupling or _JUMP_PATIENCE * self.across_jumps < longest:
            return longest
        return min(longest, self.across_jumps)

    def _forced_plan(self, speed: float, stiffness: float, now: float, end: float) -> Plan | None:
        """Steps of just `dt`, if that is past the limit on purpose. A shorter one may follow."""
        dt = self.request.dt
        if not (dt and self.request.unstable and self.request.coarseness == 1):
            return None
        if not math.isfinite(speed + stiffness):
            return None
        explicit = self._limit(speed, stiffness)
        limit = explicit or self._limit(speed, 0.0)  # some schemes cannot diffuse
        if min(dt, self.duration) <= limit * (1 + 1e-9):
            return None
        self._check_count(dt, self.duration - now)
        self.forced = self.forced or (
            f"dt={dt:g} is past the {self.scheme.name} scheme's limit of {limit:.3g} on this grid, "
            "so the answer may be unstable and blow up. Leave dt unset for a stable one."
        )
        whole = math.floor((end - now) / dt + 1e-9)
        if whole and whole < _count(end - now, dt):
            end = now + whole * dt
        steps = max(whole, 1)
        return Plan(steps, (end - now) / steps, end, not explicit)

    def _check_dt(self, dt: float, limit: float, stable: float) -> None:
        if min(dt, self.duration) > limit * (1 + 1e-9) and limit > 0:
            fault = "unstable" if dt > stable else "too long for diffusion this strong"
            unit = 10.0 ** (math.floor(math.log10(limit)) - 2)
            raise ValueError(
                f"dt={dt:g} is {fault} on this grid; the limit is "
                f"{math.floor(limit / unit) * unit:.3g}. Leave dt unset, or lower it. To take it "
                "anyway and watch the result, pass unstable=True."
            )

    def _check_count(self, step: float, span: float) -> None:
        total = self.taken + span / step if step else math.inf
        most = min(MAX_STEPS, MAX_WORK // self.values)
        if total > most:
            given = self.request.dt and step
            remedy = "Raise dt, or leave it unset" if given else self._too_many_remedy
            raise ValueError(
                f"This solve needs about {total:.2g} steps, past the limit of {most:,} on a grid "
                f"of this size. {remedy}, or use fewer cells or a shorter end_time."
            )


class UnsplitControl(StepControl):
    """For steps that take every term together. `expect` comes before each plan."""

    _too_many_remedy = 'Use scheme="auto"'

    def expect(self, decay: float, drain: float, forced: bool) -> None:
        """Takes the largest |decay|, and the fastest that any cell loses its own value.

        If `forced`, something besides drift and diffusion changes u, so stable steps may be rough.
        """
        self._decay, self._drain, self._paced = decay, drain, forced

    def _limit(self, speed: float, stiffness: float) -> float:
        # Diffusion damps a sawtooth at four times its stiffness. A wall's cells can drain faster
        # than the scheme's own stencil tells.
        limit = self.scheme.step_limit(speed, stiffness + self._decay / 4)
        return min(limit, 2 / self._drain) if self._drain > 0 else limit

    def _longest(self, speed: float, stiffness: float, stop: float) -> tuple[float, bool]:
        if not math.isfinite(speed + stiffness):
            return 0.0, False
        dt, limit, scheme = self.request.dt, self._limit(speed, stiffness), self.scheme
        if dt and self.request.coarseness == 1:
            self._check_dt(dt, limit, limit)
            return dt, False
        if scheme.monotone and self._drain > 0:
            limit = min(limit, 1 / self._drain)
        if dt:
            return min(scheme.safety * limit, self.request.coarseness * dt), False
        return min(
            scheme.safety * limit,
            scheme.preferred_step(speed, stiffness, self.duration),
            self.accurate_step if self._paced else math.inf,
            _DECAY_PER_STEP * self.request.coarseness / self._decay if self._decay else math.inf,
        ), False


def _count(length: float, longest: float) -> int:
    return max(1, math.ceil(length / longest - 1e-9))
