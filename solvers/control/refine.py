"""Measures an answer's error against coarser answers, and goes on until it is small."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array, like, namespace, part, to_numpy
from ..grid import Grid
from ..grid.cells import filled
from ..limits import MAX_WORK
from ..work import OverBudgetError, Work
from .answer import Answer, Frame, by_field, largest_of_each
from .limiter import limited

PROMISE = 0.01  # of the answer's range, by default
_AIM = 3e-5  # and what is sought until the grid's own resolution is reached
_SPARE = 1 / 100  # of the budget, for doing better than the promise
_USUAL_CELLS = 30_000  # a larger grid is given more in proportion
_SETTLING = 0.8  # of the last change
_FLAT = 1e-3  # of its size: an answer that varies less is held against ten times as much
_FAINT = 1e-5  # of the known values' size: an answer is never held against less
_ORDERS = np.linspace(0.5, 2, 16)  # of convergence, that are believed


class Goal(NamedTuple):
    """The error that is `allowed`, and the one at which no method need go on, as shares."""

    allowed: float
    aim: float
    budget: float

    @classmethod
    def of(cls, rtol: float | None, budget: float) -> "Goal":
        return cls(PROMISE, _AIM, budget) if rtol is None else cls(rtol, rtol, budget)


class Method(Protocol):
    name: str
    order: int

    def __call__(self, rung: int) -> Answer:
        """The answer at a resolution that rises with the rung."""


@dataclass(frozen=True)
class Comparison:
    """An answer, held against the one before it. Its arrays are (stops, fields)."""

    answer: Answer
    coarser: Answer
    earlier: "tuple[float, np.ndarray] | None"  # the fineness before that, and the change from it
    grid: Grid

    @cached_property
    def values(self) -> list[Array]:
        return [_spread(frame, frame) for frame in self.answer.frames]

    @cached_property
    def _changes(self) -> list[np.ndarray]:
        pairs = zip(self.values, self.answer.frames, self.coarser.frames, strict=True)
        return [np.abs(to_numpy(u - _spread(coarse, fine))) for u, fine, coarse in pairs]

    @cached_property
    def change(self) -> np.ndarray:
        """The largest. Beside a thin front, a cell is forgiven its height, but not its mass."""
        pairs = zip(self._changes, self.answer.frames, strict=True)
        changes = [largest_of_each(each - frame.fronts) for each, frame in pairs]
        frames = self.answer.frames, self.coarser.frames
        moved = list(map(partial(_moved_mass, math.prod(self.grid.spacing)), *frames, self.scale))
        return np.nan_to_num(np.maximum(changes, moved), nan=np.inf)

    @property
    def strict_share(self) -> float:
        """The largest change with nothing forgiven, as a share of its scale."""
        return float((np.array(list(map(largest_of_each, self._changes))) / self.scale).max())

    @cached_property
    def error(self) -> np.ndarray:
        """What is left of the changes' series, at the order that they show, or else at the first.

        It is never less than the change, since a slow part may lie hidden under a fast one. A
        change that fell faster than any could is taken for luck.
        """
        order, coarser = np.ones_like(self.change), self.answer.fineness / self.coarser.fineness
        change = self.change
        if self.earlier:
            earlier = self.answer.fineness / self.earlier[0]
            falls = (earlier**_ORDERS - coarser**_ORDERS) / (coarser**_ORDERS - 1)
            order = np.interp(self.earlier[1] / (change + 1e-300), falls, _ORDERS)
            change = np.maximum(
                change, self.earlier[1] * (coarser / earlier) ** self.answer.best_order
            )
        return change * np.maximum(1 / (coarser**order - 1), 1) + self.answer.lost

    @cached_property
    def scale(self) -> np.ndarray:
        """What the error is held against: the range, but for a flat or a faint answer."""
        free = list(map(self._free, self.values, self.answer.frames))
        ends = np.array([[each.min(1), each.max(1)] for each in free]).swapaxes(0, 1)
        eps = namespace(self.values[0]).finfo(self.values[0].dtype).eps
        spread, size = ends[1] - ends[0], np.abs(ends - self.answer.level).max(0)
        rounding = 1e4 * eps * np.abs(ends).max(0) + max(_FAINT, 1e4 * eps) * self.answer.size
        return (
            np.maximum(np.where(spread > _FLAT * size, spread, 10 * _FLAT * size), rounding)
            + 1e-300
        )

    @property
    def share(self) -> float:
        """The largest error, as a share of its scale."""
        return float(np.nan_to_num((self.error / self.scale).max(), nan=np.inf))

    def finished(self, goal: Goal) -> tuple[list[Array], float]:
        """The frames with their mass and range kept, and the error to expect in the last."""
        frames, error = [], self.error.copy()
        for k, (u, frame) in enumerate(zip(self.values, self.answer.frames, strict=True)):
            if frame.means is not None:
                spare = goal.allowed * self.scale[k] - error[k]
                shift = self._for_mass(u, frame, np.where(spare > 0, spare / 2, error[k]))
                u = u + shift
                error[k] += largest_of_each(np.abs(to_numpy(shift)) * ~_is_thin(frame))
            low, high = self._bounds(to_numpy(u), frame, error[k])
            frames.append(limited(u, low, high, frame.grid or self.grid))
        return frames, float(error[-1].max())

    def _free(self, values: Array, frame: Frame) -> np.ndarray:
        """(fields, cells) outside the obstacles, unless those have closed on all."""
        rows, blocked = to_numpy(values).reshape(len(values), -1), (frame.grid or self.grid).blocked
        return rows[:, ~blocked.ravel()] if blocked.any() and not blocked.all() else rows

    def _for_mass(self, u: Array, frame: Frame, most: np.ndarray) -> Array:
        """What makes the values' sum the mass. Away from thin fronts, no cell moves past `most`.

        Where a window cuts through a smooth density, the sum rightly differs a little.
        """
        gaps, space = frame.means - u, tuple(range(1, u.ndim))
        owed = gaps.sum(space, keepdims=True)
        smooth = like(~_is_thin(frame), u)
        for axis, pair in enumerate(self.grid.sides, -self.grid.ndim):
            for end in (end for end, side in enumerate(pair) if not side.keeps_mass):
                rim = [part(axis, [-1 - k if end else k]) for k in range(3)]
                first, second, third = (filled(u, frame.grid or self.grid)[each] for each in rim)
                slope = (2 * first - 3 * second + third) * smooth[rim[0]] * smooth[rim[2]]
                owed = owed - slope.sum(space, keepdims=True) / 24
        xp, cap = namespace(u), np.where(_is_thin(frame), np.inf, by_field(most, frame.fronts))
        room = xp.minimum(abs(gaps), like(cap, u))
        room = room + xp.minimum(abs(u), like(_is_spread(frame) * frame.fronts, u))
        total = xp.maximum(room.sum(space, keepdims=True), abs(owed))
        return room / xp.where(total > 0, total, 1.0) * owed

    def _bounds(self, u: np.ndarray, frame: Frame, error: np.ndarray) -> list[np.ndarray]:
        """A bound that is passed by more than the error came from samples that missed a peak."""
        bounds = []
        for way, bound in ((-1, self.answer.low), (1, self.answer.high)):
            reached = self._free(way * u - frame.fronts, frame).max(1)
            missed = (reached > way * bound + 2 * error) & (bound != 0)
            bounds.append(np.where(missed, way * reached, bound))
        return bounds


def refined(
    method: Callable[[int], Answer], goal: Goal, work: Work, grid: Grid, insists: bool = True
) -> Comparison:
    """Climbs until the error meets the goal, or the next rung would pass the budget.

    If it `insists`, the two rungs that make a first comparison may cost more than the budget.
    """
    work.spent = work.foreseen = 0.0
    with work.within(MAX_WORK if insists else goal.budget):
        coarser, spent = method(0), work.spent
        last, costs = Comparison(method(1), coarser, None, grid), [spent, work.spent - spent]
    strict = math.inf
    for rung in count(2):
        answer, spent = last.answer, work.spent
        earlier, strict = strict, last.strict_share
        if last.share > goal.allowed or not (answer.as_fine_as_grid or answer.sees_all):
            spare = 1.0
        elif strict > goal.allowed:  # a front that settles is worth resolving; a jump never does
            spare = _SPARE * (5 if strict < _SETTLING * earlier else 1)
        elif last.share > goal.aim and not answer.as_fine_as_grid:
            spare = min(1, _SPARE * max(1, math.prod(grid.shape) / _USUAL_CELLS))
        else:
            break
        try:
            with work.within(goal.budget * spare):
                work.expect(costs[-1] * float(np.clip(costs[-1] / (costs[-2] + 1), 1, 6)))
                finer = method(rung)
        except OverBudgetError:
            break
        costs.append(work.spent - spent)
        last = Comparison(finer, answer, (last.coarser.fineness, last.change), grid)
    return last


def shortfall(comparison: Comparison, goal: Goal) -> list[str]:
    """The one warning, if the error is not within the goal."""
    if comparison.share <= goal.allowed:
        return []
    return [
        f"The budget of work ran out with an error of about {_percent(comparison.share)} of the "
        f"answer's range, where {_percent(goal.allowed)} was sought. Raise effort= to go on, or "
        "rtol= to accept it. Smoother coefficients or a smaller window need less."
    ]


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def _moved_mass(cell: float, fine: Frame, coarse: Frame, scale: np.ndarray) -> np.ndarray:
    """How far each field's differs, in the window or taken by a side, as a share of its `scale`."""
    if fine.means is None:
        return 0 * scale
    new, old = (to_numpy(frame.means).reshape(len(scale), -1) for frame in (fine, coarse))
    ashore = 0 if fine.ashore is None else to_numpy(fine.ashore - coarse.ashore) / cell
    whole = np.abs(new).sum(1) + scale
    share = np.abs((new - old).sum(1) + ashore) / whole
    taken = [to_numpy(each) for each in fine.absorbed.values()]
    whole = cell * whole + np.abs(taken).sum(0)
    # What passes from one held side to another is infinite if they meet, and never settles.
    is_finite = np.min(taken, 0, initial=0) >= -1e-6 * whole
    for now, before in zip(taken, coarse.absorbed.values(), strict=True):
        share = np.maximum(share, is_finite * np.abs(now - to_numpy(before)) / whole)
    return scale * share


def _is_thin(frame: Frame) -> np.ndarray:
    means = to_numpy(frame.means)
    return frame.fronts > PROMISE * by_field(
        largest_of_each(means) + largest_of_each(-means), means
    )


def _is_spread(frame: Frame) -> np.ndarray:
    """Where a density is so much finer than a cell that its value at the centre says little."""
    return _is_thin(frame) & (np.abs(to_numpy(frame.means - frame.centres)) > frame.fronts / 10)


def _spread(frame: Frame, judge: Frame) -> Array:
    """A density is given by its means where `judge` finds it finer than a cell."""
    if frame.means is None:
        return frame.centres
    spread = like(_is_spread(judge), frame.means) > 0
    return namespace(frame.means).where(spread, frame.means, frame.centres)
