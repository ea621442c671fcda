"""Solves with one of the explicit schemes, in steps that its stability allows."""

from contextlib import closing

from ..arrays import namespace, to_numpy
from ..schemes.base import Scheme
from ..solution import accuracy
from ..solution.bounds import Bounds
from ..stepping.control import StepControl
from ..stepping.stepper import TimeStepper
from .base import Engine, Outcome, Task
from .meshed import Meshed


class Stepped(Engine):
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme

    def solve(self, task: Task) -> Outcome:
        scheme, duration = self.scheme, task.problem.duration
        meshed = Meshed(task, scheme.buffer_cells)
        mesh, sampler = meshed.mesh, meshed.sampler
        bounds = Bounds(meshed.start, mesh, between_cells=scheme.limited)
        control = StepControl(scheme, mesh, len(meshed.start), duration, task.request)
        integrals, frames = accuracy.RateIntegrals(mesh, task.grid.shape, duration), []
        backend = meshed.backend(bounds.scales, scheme.stencil_radius, scheme.values_per_thread)
        with closing(backend):
            stepper = TimeStepper(backend, sampler, control, bounds, task.report)
            for stop in task.stops.tolist():
                for s in stepper.advance(stop, meshed.edges):
                    integrals.extend(s, stepper.rates)
                frames.append(meshed.frame(backend))
        meshed.check_finite(answer := to_numpy(frames[-1]))
        notes = [*meshed.notes, *stepper.diffusion.notes.values()]
        smearing = accuracy.smearing_note(answer, integrals, scheme)
        start = to_numpy(mesh.crop(meshed.start))
        notes += smearing or accuracy.erasure_note(start, integrals, scheme)
        notes += accuracy.ringing_note(stepper.excess, scheme)
        return Outcome(
            namespace(task.template).stack(frames),
            *sampler.in_user_units(stepper.rates),
            scheme=scheme.name,
            order=scheme.order,
            steps=control.taken,
            notes=notes,
            split=stepper.has_split,
        )
