"""The general method: every term in one generator, whose exponential takes each step."""

import math
from itertools import pairwise

import numpy as np

from ..arrays import Array, like, namespace, to_numpy
from ..control.answer import Answer
from ..operator.discretised import Discretised
from ..operator.exponential import Exponential, terms_needed
from ..operator.generator import Generator, Generators, spectrum_of
from ..operator.rates import Rates, Spectrum
from .state import State
from .task import Task

_GAUSS = 0.5 + np.array([-0.5, 0.5]) / 3**0.5
_FORCING_TIMES = 0.5 + np.polynomial.legendre.leggauss(4)[0] / 2
_ASSEMBLY, _OVERHEAD = 100, 5e5  # the work of making a generator: for each cell, and in all
_VANISHED = 750  # e to the minus this underflows


class Unsplit:
    name, order = "unsplit", 5

    def __init__(self, task: Task) -> None:
        self.task = task

    def __call__(self, rung: int) -> Answer:
        task, on = self.task, self.task.on_rung(rung)
        state, generators = State(on), Generators(on.mesh, task.problem.conservative, task.template)
        u, frames, steps, generator = state.start, [], 0, None
        for stretches in task.stretches():
            for span in stretches:
                steps += (count := task.steps(span, rung))
                repeats = len(task.ladder.stops) if task.problem.steady else 1
                for start, end in pairwise(np.linspace(*span, count + 1).tolist()):
                    given = state.given(
                        (start + (end - start) * _FORCING_TIMES).tolist(), end - start
                    )
                    for since, until, rates in frozen_steps(on, start, end):
                        if generator is None or rates is not generator.rates:
                            task.work.spend(_ASSEMBLY * on.mesh.size + _OVERHEAD)
                            generator = generators(rates)
                            exponential = self._exponential(generator, rung)
                            state.note_decay(rates)
                        forcing = _derivatives(
                            state.forcing(generator, given), end - start, since - start
                        )
                        u = exponential(u, until - since, forcing, repeats)
            frames.append(state.frame(u))
        return state.answer(frames, task, rung, steps)

    def _exponential(self, generator: Generator, rung: int) -> Exponential:
        task, (turning, damping) = self.task, generator.spectrum
        if task.problem.decay:  # short parts keep fading values' relative accuracy
            shared = to_numpy(generator.rates.decay).min()
            turning += 3 * np.clip(shared, 0, _VANISHED / task.problem.duration)
        return task.exponential(generator.banded, Spectrum(turning, damping), rung)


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
