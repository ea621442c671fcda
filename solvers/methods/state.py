"""The known values and the forcing as an operator takes them, and its results as an answer."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, is_tensor, like, namespace, stacked, summed_by, to_numpy
from ..control.answer import Answer, Frame, by_field, read
from ..equation.coefficient import Coefficient
from ..grid.boundary import OBSTACLES
from ..grid.sides import Slot
from ..operator.discretised import Discretised, Projection
from ..operator.generator import Generator
from ..operator.rates import Rates
from .task import Task

_SHORT_WAVE = 2.0  # radians a cell, from which differences damp a wave at once
_COMMON = 0.85  # a quantile: waves fill more of the window than fronts do


class Given(NamedTuple):
    """Each is (times, 1 or fields, ...)."""

    source: Array
    sides: dict[Slot, Array]


class State:
    """Packed values are (fields, cells): masses for a density, and otherwise less their `level`.

    `low` and `high` widen to all that the known values and the forcing so far allow.
    """

    def __init__(self, on: Discretised, start: Projection | None = None) -> None:
        self.problem = on.problem
        self._steady: dict[Coefficient, Array] = {}
        self._enter(on)
        values, self.low, self.high = start or on.start
        keeps_level = not (self.problem.conservative or self.problem.decay)
        self.level = np.clip(0, self.low, self.high) * keeps_level
        self.start = self.packed(values - by_field(self.level, values))
        self.size = self._size(values, self.level)
        self._grows, self._decays = self.problem.conservative, False
        self._given: Given | None = None
        sides = self.problem.sides.items() if self.problem.conservative else ()
        accounts = (s.accounts(name) for name, s in sides if not (s.is_open or s.wraps))
        nothing = like(np.zeros(len(values)), values)
        self.absorbed: dict[str, Array] = dict.fromkeys(chain(*accounts), nothing)

    def _enter(self, on: Discretised) -> None:
        self.on, self.mesh = on, (mesh := on.mesh)
        weights = mesh.shares * mesh.volumes if self.problem.conservative else mesh.free
        self._weights = like(weights, on.template)
        self._divisors = like(np.where(mesh.free, weights, 1), on.template)

    def moved(self, u: Array, on: Discretised) -> tuple[Array, Array]:
        """Among obstacles that have moved. Also the mass that they push ahead, or None.

        Uncovered cells take the nearest values. A held surface absorbs what it covers.
        """
        assert self.mesh.coast
        values = u.reshape(-1, *self.mesh.shape) / self._divisors
        values = values[:, *self.mesh.coast.nearest_free]
        self._enter(on)
        self._steady.clear()
        later = self.packed(values)
        if not self.problem.conservative:
            return later, None
        coast, swept = on.mesh.coast, u - later
        assert coast
        holders = coast.holders.ravel()
        for index, account in enumerate(on.mesh.grid.surface.accounts(OBSTACLES)):
            self.absorb(account, (swept * like(holders == index, u)).sum(1))
        nearest = np.ravel_multi_index(coast.nearest_free, on.mesh.shape, "clip").ravel()
        return later, summed_by(nearest, swept * like(holders < 0, u), on.mesh.size)

    def absorb(self, side: str, masses: Array) -> None:
        self.absorbed[side] = self.absorbed[side] + masses

    def outflows(self, generator: Generator, u: Array) -> Iterator[tuple[str, Array]]:
        """The rate at which each side takes packed masses."""
        for side, rate in generator.exits.items():
            yield side, (u.reshape(-1, *self.mesh.shape) * rate).reshape(len(u), -1).sum(1)

    def inflows(self, generator: Generator, given: Given) -> Iterator[tuple[str, Array]]:
        """And the (times, 1 or fields) rate at which it brings them."""
        for slot, inflow in generator.inflows:
            account = self.problem.sides[slot.side].accounts(slot.side)[slot.part]
            yield account, self.packed(inflow(given.sides[slot])).sum(-1)

    def packed(self, values: Array) -> Array:
        lead = values.shape[: -self.mesh.ndim]
        whole = namespace(values).broadcast_to(values * self._weights, (*lead, *self.mesh.shape))
        return whole.reshape(*lead, -1) + 0

    def unpacked(self, u: Array) -> Array:
        values = u.reshape(-1, *self.mesh.shape)
        if self.problem.conservative:
            return values / self._divisors
        return values + by_field(self.level, values)

    def note_decay(self, rates: Rates) -> None:
        if self.problem.decay:
            self._decays, self._grows = True, self._grows or to_numpy(rates.decay).min() < 0

    def given(self, times: Sequence[float], dt: float) -> Given:
        """The source and the values on sides, at each of the `times` of a step or at all."""
        if self._given and self.problem.steady:
            return self._given
        problem, sides = self.problem, {}
        for slot, each in problem.supplies.items():
            project, is_rate = partial(self.on.on_side, slot), slot.role == "inflow"
            values = self._projected(each, project, times, 0.0 if is_rate else None)
            sides[slot] = values if is_rate else values - by_field(self.level, values[0])
        # A source that makes up for a rough decay must lie in the same cells.
        means = bool(problem.decay and not problem.decay.is_level)
        if source := problem.source:
            source = self._projected(
                source, partial(self.on.projected, source, means=means), times, dt
            )
        self._given = Given(source, sides)
        return self._given

    def forcing(self, generator: Generator, given: Given) -> Array:
        """The packed rate that does not depend on u; None if there is none."""
        parts = [] if given.source is None else [given.source]
        parts += [inflow(given.sides[slot]) for slot, inflow in generator.inflows]
        total = self.packed(sum(parts)) if parts else None
        return total if is_tensor(total) or np.any(total) else None

    def forget_start(self, kept: np.ndarray) -> None:
        """For a steady state, on which the known values bear only in the `kept` cells."""
        if not self.problem.conservative:
            values = to_numpy(self.unpacked(self.start))[:, kept]
            self.low, self.high = values.min(1, initial=np.inf), values.max(1, initial=-np.inf)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = (
            (self.low.clip(None, 0), self.high.clip(0))
            if self._decays or self._grows
            else (self.low, self.high)
        )
        return np.where(self._grows & (low < 0), -np.inf, low), np.where(
            self._grows & (high > 0), np.inf, high
        )

    def frame(self, u: Array, s: float = 0.0) -> Frame:
        cell: float = math.prod(axis.spacing for axis in self.mesh.axes)
        absorbed = {side: cell * masses for side, masses in self.absorbed.items()}
        return read(self.unpacked(u), self.mesh, self.problem, s)._replace(absorbed=absorbed)

    def mass(self) -> Array:
        """That at the start, as a sum over the grid's cells, if the mesh has no margin."""
        return self.start.sum(1) * (math.prod(self.mesh.grid.shape) / self.mesh.size)

    def answer(
        self, frames: list[Frame], task: Task, rung: int, steps: int, lost: Any = None
    ) -> Answer:
        lost = self._short_waves(task) if lost is None else lost
        ladder, (low, high) = task.ladder, self.bounds()
        resolution = ladder.fineness(rung), rung >= ladder.grid_rung, task.has_bounds
        return Answer(
            frames, *resolution, steps, self.size, self.level, low, high, lost, self.mass()
        )

    def _projected(
        self, given: Coefficient, project: Callable[..., list[Projection]], times: Sequence[float],
        dt: float | None,
    ) -> Array:  # fmt: skip
        """(times, 1 or fields, ...). It is a rate that acts for `dt`, or else a value."""
        if given not in self._steady:
            found = project(times if given.depends_on_time else times[:1])
            low, high = np.min([p.low for p in found], 0), np.max([p.high for p in found], 0)
            values = stacked([each.values for each in found], self.on.template)
            if dt is not None:
                low, high = np.where(low < 0, -np.inf, np.inf), np.where(high > 0, np.inf, -np.inf)
            self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)
            level, span = self.level * (dt is None), 1.0 if dt is None else dt
            self.size = np.maximum(self.size, span * self._size(values[0], level))
            if given.depends_on_time:
                return values
            self._steady[given] = values
        return self._steady[given]

    def _size(self, values: Array, level: Any) -> np.ndarray:
        """Their mean size, in the window and the nearer half of the margin."""
        near = [slice(a.before.cells // 2, a.size - a.after.cells // 2) for a in self.mesh.axes]
        plain = to_numpy(values)
        plain = plain[
            (
                ...,
                *(
                    part if n == whole else slice(None)
                    for part, n, whole in zip(near, plain.shape[1:], self.mesh.shape, strict=True)
                ),
            )
        ]
        plain = np.abs(plain - by_field(level, plain))
        space = tuple(range(1, plain.ndim))
        return plain.sum(space) / max(plain[0].size, 1)

    def _short_waves(self, task: Task) -> np.ndarray:
        """All meshes that are too coarse for them wipe them out, so no comparison shows that."""
        mesh, lost = self.mesh, np.zeros(len(self.start))
        values = mesh.crop(to_numpy(self.start).reshape(-1, *mesh.shape))
        for axis in (axis for axis in mesh.dims if values.shape[axis] > 6):
            left = survival(task, axis, _SHORT_WAVE / mesh.axes[axis].spacing)
            if left > 1e-12:
                heights = np.abs(np.diff(values, 6, axis)).reshape(len(values), -1) / 2**6
                lost += left * np.quantile(
                    heights[:, :: heights.shape[1] // 4096 | 1], _COMMON, axis=1
                )
        return lost


def survival(task: Task, axis: int, wavenumber: float) -> float:
    """The most that diffusion can leave of a wave along an axis, by the first stop."""
    mesh, first = task.probe.mesh, task.ladder.stops[0] / task.problem.duration
    least = sum(length * mesh.crop(rates.plain[1][axis]).min() for length, rates in task.moments)
    return math.exp(-min(first * least * (wavenumber * mesh.axes[axis].spacing) ** 2, 700))
