"""Long steps along paths on the mesh, halved until the answer stops changing."""

import math
from contextlib import closing
from dataclasses import replace

from ..arrays import Array, namespace, needs_gradient
from ..limits import MAX_STEPS, MAX_WORK
from ..stepping.differences import UPWIND
from ..stepping.diffusion import SHARP, SymmetricDiffusion
from ..stepping.long_steps import LongStepper
from ..stepping.refinement import Passes, refined
from . import unsplit
from .base import Engine, Outcome, Task, UnsuitedError
from .tabulated import Tabulated, tabulated

_VALUES_PER_THREAD = 15_000
_TERMS_PER_STEP = 4  # of the unsplit engine, that take as long as one step here
_TOO_SHARP = (
    "sigma is so sharp that long steps may be wrong near its jumps. Smooth sigma, or lower it."
)


class SemiLagrangian(Engine):
    """If it `defers`, it gives up wherever the unsplit engine would be quicker, or more right."""

    name, order = "semi-lagrangian", 4
    dissipation = (
        UPWIND.dissipation
    )  # each interpolation smears as this does over a fifth of a cell
    smearing_remedy = "Use a finer grid."

    def __init__(self, defers: bool = False) -> None:
        self.defers = defers

    def solve(self, task: Task) -> Outcome:
        laid = tabulated(task)
        if self.defers and laid.rings and needs_gradient(laid.start):
            raise UnsuitedError(
                "Its limiter would cut cells beside a jump off from their gradients."
            )
        with closing(laid.backend(laid.bounds.scales, 1, _VALUES_PER_THREAD)) as backend:
            uniform = task.problem.sigma.is_constant
            diffusion = SymmetricDiffusion(
                backend, laid.mesh, task.template, uniform, laid.has_barriers
            )
            rival = unsplit.terms(laid) / _TERMS_PER_STEP if self.defers else math.inf
            steepness = (
                0.0
                if uniform
                else max(diffusion.steepness(laid.sampler.diffusivity(s)) for s in laid.moments)
            )
            sharp = steepness * task.problem.duration > SHARP * max(32, max(task.grid.shape) / 2)
            if sharp and rival < math.inf:
                raise UnsuitedError("sigma jumps.")
            stepper = LongStepper(
                backend, laid.sampler, laid.diffusivity, diffusion, laid.bounds.scales, task.shared
            )
            passes = _Passes(laid, stepper, 0.0 if sharp else steepness)
            # The unsplit engine rings at a jump that diffusion does not blur.
            rival = math.inf if laid.rings else rival
            # The interpolations differ between passes by about this share of the sixth differences.
            noise = min(1e-4 + 0.04 * min(laid.travel / 3, 1) + laid.travel / 1200, 0.15)
            result = refined(passes.run, laid.tolerance(256, noise), passes.within(rival), True)
        if not result.converged and rival < math.inf:
            raise UnsuitedError("Long steps converge slowly.")
        notes = [*result.notes, *diffusion.notes.values(), *[_TOO_SHARP] * sharp]
        return laid.outcome(self, replace(result, notes=notes), passes.steps, passes.steps / 5)


class _Passes:
    def __init__(self, laid: Tabulated, stepper: LongStepper, steepness: float) -> None:
        self.laid, self.stepper, self.steps, self._taken = laid, stepper, 0, 0
        self._counts = {
            (a, b): max(laid.fewest_steps(a, b), math.ceil((b - a) * steepness / 2))
            for each in laid.stretches
            for a, b in each
        }
        self._fewest = sum(self._counts.values())
        self._allowed = min(MAX_STEPS, MAX_WORK // math.prod(laid.averaged.shape))
        if not max(8 * self._fewest, laid.travel) <= self._allowed:
            raise UnsuitedError("The flow is too fast for the limit on steps.")

    def within(self, rival: float) -> Passes:
        """`rival` is how many steps' time another way would take."""
        laid = self.laid
        most = max(128, 8 * self._fewest, laid.travel) * (16 if laid.task.request.rtol else 1)
        if rival < math.inf:
            if 3 * self._fewest > max(rival, 16):
                raise UnsuitedError("Long steps would not be long.")
            most = max(4 * self._fewest, rival / 2)
        count = round(math.log2(min(most, self._allowed / 2) / self._fewest)) + 1
        return Passes(3 if laid.needs_gradient else 2, count, hasty=rival < math.inf)

    def run(self, refinement: int) -> Array:
        laid, backend = self.laid, self.stepper.backend
        backend.write(laid.averaged)
        frames: list[Array] = []
        for each in laid.stretches:
            for a, b in each:
                for _ in self.stepper.steps(a, b, self._counts[a, b] * refinement, refinement):
                    self._taken += 1
                    laid.task.report(self._taken / (self._fewest * (2 * max(refinement, 4) - 1)))
            frames.append(laid.frame(backend) if each or frames else laid.mesh.crop(laid.start))
        self.steps = self._fewest * refinement
        laid.check_finite(frames[-1])
        return namespace(frames[-1]).stack(frames)
