"""Follows the paths of a drift alone, each in steps that an error estimate chooses."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ..equation.paths import confined
from ..equation.timeline import INSTANT
from ..equation.transport import Problem
from ..grid import Grid
from .base import UnsuitedError

# Dormand and Prince, J. Comput. Appl. Math. 6 (1980). The last stage is the next step's first.
_STAGES = [
    np.array(row)
    for row in (
        [1 / 5],
        [3 / 40, 9 / 40],
        [44 / 45, -56 / 15, 32 / 9],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    )
]
_TIMES = (1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1)
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
_CHUNK = 2**13  # paths that stay in the cache together
_MOST_STEPS = 20_000
_MOST_JUMPS = 60  # steps across a jump in the drift; more mean that a path slides along it
_FARTHEST = 1e9  # cells


class Tracer:
    """Positions are (2, n), in the grid's units, and are not wrapped round a periodic axis.

    A step errs by at most `tolerance` cells, and moves at most `stride` cells. `shortest` is the
    step that crosses a jump in the drift.
    """

    def __init__(
        self, problem: Problem, grid: Grid, edges: np.ndarray, tolerance: float, stride: float,
        shortest: float, tick: Callable[[], None],
    ) -> None:  # fmt: skip
        self.problem, self.edges, self.tick = problem, edges, tick
        self.tolerance, self.stride, self.shortest = tolerance, stride, shortest
        self.kinds, self.ranges = grid.boundary, np.array(grid.ranges)
        self.walls = [k for k, kind in enumerate(self.kinds) if kind not in ("open", "periodic")]
        self.per_cell = 1 / np.array(grid.spacing)[:, None]
        self.window = np.array(grid.shape)[:, None]
        self.steps = 0  # the most that any call took

    def __call__(self, points: np.ndarray, stop: float) -> np.ndarray:
        """Where the paths that are at `points` at s = `stop` were at 0.

        One that met a Dirichlet edge is left beyond that edge, and within the other axis's.
        """
        cuts = [stop, *self.edges[self.edges < stop][::-1].tolist()]
        parts = []
        for first in range(0, points.shape[1], _CHUNK):
            place, steps = points[:, first : first + _CHUNK].copy(), 0
            for start, end in pairwise(cuts):
                if start - end > INSTANT * self.problem.duration:
                    steps += self._follow(place, start, end)
            parts.append(place)
            self.steps = max(self.steps, steps)
        return np.hstack(parts)

    def absorbed(self, place: np.ndarray) -> np.ndarray:
        """(2, n): whether each path has stopped on a Dirichlet edge of each axis."""
        held = np.array([[not isinstance(kind, str)] for kind in self.kinds])
        return held & ((place < self.ranges[:, :1]) | (place > self.ranges[:, 1:]))

    def _follow(self, result: np.ndarray, start: float, end: float) -> int:
        """Moves `result` in place, and counts the steps.

        A function takes one time for all its points, so in a changing flow they step together.
        """
        together = self.problem.velocity.depends_on_time
        active: np.ndarray = np.flatnonzero(~self.absorbed(result).any(axis=0))
        place, k1 = result[:, active], None
        left: np.ndarray = np.full(len(active), start - end)
        dt, jumps = left / 4, 0 * left
        for step in range(_MOST_STEPS):
            if not len(active):
                return step
            self.tick()
            s = end + left[0]
            resting = self._resting(place)
            k1 = self._drift(place, s, resting) if k1 is None or self.walls else k1
            dt = np.minimum(dt, self._longest(place, k1))
            dt = left / np.ceil(left / (dt.min() if together else dt))
            moved, k7, error = self._step(place, k1, s, dt, resting)
            error = np.full_like(error, error.max()) if together else error
            forced = (error > 1) & (dt <= self.shortest)
            jumps += forced
            if not np.isfinite(error.max()) or jumps.max() > _MOST_JUMPS * (not together):
                raise UnsuitedError("velocity jumps or is not finite along the paths.")
            good = (error <= 1) | forced
            moved = self._meet_walls(place, moved)
            place, k1, left = np.where(good, moved, place), np.where(good, k7, k1), left - good * dt
            dt = np.maximum(dt * (0.9 * (error + 1e-9) ** -0.2).clip(0.2, 4), self.shortest / 2)
            done = left <= 1e-13 * start
            done |= self.absorbed(place).any(axis=0) if self.walls else False
            if done.any():
                result[:, active[done]] = place[:, done]
                kept = np.flatnonzero(~done)
                active, place, k1, left, dt, jumps = (
                    each.take(kept, -1) for each in (active, place, k1, left, dt, jumps)
                )
        raise UnsuitedError(f"The paths need over {_MOST_STEPS:,} steps.")

    def _step(
        self, place: np.ndarray, k1: np.ndarray, s: float, dt: np.ndarray, resting: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The new positions, the drift there, and the errors as shares of the tolerance."""
        slopes = np.empty((7, *place.shape))
        slopes[0], flat = k1, slopes.reshape(7, -1)
        with np.errstate(all="ignore"):
            for k, (weights, time) in enumerate(zip(_STAGES, _TIMES, strict=True), 1):
                moved = (weights @ flat[:k]).reshape(place.shape)
                moved *= dt
                moved += place
                slopes[k] = self._drift(moved, max(s - time * dt[0], 0.0), resting)
            error = np.abs((_ERROR @ flat).reshape(place.shape)) * self.per_cell
            return moved, slopes[6], np.maximum(error[0], error[1]) * dt / self.tolerance

    def _longest(self, place: np.ndarray, drift: np.ndarray) -> np.ndarray:
        """No step may leap over a feature of the flow. Far from the window, they are larger."""
        away = np.abs(place - self.ranges.mean(axis=1, keepdims=True)) * self.per_cell
        if not away.max() < _FARTHEST:
            raise UnsuitedError("Paths run away.")
        is_open = np.array([[kind == "open"] for kind in self.kinds])
        room = self.stride * np.maximum(1, is_open * away / self.window)
        times = room / (np.abs(drift) * self.per_cell + 1e-300)
        return np.minimum(times[0], times[1])

    def _drift(self, place: np.ndarray, s: float, resting: list[np.ndarray]) -> np.ndarray:
        x, y = confined(place, self.ranges, self.kinds)
        drift = self.problem.velocity.sample(x, y, self.problem.time(s))
        if self.problem.forward:
            np.negative(drift, out=drift)
        for axis, outward in zip(self.walls, resting, strict=True):
            drift[axis] *= drift[axis] * outward <= 0
        return drift

    def _resting(self, place: np.ndarray) -> list[np.ndarray]:
        """For each walled axis, the outward direction of the wall that a path lies on, or 0."""
        return [
            (place[axis] >= self.ranges[axis, 1]) * 1.0 - (place[axis] <= self.ranges[axis, 0])
            if self.kinds[axis] == "reflecting"
            else np.zeros(1)
            for axis in self.walls
        ]

    def _meet_walls(self, before: np.ndarray, place: np.ndarray) -> np.ndarray:
        for axis in self.walls:
            if self.kinds[axis] == "reflecting":
                place[axis] = place[axis].clip(*self.ranges[axis])
        if len(self.walls) == 2 and len(both := np.flatnonzero(self.absorbed(place).all(axis=0))):
            inside = place[:, both].clip(self.ranges[:, :1], self.ranges[:, 1:])
            later = ((inside - before[:, both]) / (place - before)[:, both]).argmax(axis=0)
            place[later, both] = inside[later, np.arange(len(both))]
        return place
