"""The torch back end, on a device."""

import numpy as np
import pytest
import torch

from pde_nn import TransportEquation, solve
from tests.solvers.problems import DISC, quiet_solve, square

SPLIT = "3 + sin(pi*x) / 9"


def equation(sigma, end_time=0.02):
    return TransportEquation("1 - y, x", sigma, terminal=DISC, end_time=end_time)


@pytest.mark.parametrize(
    ("scheme", "sigma", "boundary"),
    [
        ("weno5", "0.1 + t", "open"),
        ("weno5", "x > y", "periodic"),
        ("central", 0.1, "reflecting"),
        ("upwind", SPLIT, ("periodic", 0.5)),
    ],
)
def test_a_solve_agrees_with_numpy_in_a_precision_that_the_device_has(
    scheme, sigma, boundary, device, monkeypatch
):
    monkeypatch.setattr("pde_nn.solvers.methods.explicit._FEWEST", 1)
    plain, there = (
        quiet_solve(equation(sigma), square(8, boundary), scheme, pad=0.2, dt=0.01, device=d).u
        for d in (None, device)
    )
    assert there.device.type == device.type
    np.testing.assert_allclose(there.cpu(), plain, atol=1e-4)


def test_float64_is_refused_where_there_is_none(emulated):
    with pytest.raises(ValueError, match=r'emulated:0 has no float64. Give dtype="float32"'):
        solve(equation(0), square(8), "weno5", device=emulated, dtype="float64")


def test_gradients_through_the_limiter_agree_with_the_cpu(device_with_float64):
    def gradient(device, terminal):
        speed = torch.tensor([0.7, 0.2], dtype=torch.float64, device=device, requires_grad=True)
        moving = TransportEquation(speed, terminal=terminal, end_time=0.1)
        u = quiet_solve(moving, square(8, "periodic"), "weno5").u
        return torch.autograd.grad(u[:4].square().sum(), speed)[0].cpu()

    for terminal in (DISC, "sin(pi * x)"):  # only the first strays out of bounds
        torch.testing.assert_close(*(gradient(d, terminal) for d in (device_with_float64, "cpu")))


def test_more_steps_make_no_more_transfers(emulated, transfers):
    def count(steps):
        transfers.clear()
        moving = equation(0.1, steps / 100)
        assert (
            quiet_solve(moving, square(8, "periodic"), "weno5", dt=0.01, device=emulated).steps
            == steps
        )
        return len(transfers)

    assert count(1) == count(3)


def test_a_named_scheme_moves_a_density_as_numpy_does(device):
    moving = TransportEquation("1 - y, x", 0.1, density=DISC, decay=1, end_time=0.02)
    plain, there = (
        quiet_solve(moving, square(8, "periodic"), "weno5", dt=0.02, device=d).u
        for d in (None, device)
    )
    assert there.device.type == device.type
    np.testing.assert_allclose(there.cpu(), plain, atol=1e-4)
