"""Moves paths from s = duration down to 0, by a splitting of weak order 2."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.walls import meet_walls

INSET = 1e-8  # of the duration: a step looks this far inside its ends, where a jump may lie
_CHECK_EVERY = 16  # steps; a check waits for the device


@dataclass(frozen=True)
class Noise:
    """Draws on the template's device, in single precision, which is plenty and quicker."""

    template: Tensor
    generator: torch.Generator | None

    def normal(self, *shape: int) -> Tensor:
        return self._empty(shape).normal_(generator=self.generator).to(self.template)

    def uniform(self, *shape: int) -> Tensor:
        return self._empty(shape).uniform_(generator=self.generator).to(self.template)

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        return self.template.new_empty(shape, dtype=torch.float32)


class Walker:
    """A batch of paths, at (2, n) `place`."""

    strict = True  # whether undefined coefficients and runaway paths are errors

    def __init__(self, medium: Medium, noise: Noise, place: Tensor) -> None:
        self.medium, self.noise, self.place, self.problem = medium, noise, place, medium.problem
        self.held = torch.full_like(place[0], torch.nan)
        self.lowest, self.highest = place.amin(1), place.amax(1)
        self._drifted = self.problem.duration
        self._units = torch.eye(2).to(place)[:, :, None]
        # Two half drifts merge into one, unless the place between them is needed.
        smooth = bool(self.problem.time_samples) or not self.problem.velocity.depends_on_time
        self._merges = smooth and not medium.walls

    def step(self, start: float, end: float, normal: Tensor | None) -> None:
        """`normal` is the step's Brownian increment over √dt, or None without noise."""
        before, middle = self.place, (start + end) / 2
        self._drift_to(middle)
        deviation = self._diffuse(middle, start - end, normal)
        if end == 0 or not self._merges:
            self._drift_to(end)
        if walls := self.medium.walls:
            chance = self.noise.uniform(len(walls), before.shape[1])
            self.place, self.held = meet_walls(
                self.medium, before, self.place, deviation, chance, self.held
            )
        if any(each.arrays or each.measured for each in self.problem.coefficients):
            self.lowest = self.lowest.minimum(self.place.amin(1))
            self.highest = self.highest.maximum(self.place.amax(1))

    def values(self) -> Tensor:
        """What each path ends on, as (fields, n)."""
        ends = self.medium.sample(self.problem.start, self.place, 0.0, self.strict)
        return torch.where(self.held.isnan(), ends, self.held)

    def refuse_runaways(self, s: float) -> None:
        if not float(self.place.abs().max()) < 1e150:
            raise FloatingPointError(
                f"Paths ran off to infinity, or met an undefined coefficient, by "
                f"t={self.problem.time(s):g}. Bound the velocity and sigma, or shorten end_time."
            )

    def _drift_to(self, end: float) -> None:
        start, self._drifted = self._drifted, end
        if self.problem.velocity.is_constant:
            velocity = self._velocity(self.place, start)
            self.place = self.place.add(velocity, alpha=self.problem.sign * (start - end))
        else:
            self._follow_flow(start, end)

    def _follow_flow(self, start: float, end: float) -> None:
        """A step of RK4, in fused operations: it is most of the work."""
        inset = min(INSET * self.problem.duration, (start - end) / 2)
        dt, start, end = self.problem.sign * (start - end), start - inset, end + inset
        place, middle = self.place, (start + end) / 2
        k1 = self._velocity(place, start)
        k2 = self._velocity(place.add(k1, alpha=dt / 2), middle)
        k3 = self._velocity(place.add(k2, alpha=dt / 2), middle)
        k4 = self._velocity(place.add(k3, alpha=dt), end)
        self.place = place.add((k1 + k4).add_(k2, alpha=2).add_(k3, alpha=2), alpha=dt / 6)

    def _velocity(self, place: Tensor, s: float) -> Tensor:
        return self.medium.sample(self.problem.velocity, place, s, self.strict)

    def _diffuse(self, s: float, dt: float, normal: Tensor | None) -> Tensor:
        """Platen's explicit scheme of weak order 2. Returns the noise's deviation."""
        if normal is None:
            return torch.zeros_like(self.place)
        sigma, root, place = self.problem.sigma, math.sqrt(dt), self.place
        here = self.medium.sample(sigma, place, s, self.strict)
        deviation = root * here
        self.place = place.addcmul(deviation, normal)
        if sigma.is_constant:
            return deviation
        area = (self.noise.uniform(place.shape[1]) - 0.5).sign()  # stands in for the Lévy area
        for axis, unit in enumerate(self._units):
            ahead, behind = (
                self.medium.sample(sigma, place.addcmul(unit, deviation, value=way), s, self.strict)
                for way in (1, -1)
            )
            product = normal * normal[axis]
            product[axis] -= 1
            product[1 - axis] += area if axis else -area
            self.place.addcmul_((ahead + behind).sub_(here, alpha=2), normal, value=root / 4)
            self.place.addcmul_(ahead - behind, product, value=root / 4)
        return deviation


@dataclass(frozen=True)
class Shadowing:
    times: np.ndarray  # some of the leader's
    share: float  # of the leader's paths
    jolts: bool  # whether F jumps
    halves: bool = True  # False if the shadow must move just as a walker would


class Shadow(Walker):
    """Follows another walker's noise in longer steps, so that the two ends show the bias.

    Long steps may go astray where short ones do not, which is no fault of the equation.
    """

    strict = False

    def __init__(self, leader: Walker, shadowing: Shadowing, points: int, paths: int) -> None:
        """Follows the leader's first `paths` from each of its `points`."""
        super().__init__(leader.medium, leader.noise, leader.place[:, : points * paths])
        self._shadowing, self._stops = shadowing, set(shadowing.times.tolist())
        self._since, self._increment = self.problem.duration, torch.zeros_like(self.place)
        self._ways = self.medium.tensor(np.resize([1.0, -1.0], paths).repeat(points))

    def follow(self, start: float, end: float, normal: Tensor | None) -> None:
        if normal is not None:
            self._increment.add_(normal[:, : self.place.shape[1]], alpha=math.sqrt(start - end))
        if end in self._stops:
            whole = None if normal is None else self._increment / math.sqrt(self._since - end)
            self.step(self._since, end, whole)
            self._since = end
            self._increment.zero_()

    def _follow_flow(self, start: float, end: float) -> None:
        if not self._shadowing.jolts:
            # In halves, RK4's error grows as the splitting's does: 16-fold at 4 times the step.
            halves = self._shadowing.halves and self._merges
            for leg in pairwise((start, (start + end) / 2, end) if halves else (start, end)):
                super()._follow_flow(*leg)
            return
        # Across a jump in F, long and short steps can err alike. A push of the size of that error,
        # one way for some paths and the other way for the rest, shows what it does to the value.
        middle, before = (start + end) / 2, self.place
        super()._follow_flow(start, end)
        first, between, last = (
            self._velocity(place, middle)
            for place in (before, (before + self.place) / 2, self.place)
        )
        bend = (first + last - 2 * between).abs()
        self.place = self.place.addcmul(bend, self._ways, value=(start - end) / 12)


@torch.no_grad()
def walk(
    walker: Walker, times: np.ndarray, shadow: Shadow | None = None, record: int = 0
) -> list[Tensor]:
    """Steps through the falling `times`. Returns the places at every `record`-th, if asked."""
    visits = [walker.place] if record else []
    for done, (start, end) in enumerate(pairwise(times.tolist()), start=1):
        normal = walker.noise.normal(*walker.place.shape) if walker.medium.noisy else None
        walker.step(start, end, normal)
        if shadow:
            shadow.follow(start, end, normal)
        if record and done % record == 0:
            visits.append(walker.place)
        if walker.strict and (done % _CHECK_EVERY == 0 or end == 0):
            walker.refuse_runaways(end)
    return visits
