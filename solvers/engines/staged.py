"""An explicit scheme on any equation: densities, sources, decay, a matrix G, walls and obstacles.

Nothing is split off, so diffusion and decay count in the step limit.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import cast

import numpy as np

from ..arrays import Array, is_tensor, like, namespace
from ..equation.rates import Rates
from ..equation.tables import Tables
from ..equation.timeline import INSTANT
from ..schemes.base import Scheme
from ..solution.accuracy import RateIntegrals
from ..solution.bounds import Bounds
from ..stepping.control import Plan, Span, StepControl, UnsplitControl
from ..stepping.stages import Moment, Stages
from .allowed import Allowed
from .base import Outcome, Task
from .meshed import Meshed
from .stepped import Stepped

_LIMIT_EVERY = 8  # steps; a wall's linear fluxes make overshoots faster than the scheme does


class Staged(Stepped):
    general = True

    def _laid(self, task: Task) -> tuple[Meshed, Bounds]:
        meshed = _Tabled(task, self.scheme.buffer_cells)
        bounds = Bounds(meshed.start, meshed.mesh, between_cells=self.scheme.limited)
        meshed.start = meshed.start * like(~meshed.sampler.blocked, meshed.start)
        if task.request.dt:  # the steps are the user's, and are cut only where something jumps
            brief = np.diff(meshed.edges) < 4 * INSTANT * task.problem.duration
            meshed.edges = meshed.edges[np.r_[True, brief[:-1] | brief[1:], True]]
        return meshed, bounds

    def _run(self, meshed: Meshed, bounds: Bounds, fineness: int) -> tuple[Outcome, StepControl]:
        task, scheme, march = (
            meshed.task,
            self.scheme,
            _March(self.scheme, meshed, bounds, fineness),
        )
        integrals, frames = RateIntegrals(meshed.mesh, task.grid.shape, task.problem.duration), []
        with np.errstate(over="ignore", invalid="ignore"):  # an unstable scheme has its warning
            for stop in task.stops.tolist():
                for s in march.advance(stop):
                    integrals.extend(s, march.now.frozen.rates)
                frames.append(march.frame())
        notes = self._notes(meshed, frames[-1], integrals, march.instability, march.excess)
        outcome = Outcome(
            namespace(task.template).stack(frames),
            *meshed.sampler.in_user_units(Rates(*march.now.frozen.given[:2])),
            scheme=scheme.name,
            order=scheme.order,
            steps=march.control.taken,
            notes=meshed.notes + notes,
        )
        return outcome, march.control


class _Tabled(Meshed):
    def _sampler(self) -> Tables:
        return Tables(self.task.problem, self.mesh, self.task.template, self.task.shared)


class _March:
    """One pass through time. `u` is packed, and `now` is the equation at `s`."""

    def __init__(self, scheme: Scheme, meshed: Meshed, bounds: Bounds, fineness: int) -> None:
        self.scheme, self.meshed, self.problem = scheme, meshed, meshed.task.problem
        fields, request = len(meshed.start), meshed.task.request
        self.control = UnsplitControl(scheme, meshed.mesh, fields, self.problem, request, fineness)
        self._stages = Stages(scheme, cast(Tables, meshed.sampler), fields)
        self._allowed = Allowed(self.problem, meshed.mesh, bounds)
        self._allowed.growth = 0.0
        self.s, self.now, self.excess = 0.0, self._at(0.0), 0.0
        self._banded = self.now.frozen.generator.banded
        self.u = self._banded.packed(meshed.start)
        self._instability: str | None = None

    @property
    def instability(self) -> str | None:
        return self.control.forced or self._instability

    def advance(self, stop: float) -> Iterator[float]:
        """Steps on to `stop`, across no edge of time. Yields each time that `now` belongs to."""
        since, edges = self.s, self.meshed.edges
        for start, end in pairwise(
            [since, *edges[(edges > since) & (edges < stop)].tolist(), stop]
        ):
            while self.s < end:
                plan, moments = self._plan(Span(start, end, since, stop))
                steps = plan.steps if self.problem.steady else 1
                for done in range(1, steps + 1):
                    self._step(moments, plan.dt, self.s + done * plan.dt)
                self.s = plan.end if steps == plan.steps else self.s + plan.dt
                self.now = moments[-1]
                yield self.s

    def frame(self) -> Array:
        """The window's values. Sets `excess`: how far they stray from the range that is allowed."""
        u = self.meshed.mesh.crop(self._banded.unpacked(self.u))
        if self.instability or not self.s:
            return u
        self.meshed.check_finite(u)
        blocked = self.meshed.mesh.crop(self.meshed.sampler.blocked)
        if self.scheme.limited:
            return self._limited(u, blocked)
        self.excess = self._allowed.excess(u, blocked)
        return u

    def _plan(self, span: Span) -> tuple[Plan, list[Moment]]:
        """The next steps, and the equation at the start, middle and end of the first."""
        moments, tried = [self.now] * 3, None
        paced = not self.problem.steady or self.problem.source or self.problem.decay
        while True:  # until the step also suits the coefficients that it meets
            met = [moment.frozen for moment in moments]
            rates = max(m.rates.speed for m in met), max(m.rates.stiffness for m in met)
            self.control.expect(max(m.decay for m in met), max(m.drain for m in met), bool(paced))
            plan = self.control.plan(*rates, self.s, span)
            if self.problem.steady or (tried and self.control.accepts(tried, plan, *rates)):
                break
            tried, end = plan, self._at(plan.end if plan.steps == 1 else self.s + plan.dt)
            halfway = any(stage.half_steps == 1 for stage in self.scheme.stages)
            moments = [self.now, self._at(self.s + plan.dt / 2) if halfway else end, end]
        plan = tried or plan
        self._instability = self._instability or self.scheme.instability(met[0].rates, plan.dt)
        return plan, moments

    def _at(self, s: float) -> Moment:
        moment = self._stages.at(s)
        if moment.source is not None:
            self._allowed.meet_source(moment.source)
        if (decay := moment.frozen.given.decay) is not None:
            self._allowed.meet_decay(decay)
        for values in moment.held.values():
            self._allowed.meet_held(values)
        return moment

    def _step(self, moments: list[Moment], dt: float, after: float) -> None:
        self.u = self._stages.step(self.u, moments, dt)
        self.control.taken += 1
        self.meshed.task.report(after / self.problem.duration)
        # Values are limited only in the answers: keeping their sum at every step would drain a
        # cell in which paths are caught, as in a corner that the flow runs into.
        if not self.problem.conservative:
            return
        self._allowed.growth += dt * max(m.frozen.generator.compression for m in moments)
        due = self.scheme.limited and self.control.taken % _LIMIT_EVERY == 0
        # The limiter keeps a plain sum, which is not the mass if cells differ in size.
        if due and not (self.instability or self.meshed.mesh.stretched):
            u = self._limited(self._banded.unpacked(self.u), self.meshed.sampler.blocked)
            self.u = self._banded.packed(u)

    def _limited(self, u: Array, blocked: np.ndarray) -> Array:
        """The limiter is no part of the equation, so it must not cut off the gradient."""
        if not is_tensor(u):
            return self._allowed.limit(u, blocked)
        return self._allowed.limit(u.detach(), blocked) + (u - u.detach())
