"""What each path is worth: the value that it ends on, its weight, and what it gathers."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import INSET, Medium
from pde_nn.integration.path_solver.reversal import Reversal
from pde_nn.integration.path_solver.walls import Contact, Step, meet_walls, slide
from pde_nn.solvers import Coefficient, to_numpy

_EMPTIED = -30.0  # the logarithm of a weight that is as good as 0
_DRAINED = -8.0  # and of one that only a rare stay at another wall could make up for


class Account(Protocol):
    def settle(self, step: Step) -> Tensor:
        """Enters a step that was taken as if there were no walls. Returns where it really ends."""

    def worth(self, ends: Tensor) -> Tensor:
        """Given the known values where the paths end, both as (fields, n)."""

    def strain(self) -> np.ndarray:
        """For each path, its greatest weight, and whether walls drained it; as (2, n)."""


def open_account(medium: Medium, place: Tensor, strict: bool, jolts: Tensor | None) -> Account:
    return Ledger(medium, place, strict, jolts) if medium.general else EndValue(medium, place)


class EndValue:
    """For values carried between simple edges."""

    def __init__(self, medium: Medium, place: Tensor) -> None:
        self.medium, self.held = medium, torch.full_like(place[0], torch.nan)

    def settle(self, step: Step) -> Tensor:
        if not self.medium.walls:
            return step.after
        place, self.held = meet_walls(self.medium, step, self.held)
        return place

    def worth(self, ends: Tensor) -> Tensor:
        return torch.where(self.held.isnan(), ends, self.held)

    def strain(self) -> np.ndarray:
        return np.zeros((2, len(self.held)))


class _Rates(NamedTuple):
    source: Tensor
    decay: Tensor
    drift: Tensor | None  # beyond ±F


class _Fate(NamedTuple):
    """What walls do to each path in one step."""

    share: Tensor  # of the step after which it stops, or 2
    held: Tensor  # the value that it stops on
    growth: Tensor  # of the logarithm of its weight

    def stop(self, contact: Contact, values: Tensor) -> None:
        paths = contact.paths
        sooner = contact.met & (contact.when < self.share[paths])
        self.share[paths] = contact.when.where(sooner, self.share[paths])
        self.held[:, paths] = values.where(sooner, self.held[:, paths])


class Ledger:
    """For any equation. A path that has stopped keeps its gains, and walks on with no weight."""

    def __init__(self, medium: Medium, place: Tensor, strict: bool, jolts: Tensor | None) -> None:
        """`jolts` are ±1, the way in which each path errs on purpose where a rate jumps."""
        self.medium, self.problem, self.strict, self._jolts = medium, medium.problem, strict, jolts
        self._reversal = Reversal(medium, place, strict) if self.problem.conservative else None
        self._starts, self._zero = place, torch.zeros_like(place[0])
        self.weight, self.gained = self._zero + 1, place.new_zeros(medium.fields, place.shape[1])
        self._peak, self._from_walls, self._drained = self.weight, self._zero, self._zero > 0
        self._last: _Rates | None = None
        self._axes = list(range(medium.ndim))

    def settle(self, step: Step) -> Tensor:
        dt = step.start - step.end
        inset = min(INSET * self.problem.duration, dt / 2)
        step = step._replace(start=step.start - inset, end=step.end + inset)
        # A coefficient may jump in time just where two steps meet.
        first = (self.problem.steady and self._last) or self._rates(step.before, step.start, dt)
        if first.drift is not None:
            step = self._without_escapes(step._replace(after=step.after + dt * first.drift))
        self._axes.reverse()  # neither goes first every time
        place, contacts = slide(self.medium, step, self._axes, self.strict)
        self._last = last = self._rates(place, step.end, dt)
        share, held, growth = self._meet(contacts, step)
        stopped, share = share <= 1, share.clamp(max=1)
        if self.medium.weighted:
            self._accrue(first, last, dt * share, share, growth)
        if contacts:
            self.gained += self.weight * held
            self.weight = self.weight.masked_fill(stopped, 0)
        return place

    def worth(self, ends: Tensor) -> Tensor:
        return self.gained + self.weight * ends

    def strain(self) -> np.ndarray:
        return np.array([to_numpy(self._peak), to_numpy(self._drained)])

    def _rates(self, place: Tensor, s: float, dt: float) -> _Rates:
        source, decay = (
            self._zero[None] if each is None else self.medium.sample(each, place, s, self.strict)
            for each in (self.problem.source, self.problem.decay)
        )
        if self._reversal is None:
            return _Rates(source, decay[0], None)
        drift, thinning = self._reversal.terms(place, s, dt)
        return _Rates(source, decay[0] + thinning, drift)

    def _without_escapes(self, step: Step) -> Step:
        if self._reversal is None or not self.medium.escapable:
            return step
        gone = self._reversal.escaped(step.before, step.after, step.end, step.start - step.end)
        self.weight = self.weight.masked_fill(gone, 0)
        before, after = (self._starts.where(gone, place) for place in (step.before, step.after))
        return step._replace(before=before, after=after)

    def _meet(self, contacts: list[Contact], step: Step) -> _Fate:
        fate = _Fate(self._zero + 2, torch.zeros_like(self.gained), self._zero.clone())
        for contact in contacts:
            holding = torch.zeros_like(contact.met)
            for side in range(2):
                if given := self.problem.held.get((contact.axis, side)):
                    holding |= (here := contact.at_side(side))
                    self._hold(contact.only(here, self.medium.sieve), given, step, fate)
            if self._reversal and len((rest := contact.only(~holding, self.medium.sieve)).paths):
                self._weigh(rest, self._reversal, step, fate)
        return fate

    def _hold(self, contact: Contact, given: Coefficient, step: Step, fate: _Fate) -> None:
        if len(contact.paths):
            early, late = (
                self.medium.sample(given, contact.point, s, self.strict)
                for s in (step.start, step.end)
            )
            fate.stop(contact, early.lerp(late, contact.when))

    def _weigh(self, contact: Contact, reversal: Reversal, step: Step, fate: _Fate) -> None:
        """A density's paths gain weight where the flow presses on a wall, and lose it elsewhere."""
        outlet = torch.zeros_like(contact.met)
        for side, kind in enumerate(self.medium.sides[contact.axis]):
            if kind == "outflow":
                outlet |= contact.at_side(side)
        gain = reversal.growth(contact, (step.start + step.end) / 2, step.start - step.end, outlet)
        self._from_walls = self._from_walls.index_add(0, contact.paths, gain * ~outlet)
        self._drained |= (self._from_walls < _DRAINED) & (self.weight > 0)
        emptied = gain < _EMPTIED
        fate.growth[contact.paths] += gain.masked_fill(emptied, 0)
        fate.stop(contact._replace(met=emptied), torch.zeros_like(gain))

    def _accrue(
        self, first: _Rates, last: _Rates, dt: Tensor, share: Tensor, growth: Tensor
    ) -> None:
        """Exact for a steady decay and a source that changes evenly, however long the step."""
        loss = dt * first.decay.lerp(last.decay, share / 2) - growth
        if self._jolts is not None:
            # Across a jump, long and short steps can err alike. Short ones err by this at most.
            doubt = self._jolts * dt / 8
            loss += doubt * (last.decay - first.decay).abs()
            self.gained += doubt * self.weight * (last.source - first.source).abs()
        loss = loss.clamp(min=-80)  # a stopped path's weight must stay 0, not turn NaN
        kept = (-loss).exp()
        if self.problem.source:
            mean = torch.where(loss == 0, 1.0, -(-loss).expm1() / loss)
            series = 1 / 2 - loss / 3 + loss**2 / 8
            late = torch.where(loss.abs() < 1e-2, series, (mean - kept) / loss)
            change = share * (last.source - first.source)
            self.gained += self.weight * dt * (mean * first.source + late * change)
        self.weight = self.weight * kept
        self._peak = self._peak.maximum(self.weight)
