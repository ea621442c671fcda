"""What happens to a path that meets a wall during a step."""

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.solvers import OBSTACLES, SIDE_NAMES, to_numpy

_REBOUNDS = 2  # rounds of the axes: in a corner, each oblique push drives a path into another wall


class Step(NamedTuple):
    """From the time `start` down to `end`, as if there were no walls."""

    before: Tensor
    after: Tensor
    deviation: Tensor  # of the noise along each axis
    start: float
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


class Contact(NamedTuple):
    """Some `paths`, among which are all that a wall across `axis` pushed back."""

    axis: int
    paths: Tensor
    depth: Tensor  # how far; 0 for those that met none
    outward: Tensor  # ±1
    outer: Tensor  # whether the wall is a side of the grid, not an obstacle's surface
    when: Tensor  # as a share of the step
    point: Tensor

    def by_side(self) -> dict[str, Tensor]:
        """Which of the paths met each side, by its name."""
        met = self.depth > 0
        ends = zip(SIDE_NAMES[self.axis], (-1, 1), strict=True)
        found = {name: met & self.outer & (self.outward == way) for name, way in ends}
        return found | {OBSTACLES: met & ~self.outer}


def reflected(medium: Medium, step: Step, axes: list[int]) -> tuple[Tensor, list[Contact]]:
    """Pushes paths back from any walls, along the conormal Dn. Returns their places and contacts.

    They move along one of `axes` at a time, between that line's walls, so none can tunnel. Across
    a slanting surface, those moves add up to one Brownian motion, so it is no staircase to them.
    """
    place, move = step.before.clone(), step.after - step.before
    contacts = _uncover(medium, step, place) if medium.has_obstacles else []
    oblique = medium.problem.sigma.is_matrix
    for turn, axis in enumerate(islice(cycle(axes), len(axes) * (1 + _REBOUNDS * oblique))):
        rebounds = turn >= len(axes)
        if rebounds and not len(medium.picked(move[axis] != 0)):
            continue
        end = place[axis] + move[axis]
        if axis in medium.walls:
            reach = _bridge(medium, place[axis], end, None if rebounds else step.deviation[axis])
            room = medium.room(place, axis, reach, step.middle)
            if contact := _contact(medium, step, axis, place, end, reach, room):
                contacts.append(contact)
                push = contact.outward * contact.depth
                end[contact.paths] -= push
                if oblique:
                    move[:, contact.paths] -= push * _conormal(medium, contact.point, step, axis)
            end = (2 * end.clamp(*room) - end).clamp(*room)  # off a narrow channel's far wall
        place[axis] = end
        move[axis].zero_()
    return place, contacts


def _uncover(medium: Medium, step: Step, place: Tensor) -> list[Contact]:
    """Moves the paths that an obstacle has run over to its surface, in place."""
    coast, plain = medium.coast(step.middle), to_numpy(place)
    covered = np.flatnonzero(coast.blocked(plain))
    moves, contacts = coast.way_out(plain[:, covered], medium.limits), []
    shortest = np.abs(moves).argmin(0)
    for axis in np.unique(shortest).tolist():
        paths = torch.as_tensor(covered[shortest == axis], device=place.device)
        move = medium.tensor(moves[axis, shortest == axis]).nan_to_num(0, 0, 0)
        place[axis, paths] += move
        depth, outward = move.abs().clamp(min=1e-30), 1 - 2 * (move > 0).to(move)
        contacts.append(Contact(axis, paths, depth, outward, depth < 0, 0 * depth, place[:, paths]))
    return contacts


def _bridge(medium: Medium, start: Tensor, end: Tensor, deviation: Tensor | None) -> list[Tensor]:
    """How low and how high Brownian bridges from `start` to `end` go."""
    span = (end - start).square_()
    if medium.noisy and deviation is not None:
        span.addcmul_(deviation.square(), (1 - medium.uniform(len(end))).log_(), value=-2)
    span, total = span.sqrt_(), start + end
    return [(total - span) / 2, (total + span) / 2]


def _contact(
    medium: Medium, step: Step, axis: int, place: Tensor, end: Tensor, reach: list[Tensor],
    room: list[Tensor],
) -> Contact | None:  # fmt: skip
    """Where bridges stray past the nearer wall, and how far."""
    below, above = room[0] - reach[0], reach[1] - room[1]
    depth = below.maximum(above)
    met = depth > medium.rounding * (place[axis] + end).abs()
    if not len(paths := medium.picked(met)):
        return None
    met, start, upper = met[paths], place[axis, paths], above[paths] > below[paths]
    outward = 2 * upper.to(start) - 1
    wall = torch.where(upper, room[1][paths], room[0][paths]).where(met, start)
    gap = (outward * (wall - start)).clamp(min=0)
    when = gap / (gap + (wall - end[paths]).abs() + 1e-30)
    outer = wall == medium.edges[axis][upper.long()]
    point = step.before[:, paths].lerp(step.after[:, paths], when)
    past, point[axis] = point[axis] - wall, wall
    if medium.problem.sigma.is_matrix:
        point -= past * _conormal(medium, point, step, axis)
    point = point.where(outer, place[:, paths])
    point[axis] = wall
    return Contact(axis, paths, depth[paths].where(met, 0), outward, outer, when, point)


def _conormal(medium: Medium, point: Tensor, step: Step, axis: int) -> Tensor:
    """Dn, scaled to 1 across the wall."""
    row = medium.covariance(point, step.middle, axis)
    return (row / row[axis]).where(row[axis] > medium.rounding * row.abs().amax(0), 0.0)
