"""`seed=`: one Brownian path, whatever the steps."""

import pytest
import torch

from pde_nn import integrate
from pde_nn.integration.brownian_tree import BrownianTree
from pde_nn.integration.state import Layout
from tests.integration.test_sde import ones, still


@pytest.mark.parametrize(
    "options",
    [{"steps": 16}, {"steps": 7}, {"dt": 0.3}, {}, {"steps": 5, "method": "srk", "jumps": [1.7]}],
)
def test_every_solve_follows_the_same_path(options):
    shared = {"times": [1, 1.234, 3.5], "seed": 0}
    expected = integrate(still, 1.0, torch.zeros(5), steps=8, **shared)
    torch.testing.assert_close(integrate(still, 1.0, torch.zeros(5), **shared, **options), expected)


def test_the_path_is_the_same_in_any_precision():
    single, double = (
        integrate(still, 1.0, h0, steps=3, seed=0) for h0 in (ones(5).float(), ones(5))
    )
    torch.testing.assert_close(single, double.float())


@pytest.mark.parametrize("roots", [[0, 2], [0, 0.31, 0.5, 2]])
def test_increments_and_areas_are_independent_standard_normals(roots):
    layout = Layout(ones(1, 20_000))
    tree, scores = BrownianTree(layout, 3, roots), []
    for begin, end in [(1, 1.25), (0.1, 0.37), (0.37, 0.3701)]:
        increment, integral = tree.with_integral(begin, end, layout.flat_shape)
        dt = end - begin
        scores += [increment / dt**0.5, (integral / dt - increment / 2) * (12 / dt) ** 0.5]
    torch.testing.assert_close(torch.cat(scores).cov(), torch.eye(6).double(), rtol=0, atol=0.04)


def test_the_integral_is_that_of_the_path():
    layout = Layout(ones(1, 3))
    tree, shape = BrownianTree(layout, 0, [0, 1]), layout.flat_shape
    path = torch.cat([tree.increment(0.25, 0.25 + k / 2**10, shape) for k in range(257)])
    integral = tree.with_integral(0.25, 0.5, shape)[1][0]
    torch.testing.assert_close(torch.trapezoid(path, dx=2**-10, dim=0), integral, rtol=0, atol=5e-4)
