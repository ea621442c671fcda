"""What happens to a path that meets a wall during a step."""

from itertools import cycle, islice
from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.sieve import Sieve

_REBOUNDS = 4  # in a corner, where each wall's oblique push drives a path into the other


class Step(NamedTuple):
    """From the time `start` down to `end`, as if there were no walls."""

    before: Tensor
    after: Tensor
    deviation: Tensor  # of the noise along each axis
    chance: Tensor  # uniform on [0, 1), a row for each axis with walls
    start: float
    end: float


class Contact(NamedTuple):
    """Some `paths`, among which are all that `met` a wall across `axis`."""

    axis: int
    paths: Tensor
    met: Tensor
    outward: Tensor  # ±1
    outer: Tensor  # whether the wall is a side of the grid, not an obstacle's face
    depth: Tensor  # how far the wall pushed back
    when: Tensor  # as a share of the step
    point: Tensor

    def at_side(self, side: int) -> Tensor:
        return self.outer & (self.outward == 2 * side - 1)

    def only(self, kept: Tensor, sieve: Sieve) -> "Contact":
        narrowed = self._replace(met=self.met & kept)
        index = sieve(narrowed.met)
        return Contact(self.axis, *(each[..., index] for each in narrowed[1:]))


def meet_walls(medium: Medium, step: Step, held: Tensor) -> tuple[Tensor, Tensor]:
    """Reflects or stops paths at simple edges, which are alike at both ends of an axis.

    `held` is the Dirichlet value that each path has stopped on, or NaN. Returns the new places
    and the new `held`.
    """
    before, after, deviation, chance = step[:4]
    rows, soonest = list(after), torch.where(held.isnan(), torch.inf, -1.0)
    for axis, draw in zip(medium.walls, chance, strict=True):
        (low, high), kind = medium.ranges[axis], medium.kinds[axis]
        start, end = before[axis], after[axis]
        total = start + end - (low + high)
        gaps = (high - low) - total.abs()  # from the nearer wall, at the start plus at the end
        depth = _depth(end - start, gaps, deviation[axis], draw)
        rows[axis] = (end - depth.copysign(total)).clamp(low, high)
        if kind != "reflecting":
            # Of two Dirichlet walls in one step, the one likely to be met first counts.
            gap = ((gaps + (end - start) * total.sign()) / 2).clamp(min=0)
            when = _when(gap, gaps)
            first = (depth > 0) & (when < soonest)
            held, soonest = held.masked_fill(first, float(kind)), torch.where(first, when, soonest)
    return torch.stack(rows), held


def slide(
    medium: Medium, step: Step, axes: list[int], strict: bool
) -> tuple[Tensor, list[Contact]]:
    """Reflects paths at any walls, along the conormal Dn. Returns their places and contacts.

    They move along one of `axes` at a time, between that line's walls, so none can tunnel.
    """
    if not medium.walls:
        return step.after, []
    place, move, contacts = step.before.clone(), step.after - step.before, []
    draws = dict(zip(medium.walls, step.chance, strict=True))
    oblique, middle = medium.problem.sigma.is_matrix, (step.start + step.end) / 2
    for axis in islice(cycle(axes), len(axes) + _REBOUNDS * oblique):
        draw = draws.pop(axis, None)
        if draw is None and not len(medium.sieve(move[axis] != 0)):
            continue
        end = place[axis] + move[axis]
        if axis in medium.walls:
            room = medium.room(place, axis)
            if contact := _contact(medium, step, axis, place[axis], end, room, draw, strict):
                contacts.append(contact)
                push = contact.outward * contact.depth
                end[contact.paths] -= push
                if oblique:
                    slant = _slant(medium, contact.point, middle, axis, strict)
                    move[1 - axis, contact.paths] -= push * slant
            end = (2 * end.clamp(*room) - end).clamp(*room)  # off a narrow channel's far wall
        place[axis] = end
        move[axis].zero_()
    return place, contacts


def _contact(
    medium: Medium,
    step: Step,
    axis: int,
    start: Tensor,
    end: Tensor,
    room: tuple[Tensor, Tensor],
    draw: Tensor | None,
    strict: bool,
) -> Contact | None:
    """Where moves from `start` to `end` meet the nearer wall. A rebound has no `draw` of noise."""
    low, high = room
    below, above = start + end - 2 * low, 2 * high - start - end
    gaps = below.minimum(above)
    draw = torch.zeros_like(gaps) if draw is None else draw
    depth = _depth(end - start, gaps, step.deviation[axis], draw)
    met = depth > medium.rounding * medium.extent
    if not len(paths := medium.sieve(met)):
        return None
    met, start, upper = met[paths], start[paths], above[paths] < below[paths]
    outward = 2 * upper.to(start) - 1
    wall = torch.where(met, torch.where(upper, high[paths], low[paths]), start)
    when = _when((outward * (wall - start)).clamp(min=0), gaps[paths])
    point = step.before[:, paths].lerp(step.after[:, paths], when)
    past, point[axis] = point[axis] - wall, wall
    if medium.problem.sigma.is_matrix:
        point[1 - axis] -= past * _slant(medium, point, (step.start + step.end) / 2, axis, strict)
    outer = wall == medium.edges[axis][upper.long()]
    return Contact(axis, paths, met, outward, outer, depth[paths] * met, when, point)


def _depth(move: Tensor, gaps: Tensor, deviation: Tensor, draw: Tensor) -> Tensor:
    """How far a Brownian bridge strays past a wall. `gaps` sums its two ends' distances from it."""
    scatter = deviation.square() * (1 - draw).log()
    return ((move.square().sub(scatter, alpha=2).sqrt() - gaps) / 2).clamp(min=0)


def _when(gap: Tensor, gaps: Tensor) -> Tensor:
    """The share of a step after which it meets a wall, from `gap` away."""
    return gap / (gap + (gaps - gap).abs() + 1e-30)


def _slant(medium: Medium, point: Tensor, s: float, axis: int, strict: bool) -> Tensor:
    """How far the conormal runs along a wall for each unit across it."""
    covariance = medium.covariance(point, s, strict)
    crosses = covariance[axis] > medium.rounding * covariance[1 - axis]
    return torch.where(crosses, covariance[2] / covariance[axis], 0.0)
