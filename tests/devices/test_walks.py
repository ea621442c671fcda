"""A few steps of `feynman_kac`'s paths with every term, on a device."""

import numpy as np
import pytest
import torch
from torch import cos, exp, sin

from pde_nn import Grid, TransportEquation
from pde_nn.integration.path_solver.medium import Medium, widest_template
from pde_nn.integration.path_solver.walker import Noise, Shadow, Shadowing, Walker, walk
from pde_nn.solvers import Problem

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
TIMES = np.array([0.2, 0.1, 0])

pytestmark = pytest.mark.parametrize("posed", [IN_A_PLANE, ON_A_LINE], ids=["plane", "line"])


class SharedNoise(Noise):
    """The same draws on every device."""

    def _empty(self, shape):
        return torch.empty(shape)


def walker_on(device, posed, noise=Noise):
    (equation, grid), template = posed, widest_template(device)
    medium = Medium(Problem(equation, grid), grid, template, STARTS)
    return Walker(medium, noise(template, None), medium.tensor(STARTS))


def test_each_path_is_worth_what_it_is_on_the_cpu(posed, device):
    """The CPU picks out the paths that meet walls, where a device masks the rest."""
    values = []
    for each in ("cpu", device):
        torch.manual_seed(0)
        walk(walker := walker_on(each, posed, SharedNoise), TIMES)
        values.append(walker.values().cpu().float())
    torch.testing.assert_close(*values, atol=1e-3, rtol=1e-3)


def test_a_step_never_waits(posed, device, never_waiting):
    walker = walker_on(device, posed)
    shadow = Shadow(walker, Shadowing(TIMES, 0.5, jolts=True), points=3, paths=2)
    walker.step(0.2, 0.1, normal := walker.noise.normal(*STARTS.shape))  # sends the obstacles over
    with never_waiting():
        walker.step(0.1, 0, normal)
        shadow.follow(0.2, 0, normal)
        values = walker.values(), shadow.values()
    assert all(each.cpu().isfinite().all() for each in values)
