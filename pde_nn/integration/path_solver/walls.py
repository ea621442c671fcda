"""What happens to a path that meets a wall during a step."""

from itertools import cycle, islice
from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium

_REBOUNDS = 2  # rounds of the axes: in a corner, each oblique push drives a path into another wall


class Step(NamedTuple):
    """From the time `start` down to `end`, as if there were no walls."""

    before: Tensor
    after: Tensor
    deviation: Tensor  # of the noise along each axis
    start: float
    end: float


class Contact(NamedTuple):
    """Some `paths`, among which are all that a wall across `axis` pushed back."""

    axis: int
    paths: Tensor
    depth: Tensor  # how far; 0 for those that met none
    outward: Tensor  # ±1
    outer: Tensor  # whether the wall is a side of the grid, not an obstacle's face
    when: Tensor  # as a share of the step
    point: Tensor

    def at_side(self, end: int) -> Tensor:
        return self.outer & (self.outward == 2 * end - 1) & (self.depth > 0)


def reflected(medium: Medium, step: Step, axes: list[int]) -> tuple[Tensor, list[Contact]]:
    """Pushes paths back from any walls, along the conormal Dn. Returns their places and contacts.

    They move along one of `axes` at a time, between that line's walls, so none can tunnel.
    """
    place, move, contacts = step.before.clone(), step.after - step.before, []
    oblique = medium.problem.sigma.is_matrix
    for turn, axis in enumerate(islice(cycle(axes), len(axes) * (1 + _REBOUNDS * oblique))):
        rebounds = turn >= len(axes)
        if rebounds and not len(medium.picked(move[axis] != 0)):
            continue
        end = place[axis] + move[axis]
        if axis in medium.walls:
            room = medium.room(place, axis)
            if contact := _contact(medium, step, axis, place[axis], end, room, rebounds):
                contacts.append(contact)
                push = contact.outward * contact.depth
                end[contact.paths] -= push
                if oblique:
                    move[:, contact.paths] -= push * _conormal(medium, contact.point, step, axis)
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
    rebounds: bool,
) -> Contact | None:
    """Where Brownian bridges from `start` to `end` stray past the nearer wall, and how far."""
    (low, high), total = room, start + end
    below, above = total.sub(low, alpha=2), -total.sub(high, alpha=2)
    gaps, reach = below.minimum(above), (end - start).square_()
    if medium.noisy and not rebounds:
        reach.addcmul_(
            step.deviation[axis].square(), (1 - medium.uniform(len(end))).log_(), value=-2
        )
    depth = reach.sqrt_().sub_(gaps).div_(2)
    met = depth > medium.rounding * total.abs()
    if not len(paths := medium.picked(met)):
        return None
    met, start, upper = met[paths], start[paths], above[paths] < below[paths]
    outward = 2 * upper.to(start) - 1
    wall = torch.where(upper, high[paths], low[paths]).where(met, start)
    gap = (outward * (wall - start)).clamp(min=0)
    when = gap / (gap + (gaps[paths] - gap).abs() + 1e-30)
    point = step.before[:, paths].lerp(step.after[:, paths], when)
    past, point[axis] = point[axis] - wall, wall
    if medium.problem.sigma.is_matrix:
        point -= past * _conormal(medium, point, step, axis)
        point[axis] = wall
    outer = wall == medium.edges[axis][upper.long()]
    return Contact(axis, paths, depth[paths].where(met, 0), outward, outer, when, point)


def _conormal(medium: Medium, point: Tensor, step: Step, axis: int) -> Tensor:
    """Dn, scaled to 1 across the wall."""
    row = medium.covariance(point, (step.start + step.end) / 2, axis)
    return (row / row[axis]).where(row[axis] > medium.rounding * row.abs().amax(0), 0.0)
