"""The steady state on each mesh of a ladder, by sparse solves."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Array, is_tensor, like, to_numpy
from ..control.answer import Answer, largest_of_each
from ..control.reach import Reach
from ..grid.mesh import Mesh
from ..grid.sides import Reflecting
from ..limits import MAX_STEADY
from ..operator.differences import COMPACT
from ..operator.generator import Generators
from ..operator.rates import Rates
from ..operator.stationary import Stationary
from ..operator.walls import Wall
from ..work import OverBudgetError
from .state import State
from .task import Task

_WIDTHS = 2.0 ** np.arange(-3, 8)  # of a margin, in windows
_SETTLED, _ADRIFT = 1e-6, 3e-3  # changes of the answer with the margin, as shares of its size
_FACTORING = {1: (2e3, 1), 2: (30, 1.5), 3: (2, 2)}  # its work is a × cellsᵇ
_FEEDS = (
    "There is no steady state: the source or a side adds more than ever leaves, or takes more than "
    "enters. Add decay=, or a held, exchanging or outflow side that paths can reach; obstacles "
    "reflect unless boundary= names them. A barrier of more than about 35 kT is too high for "
    "floating point, and counts as closed: raise sigma."
)
_SEVERAL = (
    "There is more than one steady state: some parts of the grid never, or almost never, exchange "
    "paths, so where it ends depends on where it starts. Raise sigma, add decay=, open a way "
    "between the parts, make sealed pores into obstacles, or use solve with a long end_time."
)
_LEVEL = (
    "There is more than one steady state: any constant can be added to it. Hold a side at a "
    "value, or add decay=. For where the paths settle, give density=."
)
_DRAINS = (
    "There is no steady state but zero: all the mass leaves or decays. Add a source= or a held "
    "side, or close the grid with reflecting walls."
)
_UNSTABLE = (
    "There is no steady state that solutions reach: the negative decay makes them grow without "
    "end. Make decay less negative."
)
_STRAYS = (
    "There is no steady state in this window of the open plane: paths drift or spread away, and "
    "the answer keeps changing as they are followed farther. Make the flow point inward, move the "
    "window, add decay=, or choose another boundary."
)


class Steady:
    name, order = "steady", 5

    def __init__(self, task: Task) -> None:
        self.task, self.problem, ladder = task, task.problem, task.ladder
        self._doubt = self._unsettled = 0.0  # shares of the answer, from the margin and the solve
        self._wait = 0.0
        self.reach = self._settled_margin() if ladder.widens else None

    def __call__(self, rung: int) -> Answer:
        task, fineness = self.task, self.task.ladder.fineness(rung)
        mesh = task.ladder.around(fineness, self.reach)
        factor, power = _FACTORING[mesh.ndim]
        if mesh.size > MAX_STEADY:
            raise OverBudgetError
        task.work.spend(factor * mesh.size**power + 3e3 * mesh.size)
        earlier, (state, u) = self._wait, self._solved(mesh, fineness)
        # Chances stay near 0 or 1 however wrongly two meshes see a barrier. The waits show it.
        unsure = abs(self._wait - earlier) / (abs(self._wait) + abs(earlier) + 1e-300)
        doubt = self._doubt + self._unsettled + (unsure**2 if self._wait else 0)
        frame = state.frame(u)
        size = largest_of_each(np.abs(to_numpy(frame.centres)))
        return state.answer([frame], task, rung, 0, doubt * size)

    def _settled_margin(self) -> Reach:
        """The narrowest past which the answer on the coarsest mesh stops changing.

        If there is none, that past which it changes least: far cells may be too wide to help.
        """
        answers, doubts = [], []
        for answer in self._by_margin():
            answers.append(answer)
            doubts += [max(map(_change, answers[-3:], answers[-2:]))] if len(answers) > 2 else []
            if doubts and doubts[-1] < min(_SETTLED, self.task.tolerance / 10):
                break
        self._doubt = min(doubts, default=math.inf)
        if not self._doubt < _ADRIFT:
            raise ValueError(_STRAYS)
        return self._reach(_WIDTHS[doubts.index(self._doubt) + 1])

    def _by_margin(self) -> Iterator[np.ndarray]:
        """(fields, cells) answers in the window; NaN for a density that has all but left it."""
        ladder = self.task.ladder
        for width in _WIDTHS.tolist():
            mesh = ladder.around(coarsest := ladder.fineness(0), self._reach(width))
            try:
                state, u = self._solved(mesh, coarsest)
            except ValueError:
                if width == _WIDTHS[0]:
                    raise
                return
            answer = state.mesh.crop(to_numpy(state.unpacked(u))).reshape(len(u), -1)
            stays = np.abs(answer).max(1) > 1e-9 * np.abs(to_numpy(u)).max(1)
            yield np.where(stays[:, None] | (not self.problem.conservative), answer, np.nan)

    def _solved(self, mesh: Mesh, fineness: float) -> tuple[State, Array]:
        problem, template = self.problem, self.task.template
        on = self.task.on(self._closed(mesh))
        state, rates = State(on), on.rates(0.0)
        state.note_decay(rates)
        escape = self._escape_rates(mesh, rates)
        state.forget_start(np.broadcast_to(to_numpy(escape) > 0, mesh.shape))
        rates = replace(rates, decay=rates.decay + escape)
        generator = Generators(on.mesh, problem.conservative, template)(rates)
        compact = Generators(on.mesh, problem.conservative, template, COMPACT)(rates)
        forcing = state.forcing(generator, given := state.given([0.0], 0.0))
        forcing = state.start * state.packed(escape[None]) + (0 if forcing is None else forcing[0])
        free = np.broadcast_to(on.mesh.free, mesh.shape).ravel()
        operator, loses = generator.of_values.in_differences(), generator.of_values.gain.any()
        operator = operator.T if problem.conservative else operator
        system = Stationary(operator, compact.banded.matrix(), free, bool(loses), max(mesh.shape))
        held = any(to_numpy(each).any() for each in given.sides.values())
        self._check(system, to_numpy(forcing).T, rates, mesh, held)

        def attached(columns: np.ndarray, pushed: Array) -> Array:
            u = like(columns.T, template)
            return system.attached(u, generator.banded(u) + pushed) if is_tensor(u) else u

        u = attached(system.solve(to_numpy(forcing).T), forcing)
        if system.lasting:
            kept = attached(system.kept[:, None], 0.0)
            u = u + (self._mass(fineness) - u.sum(1))[:, None] * kept / kept.sum()
        self._unsettled, self._wait = system.unsettled, 0.0 if system.lasting else system.wait
        for side, rate in state.outflows(generator, u) if state.absorbed else ():
            state.absorb(side, rate)
        for side, rate in state.inflows(generator, given) if state.absorbed else ():
            state.absorb(side, -rate[0])
        return state, u

    def _closed(self, mesh: Mesh) -> Mesh:
        """Mass that nothing renews must not leak away at a margin's far rim."""
        if self.problem.source or self.problem.on_sides:
            return mesh
        axes = (
            replace(a, sides=tuple(Reflecting() if s.is_open else s for s in a.sides))
            for a in mesh.axes
        )
        return replace(mesh, axes=tuple(axes))

    def _escape_rates(self, mesh: Mesh, rates: Rates) -> Array:
        """Paths that drift over a margin's rim are gone for good, with the known value there."""
        total = 0 * rates.decay
        for wall in () if self.problem.conservative else self._rims(mesh):
            outward = (wall.outward * rates.drift[wall.axis]).clip(0, None)
            total = total + outward * like(wall.cells(), total)
        return total

    def _rims(self, mesh: Mesh) -> list[Wall]:
        sides = np.argwhere(self.task.ladder.is_open).tolist()
        return [Wall(mesh, axis - mesh.ndim, end) for axis, end in sides]

    def _mass(self, fineness: float) -> Array:
        """That of the given density; or just that in the window, if it goes on for ever."""
        mesh = self.task.ladder.around(
            fineness, self._reach(_WIDTHS[-1]) if self.task.ladder.widens else None
        )
        state, spacings = State(self.task.on(mesh)), [axis.spacing for axis in mesh.axes]
        plain = to_numpy(state.start).reshape(-1, *mesh.shape)
        if (plain * sum(wall.cells() for wall in self._rims(mesh))).sum() <= 1e-6 * plain.sum():
            return state.start.sum(1)
        means = state.frame(state.start).means.reshape(len(plain), -1)
        return means.sum(1) * float(np.prod(np.divide(mesh.grid.spacing, spacings)))

    def _reach(self, width: float) -> Reach:
        window = np.array(self.task.grid.ranges)
        lengths = width * np.diff(window)
        return Reach((window + lengths * [-1, 1])[..., None], lengths)

    def _check(
        self, system: Stationary, forcing: np.ndarray, rates: Rates, mesh: Mesh, held: bool
    ) -> None:
        """Refuses a state that is not the only one, or that nothing would settle to."""
        if system.lasting > 1:
            raise ValueError(_SEVERAL)
        problem = self.problem
        has_flux = any(slot.role == "inflow" for slot in problem.supplies)
        is_fed = bool(problem.source or has_flux or (problem.conservative and problem.supplies))
        if system.lasting and is_fed and not system.balanced(forcing).all():
            raise ValueError(_FEEDS)
        if system.lasting and not problem.conservative:
            pinned = any(slot.role != "inflow" for slot in problem.supplies)
            raise ValueError(_SEVERAL if pinned else _LEVEL)
        if not system.lasting and problem.conservative and not (forcing.any() or held):
            raise ValueError(_DRAINS)
        if to_numpy(rates.decay).min() < 0:
            lifetime = system.solve(1.0 * system.free[:, None])
            if lifetime.min() < -1e-3 * np.abs(lifetime).max():
                raise ValueError(_UNSTABLE)
        if not (self.problem.decay or any(each.any() for each in rates.plain[1])):
            # Only the differences' own smearing takes anything off a closed streamline.
            speed = np.broadcast_to(sum(map(np.abs, rates.plain[0])), mesh.shape).reshape(-1, 1)
            if system.lasting or np.abs(system.solve(speed)).max() > 30 * sum(mesh.shape):
                raise ValueError(_SEVERAL)


def _change(earlier: np.ndarray, later: np.ndarray) -> float:
    """As a share of each field's size."""
    shares = np.abs(later - earlier).max(1) / (np.abs(later).max(1) + 1e-300)
    return float(np.nan_to_num(shares, nan=1).max())
