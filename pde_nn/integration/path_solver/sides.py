"""What the sides that paths have met do to their worth."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.reversal import pressing
from pde_nn.integration.path_solver.walls import Contact, Step
from pde_nn.solvers import OBSTACLES, Side, Slot, to_numpy


class Effect(NamedTuple):
    """For each of a contact's paths. Values are (fields, paths)."""

    stops: Tensor
    held: Tensor  # the values on which they stop
    gained: Tensor  # from a flux
    growth: Tensor  # the logarithm of what happens to their weights
    is_wall: Tensor  # whether the side keeps mass


def effect_of(medium: Medium, contact: Contact, step: Step, strict: bool) -> Effect:
    """A flux counts for the time spent on a side, which is the push over the diffusivity there."""
    problem, nothing = medium.problem, torch.zeros_like(contact.depth)
    stops, is_wall, drains = nothing > 0, nothing > 0, nothing > 0
    held = inflow = nothing.expand(problem.start.count, -1)
    exchange = nothing
    for met, side, given in _parts(medium, contact, step, strict):
        is_wall |= met & side.keeps_mass
        drains |= met & side.lets_out(True)
        if "value" in given:
            stops, held = stops | met, given["value"].where(met, held)
        elif given:
            rate = given.get("exchange", nothing[None])
            exchange = rate[0].where(met, exchange)
            inflow = (given.get("inflow", 0) + rate * given.get("outside", 0)).where(met, inflow)
    if not (problem.conservative or medium.has_flux):
        return Effect(stops, held, inflow, nothing, is_wall)

    facing = _facing(medium, contact, step)
    rate = -facing * exchange
    if problem.conservative:
        rate = rate + pressing(medium, contact, step, drains)
    diffusivity = medium.covariance(contact.point, step.middle, contact.axis)[contact.axis] / 2
    stay = (contact.depth * ~stops) / diffusivity.clamp(min=1e-30)
    # Without noise across it, a wall that paths run into is one that the flow leaves empty.
    growth = (rate * stay).masked_fill(rate * stay > 1e6, 0)
    weighed = torch.where(growth == 0, stay, growth.clamp(max=80).expm1() / rate)
    return Effect(stops, held, facing * inflow * weighed, growth, is_wall)


def _parts(
    medium: Medium, contact: Contact, step: Step, strict: bool
) -> Iterator[tuple[Tensor, Side, dict[str, Tensor]]]:
    """For each part of a side, which paths met it, and its coefficients where and when they did."""
    problem = medium.problem
    for name, met in contact.by_side().items():
        if name not in problem.sides or not len(some := medium.picked(met)):
            continue
        for index, (_, side) in enumerate(problem.sides[name].parts):
            given = {}
            for role in (*side.given, "share"):
                if each := problem.on_sides.get(Slot(name, index, role)):
                    early, late = (
                        medium.sample(each, contact.point[:, some], s, strict)
                        for s in (step.start, step.end)
                    )
                    given[role] = early.new_zeros(len(early), len(met))
                    given[role][:, some] = early.lerp(late, contact.when[some])
            yield met & (given.pop("share")[0] > 0.5) if "share" in given else met, side, given


def _facing(medium: Medium, contact: Contact, step: Step) -> Tensor:
    """The share of a push along the contact's axis that is across the surface."""
    found = torch.ones_like(contact.depth)
    if medium.has_flux and medium.has_obstacles:
        some = contact.by_side()[OBSTACLES]
        point, outward = to_numpy(contact.point[:, some]), to_numpy(contact.outward[some])
        found[some] = medium.tensor(medium.coast(step.middle).facing(point, contact.axis, outward))
    return found
