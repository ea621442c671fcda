"""Every term together on the mesh. A steady equation takes one exact step.

It serves any equation, and is the choice where taking drift and diffusion in turn goes wrong: where
the flow crosses a jump in σ or a held edge.
"""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from ..arrays import Array, like, namespace, to_numpy
from ..equation.tables import Coefficients
from ..limits import MAX_STEPS, MAX_WORK
from ..stepping.differences import UPWIND, Differences, Generator, spectrum
from ..stepping.exponential import FORCING_TIMES, Exponential, polynomial_through
from ..stepping.refinement import Passes, Refined, refined
from .base import Engine, Outcome, Task, UnsuitedError
from .tabulated import Tabulated, tabulated

_VANISHED = 750  # e to the minus this underflows
_PASSES = Passes(2, 8)


class Unsplit(Engine):
    name, order = "unsplit", 5
    general = True
    dissipation = UPWIND.dissipation
    smearing_remedy = "Use a finer grid."

    def solve(self, task: Task) -> Outcome:
        laid = tabulated(task)
        if not math.isfinite(terms(laid)):
            raise UnsuitedError(
                "The flow is so fast, or sigma so large, that the steps would be past the limit. "
                "Use fewer cells or a shorter end_time, or steady_state for the long run."
            )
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
        free = like(~tables.blocked, laid.start)
        spectra = [
            spectrum(laid.mesh, free * tables.drift(s), free * tables.diffusivity(s))
            for s in laid.moments
        ]
        stretches = [b - a for each in laid.stretches for a, b in each]
        each = problem.duration / len(stretches)
        count = len(stretches) * float(np.mean([one.terms(each) for one in spectra]))
    count *= 1 if problem.steady else 5
    allowed = min(
        10 * MAX_STEPS if problem.extras else MAX_STEPS,
        MAX_WORK / 10 / math.prod(laid.averaged.shape),
    )
    return count if count <= allowed else math.inf


class _Passes:
    def __init__(self, laid: Tabulated) -> None:
        self.laid, self.task, self.steps = laid, laid.task, 0
        self.problem = problem = laid.task.problem
        self._differences = Differences(
            laid.mesh, laid.sampler.blocked, problem.conservative, problem.ndim or 2
        )
        self._last: tuple[Coefficients, Generator] | None = None
        self._forcings = [each for each in (problem.source, *problem.held.values()) if each]

    def run(self, refinement: int) -> Array:
        """Each step takes the operator of its middle, so it reads the same backward."""
        laid, problem = self.laid, self.problem
        u, self.steps = laid.averaged, 0
        if problem.conservative and laid.rings:
            laid.allowed.growth = 0.0
        frames: list[Array] = []
        for each in laid.stretches:
            for a, b in each:
                fewest = 1 if problem.steady else laid.fewest_steps(a, b, changing_only=True)
                for before, after in pairwise(np.linspace(a, b, fewest * refinement + 1).tolist()):
                    u = self._step(u, before, after, refinement)
            frames.append(laid.mesh.crop(u if each or frames else laid.start))
        laid.check_finite(frames[-1])
        return namespace(u).stack(frames)

    def _step(self, u: Array, before: float, after: float, refinement: int) -> Array:
        laid, dt, duration = self.laid, after - before, self.problem.duration
        generator = self._generator((before + after) / 2)
        operator, forcing = generator.banded, self._forcing(generator, before, dt)
        rtol = min(self.task.request.rtol or 1.0, 1e-8 if self.problem.extras else 1e-6)
        # Parts keep fading values' relative accuracy, until nothing of them is left.
        turning = generator.spectrum.turning + 3 * min(generator.fading, _VANISHED / duration)
        reach = generator.spectrum._replace(turning=turning)
        step = Exponential(operator, reach, dt, 0.1 * rtol * dt / duration, u.itemsize)
        passes = 1 if self.problem.steady else max(3, refinement.bit_length())
        earlier, length = refinement.bit_length() - 1, dt / step.parts
        if self.problem.conservative:
            laid.allowed.growth += dt * generator.compression

        def report(part: int, done: float) -> None:
            self.task.report((earlier + (before + (part + done) * length) / duration) / passes)

        for part in range(step.parts):
            pushed = None if forcing is None else (forcing, part * length)
            size = self._size(u, forcing, min(length, 1e4 / (generator.spectrum.damping + 1e-300)))
            u = operator.unpacked(
                step.part(operator.packed(u), size, partial(report, part), pushed)
            )
            self.steps += 1
            laid.check_finite(u)
            # The limiter keeps a plain sum, which is not the mass if cells differ in size.
            if laid.rings and not (self.problem.conservative and laid.mesh.stretched):
                u = laid.limit(u)
        return u

    def _generator(self, s: float) -> Generator:
        given = self.laid.sampler.coefficients(s)._replace(diffusivity=self.laid.diffusivity(s))
        if self._last is None or any(a is not b for a, b in zip(given, self._last[0], strict=True)):
            self._last = given, self._differences(given)
            if given.decay is not None:
                self.laid.allowed.meet_decay(given.decay)
        return self._last[1]

    def _forcing(self, generator: Generator, start: float, dt: float) -> Array:
        """Its derivatives at the step's start, packed; None if there is none."""
        if not self._forcings:
            return None
        tables, allowed, rates = self.laid.sampler, self.laid.allowed, []
        changes = any(each.depends_on_time for each in self._forcings)
        for s in (start + dt * FORCING_TIMES).tolist() if changes else (start,):
            source, held = (
                tables.source(s, len(self.laid.start)),
                tables.held(s, len(self.laid.start)),
            )
            if source is not None:
                allowed.meet_source(source)
            for values in held.values():
                allowed.meet_held(values)
            rates.append(generator.banded.packed(generator.forcing(source, held)))
        return polynomial_through(rates, dt)

    def _size(self, u: Array, forcing: Array, dt: float) -> Array:
        """What the error in each field is held against."""
        if not self.problem.extras:
            return like(self.laid.bounds.scales[:, None, None], u)
        size = np.abs(to_numpy(u)).max((1, 2))
        for k, derivative in enumerate(() if forcing is None else to_numpy(forcing)):
            size = size + np.abs(derivative).max((1, 2)) * dt ** (k + 1) / math.factorial(k + 1)
        return like(np.where(size > 0, size, 1.0)[:, None, None], u)
