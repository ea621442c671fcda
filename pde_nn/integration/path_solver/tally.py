"""Walks many paths from each point, at several resolutions, and keeps their moments."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import FAR, Medium
from pde_nn.integration.path_solver.paths import Paths, refuse_runaways, walk
from pde_nn.integration.path_solver.spikes import unseen
from pde_nn.solvers import to_numpy

_CHUNK = 2**16  # paths at once
_DEVICE_CHUNK = 2**20
_MOST_BOXES = 2**18  # round the paths of each point, every few steps
_WATCH = 4  # steps to a box


class Tally(NamedTuple):
    """The last axis of each is the points'.

    The first row of `mean` and `variance` is for a path's worth at the finest level. Each later one
    is for the gap from a level to the next, along the same noise.
    """

    mean: np.ndarray  # (levels, fields, points)
    variance: np.ndarray  # of one path
    farthest: np.ndarray  # (fields, points): the most that a path's worth differs from the mean
    unseen: np.ndarray  # (fields, points): what spikes between the paths could add
    astray: np.ndarray  # whether the longer steps are too unlike the finest for their gap to tell
    heaviest: np.ndarray  # the greatest weight
    drained: np.ndarray  # the share of paths whose weight walls took away
    reached: np.ndarray  # (end, axis, points): the box round the paths


def tally(medium: Medium, starts: np.ndarray, paths: int, levels: Sequence[np.ndarray]) -> Tally:
    """`levels` are falling times, of which the first hold all the others."""
    numbers = max(medium.ndim, medium.problem.sigma.count)  # that each path holds
    chunk = max((_CHUNK if medium.template.is_cpu else _DEVICE_CHUNK) // (1 + numbers // 10), 1)
    counts = np.diff(np.linspace(0, paths, -(-paths // chunk) + 1).astype(int)).tolist()
    together = max(1, min(chunk // paths, _WATCH * _MOST_BOXES // len(levels[0])))
    groups = []
    for first in range(0, starts.shape[1], together):
        group = starts[:, first : first + together]
        parts = [_chunk(medium, group, count, paths, levels) for count in counts]
        groups.append(_pooled(Tally(*map(np.array, zip(*parts, strict=True))), counts))
    return Tally(*(np.concatenate(each, -1) for each in zip(*groups, strict=True)))


def _pooled(parts: Tally, counts: list[int]) -> Tally:
    """Chunks of paths from the same points, stacked along a first axis, as one."""
    mean, paths = np.average(parts.mean, 0, counts), sum(counts)
    with np.errstate(over="ignore"):
        scatter = np.average(parts.variance + (parts.mean - mean) ** 2, 0, counts)
    return Tally(
        mean,
        scatter * paths / max(paths - 1, 1),
        parts.farthest.max(0),
        parts.unseen.max(0),
        parts.astray.max(0),
        parts.heaviest.max(0),
        parts.drained.mean(0),
        np.array([parts.reached[:, 0].min(0), parts.reached[:, 1].max(0)]),
    )


@torch.no_grad()
def _chunk(
    medium: Medium, group: np.ndarray, count: int, paths: int, levels: Sequence[np.ndarray]
) -> Tally:
    """Of `count` among the `paths` from each point."""

    def by_point(values: Tensor) -> Tensor:
        return values.unflatten(-1, (-1, count))

    def box(low: Tensor, high: Tensor) -> Tensor:
        return torch.stack([by_point(low).amin(-1), by_point(high).amax(-1)])

    place = medium.tensor(group.repeat(count, 1))
    # Long steps may go astray where short ones do not, which is no fault of the equation.
    batches = [Paths(medium, place, strict=level == 0) for level in range(len(levels))]
    finest, boxes = batches[0], []
    for done, s in enumerate(walk(batches, levels), start=1):
        if done % _WATCH == 0 or s == 0:
            boxes.append(box(finest.lowest, finest.highest))
            finest.lowest = finest.highest = finest.place
        if done % (4 * _WATCH) == 0 or s == 0:  # seldom, since it waits for the device
            refuse_runaways(finest, s)
    visited = to_numpy(torch.stack([*boxes, box(finest.place, finest.place)], 2))
    reached = np.array([visited[0].min(1), visited[1].max(1)])

    others = [to_numpy(batch.worth(batch.ends())) for batch in batches[1:]]
    worths = np.array([_checked_worth(finest), *others]).reshape(
        len(levels), -1, *by_point(place[0]).shape
    )
    lost = ~(np.abs(worths) < FAR)
    worths = np.where(lost, worths[0], worths)
    rows = np.concatenate([worths[:1], worths[:-1] - worths[1:]])
    astray = lost[:4].mean(-1).max((0, 1)) > 0.01
    if medium.noisy:  # noise that unstable steps blow up averages out of the gap
        moves = [by_point((each.place - place).abs().amax(0)) for each in batches[:2]]
        usual = np.median(to_numpy(torch.stack(moves))[..., :256], -1)
        astray |= ~(usual.max(0) <= 8 * usual.min(0)) & (count >= 8)
    return Tally(
        mean=rows.mean(-1),
        variance=rows.var(-1),
        farthest=np.abs(rows[0] - rows[0].mean(-1, keepdims=True)).max(-1),
        unseen=_unseen(medium, visited, levels[0], paths, np.abs(rows[0]).mean(-1)),
        astray=astray,
        heaviest=to_numpy(by_point(finest.weights.peak)).max(-1),
        drained=to_numpy(by_point(finest.weights.drained)).mean(-1),
        reached=reached,
    )


def _unseen(
    medium: Medium, visited: np.ndarray, times: np.ndarray, paths: int, size: np.ndarray
) -> np.ndarray:
    """`visited` is (end, axis, boxes, points), and its last boxes are round the paths' ends."""
    problem, points = medium.problem, visited.shape[-1]
    total = unseen(problem.start, visited[:, :, -1], np.full(points, problem.time(0.0)), paths)
    edges = np.append(times[:-1:_WATCH], 0)
    t = problem.time((edges[:-1] + edges[1:]) / 2).repeat(points)
    boxes = visited[:, :, :-1].reshape(2, medium.ndim, -1)
    for rate, effect in ((problem.source, 1.0), (problem.decay, size)):
        if rate:
            missed = unseen(rate, boxes, t, paths * _WATCH).reshape(rate.count, -1, points)
            total = total + effect * (-np.diff(edges) @ missed)
    return total


def _checked_worth(paths: Paths) -> np.ndarray:
    known, ends = paths.problem.start, paths.ends()
    found, worth = to_numpy(ends), to_numpy(paths.worth(ends))
    wrong = known.faults(found) & ~np.isinf(found) & (to_numpy(paths.weights.weight) > 0)
    known.refuse(found, wrong, list(to_numpy(paths.place)), paths.problem.time(0.0))
    if not (np.abs(worth) < FAR).all():
        raise FloatingPointError(
            f"The worth of a path overflowed or is undefined. Keep {known.name}, the source, the "
            "decay and the held values finite, shorten end_time, or use solve."
        )
    return worth
