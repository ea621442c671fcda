"""The loop through time.

Mild diffusion goes into the scheme's own steps. Stiff diffusion is split off (Strang), so that it
does not shorten them. Only where it is also sharp does the drift join its stages.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from ..arrays import needs_gradient, to_numpy
from ..backends.base import Backend
from ..backends.stencil import Stencil, Terms
from ..equation.rates import Rates, Sampler
from ..solution.bounds import Bounds
from .control import Span, StepControl
from .coupling import CoupledDiffusion

_BATCH = 2**22  # values × steps between chances to report progress or be interrupted
_LIMIT_EVERY = 32  # steps; the limiter costs more than one, and overshoots grow slowly
_SLACK = 2  # σ may grow within a step that was planned for its start


class TimeStepper:
    def __init__(
        self,
        backend: Backend,
        sampler: Sampler,
        control: StepControl,
        bounds: Bounds,
        report: Callable[[float], None],
    ) -> None:
        self.backend, self.sampler, self.control, self.report = backend, sampler, control, report
        self.scheme = scheme = control.scheme
        self.diffusion = CoupledDiffusion(backend, control.mesh, sampler.template, scheme.monotone)
        self.s, self.rates, self.has_split = 0.0, sampler.rates(0.0), False
        self.bounds = bounds
        self.excess = 0.0  # how far the last steps took the window out of bounds
        self._instability: str | None = None

    @property
    def instability(self) -> str | None:
        """A warning, if any step so far was unstable."""
        return self.control.forced or self._instability

    def advance(self, stop: float, edges: np.ndarray) -> Iterator[float]:
        """Steps on to `stop`, across none of `edges`. Yields each time that `rates` belong to."""
        since, steady = self.s, self.sampler.problem.steady
        for start, end in pairwise(
            [since, *edges[(edges > since) & (edges < stop)].tolist(), stop]
        ):
            while self.s < end:
                self.control.watch(self.rates)
                (self._steady_steps if steady else self._changing_step)(
                    Span(start, end, since, stop)
                )
                yield self.s
        self.diffusion.finish()
        self.excess = self.bounds.excess(to_numpy(self.sampler.mesh.crop(self.backend.read())))
        self._limit()

    def _steady_steps(self, span: Span) -> None:
        rates = self.rates
        steps, dt, end, split = self.control.plan(rates.speed, rates.stiffness, self.s, span)
        self._instability = self._instability or self.scheme.instability(rates, dt)
        if split and (coupling := self._coupling(rates, dt)):
            for done in range(1, steps + 1):
                self.diffusion.step_with_drift(coupling, rates, dt)
                self._count(1, split, self.s + done * dt)
        else:
            self._own_steps(steps, dt, split)
        self.s = end

    def _own_steps(self, steps: int, dt: float, split: bool) -> None:
        diffusivity, terms = self.rates.diffusivity, _explicit_terms([self.rates], split)
        most = 1 if split or self.scheme.limited else 256
        batch = max(1, min(_BATCH // self.control.values, most))
        for done in range(0, steps, batch):
            count = min(batch, steps - done)
            if split:
                self.diffusion.step(diffusivity, dt if done else dt / 2)
            if terms:
                self.scheme.steady_steps(self.backend, terms[0], dt, count)
            self._count(count, split, self.s + (done + count) * dt)
        if split:
            self.diffusion.step(diffusivity, dt / 2)

    def _changing_step(self, span: Span) -> None:
        plan = self.control.plan(self.rates.speed, self.rates.stiffness, self.s, span)
        while True:  # until the step also suits the coefficients that it meets
            dt = plan.dt
            after = plan.end if plan.steps == 1 else self.s + dt
            moments = [self.rates, self.sampler.rates(self.s + dt / 2), self.sampler.rates(after)]
            speed, stiffness = max(r.speed for r in moments), max(r.stiffness for r in moments)
            tried, plan = plan, self.control.plan(speed, stiffness, self.s, span)
            if self.control.accepts(tried, plan, speed, stiffness):
                break
        self._instability = self._instability or self.scheme.instability(moments[0], dt)
        if plan.split and (coupling := self._coupling(moments[1], dt)):
            self.diffusion.finish()
            self.diffusion.step_with_drift(coupling, _mean(moments), dt)
        else:
            if plan.split:
                self.diffusion.begin([rates.diffusivity for rates in moments], dt)
            else:
                self.diffusion.finish()
            if terms := _explicit_terms(moments, plan.split):
                self.scheme.step(self.backend, terms, dt)
        self.s, self.rates = after, moments[-1]
        self._count(1, plan.split, after)

    def _coupling(self, rates: Rates, dt: float) -> Stencil | None:
        """The drift that joins the diffusion's stages, if any. Warns if none can, but should."""
        needed = self.control.across_jumps
        crossed = dt > _SLACK * needed
        if self.scheme.coupling and self.diffusion.should_couple(rates, dt, crossed):
            return self.scheme.coupling
        if crossed:
            self.diffusion.notes.setdefault(
                "crossed",
                f"The flow crosses a jump in sigma, where the {self.scheme.name} scheme's steps of "
                f'{dt:.2g} go wrong on any grid. Use scheme="auto", or dt={needed:.1g}.',
            )
        return None

    def _count(self, steps: int, split: bool, s: float) -> None:
        self.control.taken += steps
        self.has_split |= split
        self.report(s / self.control.duration)
        if self.control.taken % _LIMIT_EVERY == 0:
            self._limit()

    def _limit(self) -> None:
        if self.scheme.limited and not self.instability:
            values = self.backend.read()
            if (limited := self.bounds.limit(values)) is not values:
                self.backend.write(limited)


def _mean(moments: list[Rates]) -> Rates:
    """Over a step, by Simpson's rule."""
    parts = [(r.drift, r.diffusivity, r.speed, r.stiffness) for r in moments]
    return Rates(*((a + 4 * b + c) / 6 for a, b, c in zip(*parts, strict=True)))


def _explicit_terms(moments: list[Rates], split: bool) -> list[Terms]:
    """What is left to the scheme, if anything. A zero term stays if it needs a gradient."""
    if split and not any(rates.speed or needs_gradient(rates.drift) for rates in moments):
        return []
    diffusing = not split and any(r.stiffness or needs_gradient(r.diffusivity) for r in moments)
    return [Terms(rates.drift, rates.diffusivity if diffusing else None) for rates in moments]
