"""Marches a back end through time: the choice of steps, and what each step is made of.

Mild diffusion goes into the same Runge–Kutta stages as the drift. Stiff diffusion is split off
(Strang), so that it does not shorten the steps.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .arrays import Array, to_numpy
from .checks import MAX_STEPS, MAX_WORK
from .rates import Rates, Sampler
from .splitting import Diffuser
from .stencils import Scheme, Weights

_EXPLICIT_PATIENCE = 4  # explicit steps are more accurate, and worth this many implicit ones
_FEWEST_IMPLICIT = 32  # steps before any answer, for accuracy
_BATCH = 2**22  # values × steps between chances to report progress or be interrupted


class Stage(NamedTuple):
    """slot[out] = slot[base] + weight·dt·L(slot[source]), with L at `moment` half-steps in.

    With `mix`, slot 1 first becomes that weighted sum of the four slots.
    """

    out: int
    base: int
    source: int
    weight: float
    moment: int
    mix: Weights | None = None


_RK4 = (
    Stage(1, 0, 0, 1 / 2, 0),
    Stage(2, 0, 1, 1 / 2, 1),
    Stage(3, 0, 2, 1, 1),
    Stage(0, 1, 3, 1 / 6, 2, mix=(-1 / 3, 1 / 3, 2 / 3, 1 / 3)),
)
_HEUN = (Stage(2, 0, 0, 1, 0), Stage(0, 1, 2, 1 / 2, 2, mix=(1 / 2, 0.0, 1 / 2, 0.0)))


class Backend(Protocol):
    """Holds four slots of (fields, nx, ny) values. Slot 0 is the solution."""

    def read(self) -> Array: ...

    def stage(self, stage: Stage, dt: float, drift: Array, spread: Array | None) -> None: ...

    def mix(self, weights: Weights) -> None: ...

    def horner(self, weights: Weights, steps: int, drift: Array, spread: Array | None) -> bool:
        """Takes steps u ← u + w₄L(u + w₃L(...)) in one go, if it can; says whether it did."""

    def diffuse(self, axis: int, spread: Array, dt: float) -> None:
        """An implicit step of diffusion along one axis."""

    def relax(
        self, out: int, base: int, source: int, share: float, spread: Array, dt: float
    ) -> None:
        """`out` = `base`, moved by `share` toward an Euler step of diffusion from `source`."""


@dataclass(frozen=True)
class Pace:
    """How long the steps are to be.

    An error estimate's coarse solves take steps `coarseness` times as long as the solve that they
    check, and `split` where it did. Otherwise they would share its error in time, and hide it.
    """

    dt: float | None = None
    coarseness: int = 1
    split: bool = False


@dataclass(frozen=True)
class _Plan:
    steps: int
    implicit: bool


class Marcher:
    def __init__(
        self,
        backend: Backend,
        sampler: Sampler,
        scheme: Scheme,
        fields: int,
        pace: Pace,
        report: Callable[[float], None],
    ) -> None:
        self.backend, self.sampler, self.scheme = backend, sampler, scheme
        self.pace, self.dt, self.report = pace, pace.dt, report
        mesh, self.duration = sampler.mesh, sampler.problem.duration
        self.values = fields * math.prod(mesh.shape)
        self.method = _HEUN if scheme.name == "upwind" else _RK4
        # Explicit stencils know neither uneven cells nor the image across a held edge.
        self.never_explicit = mesh.stretched or any(axis.is_held for axis in mesh.axes)
        cells = max(len(axis.window_centres) for axis in mesh.axes)
        self.fewest = _FEWEST_IMPLICIT / pace.coarseness
        accurate = max(self.fewest, min(cells // 2, 1024 / pace.coarseness))
        self.accurate_step = math.inf if pace.dt else self.duration / accurate
        self.s, self.steps, self.has_split = 0.0, 0, False
        self.rates = sampler.rates(0.0)
        self.exposure = np.zeros((2, 2, *mesh.crop(self.rates.drift).shape[1:]))
        self._exposed_until = 0.0
        self._owed: Array | None = None  # ∫ spread ds that the splitting has yet to apply
        self.diffuser = Diffuser(backend, mesh, scheme)

    def run(self, edges: np.ndarray, stops: np.ndarray) -> Iterator[Array]:
        """Yields the values in the window at each of the rising `stops`."""
        for stop in map(float, stops):
            for end in [*edges[(edges > self.s) & (edges < stop)].tolist(), stop]:
                while self.s < end:
                    if self.sampler.problem.steady:
                        self._steady_steps(end)
                    else:
                        self._changing_step(end, stop)
                    self._record_exposure()
            self._settle()
            yield self.backend.read()

    def _plan(self, speed: float, stiffness: float, end: float, stop: float) -> _Plan:
        """Equal steps from now to `end`, on the way to an answer at `stop`."""
        finite = math.isfinite(speed + stiffness)
        explicit = self.scheme.step_limit(speed, stiffness) if finite else 0.0
        split = self.scheme.step_limit(speed, 0.0) if finite else 0.0
        if stiffness and self.never_explicit:
            explicit = 0.0
        if self.dt is None or self.pace.coarseness > 1:
            most = self.pace.coarseness * (self.dt or math.inf)
            explicit, split = (min(self.scheme.caution * step, most) for step in (explicit, split))
            split = min(split, self.accurate_step, stop / self.fewest)
            implicit = _EXPLICIT_PATIENCE * explicit < split or (self.pace.split and stiffness > 0)
            longest = split if implicit else explicit
        else:
            self._check_dt(self.dt, max(explicit, min(split, self.duration / self.fewest)), split)
            implicit = self.dt > explicit * (1 + 1e-9)
            longest = min(self.dt, stop / self.fewest) if implicit else self.dt
        self._check_count(longest, end if self.dt is None else self.duration)
        return _Plan(max(1, math.ceil((end - self.s) / longest - 1e-9)), implicit)

    def _check_dt(self, dt: float, limit: float, stable: float) -> None:
        if min(dt, self.duration) > limit * (1 + 1e-9) and limit > 0:
            fault = "unstable" if dt > stable else "too long for diffusion this strong"
            unit = 10.0 ** (math.floor(math.log10(limit)) - 2)
            raise ValueError(
                f"dt={dt:g} is {fault} on this grid; the limit is "
                f"{math.floor(limit / unit) * unit:.3g}. Leave dt unset, or lower it."
            )

    def _check_count(self, step: float, end: float) -> None:
        total = self.steps + (end - self.s) / step if step else math.inf
        most = min(MAX_STEPS, MAX_WORK // self.values)
        if total > most:
            remedy = "Raise dt, or leave it unset" if self.dt and step else "Lower the velocity"
            raise ValueError(
                f"This solve needs about {total:.2g} steps, past the limit of {most:,} on a grid "
                f"of this size. {remedy}, or use fewer cells or a shorter end_time."
            )

    def _steady_steps(self, end: float) -> None:
        rates = self.rates
        plan = self._plan(rates.speed, rates.stiffness, end, end)
        start, dt = self.s, (end - self.s) / plan.steps
        batch = 1 if plan.implicit else max(1, min(_BATCH // self.values, 256))
        for done in range(0, plan.steps, batch):
            count = min(batch, plan.steps - done)
            if plan.implicit:
                self.diffuser.step(rates.spread, dt if done else dt / 2)
            self._explicit_steps([rates] * 3, dt, count, plan.implicit)
            self.report((start + (done + count) * dt) / self.duration)
        if plan.implicit:
            self.diffuser.step(rates.spread, dt / 2)
        self.s = end

    def _changing_step(self, end: float, stop: float) -> None:
        speed, stiffness = self.rates.speed, self.rates.stiffness
        plan = self._plan(speed, stiffness, end, stop)
        while True:  # until the step also suits the coefficients that it meets
            dt = (end - self.s) / plan.steps
            after = end if plan.steps == 1 else self.s + dt
            moments = [self.rates, self.sampler.rates(self.s + dt / 2), self.sampler.rates(after)]
            speed, stiffness = max(r.speed for r in moments), max(r.stiffness for r in moments)
            needed = self._plan(speed, stiffness, end, stop)
            if self._is_safe(dt, speed, 0.0 if needed.implicit else stiffness, needed, plan):
                break
            plan = needed
        if needed.implicit:
            first, middle, last = (rates.spread for rates in moments)
            # The two halves make Simpson's rule. Adding in place spares large temporaries.
            amount, owed, shared = first * (dt / 6), last * (dt / 6), middle * (dt / 3)
            amount += shared
            owed += shared
            if self._owed is not None:
                amount += self._owed
            self.diffuser.step(amount, 1.0)
            self._owed = owed
        else:
            self._settle()
        self._explicit_steps(moments, dt, 1, needed.implicit)
        self.s, self.rates = after, moments[-1]
        self.report(self.s / self.duration)

    def _is_safe(
        self, dt: float, speed: float, stiffness: float, needed: _Plan, tried: _Plan
    ) -> bool:
        """A step a little longer than the ideal is kept, rather than evaluated again."""
        near = needed.steps <= 1.1 * tried.steps and dt <= self.scheme.step_limit(speed, stiffness)
        return near or needed.steps <= tried.steps

    def _explicit_steps(self, moments: list[Rates], dt: float, count: int, split: bool) -> None:
        self.steps += count
        self.has_split |= split
        diffusing = not split and any(rates.stiffness for rates in moments)
        learning = any(getattr(rates.drift, "requires_grad", False) for rates in moments)
        if split and not learning and not any(rates.speed for rates in moments):
            return
        diffusing |= not split and getattr(moments[0].spread, "requires_grad", False)
        spreads = [rates.spread if diffusing else None for rates in moments]
        if self.sampler.problem.steady and self.scheme.name != "weno5":
            # For a steady linear operator, the method is its Taylor polynomial.
            weights = tuple(dt / k for k in range(len(self.method), 0, -1))
            if self.backend.horner(weights, count, moments[0].drift, spreads[0]):
                return
        for stage in self.method * count:
            if stage.mix:
                self.backend.mix(stage.mix)
            self.backend.stage(stage, dt, moments[stage.moment].drift, spreads[stage.moment])

    def _settle(self) -> None:
        if self._owed is not None:
            self.diffuser.step(self._owed, 1.0)
            self._owed = None

    def _record_exposure(self) -> None:
        """Keeps a rough ∫ (|drift|, spread) ds over the window, to weigh the scheme's smearing."""
        elapsed = self.s - self._exposed_until
        if elapsed >= self.duration / 16 or self.s == self.duration:
            for total, rate in zip(
                self.exposure, (self.rates.drift, self.rates.spread), strict=True
            ):
                total += elapsed * np.abs(to_numpy(self.sampler.mesh.crop(rate)))
            self._exposed_until = self.s
