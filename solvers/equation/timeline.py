"""Cuts time into pieces within which the coefficients are smooth, so that no pulse is missed."""

import itertools
import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..grid.cells import blocked_at
from ..grid.interpolation import lagrange_weights
from ..intervals import Interval
from .coefficient import Coefficient
from .forms import Frames
from .problem import Problem

MAX_PIECES = 40_000
TOLERANCE = 1e-3  # of a signal's size, within which a polynomial must fit it
_DEGREE = 5
_INSTANT = 1e-11  # of the duration: a piece so short is taken for a jump
_PARTS = 8  # that a piece is cut into
_SCANS = 64  # pieces that a function which takes no intervals is first cut into
_GOLDEN = (5**0.5 - 1) / 2
# Shares of a piece, from end to end. They are uneven, so that no wave can hide between them.
_SHARES = np.array([1e-3, 0.07, 0.21, 0.38, 0.53, 0.69, 0.83, 0.95, 0.999]) + 1e-4 * _GOLDEN


class _Piece(NamedTuple):
    start: float
    end: float
    times: np.ndarray
    values: np.ndarray  # (times, components, signals)


def smooth_pieces(problem: Problem, boxes: Sequence[np.ndarray]) -> np.ndarray:
    """Rising times s, from 0 to the duration, between which the coefficients are smooth.

    They are watched within `boxes`, each of shape (axis, end). A piece is cut until a polynomial
    fits their samples in it, and their bounds leave no room for a pulse between those.
    """
    duration = problem.duration
    if problem.steady:
        return np.array([0.0, duration])
    kinks = problem.time(np.concatenate([each.kinks for each in problem.changing]))
    cuts = [np.array([0.0, duration]), kinks[(kinks > 0) & (kinks < duration)]]
    for each in problem.changing:
        known = all(isinstance(part, Frames) for part in each.parts if part.depends_on_time)
        if not (known or (problem.time_samples and each in (problem.velocity, problem.sigma))):
            cuts.append(_cuts(_Signals(problem, each, boxes)))
    edges = reduce(np.union1d, cuts)
    apart = np.diff(edges, append=np.inf) > 2 * _INSTANT * duration
    return np.append(0.0, edges[apart][1:])


class _Signals:
    """What one coefficient does in time: its values at probes, and its extremes over each box."""

    def __init__(self, problem: Problem, given: Coefficient, boxes: Sequence[np.ndarray]) -> None:
        self.problem, self.given = problem, given
        ends = np.moveaxis(np.array(boxes), 0, -1)
        self._boxes = [Interval(low, high) for low, high in ends]
        self.bounded = self._takes_intervals()
        self._probes = np.hstack([scattered(box, 16 if self.bounded else 128) for box in boxes])
        still = None if problem.moves else problem.grid
        if still and (free := ~blocked_at(still, self._probes)).any():
            self._probes = self._probes[:, free]

    def at(self, s: np.ndarray) -> np.ndarray:
        """(times, components, signals), with 0 for what is undefined."""
        if self.bounded:
            (probes, _), extremes = self._bounds(s, s)
            values = np.dstack([probes, *extremes])
        else:
            times = self.problem.time(s).tolist()
            values = np.array([self.given.sample(self._probes, t) for t in times])
        return np.nan_to_num(values, posinf=0, neginf=0)

    def between(self, start: np.ndarray, end: np.ndarray) -> list[np.ndarray]:
        """Bounds on the same, or NaN. An extreme is bounded on its outer side alone."""
        (low, high), (least, most) = self._bounds(start, end)
        bounds = np.dstack([low, least, np.nan * most]), np.dstack([high, np.nan * least, most])
        return [np.where(np.isfinite(each), each, np.nan) for each in bounds]

    def _bounds(self, start: np.ndarray, end: np.ndarray) -> list[list[np.ndarray]]:
        """The lows and the highs at the probes, and those over the boxes."""
        t = Interval(*np.sort(self.problem.time(np.array([start, end]))[..., None], 0))
        found = []
        for where in (list(map(Interval.of, self._probes)), self._boxes):
            bounds = [each for each in self.given.bounds(where, t) if each is not None]
            blank = np.zeros((len(start), *where[0].shape))
            pairs = [(blank + each.low, blank + each.high) for each in bounds]
            found.append([np.stack(ends, 1) for ends in zip(*pairs, strict=True)])
        return found

    def _takes_intervals(self) -> bool:
        t = Interval([[0.0], [0.0]], self.problem.duration)
        parts = [p for p in self.given.parts if p.depends_on_time and not isinstance(p, Frames)]
        return all(part.bounds(self._boxes, t)[0] is not None for part in parts)


def scattered(box: np.ndarray, count: int) -> np.ndarray:
    """(axis, count) points, spread evenly over a box by the roots of primes."""
    primes = (n for n in itertools.count(2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
    roots = np.sqrt(list(itertools.islice(primes, len(box))))
    shares = (0.5 + np.arange(count) * roots[:, None]) % 1
    return box[:, :1] + np.diff(box) * shares


def _cuts(signals: _Signals) -> np.ndarray:
    duration, pieces = signals.problem.duration, list[_Piece]()
    edges = np.linspace(0, duration, 2 if signals.bounded else _SCANS + 1)
    starts, ends, size = edges[:-1], edges[1:], np.zeros(())
    while len(starts):
        if len(starts) + len(pieces) > MAX_PIECES:
            raise ValueError(
                f"{signals.given.name} changes too fast near t = "
                f"{signals.problem.time(starts[0]):g}: following it would pass the limit of "
                f"{MAX_PIECES:,} pieces of time. Smooth it, or shorten end_time."
            )
        times = starts + (ends - starts) * _SHARES[:, None]
        values = signals.at(times.ravel())
        values = values.reshape(*times.shape, *values.shape[1:])
        top, bottom = values.max(0), values.min(0)
        # A signal counts against its component's usual size, or against its own if that is larger.
        own = np.maximum(top, -bottom)
        size = np.maximum(size, np.tensordot(ends - starts, own, 1) / duration)
        size = np.maximum(size, np.median(size, -1, keepdims=True))
        allowed = TOLERANCE * np.maximum(own, size)
        rough = np.abs(_misfit(_SHARES, values)).max(0) > allowed
        if signals.bounded:
            low, high = signals.between(starts, ends)
            slack = top - bottom + 50 * allowed
            rough |= (high > top + slack) | (low < bottom - slack)
        rough = rough.any((1, 2))
        pieces += [
            _Piece(starts[k], ends[k], times[:, k], values[:, k]) for k in np.flatnonzero(~rough)
        ]
        rough &= ends - starts > _INSTANT * duration
        edges = np.linspace(starts[rough], ends[rough], _PARTS + 1)
        starts, ends = edges[:-1].ravel(), edges[1:].ravel()
    return _joined(sorted(pieces, key=lambda piece: piece.start), size)


def _misfit(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What a polynomial cannot fit of (times, ...) values."""
    basis = np.linalg.qr(np.polynomial.legendre.legvander(2 * shares - 1, _DEGREE))[0]
    return values - np.tensordot(basis, np.tensordot(basis.T, values, 1), 1)


def _joined(pieces: list[_Piece], size: np.ndarray) -> np.ndarray:
    """The cuts between runs of pieces that one polynomial fits. Closing in on a jump made many."""

    def fits(run: list[_Piece]) -> bool:
        times = np.concatenate([piece.times for piece in run])
        values = np.concatenate([piece.values for piece in run])
        misses = _misfit((times - run[0].start) / (run[-1].end - run[0].start), values)
        return bool((np.abs(misses) <= TOLERANCE * np.maximum(np.abs(values).max(0), size)).all())

    cuts, first = [], 0
    while first < len(pieces):
        count, stride = 1, 1
        while stride:  # gallops on while the run fits, and then closes in
            longer = first + count + stride <= len(pieces) and fits(
                pieces[first : first + count + stride]
            )
            count, stride = (count + stride, 2 * stride) if longer else (count, stride // 2)
        first += count
        cuts.append(pieces[first - 1].end)
    return np.array(cuts[:-1])


def between_samples(share: float, count: int) -> tuple[int, list[float]]:
    """The first of `count` even samples that the cubic at a `share` of the time goes through."""
    nodes, position = min(4, count), share * (count - 1)
    first = min(max(int(np.ceil(position - 1e-9)) - 2, 0), count - nodes)
    return first, lagrange_weights(position - first, range(nodes))


def fewest_time_samples(problem: Problem, box: np.ndarray) -> int | None:
    """A `time_samples` whose cubics follow F and G within a box, as (axis, end).

    None if that would take hundreds: the solver then does better to find its own times.
    """
    probes, rates = scattered(box, 256), (problem.velocity, problem.sigma)
    shares = (np.arange(512) + 0.25 + 0.5 * (np.arange(512) ** 2 * _GOLDEN % 1)) / 512
    counts = [9, 17, 33, 65, 129, 257]
    for each in (rate for rate in rates if rate.depends_on_time):
        scanned, samples = (
            np.array([each.sample(probes, share * problem.duration) for share in times])
            for times in (shares, np.linspace(0, 1, counts[-1]))
        )
        while counts:
            even = samples[:: (len(samples) - 1) // (counts[0] - 1)]
            rules = (between_samples(share, counts[0]) for share in shares)
            cubics = [np.tensordot(weights, even[first : first + 4], 1) for first, weights in rules]
            if np.abs(cubics - scanned).max() <= TOLERANCE * np.abs(scanned).max():
                break
            counts.pop(0)
        else:
            return None
    return counts[0]
