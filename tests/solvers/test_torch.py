import subprocess
import sys

import numpy as np
import pytest
import torch

from pde_nn import Grid, Point, TransportEquation, solve, sweep
from tests.solvers.problems import (
    BOUNDARIES,
    DISC,
    SCHEMES,
    quiet_solve,
    random_flow,
    square,
    torus,
)

SIGMAS = {"mild": "0.05 + 0.02*x*y", "stiff": "4 + 0.2*t*sin(x + y)", "sharp": "x > y"}


def both(sigma, boundary, scheme, **options):
    equation = TransportEquation(random_flow(3), sigma, terminal=[DISC, "sin(2*x)"], end_time=0.2)
    grid = square((12, 9), boundary)
    plain = quiet_solve(equation, grid, scheme, pad=0.3)
    return plain.u, quiet_solve(equation, grid, scheme, pad=0.3, **options).u


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    ("sigma", "boundary"),
    [("mild", kind) for kind in BOUNDARIES[:4]]
    + [(sigma, kind) for sigma in ("stiff", "sharp") for kind in BOUNDARIES[4:]],
)
def test_the_back_ends_agree_to_rounding(sigma, boundary, scheme):
    plain, tensor = both(SIGMAS[sigma], boundary, scheme, device="cpu")
    assert tensor.dtype == torch.float64
    np.testing.assert_allclose(tensor.numpy(), plain, atol=1e-11, rtol=0)


def test_the_back_ends_agree_on_a_stretched_margin():
    equation = TransportEquation((1, 0), 4, terminal="sin(x) + cos(9*y)")
    plain, tensor = (solve(equation, square(12), "central", device=d).u for d in (None, "cpu"))
    np.testing.assert_allclose(tensor.numpy(), plain, atol=1e-11, rtol=0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("sigma", SIGMAS)
def test_float32_keeps_its_type_and_device(sigma, device):
    plain, tensor = both(SIGMAS[sigma], "periodic", "weno5", device=device, dtype=torch.float32)
    assert (tensor.dtype, tensor.device.type) == (torch.float32, device)
    np.testing.assert_allclose(tensor.cpu().numpy(), plain, atol=1e-4)


@pytest.mark.parametrize(
    ("scheme", "boundary", "sigma"),
    [
        ("weno5", "periodic", 0.3),
        ("weno5", "open", 0.1),
        ("central", "reflecting", 0.3),
        ("central", ("periodic", 0.5), 0.7),
        ("upwind", 0.5, 0.3),
    ],
)
def test_gradients_match_finite_differences(scheme, boundary, sigma, unlimited):
    def answer(velocity, noise, terminal):
        equation = TransportEquation(velocity, sigma * (1 + noise), terminal=terminal, end_time=0.1)
        return quiet_solve(equation, square((6, 5), boundary), scheme, dt=0.025).u

    shapes = [(2, 6, 5), (6, 5), (6, 5)]
    inputs = [(torch.rand(s, dtype=torch.float64) - 0.4).requires_grad_() for s in shapes]
    assert torch.autograd.gradcheck(answer, inputs, fast_mode=True)


@pytest.mark.parametrize(("scheme", "cells"), [("weno5", 32), ("central", 96)])
def test_gradients_match_the_closed_form_on_a_grid_that_recomputes_its_stages(scheme, cells):
    speed, sigma, height = (
        torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in (0.0, 0.3, 2.0)
    )
    equation = TransportEquation((speed, 0), sigma, terminal=lambda x, y: height * torch.sin(x))
    solve(equation, torus(cells), scheme)([[1.0, 0.0]]).sum().backward()
    decay = np.exp(-0.045)
    expected = [2 * decay * np.cos(1), -0.6 * decay * np.sin(1), decay * np.sin(1)]
    np.testing.assert_allclose([speed.grad, sigma.grad, height.grad], expected, atol=2e-3)


def test_float32_gradients_are_finite_on_level_ground_and_at_jumps():
    terminal = torch.zeros(16, 16)
    terminal[5:9, 4:12] = 1
    speed = torch.tensor([0.3, 0.1], requires_grad=True)
    u = quiet_solve(
        TransportEquation(speed, terminal=terminal.requires_grad_()), square(16, "periodic")
    ).u
    (u * torch.linspace(0, 1, 16)).sum().backward()
    assert u.dtype == torch.float32
    assert torch.isfinite(terminal.grad).all()
    assert torch.isfinite(speed.grad).all()
    assert terminal.grad[0, 8] > 0.1


def test_a_level_array_has_the_gradient_of_a_smooth_change():
    grid = Grid((0, 2 * np.pi), 16, "periodic")
    sigma = torch.full((16,), 0.8, dtype=torch.float64, requires_grad=True)
    solve(TransportEquation(0.5, sigma, terminal="sin(x)"), grid).u[3].backward()
    up, down = (
        solve(TransportEquation(0.5, f"0.8 + {e} * cos(x)", terminal="sin(x)"), grid, rtol=1e-7).u
        for e in (1e-3, -1e-3)
    )
    assert sigma.grad.numpy() @ np.cos(grid.x) == pytest.approx((up - down)[3] / 2e-3, rel=0.03)


def test_a_network_can_be_trained_through_the_grid():
    grid = torus(12)
    target = torch.tensor(np.sin(grid.mesh()[0] + 0.5), dtype=torch.float32)
    layer = torch.nn.Linear(1, 2)
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.5)

    def velocity(x, y):
        return layer(torch.ones_like(x)[..., None]).unbind(-1)

    for _ in range(12):
        optimiser.zero_grad()
        u = solve(TransportEquation(velocity, terminal="sin(x)"), grid, "central").u
        ((u - target) ** 2).mean().backward()
        optimiser.step()
    assert layer(torch.ones(1))[0].item() == pytest.approx(0.5, abs=1e-3)


def test_a_numpy_function_works_on_the_torch_back_end_and_in_a_sweep():
    equation = TransportEquation(terminal=lambda x, y: np.sin(x.astype(np.float32)))
    (solution,) = sweep(equation, torus(32), [1], device="cpu")
    exact = np.exp(-0.5) * np.sin(solution.grid.mesh()[0])
    np.testing.assert_allclose(solution.u.numpy(), exact, atol=1e-4)


def test_a_fault_in_a_function_that_needs_tensors_is_shown():
    layer = torch.nn.Linear(3, 2)
    equation = TransportEquation(lambda x, y: layer(x[..., None]).unbind(-1), terminal=1)
    with pytest.raises(TypeError, match=r"Given tensors .* shapes cannot be multiplied"):
        solve(equation, torus(8))


def test_a_torch_solve_never_loads_numba():
    script = """
import sys, pde_nn
pde_nn.solve(pde_nn.TransportEquation((1, 0), 2, terminal=1), pde_nn.Grid((0, 1), (0, 1), 8, 0),
             device="cpu")
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_values_at_points_are_differentiable_in_the_points():
    solution = solve(TransportEquation(terminal="sin(x)"), torus(64), device="cpu")
    points = torch.tensor([[1.0, 2.0]], requires_grad=True)
    solution(points).sum().backward()
    np.testing.assert_allclose(points.grad, [[np.cos(1), 0]], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "device='gpu'.*cpu"),
        ({"device": "cpu", "dtype": torch.int32}, "float32"),
    ],
)
def test_an_unusable_device_or_type_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        solve(TransportEquation(terminal=1), torus(8), **options)


@pytest.mark.parametrize("form", ["terminal", "density"])
def test_a_second_derivative_survives_recomputed_steps(form):
    sigma = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    equation = TransportEquation((1, 0), sigma, **{form: "1 + sin(x)"})
    u = solve(equation, torus(32)).u
    (slope,) = torch.autograd.grad(u.var(correction=0), sigma, create_graph=True)
    slope.backward()  # of exp(−σ²) / 2
    assert sigma.grad.item() == pytest.approx(-0.5 * np.exp(-0.25), rel=1e-3)


def test_float32_keeps_a_points_place_far_from_the_origin():
    grid, release = Grid((5e6, 5e6 + 10), 40, 0), Point(5e6 + 5.2)
    equation = TransportEquation(diffusivity=1, density=release)
    found = solve(equation, grid, device="cpu", dtype="float32").u.numpy()
    exact = np.exp(-((grid.x - release.at) ** 2) / 4) / np.sqrt(4 * np.pi)
    np.testing.assert_allclose(found, exact, atol=1e-3)
