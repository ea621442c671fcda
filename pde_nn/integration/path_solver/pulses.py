"""Where time must be cut so that no step straddles a pulse that paths can meet.

The grid's scan looks at fixed places for all time. This one moves with the paths.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pde_nn.integration.path_solver.medium import INSET, Medium

SCANS = 512
MAX_CUTS = 10_000
_GOLDEN = (5**0.5 - 1) / 2
_TOLERANCE = 1e-2  # of a coefficient's size, over a piece that several steps will share


def cut_at_pulses(medium: Medium, times: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """The falling `times`, with more wherever the coefficients are not near parabolas between.

    `visits`, of shape (times, 2, n), are the places of trial paths at those times.
    """
    problem, index = medium.problem, np.arange(SCANS)
    # Uneven, so that no oscillation can hide between them.
    scans = problem.duration * (index + 0.25 + 0.5 * (index**2 * _GOLDEN % 1)) / SCANS
    along = np.arange(visits.shape[2]) * _GOLDEN % 1

    def seen_in(step: int) -> Callable[[float], np.ndarray]:
        probes = visits[step] + along * (visits[step + 1] - visits[step])
        return lambda s: np.concatenate([medium.look(c, probes, s) for c in problem.changing])

    steps = list(enumerate(pairwise(times)))
    sizes = [np.abs(seen_in(step)((late + early) / 2)).max(axis=1) for step, (late, early) in steps]
    usual, cuts = np.average(sizes, axis=0, weights=-np.diff(times)), []
    for step, (late, early) in steps:
        scan = _Scan(seen_in(step), usual, INSET * problem.duration)
        pending = [(early, late, scans[(early < scans) & (scans < late)].tolist())]
        while pending:
            start, end, known = pending.pop()
            if (cut := scan.cut(start, end, known)) is None:
                continue
            cuts.append(cut)
            pending.append((cut, end, [s for s in known if s > cut]))
            pending.append((start, cut, [s for s in known if s < cut]))
            if len(cuts) > MAX_CUTS * min(1.0, 0.1 + 10 * (1 - early / problem.duration)):
                raise ValueError(
                    f"The coefficients change too fast near t={problem.time(cut):g}: following "
                    f"them would pass the limit of {MAX_CUTS:,} pieces of time. Smooth them, "
                    "shorten end_time, or set time_samples."
                )
    return np.union1d(times, cuts)[::-1]


class _Scan:
    """The coefficients in time, at probes that stand still."""

    def __init__(self, look: Callable[[float], np.ndarray], usual: np.ndarray, inset: float):
        self.look, self.usual, self.inset = look, usual, inset

    def cut(self, start: float, end: float, known: list[float]) -> float | None:
        """Where to cut a piece: at a jump, else in half, or nowhere. Adds its times to `known`."""
        if end - start < 8 * self.inset:
            return None
        first, last, middle = start + self.inset, end - self.inset, (start + end) / 2
        known += [first + (last - first) * share for share in (_GOLDEN**3, _GOLDEN**0.5)]
        times = np.unique([first, middle, last, *(s for s in known if first < s < last)])
        seen = np.array([self.look(s) for s in times])
        size = np.maximum(np.abs(seen).max(axis=(0, 2)), self.usual)[:, None] + 1e-300
        u = (times - middle) / (last - middle)
        weights = np.column_stack([u * (u - 1) / 2, 1 - u * u, u * (u + 1) / 2])
        parabola = np.tensordot(weights, seen[[0, int(np.searchsorted(times, middle)), -1]], 1)
        if _shared(np.abs(seen - parabola).max(axis=0) / size) <= _TOLERANCE:
            return None
        k = int(np.argmax([_shared(np.abs(b - a) / size) for a, b in pairwise(seen)]))
        early, late, before, after = times[k], times[k + 1], seen[k], seen[k + 1]
        least = max(_shared(np.abs(after - before) / size) / 2, _TOLERANCE / 2)
        while late - early > self.inset / 2:
            between = self.look(s := (early + late) / 2)
            left, right = (_shared(np.abs(between - side) / size) for side in (before, after))
            if max(left, right) < least:
                return middle
            if left > right:
                late, after = s, between
            else:
                early, before = s, between
        return (early + late) / 2


def _shared(change: np.ndarray) -> float:
    """The largest change that two probes see. A moving front passes them one by one."""
    return float(np.partition(change.max(axis=0), -2)[-2])
