"""Drift and diffusion together on the mesh, for where taking them in turn goes wrong.

That is where the flow crosses a jump in σ or a held edge. A steady equation takes one exact step.
"""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from ..arrays import Array, like, namespace, to_numpy
from ..limits import MAX_STEPS, MAX_WORK
from ..stepping.differences import UPWIND, differences, spectrum
from ..stepping.exponential import Exponential
from ..stepping.refinement import Passes, Refined, refined
from .base import Engine, Outcome, Task, UnsuitedError
from .tabulated import Tabulated, tabulated

_PASSES = Passes(2, 8)


class Unsplit(Engine):
    name, order = "unsplit", 5
    dissipation = UPWIND.dissipation
    smearing_remedy = "Use a finer grid."

    def solve(self, task: Task) -> Outcome:
        laid = tabulated(task)
        if not math.isfinite(terms(laid)):
            raise UnsuitedError("The flow is too fast, or sigma too large, for the limit on steps.")
        passes = _Passes(laid)
        if task.problem.steady:
            result = Refined(passes.run(1), 0.0, [], converged=True)
        else:
            tolerance = laid.tolerance(256, (0.1 + min(laid.travel, 20)) / 1200)
            result = refined(passes.run, tolerance, _PASSES, extrapolate=True)
        return laid.outcome(self, result, passes.steps, laid.travel)


def terms(laid: Tabulated) -> float:
    """About how often a solve applies its operator; infinite if that is past the limits."""
    tables, problem = laid.sampler, laid.task.problem
    with np.errstate(over="ignore", invalid="ignore"):
        spectra = [
            spectrum(laid.mesh, tables.drift(s), tables.diffusivity(s)) for s in laid.moments
        ]
        stretches = [b - a for each in laid.stretches for a, b in each]
        each = problem.duration / len(stretches)
        count = len(stretches) * float(np.mean([one.terms(each) for one in spectra]))
    count *= 1 if problem.steady else 5
    allowed = min(MAX_STEPS, MAX_WORK / 10 / math.prod(laid.averaged.shape))
    return count if count <= allowed else math.inf


class _Passes:
    def __init__(self, laid: Tabulated) -> None:
        self.laid, self.task, self.steps = laid, laid.task, 0
        self._size = like(laid.bounds.scales[:, None, None], laid.averaged)
        self._last: tuple[tuple[Array, Array], Array] = ((None, None), None)

    def run(self, refinement: int) -> Array:
        """Each step takes the coefficients of its middle, so it reads the same backward."""
        laid, problem = self.laid, self.task.problem
        u, self.steps = laid.averaged, 0
        frames: list[Array] = []
        for each in laid.stretches:
            for a, b in each:
                count = (
                    1
                    if problem.steady
                    else refinement * laid.fewest_steps(a, b, changing_only=True)
                )
                for before, after in pairwise(np.linspace(a, b, count + 1).tolist()):
                    u = self._step(u, before, after, refinement)
            frames.append(laid.mesh.crop(u if each or frames else laid.start))
        laid.check_finite(frames[-1])
        return namespace(u).stack(frames)

    def _step(self, u: Array, before: float, after: float, refinement: int) -> Array:
        laid, middle = self.laid, (before + after) / 2
        rates = laid.sampler.drift(middle), laid.diffusivity(middle)
        if any(new is not old for new, old in zip(rates, self._last[0], strict=True)):
            self._last = rates, (differences(laid.mesh, *rates), spectrum(laid.mesh, *rates))
        rtol = (
            min(self.task.request.rtol or 1.0, 1e-6) * (after - before) / self.task.problem.duration
        )
        operator, extent = self._last[1]
        step = Exponential(operator, extent, after - before, 0.1 * rtol, u.itemsize)
        passes = 1 if self.task.problem.steady else max(3, refinement.bit_length())
        earlier, length = refinement.bit_length() - 1, (after - before) / step.parts

        def report(part: int, done: float) -> None:
            s = before + (part + done) * length
            self.task.report((earlier + s / self.task.problem.duration) / passes)

        for part in range(step.parts):
            u = step.part(u, self._size, partial(report, part))
            self.steps += 1
            laid.check_finite(to_numpy(u))
            u = laid.bounds.limit(u) if laid.rings else u
        return u
