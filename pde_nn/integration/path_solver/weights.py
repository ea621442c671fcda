"""What each path is worth: its weight, and what it gathers from sources and sides."""

from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.reversal import further_terms
from pde_nn.integration.path_solver.sides import effect_of
from pde_nn.integration.path_solver.walls import Contact, Step

_EMPTIED = -30.0  # the logarithm of a weight that is as good as 0
_DRAINED = -8.0  # and of one that only a rare stay at another wall could make up for


class Rates(NamedTuple):
    source: Tensor
    decay: Tensor
    drift: Tensor | None  # beyond ±F


def rates_at(medium: Medium, place: Tensor, s: float, dt: float, strict: bool) -> Rates:
    source, decay = (
        medium.sample(each, place, s, strict) if each else torch.zeros_like(place[:1])
        for each in (medium.problem.source, medium.problem.decay)
    )
    if not (medium.problem.conservative or medium.problem.is_fickian):
        return Rates(source, decay[0], None)
    drift, thinning = further_terms(medium, place, s, dt)
    return Rates(source, decay[0] + thinning, drift)


class Weights:
    """A path that has stopped keeps its gains, and walks on with no weight."""

    def __init__(self, medium: Medium, place: Tensor, strict: bool) -> None:
        self.medium, self.problem, self.strict = medium, medium.problem, strict
        self.weight, self.peak = torch.ones_like(place[0]), torch.ones_like(place[0])
        self.gained = place.new_zeros(self.problem.start.count, place.shape[1])
        self._from_walls = torch.zeros_like(self.weight)
        self.drained = self._from_walls > 0  # whether reflecting walls took its weight away

    def enter(
        self, step: Step, dt: float, contacts: list[Contact], rates: tuple[Rates, Rates] | None
    ) -> None:
        """`rates` are those at the step's two ends, whose times lie just inside its length `dt`."""
        if not (rates or self.problem.on_sides):
            return
        # The share of the step after which each path stops, or 2, and the value that it stops on.
        share, held = torch.full_like(self.weight, 2), torch.zeros_like(self.gained)
        growth = torch.zeros_like(share)
        for contact in contacts:
            paths, effect = contact.paths, effect_of(self.medium, contact, step, self.strict)
            self.gained[:, paths] += (self.weight * (share > 1))[paths] * effect.gained
            emptied = effect.growth < _EMPTIED
            growth[paths] += effect.growth.masked_fill(emptied, 0)
            self._from_walls = self._from_walls.index_add(0, paths, effect.growth * effect.is_wall)
            sooner = (effect.stops | emptied) & (contact.when < share[paths])
            share[paths] = contact.when.where(sooner, share[paths])
            held[:, paths] = effect.held.where(sooner, held[:, paths])
        self.drained |= (self._from_walls < _DRAINED) & (self.weight > 0)
        if rates:
            self._accrue(*rates, dt, share.clamp(max=1), growth)
        if contacts:
            self.gained += self.weight * held
            self.weight = self.weight.masked_fill(share <= 1, 0)

    def _accrue(self, first: Rates, last: Rates, dt: float, share: Tensor, growth: Tensor) -> None:
        """Exact for a steady decay and a source that changes evenly, however long the step."""
        loss = dt * share * first.decay.lerp(last.decay, share / 2) - growth
        loss = loss.clamp(min=-80).masked_fill(self.weight == 0, 0)  # so that none turns NaN
        kept = (-loss).exp()
        if self.problem.source:
            mean = torch.where(loss == 0, 1.0, -(-loss).expm1() / loss)
            series = 1 / 2 - loss / 3 + loss**2 / 8
            late = torch.where(loss.abs() < 1e-2, series, (mean - kept) / loss)
            change = share * (last.source - first.source)
            self.gained += self.weight * dt * share * (mean * first.source + late * change)
        self.weight = self.weight * kept
        self.peak = self.peak.fmax(self.weight)
