"""Paths from s = duration down to 0, by Strang's splitting of flow and noise: weak order 2."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import FAR, Medium
from pde_nn.integration.path_solver.motion import carried, scattered
from pde_nn.integration.path_solver.walls import Step, reflected
from pde_nn.integration.path_solver.weights import Rates, Weights, rates_at

_INSET = 1e-9  # of the duration: a step looks this far inside its ends, where a jump may lie
_ESCAPE = 1e6  # times the scale of the motion at the start, past which a path does not return


class Paths:
    """A batch at (axis, n) `place`. Unless it is `strict`, what is undefined passes as NaN."""

    def __init__(self, medium: Medium, place: Tensor, strict: bool) -> None:
        self.medium, self.problem, self.strict = medium, medium.problem, strict
        self.starts = self.place = self.lowest = self.highest = place
        self.weights, self._axes = Weights(medium, place, strict), list(range(medium.ndim))
        self._rates: Rates | None = None
        problem, self._carried_to = medium.problem, medium.problem.duration
        # Two half steps of the flow merge into one, unless the place between them is needed.
        smooth = problem.time_samples or not problem.velocity.depends_on_time
        self._merges = medium.noisy and smooth and not (medium.walls or medium.weighted)
        # Run backward, a flow that confines mass as −x³ does throws paths to infinity.
        self._horizon = None
        if problem.conservative and not problem.velocity.is_constant:
            s = problem.duration
            speed = medium.sample(problem.velocity, place, s, False).abs().amax()
            spread = medium.sigma(place, s, False).abs().amax() * math.sqrt(s)
            scale = place.abs().amax() + speed * s + spread
            self._horizon = _ESCAPE * scale.where(scale > 0, 1.0)

    def step(self, start: float, end: float, increment: Tensor) -> None:
        medium, before, middle = self.medium, self.place, (start + end) / 2
        deviation = increment
        if medium.noisy:
            self._carry_to(middle)
            moved = scattered(medium, self.place, middle, start - end, increment, self.strict)
            self.place, deviation = moved
        if end == 0 or not self._merges:
            self._carry_to(end)
        if medium.walls or medium.weighted:
            self._settle(Step(before, self.place, deviation, start, end))
        self.lowest, self.highest = (
            self.lowest.minimum(self.place),
            self.highest.maximum(self.place),
        )

    def ends(self) -> Tensor:
        """The known values where the paths are, as (fields, n)."""
        return self.medium.sample(self.problem.start, self.place, 0.0, strict=False)

    def worth(self, ends: Tensor) -> Tensor:
        weight = self.weights.weight
        return self.weights.gained + (weight * ends).masked_fill((weight == 0) | (ends == 0), 0)

    def _inside(self, start: float, end: float) -> tuple[float, float]:
        inset = min(_INSET * self.problem.duration, (start - end) / 4)
        return start - inset, end + inset

    def _carry_to(self, end: float) -> None:
        start, self._carried_to = self._carried_to, end
        dt = self.problem.sign * (start - end)
        if self.problem.velocity.is_constant:
            self.place = self.place.add(self._velocity(self.place, end), alpha=dt)
        else:
            self.place = carried(self._velocity, self.place, *self._inside(start, end), dt)

    def _velocity(self, place: Tensor, s: float) -> Tensor:
        velocity = self.medium.sample(self.problem.velocity, place, s, self.strict)
        if self._horizon is None:
            return velocity
        fastest = _ESCAPE * self._horizon / self.problem.duration  # keeps an escaping path finite
        return velocity.clamp(-fastest, fastest)

    def _settle(self, step: Step) -> None:
        """Applies walls and weights to a step that was taken without them."""
        medium, dt, rates = self.medium, step.start - step.end, None
        start, end = self._inside(step.start, step.end)
        if medium.weighted:
            # A coefficient may jump in time just where two steps meet.
            known = self.problem.steady and self._rates
            first = known or rates_at(medium, step.before, start, dt, self.strict)
            if first.drift is not None:
                step = self._without_escapes(step._replace(after=step.after + dt * first.drift))
        self._axes.reverse()  # none goes first every time
        self.place, contacts = (
            reflected(medium, step, self._axes) if medium.walls else (step.after, [])
        )
        if medium.weighted:
            self._rates = rates_at(medium, self.place, end, dt, self.strict)
            rates = first, self._rates
        self.weights.enter(step._replace(start=start, end=end), dt, contacts, rates)

    def _without_escapes(self, step: Step) -> Step:
        """A path that has gone far off, to where there is no mass, brings none back."""
        if self._horizon is None:
            return step
        gone = step.after.abs().amax(0) > self._horizon
        if not len(self.medium.picked(gone)):
            return step
        for each in filter(None, (self.problem.start, self.problem.source)):
            there, here = (
                self.medium.sample(each, place, step.end, False).abs().amax(0)
                for place in (step.after, self.starts)
            )
            gone &= ~(there > 1e-12 * here)
        self.weights.weight = self.weights.weight.masked_fill(gone, 0)
        before, after = (self.starts.where(gone, place) for place in (step.before, step.after))
        return step._replace(before=before, after=after)


def walk(batches: Sequence[Paths], levels: Sequence[np.ndarray]) -> Iterator[float]:
    """Takes each batch through its own falling times, all along the same Brownian paths.

    The first level's times hold all the others'. Yields each of them as it is reached.
    """
    medium, place = batches[0].medium, batches[0].place
    stops = [dict(zip(times[1:].tolist(), times.tolist(), strict=False)) for times in levels]
    motion = torch.zeros_like(place)
    left_at = [motion] * len(batches)
    for start, end in pairwise(levels[0].tolist()):
        if medium.noisy:
            motion = motion.add(medium.normal(*place.shape), alpha=math.sqrt(start - end))
        for level, batch in enumerate(batches):
            if end in stops[level]:
                batch.step(stops[level][end], end, motion - left_at[level])
                left_at[level] = motion
        yield end


def refuse_runaways(paths: Paths, s: float) -> None:
    if not float(paths.place.abs().max()) < FAR:
        raise FloatingPointError(
            "Paths ran off to infinity, or met an undefined coefficient, by "
            f"t={paths.problem.time(s):g}. Bound the velocity and sigma, or shorten end_time."
        )
