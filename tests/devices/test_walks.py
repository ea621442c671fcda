"""A few steps of `feynman_kac`'s paths with every term, on a device."""

import numpy as np
import pytest
import torch
from torch import cos, exp, sin

from pde_nn import Grid, TransportEquation
from pde_nn.integration.path_solver.medium import Medium, widest_template
from pde_nn.integration.path_solver.paths import Paths, walk
from pde_nn.solvers import posed

SIDES = {"left": lambda x, y: 2 + sin(y), "right": "outflow", "bottom": "reflecting"}
IN_A_PLANE = (
    TransportEquation(
        lambda x, y, t: (-sin(y) * t, 0.5),
        lambda x, y: ((0.6 + 0.1 * cos(x), 0.0), (0.2, 0.5)),
        density=lambda x, y: exp(-x * x - y * y),
        source=lambda x, y: cos(x),
        decay=lambda x, y: sin(y),
        end_time=0.2,
    ),
    Grid((-1, 1), (-1, 1), 8, SIDES, "max(abs(x), abs(y)) < 0.25"),
)
ON_A_LINE = (
    TransportEquation(
        lambda x: sin(x), lambda x: 1 + cos(x) / 2, initial=lambda x: exp(x), decay=1, end_time=0.2
    ),
    Grid((-1, 1), 8, boundary=(1, "outflow")),
)
STARTS = np.tile([[0.3, -0.9, 0.9], [0.1, -0.9, 0.9]], 20)
LEVELS = [np.array([0.2, 0.1, 0]), np.array([0.2, 0])]

pytestmark = pytest.mark.parametrize("case", [IN_A_PLANE, ON_A_LINE], ids=["plane", "line"])


class SharedNoise(Medium):
    """The same draws on every device."""

    def _empty(self, shape):
        return torch.empty(shape)


def batches_on(device, case, kind=Medium):
    starts = STARTS[: case[1].ndim]
    medium = kind(posed(*case), starts, widest_template(device))
    return [Paths(medium, medium.tensor(starts), strict) for strict in (True, False)]


def test_each_path_is_worth_what_it_is_on_the_cpu(case, device):
    """The CPU picks out the paths that meet walls, where a device masks the rest."""
    values = []
    for each in ("cpu", device):
        torch.manual_seed(0)
        list(walk(batches := batches_on(each, case, SharedNoise), LEVELS))
        values.append([paths.worth(paths.ends()).cpu().float() for paths in batches])
    torch.testing.assert_close(*values, atol=1e-3, rtol=1e-3)


def test_a_step_never_waits(case, device, never_waiting):
    """But for obstacles, which are asked on the CPU."""
    equation, grid = case
    clear = Grid(*[*grid.ranges, None][:2], grid.shape, grid.boundary)
    steps = walk(batches := batches_on(device, (equation, clear)), LEVELS)
    next(steps)
    with never_waiting():
        next(steps)
        values = [paths.worth(paths.ends()) for paths in batches]
    assert all(each.cpu().isfinite().all() for each in values)
