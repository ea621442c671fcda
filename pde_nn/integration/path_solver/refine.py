"""Measures the bias of the steps against steps of another length, along the same noise."""

import math
from typing import NamedTuple

import numpy as np

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.tally import Tally, tally
from pde_nn.integration.path_solver.trials import no_longer_than, subdivided

MAX_WORK = 10**11  # points × paths × steps
MOST_STEPS = 4096  # that refining leads to
_FEWEST_STEPS = 32
_STRIDE = 4  # steps of one level to each of the next


class Measured(NamedTuple):
    """Each array's last axis is the points'."""

    value: np.ndarray
    error: np.ndarray
    tally: Tally
    steps: int


def refined(medium: Medium, starts: np.ndarray, paths: int, pieces: np.ndarray) -> Measured:
    """Points whose bias shows are walked again, in shorter steps."""
    walks, pending = paths if medium.noisy else 1, np.arange(starts.shape[1])
    dt = medium.problem.duration / _fewest_steps(medium, starts)
    times = subdivided(no_longer_than(pieces, _STRIDE * dt), _STRIDE)
    _check_work(len(pending) * walks * (len(times) - 1))
    most, best = max(MOST_STEPS, _STRIDE * (len(times) - 1)), None
    size = np.nan_to_num(np.abs(medium.look(medium.problem.start, starts, 0.0)), posinf=0).max(1)
    while True:
        room = min(most, MAX_WORK // (len(pending) * walks)) // (len(times) - 1)
        try:
            found = tally(medium, starts[:, pending], walks, _levels(times, pieces))
        except FloatingPointError:  # perhaps only because the steps are unstable
            if room < 2:
                raise
            times = subdivided(times, min(_STRIDE, room))
            continue
        bias, doubt = _bias(found, walks)
        latest = _measured(found, walks, np.hypot(bias, doubt), len(times) - 1)
        best = best or latest
        for whole, part in zip((*best[:2], *best.tally), (*latest[:2], *found), strict=True):
            whole[..., pending] = part
        # Without noise there is no sampling error to get under.
        floor = np.maximum(size, np.abs(best.value).max(1))[:, None] * min(1e-3, 5 / paths)
        allowed = np.maximum(np.sqrt(found.variance[0] / walks) / 2, floor + 1e-150)
        # Shorter steps find a spike that lies on a path, but do little for one between paths.
        excess = (np.hypot(bias, found.unseen * (not medium.noisy)) / allowed).max(0)
        pending = pending[excess > 1]
        if not len(pending) or room < 2:
            return best._replace(steps=latest.steps)
        times = subdivided(times, math.ceil(min(excess.max(), _STRIDE, room)))


def in_equal_steps(
    medium: Medium, starts: np.ndarray, paths: int, pieces: np.ndarray, steps: int
) -> Measured:
    """The plain mean in the steps asked for, and an error that counts all of their bias."""
    walks, fewest = paths if medium.noisy else 1, _fewest_steps(medium, starts)
    _check_work(starts.shape[1] * walks * steps)
    times = np.linspace(medium.problem.duration, 0, steps + 1)
    if steps >= fewest and len(pieces) == 2:
        found = tally(medium, starts, walks, _levels(times, pieces))
        if not found.astray.any():
            return _measured(found, walks, np.hypot(*_bias(found, walks)), steps)
    # Longer steps would tell nothing, so some of the paths are held against shorter ones.
    parts = max(_STRIDE, math.ceil(fewest / steps))
    finer = subdivided(_joined(times, pieces), parts)
    found = tally(medium, starts, walks, [times])
    checks = min(walks, max(64, walks * steps // len(finer)))
    audit = tally(medium, starts, checks, [finer, times, *_shifted(finer, parts, pieces)])
    bias = np.abs(audit.mean[1]) * _STRIDE / (_STRIDE - 1)
    return _measured(found, walks, np.maximum(bias, _erratic(audit, checks)), steps)


def _fewest_steps(medium: Medium, starts: np.ndarray) -> int:
    """Steps that cross from wall to wall would all be wrong alike."""
    problem = medium.problem
    sigma = np.abs(medium.look(problem.sigma, starts, problem.duration)).max(1)
    spread = np.sqrt(problem.duration) * np.broadcast_to(
        problem.sigma.deviations(list(sigma)), medium.ndim
    )
    crossings = (spread / np.ptp(medium.limits, axis=1)).max() ** 2
    return int(min(max(_FEWEST_STEPS, 32 * crossings, (problem.time_samples or 0) - 1), MOST_STEPS))


def _levels(times: np.ndarray, pieces: np.ndarray) -> list[np.ndarray]:
    """The steps, longer ones, two shifts of those, and longer ones still."""
    longer, longest = (_joined(times[::stride], pieces) for stride in (_STRIDE, _STRIDE**2))
    return [times, longer, *_shifted(times, _STRIDE, pieces), longest]


def _shifted(times: np.ndarray, stride: int, pieces: np.ndarray) -> list[np.ndarray]:
    """By half a long step, and by a quarter, since the flow may be taken in half steps."""
    return [_joined(times[stride // share :: stride], pieces) for share in (2, 4)]


def _joined(times: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    return np.union1d(times, pieces)[::-1]


def _measured(found: Tally, walks: int, bias: np.ndarray, steps: int) -> Measured:
    error = np.sqrt(found.variance[0] / walks + bias**2 + found.unseen**2)
    return Measured(found.mean[0].copy(), error, found, steps)


def _bias(found: Tally, walks: int) -> tuple[np.ndarray, np.ndarray]:
    """That of the finest of `_levels`, and the sampling error of this measure of it."""
    gaps = found.mean[1:].cumsum(0)  # from the finest to each other level
    longer = gaps[:-1].mean(0)
    near, far = np.abs(longer), np.abs(gaps[-1] - longer)
    noise = 2 * np.sqrt(found.variance[1] / walks)
    # It falls at the slowest rate that the two gaps allow, from order ½, as at a jump, to 1½.
    rate = (far / (near + noise + 1e-150)).clip(_STRIDE**0.5, _STRIDE**1.5)
    # Noise can hide the near gap. The far one stands out more, and tells what it hides.
    gap = (far / rate).clip(near - noise, near + noise)
    doubt = np.minimum(np.sqrt(found.variance[-1] / walks) / rate, noise)
    # The errors at the two edges of a strip can cancel alike at every shift.
    luck = (far / _STRIDE - 2 * np.sqrt(found.variance[[0, -1]].sum(0))) / (_STRIDE - 1)
    bias = np.max([gap / (rate - 1), luck, _erratic(found, walks)], 0)
    return np.where(found.astray, np.inf, bias), doubt / (rate - 1)


def _erratic(found: Tally, walks: int) -> np.ndarray:
    """The bias that depends on where in a step paths cross a jump, from the shifted levels.

    Unless noise spreads them out, paths cross together, and steps of two lengths can agree by luck.
    """
    shifts = np.abs(found.mean[2:4]) - 2 * np.sqrt(found.variance[2:4] / walks)
    return shifts.max(0) / 2


def _check_work(work: int) -> None:
    if work > MAX_WORK:
        raise ValueError(
            f"points × paths × steps is {work:.2g}, past the limit of {MAX_WORK:.0g}. Use fewer, "
            "or solve on a grid."
        )
