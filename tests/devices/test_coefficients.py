"""A coefficient that lives on a device takes the solve there."""

import numpy as np
import pytest
import torch

from pde_nn import TransportEquation, feynman_kac, sweep
from tests.solvers.problems import quiet_solve, square


def network(device):
    torch.manual_seed(0)
    layer = torch.nn.Linear(2, 2).to(device)
    return {"velocity": lambda x, y: layer(torch.stack([x, y], -1)).unbind(-1)}


def closure(device):
    height = torch.full((), 2.0, device=device)
    return {"terminal": lambda x, y: height * x > y}


def number(device):
    return {"sigma": torch.full((), 0.1, device=device)}


def table(device):
    return {"terminal": (torch.arange(64).reshape(8, 8) % 5).to(device)}


def frames(device):
    return {"sigma": torch.linspace(0.1, 0.5, 3 * 64, device=device).reshape(3, 8, 8)}


def equation(coefficients):
    return TransportEquation(
        **{"velocity": (1, 0), "terminal": "x", "end_time": 0.02} | coefficients
    )


@pytest.mark.parametrize("kind", [network, closure, number, table, frames])
def test_it_needs_no_device_argument(kind, device):
    there, here = (
        quiet_solve(equation(kind(place)), square(8), "weno5", pad=0.3) for place in (device, "cpu")
    )
    assert there.u.device.type == device.type
    found = there(torch.full((1, 2), 0.1, device=device)).detach().cpu()
    np.testing.assert_allclose(found, here([[0.1, 0.1]]).detach(), atol=1e-4)


def test_paths_take_such_a_function_too(device):
    there, here = (
        feynman_kac(equation(network(place)), [0.5, 0.1], steps=1) for place in (device, "cpu")
    )
    assert there.value == pytest.approx(here.value, abs=1e-5)


def test_a_sweep_on_a_device_is_measured_and_stored(device, tmp_path):
    (solution,) = sweep(equation(table(device)), square(8, "periodic"), [0], scheme="weno5")
    solution.save(tmp_path / "u.npz")
    stored = type(solution).load(tmp_path / "u.npz")
    assert stored.smoothness().total_variation == pytest.approx(
        solution.smoothness().total_variation
    )
