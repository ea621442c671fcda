"""A density as a mean over paths that run back in time.

Written out, ∂p/∂t = D:∇²p + (2∇·D − F)·∇p − (∇·F − ∇²:D) p. So those paths have the further drift
2∇·D, and their weight decays at the rate ∇·F − ∇²:D. At a wall with the outward normal n, no flux
means n·D∇p = n·(F − ∇·D) p, so the weight grows by n·(F − ∇·D) / (n·Dn) for each unit of push.

In Fick's form, values too have a further drift, of ∇·D, and no other term has a derivative of D.

Derivatives are differences over part of a step. So they see a kink in σ as the paths do, and their
error shows in the gap to longer steps.
"""

import math
from itertools import combinations, product

import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium, deviations
from pde_nn.integration.path_solver.walls import Contact, Step


def further_terms(medium: Medium, place: Tensor, s: float, dt: float) -> tuple[Tensor, Tensor]:
    """The further drift, and the rate of decay."""
    velocity, sigma = medium.problem.velocity, medium.problem.sigma
    is_ito = not medium.problem.is_fickian
    drift, decay = torch.zeros_like(place), torch.zeros_like(place[0])
    if velocity.is_constant and sigma.is_constant:
        return drift, decay
    shifts, widths = _stencil(medium, place, s, dt)

    def beside(ways: dict[int, int]) -> Tensor:
        moved = place.clone()
        for axis, way in ways.items():
            moved[axis] += shifts[axis].add(widths[axis], alpha=way)
        return moved

    for axis, (shift, width) in enumerate(zip(shifts, widths, strict=True)):
        if medium.problem.conservative and not velocity.is_constant:
            ahead, behind = (medium.sample(velocity, beside({axis: k}), s, False) for k in (1, -1))
            decay += (ahead[axis] - behind[axis]) / (2 * width)
        if not sigma.is_constant:
            ahead, here, behind = (
                medium.covariance(beside({axis: k}), s, axis) for k in (1, 0, -1)
            )
            bend = (ahead + behind - 2 * here) / width**2
            drift += (ahead - behind) / (2 * width) - shift * bend
            decay -= is_ito * bend[axis] / 2
    if is_ito and sigma.is_matrix and not sigma.is_constant:
        for (i, j), a, b in product(combinations(range(medium.ndim), 2), (1, -1), (1, -1)):
            corner = medium.covariance(beside({i: a, j: b}), s, i)[j]
            decay -= a * b * corner / (4 * widths[i] * widths[j])
    return drift if is_ito else drift / 2, decay


def pressing(medium: Medium, contact: Contact, step: Step, drains: Tensor) -> Tensor:
    """n·(F − ∇·D) at a wall. Where it `drains`, the flow passes out."""
    problem, point, axis, s = medium.problem, contact.point, contact.axis, step.middle
    found = contact.outward * medium.sample(problem.velocity, point, s, False)[axis]
    found = torch.where(drains, found.clamp(max=0), found)
    if problem.sigma.is_constant or problem.is_fickian:
        return found
    return (
        found
        - contact.outward * further_terms(medium, point, s, step.start - step.end)[0][axis] / 2
    )


def _stencil(medium: Medium, place: Tensor, s: float, dt: float) -> tuple[Tensor, Tensor]:
    """Along each axis, a shift that keeps three points clear of walls, and their spacing."""
    widths = 0.3 * math.sqrt(dt) * deviations(medium.sigma(place, s, strict=False))
    widths += dt / 2 * medium.sample(medium.problem.velocity, place, s, False).abs()
    size = min(high - low for low, high in medium.grid.ranges) if medium.grid else 1.0
    widths += math.sqrt(medium.rounding) * (place.abs() + size)
    shifts = torch.zeros_like(place)
    for axis in medium.walls:
        low, high = medium.room(place, axis, [place[axis] + k * widths[axis] for k in (-2, 2)], s)
        width = widths[axis] = widths[axis].minimum((high - low) / 2 + 1e-3 * widths[axis])
        shifts[axis] = place[axis].maximum(low + width).minimum(high - width) - place[axis]
    return shifts, widths
