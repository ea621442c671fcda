"""Moves paths from s = duration down to 0, by a splitting of weak order 2."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration.path_solver.accounts import open_account
from pde_nn.integration.path_solver.medium import INSET, Medium
from pde_nn.integration.path_solver.walls import Step
from pde_nn.solvers import to_numpy

_FASTEST = 1e12  # windows in the whole duration, so that an escaping path stays finite for a step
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

    def __init__(
        self, medium: Medium, noise: Noise, place: Tensor, jolts: Tensor | None = None
    ) -> None:
        self.medium, self.noise, self.place, self.problem = medium, noise, place, medium.problem
        self.account = open_account(medium, place, self.strict, jolts)
        self.lowest, self.highest = place.amin(1), place.amax(1)
        self._drifted = self.problem.duration
        self._units = torch.eye(2).to(place)[:, :, None]
        # Two half drifts merge into one, unless the place between them is needed.
        smooth = bool(self.problem.time_samples) or not self.problem.velocity.depends_on_time
        self._merges = smooth and not (medium.walls or medium.weighted)

    def step(self, start: float, end: float, normal: Tensor | None) -> None:
        """`normal` is the step's Brownian increment over √dt, or None without noise."""
        before, middle = self.place, (start + end) / 2
        self._drift_to(middle)
        deviation = self._diffuse(middle, start - end, normal)
        if end == 0 or not self._merges:
            self._drift_to(end)
        if self.medium.walls or self.medium.weighted:
            chance = self.noise.uniform(len(self.medium.walls), before.shape[1])
            self.place = self.account.settle(
                Step(before, self.place, deviation, chance, start, end)
            )
        if self.medium.coast or any(c.arrays or c.measured for c in self.problem.coefficients):
            self.lowest = self.lowest.minimum(self.place.amin(1))
            self.highest = self.highest.maximum(self.place.amax(1))

    def values(self) -> Tensor:
        """What each path is worth, as (fields, n)."""
        return self.account.worth(self.ends())

    def ends(self) -> Tensor:
        return self.medium.sample(self.problem.start, self.place, 0.0, self.strict)

    def found_land(self) -> bool:
        """Whether paths went past the chart of obstacles, to where it was wrong. It is mended."""
        coast = self.medium.coast
        return bool(coast and coast.cover(to_numpy(torch.stack([self.lowest, self.highest], 1))))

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
        velocity = self.medium.sample(self.problem.velocity, place, s, self.strict)
        if not self.problem.conservative:
            return velocity
        fastest = _FASTEST * self.medium.extent / self.problem.duration
        return velocity.clamp(-fastest, fastest)

    def _diffuse(self, s: float, dt: float, normal: Tensor | None) -> Tensor:
        """Platen's explicit scheme of weak order 2. Returns the noise's deviation."""
        if normal is None:
            return torch.zeros_like(self.place)
        sigma, root, place = self.medium.sigma, math.sqrt(dt), self.place
        here = self.medium.sample(sigma, place, s, self.strict)
        scaled = root * here
        deviation = scaled if len(here) == 2 else scaled[::2].hypot(scaled[1::2])
        self.place = _pushed(place, scaled, normal)
        if sigma.is_constant:
            return deviation
        area = (self.noise.uniform(place.shape[1]) - 0.5).sign()  # stands in for the Lévy area
        for axis, unit in enumerate(self._units[: self.medium.ndim]):
            ahead, behind = (
                self.medium.sample(sigma, _pushed(place, scaled, unit, way), s, self.strict)
                for way in (1, -1)
            )
            product = normal * normal[axis]
            product[axis] -= 1
            product[1 - axis] += area if axis else -area
            bend = (ahead + behind).sub_(here, alpha=2)
            _pushed(self.place, bend, normal, root / 4, out=self.place)
            _pushed(self.place, ahead - behind, product, root / 4, out=self.place)
        return deviation


def _pushed(
    place: Tensor, sigma: Tensor, noise: Tensor, scale: float = 1, out: Tensor | None = None
) -> Tensor:
    """place + scale × G noise, where `sigma` holds G's diagonal, or its four entries by rows."""
    if len(sigma) == 2:
        return torch.addcmul(place, sigma, noise, value=scale, out=out)
    first = place.addcmul(sigma[::2], noise[0], value=scale)
    return torch.addcmul(first, sigma[1::2], noise[1], value=scale, out=out)


@dataclass(frozen=True)
class Shadowing:
    times: np.ndarray  # some of the leader's
    share: float  # of the leader's paths
    jolts: bool  # whether F, the source or the decay jumps
    halves: bool = True  # False if the shadow must move just as a walker would


class Shadow(Walker):
    """Follows another walker's noise in longer steps, so that the two ends show the bias.

    Long steps may go astray where short ones do not, which is no fault of the equation.
    """

    strict = False

    def __init__(self, leader: Walker, shadowing: Shadowing, points: int, paths: int) -> None:
        """Follows the leader's first `paths` from each of its `points`."""
        self._ways = leader.medium.tensor(np.resize([1.0, -1.0], paths).repeat(points))
        jolts = self._ways if shadowing.jolts else None
        super().__init__(leader.medium, leader.noise, leader.place[:, : points * paths], jolts)
        self._shadowing, self._stops = shadowing, set(shadowing.times.tolist())
        self._since, self._increment = self.problem.duration, torch.zeros_like(self.place)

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
