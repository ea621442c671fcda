"""The general method: every term in one generator, whose exponential takes each step."""

import math
from itertools import pairwise

import numpy as np

from ..arrays import Array, like, namespace, to_numpy
from ..control.answer import Answer
from ..grid.sides import Held
from ..operator.discretised import Discretised
from ..operator.exponential import Exponential, terms_needed
from ..operator.generator import Generator, Generators, spectrum_of
from ..operator.rates import Rates, Spectrum
from .state import State
from .task import Span, Task

_GAUSS = 0.5 + np.array([-0.5, 0.5]) / 3**0.5
_FORCING_TIMES = 0.5 + np.polynomial.legendre.leggauss(4)[0] / 2
_ASSEMBLY, _OVERHEAD = 100, 5e5  # the work of making a generator: for each cell, and in all
_LAST_STEPS = 0.5 ** np.arange(1, 4)
_VANISHED = 750  # e to the minus this underflows


class Unsplit:
    name, order = "unsplit", 5

    def __init__(self, task: Task) -> None:
        self.task = task

    def __call__(self, rung: int) -> Answer:
        task, stepper = self.task, _Stepper(self.task, rung)
        u, frames, steps = stepper.state.start, [], 0
        for stretches in task.stretches():
            for span in stretches:
                times = self._times(span, rung, span is stretches[-1])
                steps += len(times) - 1
                for start, end in pairwise(times.tolist()):
                    u = stepper(u, start, end)
            frames.append(stepper.state.frame(u, stretches[-1][1]))
        return stepper.state.answer(frames, task, rung, steps)

    def _times(self, span: Span, rung: int, is_read: bool) -> np.ndarray:
        """Obstacles stand still in each step, so those before a reading are shorter."""
        task, count = self.task, self.task.steps(span, rung)
        if not task.problem.moves:
            return np.linspace(*span, count + 1)
        cells = max(task.grid.shape) * task.ladder.fineness(rung)
        count = max(count, math.ceil(cells * (span[1] - span[0]) / task.problem.duration))
        times = np.linspace(*span, count + 1)
        last = times[-1] - (times[1] - times[0]) * _LAST_STEPS
        return np.insert(times, -1, last) if is_read else times


class _Stepper:
    """Takes packed values through a step, and keeps count of the mass that sides take."""

    def __init__(self, task: Task, rung: int) -> None:
        self.task, self.rung, self.state = task, rung, State(task.on_rung(rung))
        self._repeats = len(task.ladder.stops) if task.problem.steady else 1
        self._start_on(self.state.on)

    def __call__(self, u: Array, start: float, end: float) -> Array:
        task, state, pushed = self.task, self.state, None
        if task.problem.moves:
            # Mass that a surface pushes is let go within the step, so that must stand at its end.
            holds = all(isinstance(side, Held) for _, side in task.grid.surface.parts)
            pushes = task.problem.conservative and not holds
            s = start + (end - start) * (1 - 1e-6 if pushes else 0.5)
            u, pushed = state.moved(u, task.on(state.mesh, s=s))
            self._start_on(state.on)
        given = state.given((start + (end - start) * _FORCING_TIMES).tolist(), end - start)
        for since, until, rates in frozen_steps(state.on, start, end):
            generator, exponential = self._operators(rates)
            forcing = state.forcing(generator, given)
            if pushed is not None:
                forcing = (0 if forcing is None else forcing) + pushed[None] / (end - start)
            counts = bool(state.absorbed and generator.exits)
            forcing = _derivatives(forcing, end - start, since - start)
            u, integral = exponential.step(u, until - since, forcing, self._repeats, counts)
            for side, masses in state.outflows(generator, integral) if counts else ():
                state.absorb(side, masses)
            for side, rate in state.inflows(generator, given) if counts else ():
                terms = enumerate(_derivatives(rate, end - start, since - start), 1)
                state.absorb(
                    side, -sum(d * (until - since) ** k / math.factorial(k) for k, d in terms)
                )
        return u

    def _start_on(self, on: Discretised) -> None:
        self._generators = Generators(on.mesh, on.problem.conservative, on.template)
        self._last: tuple[Generator, Exponential] | None = None

    def _operators(self, rates: Rates) -> tuple[Generator, Exponential]:
        task = self.task
        if self._last is None or rates is not self._last[0].rates:
            task.work.spend(_ASSEMBLY * self.state.mesh.size + _OVERHEAD)
            generator = self._generators(rates)
            turning, damping = generator.spectrum
            if task.problem.decay:  # short parts keep fading values' relative accuracy
                shared = to_numpy(rates.decay).min()
                turning += 3 * np.clip(shared, 0, _VANISHED / task.problem.duration)
            self.state.note_decay(rates)
            spectrum = Spectrum(turning, damping)
            self._last = generator, task.exponential(generator.banded, spectrum, self.rung)
        return self._last


def work_a_cell(task: Task) -> float:
    """About what this method would take on the grid's own cells."""
    finer, total = 1 / task.ladder.fineness(task.probe_rung), 0.0
    for length, rates in task.moments:
        turning, damping = spectrum_of(rates)
        steps = 1 if task.probe.is_steady else 2 * task.steps((0, length), task.ladder.grid_rung)
        total += steps * (
            terms_needed(Spectrum(finer * turning, finer**2 * damping), length / steps) + _ASSEMBLY
        )
    return total


def frozen_steps(on: Discretised, start: float, end: float) -> list[tuple[float, float, Rates]]:
    """A step, as parts in which the rates stand still.

    Changing rates take two, from the straight line that fits them best. That is of fourth order:
    Blanes and Moan, Appl. Numer. Math. 56 (2006).
    """
    early, late = (on.rates(s) for s in (start + (end - start) * _GAUSS).tolist())
    if early is late:
        return [(start, end, early)]
    first, second = (early.toward(late, 0.5 + way / 3**0.5) for way in (-1, 1))
    return [(start, (start + end) / 2, first), ((start + end) / 2, end, second)]


def _derivatives(values: Array, dt: float, elapsed: float) -> Array:
    """Those at some time into a step, of one value or of the values at its forcing times."""
    if values is None or len(values) == 1:
        return values
    scales = [[math.factorial(k) / dt**k] for k in range(len(values))]
    weights = scales * np.linalg.inv(np.vander(_FORCING_TIMES - elapsed / dt, increasing=True))
    # Differences from the first keep rounding out of the derivatives of a steady value.
    found = like(weights, values) @ (values - values[0]).reshape(len(values), -1)
    found = found.reshape(values.shape)
    return namespace(values).concatenate([found[:1] + values[0], found[1:]])
