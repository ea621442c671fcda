"""Solves with one of the explicit schemes, in steps that its stability allows."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from ..arrays import Array, namespace, to_numpy
from ..schemes.base import Scheme
from ..solution import accuracy
from ..solution.bounds import Bounds
from ..stepping.control import StepControl
from ..stepping.refinement import Passes, Tolerance, refined
from ..stepping.stepper import TimeStepper
from ..stepping.walls import with_images
from .base import Engine, Outcome, Task
from .meshed import Meshed

_PASSES = Passes(2, 9)  # solves in search of rtol, each with twice the steps of the last
_OVERFLOWED = (
    "The unstable solution overflowed, so some values are not finite. Keep earlier snapshots with "
    "times=, or shorten end_time."
)


class Stepped(Engine):
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme

    def solve(self, task: Task) -> Outcome:
        scheme = self.scheme
        meshed = Meshed(task, scheme.buffer_cells)
        bounds = Bounds(meshed.start, meshed.mesh, between_cells=scheme.limited)
        if task.problem.steady and not scheme.monotone:
            meshed.mesh = with_images(meshed.mesh, meshed.sampler.rates(0.0), scheme)
        outcome, control = self._run(meshed, bounds, 1)
        if task.request.rtol is None or control.forced:
            return outcome

        def frames(fineness: int) -> Array:
            nonlocal outcome
            if fineness > 1:
                outcome, _ = self._run(meshed, bounds, fineness)
            return outcome.frames

        known = to_numpy(meshed.mesh.crop(meshed.start))
        travel = meshed.sampler.rates(0.0).speed * task.problem.duration
        tolerance = Tolerance(task.request.rtol, True, known, (0.1 + min(travel, 20)) / 1200)
        with np.errstate(over="ignore", invalid="ignore"):  # an unstable scheme has its warning
            result = refined(frames, tolerance, _PASSES, extrapolate=False)
        return replace(outcome, notes=outcome.notes + result.notes, error=result.error)

    def _run(self, meshed: Meshed, bounds: Bounds, fineness: int) -> tuple[Outcome, StepControl]:
        scheme, task, mesh, sampler = self.scheme, meshed.task, meshed.mesh, meshed.sampler
        control = StepControl(scheme, mesh, len(meshed.start), task.problem, task.request, fineness)
        integrals, frames = accuracy.RateIntegrals(mesh, task.grid.shape, control.duration), []
        backend = meshed.backend(bounds.scales, scheme.stencil_radius, scheme.values_per_thread)
        with closing(backend):
            stepper = TimeStepper(backend, sampler, control, bounds, task.report)
            for stop in task.stops.tolist():
                for s in stepper.advance(stop, meshed.edges):
                    integrals.extend(s, stepper.rates)
                frames.append(meshed.frame(backend))
        answer = to_numpy(frames[-1])
        notes = [*meshed.notes, *stepper.diffusion.notes.values()]
        if stepper.instability:
            notes += [stepper.instability] + [_OVERFLOWED] * (not np.isfinite(answer).all())
        else:
            meshed.check_finite(answer)
            smearing = accuracy.smearing_note(answer, integrals, scheme)
            start = to_numpy(mesh.crop(meshed.start))
            notes += smearing or accuracy.erasure_note(start, integrals, scheme)
            notes += accuracy.ringing_note(stepper.excess, scheme)
        outcome = Outcome(
            namespace(task.template).stack(frames),
            *sampler.in_user_units(stepper.rates),
            scheme=scheme.name,
            order=scheme.order,
            steps=control.taken,
            notes=notes,
            split=stepper.has_split,
        )
        return outcome, control
