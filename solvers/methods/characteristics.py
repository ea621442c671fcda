"""A fast path for no noise: the answer at a point is the known value at the end of its one path."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..arrays import like, to_numpy
from ..control.answer import Answer, Frame, thin_fronts
from ..grid.boundary import side_place
from ..grid.cells import confined, lattice
from ..grid.mesh import Mesh
from .task import Task, UnsuitedError

_CHUNK = 2**13  # paths that stay in the cache together
_STEP = 15  # the work of a step of one number
_BEND = 0.25  # radians that a path turns through in a step, on the first rung
_STRIDE = 8  # and cells that it crosses
_GRAIN = 2.0**-36  # of a cell
_ENOUGH = 3  # the rung from which an answer within the promise will do


class Characteristics:
    """Exact at the cell centres, jumps included. Each rung halves the steps."""

    name, order = "characteristics", 4

    def __init__(self, task: Task) -> None:
        self.task, self.problem, self.grid = task, task.problem, task.grid
        task.refuse_other_terms("source=", "decay=")
        if self.problem.is_noisy:
            raise UnsuitedError("sigma is not 0.")
        if self.problem.time_samples or task.ladder.pad is not None or task.needs_gradient:
            raise UnsuitedError("It takes no time_samples or pad, and gives no gradients.")
        for each in filter(None, (self.problem.source, self.problem.decay)):
            if any(
                task.probe.hides(each, s)
                for s in task.middles[:: 1 if each.depends_on_time else 99]
            ):
                raise UnsuitedError(f"{each.name} has a spike, which paths could step over.")

    @cached_property
    def _turns(self) -> float:
        """The steps on the first rung. None crosses more than a few cells of a changing rate."""
        task, problem = self.task, self.problem
        gathers = any(each and not each.is_level for each in (problem.source, problem.decay))
        travel = sum(length * rates.speed for length, rates in task.moments)
        fading = sum(length * np.abs(to_numpy(rates.decay)).max() for length, rates in task.moments)
        return max(
            (task.strain + fading) / _BEND,
            travel / _STRIDE * (gathers or not problem.velocity.is_level),
        )

    def __call__(self, rung: int) -> Answer:
        task, points = self.task, np.array(np.broadcast_arrays(*lattice(self.problem.read_at())))
        shown, times, frames = self.problem.shown_grid, np.zeros(1), []
        cells = Mesh(task.ladder.around(1, None).axes[: shown.ndim], shown)
        chunks = np.array_split(points.reshape(len(points), -1), -(-points[0].size // _CHUNK), 1)
        for stretches in task.stretches():
            for span in stretches:
                turns = self._turns * (span[1] - span[0]) / self.problem.duration
                count = max(math.ceil(turns), task.steps(span, 1)) * 2**rung
                task.work.expect((len(times) + count) * (_STEP * points[0].size + 5e4))
                times = np.append(times, np.linspace(*span, count + 1)[1:])
            values = np.hstack([self._followed(chunk, times[::-1]) for chunk in chunks])
            if not np.isfinite(values).all():
                raise UnsuitedError("A coefficient is not finite where some paths go.")
            values = values.reshape(-1, *shown.shape)
            fronts = thin_fronts(values, cells, [np.arange(n) + 0.5 for n in cells.shape])
            frames.append(Frame(like(values, task.template), fronts))
        known = task.probe.start
        level = np.clip(0, known.low, known.high)
        size = np.abs(
            self.problem.start.sample(chunks[0], self.problem.time(0.0)) - level[:, None]
        ).mean(1)
        return Answer(frames, 2**rung, rung >= _ENOUGH, True, len(times) - 1, size, level)

    def _followed(self, place: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The (fields, paths) values that paths lead to, through the falling `times`.

        A path's state is its place, then its decay so far, and then what it has gathered.
        """
        problem, ndim, going = self.problem, self.grid.ndim, np.arange(place.shape[1])
        values = np.full((problem.start.count, len(going)), np.nan)
        rows = (1 + len(values)) * bool(problem.source or problem.decay)
        state = np.vstack([place, np.zeros((rows, len(going)))])
        for start, end in pairwise(times.tolist()):
            self.task.work.spend(_STEP * state.size + 5e4)
            with np.errstate(all="ignore"):
                before, state = state, self._moved(state, start, end)
            if problem.on_sides:
                stopped = self._stop_at_held_sides(before, state, (start, end), values, going)
                state, going = state[:, ~stopped], going[~stopped]
            if not (going.size and np.abs(state).max() < 1e150):
                return values
            state[:ndim] = confined(state[:ndim], self.grid)
        # A path that ends just on a jump must not change sides with the rounding of each rung.
        grain, place = _GRAIN * np.array(self.grid.spacing)[:, None], place[:, going]
        ends = place + grain * np.round((state[:ndim] - place) / grain)
        values[:, going] = self._worth(state, problem.start.sample(ends, problem.time(0.0)))
        return values

    def _worth(self, state: np.ndarray, ends: np.ndarray) -> np.ndarray:
        rest = state[self.grid.ndim :]
        return np.exp(-rest[0]) * ends + rest[1:] if len(rest) else ends

    def _rate(self, state: np.ndarray, s: float) -> np.ndarray:
        problem, ndim, rate = self.problem, self.grid.ndim, np.zeros(state.shape)
        point, t = confined(state[:ndim], self.grid), problem.time(s)
        rate[:ndim] = problem.sign * problem.velocity.sample(point, t)
        if problem.decay:
            rate[ndim] = problem.decay.sample(point, t)[0]
        if problem.source:
            rate[ndim + 1 :] = np.exp(-state[ndim]) * problem.source.sample(point, t)
        return rate

    def _moved(self, state: np.ndarray, start: float, end: float) -> np.ndarray:
        """By a step of RK4. A coefficient may jump in time just where two steps meet."""
        dt, inset = start - end, 1e-6 * (start - end)
        k1 = self._rate(state, start - inset)
        k2 = self._rate(state + dt / 2 * k1, start - dt / 2)
        k3 = self._rate(state + dt / 2 * k2, start - dt / 2)
        return state + dt / 6 * (k1 + 2 * (k2 + k3) + self._rate(state + dt * k3, end + inset))

    def _stop_at_held_sides(
        self, before: np.ndarray, after: np.ndarray, times: tuple[float, float],
        values: np.ndarray, going: np.ndarray,
    ) -> np.ndarray:  # fmt: skip
        """Gives each path that met one the value of the first. Returns which did."""
        soonest, problem = np.full(len(going), np.inf), self.problem
        inside = problem.time(np.mean(times) + np.diff(times) * [-0.499999, 0.499999]).tolist()
        for slot, given in problem.on_sides.items():
            axis, end = side_place(slot.side)
            edge = self.grid.ranges[axis][end]
            met = np.flatnonzero((2 * end - 1) * (after[axis] - edge) > 0)
            share = (edge - before[axis, met]) / (after - before)[axis, met]
            met, share = met[share < soonest[met]], share[share < soonest[met]]
            if len(met):
                state = before[:, met] + share * (after - before)[:, met]
                point = confined(state[: self.grid.ndim], self.grid)
                first, second = (given.sample(point, t) for t in inside)
                values[:, going[met]] = self._worth(state, first + share * (second - first))
                soonest[met] = share
        return np.isfinite(soonest)
