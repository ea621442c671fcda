"""Runs a named scheme on the grid's own cells, in steps that its stability allows."""

import math
from itertools import pairwise

import numpy as np

from ..arrays import Array, stacked, to_numpy
from ..control.answer import largest_of_each
from ..control.limiter import limited
from ..grid.interpolation import envelope
from ..grid.nodes import Nodes
from ..grid.sides import Reflecting
from ..limits import MAX_STEPS
from ..operator.discretised import Projection
from ..operator.exponential import Exponential
from ..operator.generator import Generator, Generators, jumps
from ..operator.rates import Rates
from .schemes import Scheme
from .state import State
from .task import Span, Task

_FEWEST = 32  # steps in all, unless the drift alone changes u
_STAGE, _A_CELL = 2e4, 3  # the work of a stage, in all and for each value
_DECAY_A_STEP = 0.1
_OVERFLOWED = (
    "The unstable solution overflowed, so some values are not finite. Keep earlier snapshots with "
    "times=, or shorten end_time."
)


class Explicit:
    """One pass through time, with each step cut into `parts`.

    If the scheme's steps would be far shorter for diffusion than for the drift, they take the drift
    alone. An exact half step of all the rest then comes before and after each.
    """

    def __init__(
        self, scheme: Scheme, task: Task, dt: float | None, unstable: bool, parts: int
    ) -> None:
        """`dt` is the user's longest step, if any; `unstable` takes it even past the limit."""
        self.scheme, self.task, self.dt, self.unstable = scheme, task, dt, unstable
        self.parts, problem = parts, task.problem
        is_wall = isinstance(task.grid.surface, Reflecting) and not problem.moves
        if not (is_wall and all(side.is_plain for side in problem.sides.values())):
            raise ValueError(
                f"The {scheme.name} scheme takes no Flux, no side with parts, and only obstacles "
                "that reflect and stand still. Leave scheme and dt unset."
            )
        mesh = task.ladder.mesh(task.ladder.grid_rung, buffer=8 + 4 * scheme.differences.reach)
        self.on = task.on(mesh, whole=True)
        self.mesh = self.on.mesh
        self.state = State(self.on, self._start())
        self._generators = Generators(
            self.mesh, problem.conservative, task.template, scheme.differences
        )
        self._kept: dict[bool, tuple[Rates, float, list[Generator]]] = {}
        self._diffusion: tuple[Rates, Generator, Exponential] | None = None
        self.steps, self.notes = 0, list[str]()

    def frames(self) -> list[Array]:
        u, frames, work = self.state.start, [], self.task.work
        cost = len(self.scheme.stages) * (_STAGE + _A_CELL * math.prod(u.shape))
        with np.errstate(over="ignore", invalid="ignore"):  # an unstable scheme has its warning
            for stretches in self.task.stretches():
                for span in stretches:
                    times, split = self._plan(span)
                    for start, end in pairwise(times.tolist()):
                        u = (
                            self._split_step(u, start, end - start)
                            if split
                            else self._step(u, start, end - start, False)
                        )
                        self.steps += 1
                        work.foreseen = (work.spent + cost) * self.task.problem.duration / end
                        work.spend(cost)
                frames.append(self._frame(u))
        if not np.isfinite(to_numpy(frames[-1])).all():
            if not self.notes:
                raise FloatingPointError("The solution overflowed. Scale the known values down.")
            self.notes.append(_OVERFLOWED)
        return frames

    def _start(self) -> Projection:
        """Samples, as a textbook takes them; but a spike of density keeps its mass."""
        on, problem = self.on, self.task.problem
        if problem.start.impulses or (problem.conservative and on.hides(problem.start, 0.0)):
            start = on.projected(problem.start, [0.0], means=True)[0]
            return (
                start._replace(values=start.values.clip(0, None)) if problem.conservative else start
            )
        values = stacked(
            on.sampled(problem.start, problem.time(0.0), self.mesh.centres),
            on.template,
            self.mesh.shape,
        )
        axes = [Nodes(axis.centres, closed=axis.wraps) for axis in self.mesh.axes]
        low, high = envelope(to_numpy(values), axes)  # a smooth peak may lie between the centres
        return Projection(values, -largest_of_each(-low), largest_of_each(high))

    def _frame(self, u: Array) -> Array:
        values = self.task.problem.shown(self.mesh.crop(self.state.unpacked(u)))
        if not np.isfinite(to_numpy(values)).all():
            return values
        is_limited = self.scheme.limited and not self.notes
        low, high = self.state.bounds() if is_limited else (-np.inf, np.inf)
        return limited(values, low, high, self.task.problem.shown_grid)

    def _plan(self, span: Span) -> tuple[np.ndarray, bool]:
        """The times of the steps through a smooth stretch, and whether they are split."""
        scheme, problem, dt, unstable = self.scheme, self.task.problem, self.dt, self.unstable
        length, duration = span[1] - span[0], problem.duration
        met = [
            self.on.rates(s) for s in (span[0] + length * np.linspace(1e-6, 1 - 1e-6, 9)).tolist()
        ]
        speed, stiffness = max(each.speed for each in met), max(each.stiffness for each in met)
        whole, drift_only = scheme.step_limit(speed, stiffness), scheme.step_limit(speed, 0.0)
        # Taking the terms in turn goes wrong on any grid where the flow crosses a jump in σ.
        crosses = not problem.is_fickian and any(
            (jumps(self.mesh, met[4].without_drift(), k) * to_numpy(flow)).any()
            for k, flow in zip(self.mesh.dims, met[4].flow, strict=True)
        )
        can_split = math.isfinite(scheme.patience) and not crosses
        in_turn = min(drift_only, duration / _FEWEST) * can_split
        wants_split = can_split and bool(stiffness or problem.source) and not scheme.patience
        if dt is None:
            split = wants_split or scheme.patience * whole < in_turn
            step = scheme.safety * (drift_only if split else whole)
            step = min(
                step,
                scheme.preferred_step(speed, stiffness, duration),
                self._paced(span, met[4], split),
            )
        else:
            limit = drift_only if wants_split else whole
            step, split = dt, wants_split or (dt > whole * (1 + 1e-9) and not unstable)
            if min(dt, duration) > (limit if unstable else max(limit, in_turn)) * (1 + 1e-9):
                self._past_limit(limit if unstable else max(limit, in_turn), drift_only)
        count = length / step * self.parts if step else math.inf
        if not self.steps + count <= MAX_STEPS:
            remedy = "Raise dt, or leave it unset" if dt else 'Use scheme="auto"'
            raise ValueError(
                f"This solve needs about {self.steps + count:.2g} steps, past the limit of "
                f"{MAX_STEPS:,}. {remedy}, or use fewer cells or a shorter end_time."
            )
        if self.notes and dt:  # steps of just dt, to show what it does
            return np.append(np.arange(span[0], span[1] - 1e-9 * dt, dt), span[1]), split
        count = max(1, math.ceil(count / self.parts - 1e-9)) * self.parts
        self.notes = self.notes or list(filter(None, [scheme.instability(met[4], length / count)]))
        return np.linspace(*span, count + 1), split

    def _paced(self, span: Span, rates: Rates, split: bool) -> float:
        """The longest step that follows what changes u besides a steady drift and diffusion."""
        problem, cells = self.task.problem, max(self.task.grid.shape)
        if problem.steady and not (split or problem.source or problem.decay):
            return math.inf
        decay = float(np.abs(to_numpy(rates.decay)).max()) * (not split)
        step = min(
            problem.duration / np.clip(cells / 2, _FEWEST, 1024), _DECAY_A_STEP / (decay + 1e-300)
        )
        return (
            min(step, (span[1] - span[0]) / self.task.steps(span, 2 + split))
            if not problem.steady
            else step
        )

    def _past_limit(self, limit: float, stable: float) -> None:
        dt, name = self.dt or 0.0, self.scheme.name
        if self.unstable:
            self.notes = self.notes or [
                f"dt={dt:g} is past the {name} scheme's limit of {limit:.3g} on this grid, so the "
                "answer may be unstable and blow up. Leave dt unset for a stable one."
            ]
        elif limit > 0:
            fault = "unstable" if dt > stable else "too long for diffusion or decay this strong"
            unit = 10.0 ** (math.floor(math.log10(limit)) - 2)
            raise ValueError(
                f"dt={dt:g} is {fault} on this grid; the limit is "
                f"{math.floor(limit / unit) * unit:.3g}. Leave dt unset, or lower it. To take it "
                "anyway and watch the result, pass unstable=True."
            )

    def _split_step(self, u: Array, start: float, dt: float) -> Array:
        u = self._step(self._rest(u, start, dt / 2), start, dt, True)
        return self._rest(u, start + dt / 2, dt / 2)

    def _rest(self, u: Array, start: float, dt: float) -> Array:
        """An exact step of everything but the drift."""
        rates = self.on.rates(start + dt / 2)
        if self._diffusion is None or self._diffusion[0] is not rates:
            generator = self._generators(rates.without_drift())
            exponential = self.task.exponential(generator.banded, generator.spectrum, 2)
            self._diffusion = rates, generator, exponential
            self.state.note_decay(rates)
        _, generator, exponential = self._diffusion
        forcing = self.state.forcing(generator, self.state.given([start + dt / 2], dt))
        left = (self.task.problem.duration - start) / dt if self.on.is_steady else 1
        return exponential(u, dt, forcing, math.ceil(left))

    def _step(self, u: Array, start: float, dt: float, split: bool) -> Array:
        scheme, conservative = self.scheme, self.task.problem.conservative
        # A coefficient may jump in time just where two steps meet.
        times = [start + dt * min(max(stage.time, 1e-7), 1 - 1e-7) for stage in scheme.stages]
        sweeps = {s: self._sweeps(s, dt, split) for s in times}
        given = {s: self.state.given([s], dt) for s in sweeps}
        # Turning the order round at each step cancels the error of taking the axes in turn.
        for k in range(len(sweeps[times[0]]))[:: -1 if self.steps % 2 else 1]:
            rate, change = None, 0.0
            for stage, s in zip(scheme.stages, times, strict=True):
                trial = u if rate is None else u + stage.time * dt * rate
                rate = scheme.rate(trial, sweeps[s][k], self.mesh, conservative)
                forcing = self.state.forcing(
                    sweeps[s][k], given[s]._replace(source=None) if split or k else given[s]
                )
                rate = rate if forcing is None else rate + forcing[0]
                change = change + stage.weight * dt * rate
            u = u + change
        return u

    def _sweeps(self, s: float, dt: float, split: bool) -> list[Generator]:
        rates, key = self.on.rates(s), split
        if (
            key not in self._kept
            or self._kept[key][0] is not rates
            or not math.isclose(self._kept[key][1], dt)
        ):
            sweeps = self.scheme.sweeps(rates.only_drift() if split else rates, dt, self.mesh)
            self._kept[key] = rates, dt, list(map(self._generators, sweeps))
            self.state.note_decay(rates)
        return self._kept[key][2]
