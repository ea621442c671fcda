"""Explicit steps in plain torch, for the calls that torchsde and torchdiffeq cannot serve."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.brownian import Brownian
from pde_nn.integration.equation import Draw, Equation
from pde_nn.integration.timeline import Leg


class Tableau(NamedTuple):
    """A Runge–Kutta method: where in the step each stage is, and the weights that lead on from it.

    With noise, one of a single stage is Euler–Maruyama.
    """

    places: tuple[float, ...]
    weights: tuple[tuple[float, ...], ...]


TABLEAUX = {
    "euler": Tableau((0,), ((1,),)),
    "midpoint": Tableau((0, 1 / 2), ((1 / 2,), (0, 1))),
    "heun2": Tableau((0, 1), ((1,), (1 / 2, 1 / 2))),
    "heun3": Tableau((0, 1 / 3, 2 / 3), ((1 / 3,), (0, 2 / 3), (1 / 4, 0, 3 / 4))),
    "rk4": Tableau(
        (0, 1 / 3, 2 / 3, 1), ((1 / 3,), (-1 / 3, 1), (1, -1, 1), (1 / 8, 3 / 8, 3 / 8, 1 / 8))
    ),
}


def weighted(weights: Sequence[float], terms: Sequence[Tensor]) -> Tensor:
    total = terms[-1] * weights[-1]
    for weight, term in zip(weights[:-1], terms, strict=False):
        total = total.add(term, alpha=weight) if weight else total
    return total


def take_step(
    equation: Equation,
    tableau: Tableau,
    flat: Tensor,
    times: Sequence[Tensor],
    dt: float | Tensor,
    draw: Draw,
) -> Tensor:
    if len(times) == 1:
        return flat + equation.change(equation.terms(times[0], flat, draw), dt)
    stage, changes = flat, []
    for t, weights in zip(times, tableau.weights, strict=True):
        changes.append(equation.drift(t, equation.state(stage)) * dt)
        stage = flat + weighted(weights, changes)
    return stage


def looped_states(
    equation: Equation, brownian: Brownian, tableau: Tableau, flat: Tensor, leg: Leg
) -> Tensor:
    """The states at the leg's stops."""
    nodes, path = landings(tableau, leg), [flat]
    places = places_of(nodes, leg.stops)
    wanted = {after for after, _ in places} | {after - 1 for after, back in places if back}
    for number, (begin, end) in enumerate(pairwise(nodes), start=1):
        times = [equation.time(leg, begin + place * (end - begin)) for place in tableau.places]
        draw = partial(brownian.increment, begin, end)
        flat = take_step(equation, tableau, flat, times, end - begin, draw)
        path.append(flat if number in wanted else path[0])
    return torch.stack([_at(path, *place) for place in places])


def landings(tableau: Tableau, leg: Leg) -> list[float]:
    """A step lands on each stop, but for Euler's, whose path is straight within one."""
    return leg.nodes if len(tableau.places) == 1 else leg.landings()


def places_of(nodes: list[float], stops: list[float]) -> list[tuple[int, float]]:
    """For each stop, the next node, and what share of the step it lies before that."""
    if len(stops) == 1:
        return [(len(nodes) - 1, 0.0)]
    places, after = [], 1
    for stop in stops:
        while nodes[after] < stop:
            after += 1
        places.append((after, (nodes[after] - stop) / (nodes[after] - nodes[after - 1])))
    return places


def _at(path: list[Tensor], after: int, back: float) -> Tensor:
    return path[after].lerp(path[after - 1], back) if back else path[after]
