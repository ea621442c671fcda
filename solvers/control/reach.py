"""Trial paths, which show how far beyond an open window the equation matters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..equation.problem import Problem
from ..equation.timeline import scattered
from ..grid.cells import blocked_at, confined

_PATHS = 400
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
    problem: Problem, box: np.ndarray, times: np.ndarray, starts: np.ndarray, gain: float
) -> Reach:
    """Follows paths from a box, in steps that cross none of the `times` s.

    If those fall, the paths lead to the known values; if they rise, they are those of the mass.
    Each sets out at one of the `starts`. Noise that is `gain` times as strong stands in for rare
    paths. It is taken in Stratonovich's sense, in which a gain adds no drift. Where noise grows
    with the distance, rare paths run very far. So the gain grows with it only as far as the values
    that they would find there do.
    """
    grid, rng, duration = problem.grid, np.random.default_rng(0), problem.duration
    assert grid
    middle, size = np.mean(grid.ranges, 1, keepdims=True), np.diff(grid.ranges)
    way, place = np.sign(times[-1] - times[0]), _on_rim(box)
    starts = np.where(np.arange(_PATHS) % 3, times[0], np.resize(starts, _PATHS))

    def rates(point: np.ndarray, s: float) -> np.ndarray:
        if count := problem.time_samples:
            s = duration * round(s / duration * (count - 1)) / (count - 1)
        inside, t = confined(point, grid), problem.time(s)
        drift, noise = (
            -way * problem.sign * problem.velocity.sample(inside, t),
            problem.sigma.sample(inside, t),
        )
        found = np.array([drift, problem.sigma.deviations(noise)])
        # A flow round an obstacle is often singular inside it.
        return np.where((np.abs(found) < 1e150) & ~blocked_at(grid, inside), found, 0.0)

    def worth(point: np.ndarray, s: float) -> np.ndarray:
        inside, given = confined(point, grid), [(problem.start, 0.0), (problem.source, s)]
        sizes = [np.abs(each.sample(inside, problem.time(at))) for each, at in given if each]
        return np.nan_to_num(np.vstack(sizes))

    low, high, variance = place, place, np.zeros(place.shape)
    followed, usual = np.ones(_PATHS, bool), 1 / duration
    track, loudest, richest = [], np.zeros((len(box), 1)), np.zeros(())
    for s, end in zip(times[:-1].tolist(), times[1:].tolist(), strict=True):
        piece = abs(end - s)
        longest = min(duration / _FEWEST_STEPS, piece * max(0.25, len(times) / 64))
        dt = longest
        while (left := abs(end - s)) > 1e-9 * piece and followed.any():
            # A mesh that holds a path also holds its shadows, in the window along one axis.
            shadows = np.where(
                np.eye(len(place), dtype=bool)[..., None],
                place.clip(*np.array(grid.ranges).T[..., None])[:, None],
                place[:, None],
            )
            found = rates(np.concatenate([place[:, None], shadows], 1), s + way * min(dt, left) / 2)
            (drift, noise), shaded = (
                found[:, :, 0],
                np.abs(found[:, :, 1:].diagonal(0, 1, 2)) / size.T,
            )
            distance = np.abs((place - middle) / size).max(0)
            pace = np.abs(drift / size).max(0) / (0.5 + distance)
            cost = np.maximum(pace, (shaded[0] + _DEARER * shaded[1] / piece**0.5).max(1))
            usual = cost[distance <= 0.501].max(initial=usual)
            # One that the drift alone carries out is no rarity, unless it runs off to infinity.
            is_rare = 4 * gain * (variance**0.5 / size).max(0) > distance - 0.5
            followed &= np.where(is_rare, cost, pace / 4) < _RUNAWAY * gain * max(usual, 1 / piece)
            followed &= distance < _FARTHEST
            dt = max(_STRIDE / pace[followed].max(initial=1e-300), piece / _MOST_STEPS)
            dt = min(dt, longest, left)
            own = followed * (way * (s - starts) + dt).clip(0, dt)
            near, values = distance <= 0.501, worth(place, s)
            loudest = np.maximum(loudest, noise.max(1, keepdims=True, initial=0, where=near))
            richest = np.maximum(richest, values.max(1, keepdims=True, initial=0, where=near))
            growth = (values / np.where(richest > 0, richest, np.inf)).max(0).clip(1, _FARTHEST)
            gains = 1 + (gain - 1) * np.minimum(noise, loudest * growth) / (noise + 1e-300)
            kick = gains * own**0.5 * rng.standard_normal(place.shape)
            own_drift = np.minimum(own, 2 * _STRIDE / (pace + 1e-300))
            later = rates(place + own_drift * drift + noise * kick, s + way * dt / 2)
            moved = place + (own_drift * (drift + later[0]) + (noise + later[1]) * kick) / 2
            place, s = np.array(confined(moved, grid)), s + way * dt
            low, high = np.minimum(low, place), np.maximum(high, place)
            variance += own * noise**2
            track.append((s, np.stack([low.min(1), high.max(1)], 1)))
    limits = middle - _FARTHEST * size, middle + _FARTHEST * size
    return Reach(np.stack([low.clip(*limits), high.clip(*limits)], 1), variance**0.5, track)


def _on_rim(box: np.ndarray) -> np.ndarray:
    """Points on a box's corners and faces, and a few inside."""
    low, high = box[:, :1], box[:, 1:]
    return (3 * scattered(box, _PATHS) - low - high).clip(low, high)
