"""Solves with one of the explicit schemes, in steps that its stability allows."""

from contextlib import closing
from copy import copy
from dataclasses import replace

import numpy as np

from ..arrays import Array, namespace, to_numpy
from ..grid.cells import filled
from ..schemes.base import Scheme
from ..solution import accuracy
from ..solution.bounds import Bounds
from ..stepping.control import StepControl
from ..stepping.differences import sigma_jumps
from ..stepping.refinement import Passes, Tolerance, refined
from ..stepping.splitting import total_stiffness
from ..stepping.stepper import TimeStepper
from ..stepping.walls import with_images
from .base import Engine, Outcome, Task
from .meshed import Meshed

_PASSES = Passes(2, 9)  # solves in search of rtol, each with twice the steps of the last
_NEGATIVE = 1e-3  # of a density's peak
_OVERFLOWED = (
    "The unstable solution overflowed, so some values are not finite. Keep earlier snapshots with "
    "times=, or shorten end_time."
)


class Stepped(Engine):
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme

    def solve(self, task: Task) -> Outcome:
        meshed, bounds = self._laid(task)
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

    def _laid(self, task: Task) -> tuple[Meshed, Bounds]:
        scheme = self.scheme
        meshed = Meshed(task, scheme.buffer_cells)
        bounds = Bounds(meshed.start, meshed.mesh, between_cells=scheme.limited)
        if task.problem.steady and not scheme.monotone:
            meshed.mesh = with_images(meshed.mesh, meshed.sampler.rates(0.0), scheme)
        return meshed, bounds

    def _run(self, meshed: Meshed, bounds: Bounds, fineness: int) -> tuple[Outcome, StepControl]:
        scheme, task, mesh, sampler = self.scheme, meshed.task, meshed.mesh, meshed.sampler
        fields, total = len(meshed.start), total_stiffness(sampler, meshed.edges)
        control = StepControl(scheme, mesh, fields, task.problem, task.request, fineness, total)
        integrals, frames = accuracy.RateIntegrals(mesh, task.grid.shape, control.duration), []
        backend = meshed.backend(bounds.scales, scheme.stencil_radius, scheme.values_per_thread)
        with closing(backend):
            stepper = TimeStepper(backend, sampler, control, bounds, task.report)
            for stop in task.stops.tolist():
                for s in stepper.advance(stop, meshed.edges):
                    integrals.extend(s, stepper.rates)
                frames.append(meshed.frame(backend))
        notes = self._notes(meshed, frames[-1], integrals, stepper.instability, stepper.excess)
        outcome = Outcome(
            namespace(task.template).stack(frames),
            *sampler.in_user_units(stepper.rates),
            scheme=scheme.name,
            order=scheme.order,
            steps=control.taken,
            notes=[*meshed.notes, *stepper.diffusion.notes.values(), *notes],
            split=stepper.has_split,
        )
        return outcome, control

    def _notes(
        self, meshed: Meshed, last: Array, integrals: accuracy.RateIntegrals,
        instability: str | None, excess: float,
    ) -> list[str]:  # fmt: skip
        """What the scheme did to the answer."""
        answer, start = (
            filled(to_numpy(each), meshed.task.grid)
            for each in (last, meshed.mesh.crop(meshed.start))
        )
        if instability:
            return [instability] + [_OVERFLOWED] * (not np.isfinite(answer).all())
        meshed.check_finite(answer)
        smearing = accuracy.smearing_note(answer, integrals, self.scheme)
        smearing = smearing or accuracy.erasure_note(start, integrals, self.scheme)
        smearing = smearing or accuracy.smearing_note(answer, _quiet_side(integrals), self.scheme)
        if meshed.task.problem.conservative and excess > _NEGATIVE and answer.min() < 0:
            return [
                *smearing,
                f"The {self.scheme.name} scheme takes the density below zero here, to "
                f'{answer.min():.2g}. Use a finer grid, or scheme="weno5".',
            ]
        return smearing + accuracy.ringing_note(excess, self.scheme)


def _quiet_side(integrals: accuracy.RateIntegrals) -> accuracy.RateIntegrals:
    """Only where σ has jumped down, if it does. The noisy side would hide the smearing there."""
    x, y = diffusion = integrals.diffusion
    jumps = sigma_jumps(x, False).any() or sigma_jumps(y.T, False).any()
    kept, quiet = copy(integrals), jumps & (diffusion > 0) & (diffusion < diffusion.max() / 10)
    kept.displacement, kept.diffusion = quiet * integrals.displacement, quiet * diffusion
    return kept
