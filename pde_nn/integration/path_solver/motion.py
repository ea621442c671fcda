"""The two parts of a step, as `integrate` takes them where there are no walls: flow and noise."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from pde_nn.integration.loop import TABLEAUX
from pde_nn.integration.path_solver.medium import Medium, deviations
from pde_nn.integration.paths import integrate


def carried(
    velocity: Callable[[Tensor, float], Tensor], place: Tensor, start: float, end: float, dt: float
) -> Tensor:
    """One step of length `dt`, which sees the velocity from `start` to `end`."""
    # Reading each stage's time from the tensor t would make the host wait for a device.
    stages = iter(TABLEAUX["rk4"].places)

    def drift(_: Tensor, h: Tensor) -> Tensor:
        return velocity(h, start + next(stages) * (end - start))

    return integrate(drift, None, place, span=(0, dt), steps=1, method="rk4", check_finite=False)


def scattered(
    medium: Medium, place: Tensor, s: float, dt: float, increment: Tensor, strict: bool
) -> tuple[Tensor, Tensor]:
    """Where an `increment` of W takes the paths, and the deviation of that move along each axis."""
    sigma, root = medium.sigma(place, s, strict), math.sqrt(dt)
    if medium.problem.sigma.is_level:
        drift = place.new_zeros(()).expand_as(place)
    else:
        drift = _second_order(medium, place, s, sigma, root, increment / root, strict) / dt
    is_matrix = sigma.ndim == 3
    # General noise wants the axes last.
    h, f, g, w = (a.movedim(-1, 0) if is_matrix else a for a in (place, drift, sigma, increment))
    moved = integrate(
        lambda *_: f,
        lambda *_: g,
        h,
        span=(0, dt),
        steps=1,
        noise="general" if is_matrix else "diagonal",
        bm=lambda *_: w,
        check_finite=False,
    )
    return moved.T.contiguous() if is_matrix else moved, deviations(sigma) * root


def _second_order(
    medium: Medium,
    place: Tensor,
    s: float,
    sigma: Tensor,
    root: float,
    normal: Tensor,
    strict: bool,
) -> Tensor:
    """What Platen's explicit scheme of weak order 2 adds to Euler's step."""
    total = torch.zeros_like(place)
    # The wedge of two random signs has the moments that the Lévy areas need.
    first, second = (medium.uniform(2, *place.shape) - 0.5).sign() / 2**0.25
    for axis in range(medium.ndim):
        column = sigma[:, axis] if sigma.ndim == 3 else torch.zeros_like(place)
        if sigma.ndim == 2:
            column[axis] = sigma[axis]
        ahead, behind = (
            medium.sigma(place.add(column, alpha=way * root), s, strict) for way in (1, -1)
        )
        product = normal * normal[axis] + first[axis] * second - second[axis] * first
        product[axis] -= 1
        change = (ahead + behind).sub_(sigma, alpha=2).mul_(normal)
        change.addcmul_(ahead - behind, product)
        total += change.sum(1) if sigma.ndim == 3 else change
    return total.mul_(root / 4)
