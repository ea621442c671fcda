"""What happens to a path that meets a wall during a step."""

import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium


def meet_walls(
    medium: Medium, before: Tensor, after: Tensor, deviation: Tensor, chance: Tensor, held: Tensor
) -> tuple[Tensor, Tensor]:
    """Reflects or stops paths, by how far a Brownian bridge strays past the nearer wall.

    `chance` is uniform on [0, 1), a row for each axis with walls. `held` is the Dirichlet value
    that each path has stopped on, or NaN. Returns the new places and the new `held`.
    """
    rows, soonest = list(after), torch.where(held.isnan(), torch.inf, -1.0)
    for axis, draw in zip(medium.walls, chance, strict=True):
        (low, high), kind = medium.ranges[axis], medium.kinds[axis]
        start, end = before[axis], after[axis]
        total = start + end - (low + high)
        gaps = (high - low) - total.abs()  # from the nearer wall, at the start plus at the end
        scatter = deviation[axis].square() * (1 - draw).log()
        depth = (((end - start).square().sub(scatter, alpha=2).sqrt() - gaps) / 2).clamp(min=0)
        rows[axis] = (end - depth.copysign(total)).clamp(low, high)
        if kind != "reflecting":
            # Of two Dirichlet walls in one step, the one likely to be met first counts.
            gap = ((gaps + (end - start) * total.sign()) / 2).clamp(min=0)
            when = gap / (gap + (gaps - gap).abs() + 1e-30)
            first = (depth > 0) & (when < soonest)
            held, soonest = held.masked_fill(first, float(kind)), torch.where(first, when, soonest)
    return torch.stack(rows), held
