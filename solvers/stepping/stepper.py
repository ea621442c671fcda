"""The loop through time.

Mild diffusion goes into the scheme's own steps. Stiff diffusion is split off (Strang), so that it
does not shorten them.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..arrays import needs_gradient, to_numpy
from ..backends.base import Backend
from ..backends.stencil import Terms
from ..equation.rates import Rates, Sampler
from ..solution.bounds import Bounds
from .control import StepControl
from .diffusion import SplitDiffusion

_BATCH = 2**22  # values × steps between chances to report progress or be interrupted
_LIMIT_EVERY = 32  # steps; the limiter costs more than one, and overshoots grow slowly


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
        self.diffusion = SplitDiffusion(backend, sampler.mesh, sampler.template, scheme.monotone)
        self.s, self.rates, self.has_split = 0.0, sampler.rates(0.0), False
        self.bounds, self.limited = bounds, scheme.limited
        self.excess = 0.0  # how far the last steps took the window out of bounds

    def advance(self, stop: float, edges: np.ndarray) -> Iterator[float]:
        """Steps on to `stop`, across none of `edges`. Yields each time that `rates` belong to."""
        for end in [*edges[(edges > self.s) & (edges < stop)].tolist(), stop]:
            while self.s < end:
                if self.sampler.problem.steady:
                    self._steady_steps(end)
                else:
                    self._changing_step(end, stop)
                yield self.s
        self.diffusion.finish()
        self.excess = self.bounds.excess(to_numpy(self.sampler.mesh.crop(self.backend.read())))
        self._limit()

    def _steady_steps(self, end: float) -> None:
        rates = self.rates
        steps, split = self.control.plan(rates.speed, rates.stiffness, self.s, end, end)
        dt, terms = (end - self.s) / steps, _explicit_terms([rates], split)
        most = 1 if split or self.limited else 256
        batch = max(1, min(_BATCH // self.control.values, most))
        for done in range(0, steps, batch):
            count = min(batch, steps - done)
            if split:
                self.diffusion.step(rates.diffusivity, dt if done else dt / 2)
            if terms:
                self.scheme.steady_steps(self.backend, terms[0], dt, count)
            self._count(count, split, self.s + (done + count) * dt)
        if split:
            self.diffusion.step(rates.diffusivity, dt / 2)
        self.s = end

    def _changing_step(self, end: float, stop: float) -> None:
        plan = self.control.plan(self.rates.speed, self.rates.stiffness, self.s, end, stop)
        while True:  # until the step also suits the coefficients that it meets
            dt = (end - self.s) / plan.steps
            after = end if plan.steps == 1 else self.s + dt
            moments = [self.rates, self.sampler.rates(self.s + dt / 2), self.sampler.rates(after)]
            speed, stiffness = max(r.speed for r in moments), max(r.stiffness for r in moments)
            tried, plan = plan, self.control.plan(speed, stiffness, self.s, end, stop)
            if self.control.accepts(tried, plan, dt, speed, stiffness):
                break
        if plan.split:
            self.diffusion.begin([rates.diffusivity for rates in moments], dt)
        else:
            self.diffusion.finish()
        if terms := _explicit_terms(moments, plan.split):
            self.scheme.step(self.backend, terms, dt)
        self.s, self.rates = after, moments[-1]
        self._count(1, plan.split, after)

    def _count(self, steps: int, split: bool, s: float) -> None:
        self.control.taken += steps
        self.has_split |= split
        self.report(s / self.control.duration)
        if self.control.taken % _LIMIT_EVERY == 0:
            self._limit()

    def _limit(self) -> None:
        if self.limited and (u := self.bounds.limit(old := self.backend.read())) is not old:
            self.backend.write(u)


def _explicit_terms(moments: list[Rates], split: bool) -> list[Terms]:
    """What is left to the scheme, if anything. A zero term stays if it needs a gradient."""
    if split and not any(rates.speed or needs_gradient(rates.drift) for rates in moments):
        return []
    diffusing = not split and any(r.stiffness or needs_gradient(r.diffusivity) for r in moments)
    return [Terms(rates.drift, rates.diffusivity if diffusing else None) for rates in moments]
