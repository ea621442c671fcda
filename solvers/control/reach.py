"""Trial paths, which show how far beyond an open window the equation matters."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..equation.problem import Problem
from ..equation.timeline import scattered
from ..grid.cells import blocked_at, confined

_PATHS = 400
_GAIN, _COSTLY_GAIN = 1.9, 1.1  # of their noise on the first rung; and if there are time samples
_MORE_GAIN = 1.04, 1.12  # with each rung: where values are as in the window, and where far larger
_FEWEST_STEPS, _MOST_STEPS = 16, 400  # that the flow's speed calls for
_STRIDE = 0.15  # of its distance from the window's middle: how far a path drifts in a step
_RUNAWAY = 1.5  # times the window's own cost, for each unit of gain, past which a path is left
_DEARER = 8  # that noise is than a drift which goes as far
_FARTHEST = 1e12  # windows


class Reach(NamedTuple):
    ends: np.ndarray  # (axis, end, paths): how far each went
    blur: np.ndarray  # (axis, paths): the deviation that the noise gave each
    track: Sequence[tuple[float, np.ndarray]] = ()  # each time s, and the box so far

    @property
    def box(self) -> np.ndarray:
        """(axis, end): round all the paths."""
        return np.stack([self.ends[:, 0].min(1), self.ends[:, 1].max(1)], 1)

    def at(self, s: float) -> np.ndarray:
        """The box round paths that lead to the known values, until they have passed a time s."""
        return next((box for time, box in self.track if time <= s), self.box)


def trial_paths(
    problem: Problem, box: np.ndarray, times: np.ndarray, starts: np.ndarray, rung: int
) -> Reach:
    """Follows paths from a box, in steps that cross none of the `times` s.

    If those fall, the paths lead to the known values; if they rise, they are those of the mass.
    Each sets out at one of the `starts`. Rarer paths count on each rung.
    """
    paths = _Paths(problem, box, np.sign(times[-1] - times[0]), rung)
    starts, track = np.where(np.arange(_PATHS) % 3, times[0], np.resize(starts, _PATHS)), []
    for s, end in pairwise(times.tolist()):
        piece = abs(end - s)
        dt = longest = min(problem.duration / _FEWEST_STEPS, piece * max(0.25, len(times) / 64))
        while (left := abs(end - s)) > 1e-9 * piece and paths.followed.any():
            paths.look(s + paths.way * min(dt, left) / 2, piece)
            dt = min(max(paths.longest_step, piece / _MOST_STEPS), longest, left)
            paths.step(s + paths.way * dt / 2, (paths.way * (s - starts) + dt).clip(0, dt))
            s += paths.way * dt
            track.append((s, Reach(paths.ends, paths.variance).box))
    limits = (paths.window + _FARTHEST * paths.size * [-1, 1]).T[..., None, None]
    return Reach(paths.ends.clip(*limits), paths.variance**0.5, track)


class _Paths:
    """Stronger noise stands in for rare paths. In Stratonovich's sense, that adds no drift.

    Where noise grows with the distance, rare paths run very far. So its gain grows with it only as
    far as the values that they would find there do.
    """

    def __init__(self, problem: Problem, box: np.ndarray, way: float, rung: int) -> None:
        assert problem.grid
        self.problem, self.grid, self.way = problem, problem.grid, way
        self.window, self.place = np.array(self.grid.ranges), _on_rim(box)
        self.size, self.ends = np.diff(self.window), np.stack([self.place] * 2, 1)
        self.variance, self.followed = np.zeros(self.place.shape), np.ones(_PATHS, bool)
        first = _COSTLY_GAIN if problem.time_samples else _GAIN
        self._gains = np.array([first, _GAIN]) * np.power(_MORE_GAIN, rung)
        self._rng = np.random.default_rng(0)
        # The most that was met in the window, of noise, of values and of cost.
        self._loudest = self._richest = np.zeros(())
        self._usual = 1 / problem.duration

    @property
    def longest_step(self) -> float:
        return _STRIDE / self._pace[self.followed].max(initial=1e-300)

    def look(self, s: float, piece: float) -> None:
        """Finds the rates where they are, and leaves those that a mesh could not afford to hold."""
        place, size = self.place, self.size
        # A mesh that holds a path also holds its shadows, in the window along one axis.
        own_axis = np.eye(len(place), dtype=bool)[..., None]
        shadows = np.where(own_axis, place.clip(*self.window.T[..., None])[:, None], place[:, None])
        found = self._rates(np.concatenate([place[:, None], shadows], 1), s)
        self._drift, self._noise = found[:, :, 0]
        drift, noise = np.abs(found[:, :, 1:].diagonal(0, 1, 2)) / size.T
        distance = np.abs((place - self.window.mean(1, keepdims=True)) / size).max(0)
        gain = self._choose_gain(s, near := distance <= 0.501)
        self._pace = np.abs(self._drift / size).max(0) / (0.5 + distance)
        cost = np.maximum(self._pace, (drift + _DEARER * noise / piece**0.5).max(1))
        self._usual = cost[near].max(initial=self._usual)
        # One that the drift alone carries out is no rarity, unless it runs off to infinity.
        is_rare = 4 * gain * (self.variance**0.5 / size).max(0) > distance - 0.5
        affordable = _RUNAWAY * gain * max(self._usual, 1 / piece)
        self.followed &= np.where(is_rare, cost, self._pace / 4) < affordable
        self.followed &= distance < _FARTHEST

    def step(self, s: float, dt: np.ndarray) -> None:
        """By Heun's method, each for its own time."""
        dt, drift, noise = dt * self.followed, self._drift, self._noise
        kick = self._gain * dt**0.5 * self._rng.standard_normal(self.place.shape)
        drifting = np.minimum(dt, 2 * _STRIDE / (self._pace + 1e-300))
        later = self._rates(self.place + drifting * drift + noise * kick, s)
        moved = self.place + (drifting * (drift + later[0]) + (noise + later[1]) * kick) / 2
        self.place = np.array(confined(moved, self.grid))
        low, high = self.ends.swapaxes(0, 1)
        self.ends = np.stack([np.minimum(low, self.place), np.maximum(high, self.place)], 1)
        self.variance += dt * noise**2

    def _choose_gain(self, s: float, near: np.ndarray) -> np.ndarray:
        """Sets that of each path's noise on each axis, and returns the most that it could be."""
        problem, inside = self.problem, confined(self.place, self.grid)
        given = (problem.start, 0.0), (problem.source, s)
        sizes = [np.abs(each.sample(inside, problem.time(at))) for each, at in given if each]
        values = np.nan_to_num(np.vstack(sizes))
        self._loudest, self._richest = (
            np.maximum(most, each.max(1, keepdims=True, initial=0, where=near))
            for most, each in ((self._loudest, self._noise), (self._richest, values))
        )
        growth = values / np.where(self._richest > 0, self._richest, np.inf)
        growth = growth.max(0).clip(1, _FARTHEST)
        gain = np.interp(growth, (1, 2), self._gains)
        share = np.minimum(self._noise, self._loudest * growth) / (self._noise + 1e-300)
        self._gain = 1 + (gain - 1) * share
        return gain

    def _rates(self, point: np.ndarray, s: float) -> np.ndarray:
        """The drift, and each axis's deviation."""
        problem = self.problem
        if count := problem.time_samples:
            s = problem.duration * round(s / problem.duration * (count - 1)) / (count - 1)
        inside, t = confined(point, self.grid), problem.time(s)
        drift = -self.way * problem.sign * problem.velocity.sample(inside, t)
        found = np.array([drift, problem.sigma.deviations(problem.sigma.sample(inside, t))])
        # A flow round an obstacle is often singular inside it.
        return np.where((np.abs(found) < 1e150) & ~blocked_at(self.grid.at(t), inside), found, 0.0)


def _on_rim(box: np.ndarray) -> np.ndarray:
    """Points on a box's corners and faces, and a few inside."""
    low, high = box[:, :1], box[:, 1:]
    return (3 * scattered(box, _PATHS) - low - high).clip(low, high)
