"""The methods behind scheme="auto", the general terms and steady states, on a device."""

import numpy as np
import pytest
import torch
from pde_nn.solvers.methods.explicit import Explicit
from pde_nn.solvers.operator.banded import Banded

from pde_nn import Flux, Grid, Point, solve, steady_state
from pde_nn import TransportEquation as Equation
from tests.solvers.problems import DISC, quiet_solve, quietly, square

SIDES = {"left": "1 + y", "right": "outflow", "bottom": "reflecting", "top": 0}
CHANNEL = Grid((-1, 1), (-1, 1), 8, SIDES, "hypot(x, y) < 0.3")
LINE = Grid((0, 1), shape=8, boundary=(1, "outflow"))
EXCHANGING = {"left": Flux(1), "top": {"x < 0": 1}, "obstacles": Flux(exchange=2, outside=1)}


def brief(*given, **terms):
    return Equation(*given, end_time=0.05, **terms)


# name: the equation, its grid, the method
SOLVES = {
    "no noise": (brief("-y, x", terminal=DISC), square(8), "characteristics"),
    "smooth": (brief((1, 0), 0.3, terminal="sin(pi*x)"), square(8, "periodic"), "spectral"),
    "open": (brief("-y, x", 0.1, terminal="sin(x + y)"), square(8), "semi-lagrangian"),
    "density": (brief("-y, x", 0.3, density=DISC), square(8, "reflecting"), "unsplit"),
    "walls": (brief((1, 0), ((0.3, 0), (0.2, 0.2)), initial="x"), CHANNEL, "unsplit"),
    "line": (brief(1, 0.3, initial=0, source="t*x", decay=1), LINE, "unsplit"),
    "fluxes": (
        brief(diffusivity="1 + (x > 0.6)", density=Point((0.5, 0.5))),
        Grid((-1, 1), (-1, 1), 8, EXCHANGING, "hypot(x - t, y) < 0.3"),
        "unsplit",
    ),
}
STEADY = {
    "walls": (Equation((1, 0), 0.5, initial=0, source=1), CHANNEL),
    "a stationary law": (Equation("-x", 1, density="exp(-x*x)"), Grid((-2, 2), shape=16)),
}


def assert_agree(there, here, device):
    assert there.u.device.type == device.type
    np.testing.assert_allclose(there.u.cpu(), here.u, atol=1e-4)
    np.testing.assert_allclose(there.mass.cpu(), here.mass, atol=1e-4)


@pytest.mark.parametrize("name", SOLVES)
def test_each_method_agrees_with_numpy(name, device):
    there, here = (quiet_solve(*SOLVES[name], device=d) for d in (device, None))
    assert_agree(there, here, device)


@pytest.mark.parametrize("name", STEADY)
def test_a_steady_state_agrees_with_numpy(name, device):
    assert_agree(*(quietly(steady_state, *STEADY[name], device=d) for d in (device, None)), device)


@pytest.mark.parametrize("find", [solve, steady_state])
def test_a_terms_gradient_agrees_with_the_cpu(find, device):
    def gradient(place):
        source = torch.ones(8, device=place, requires_grad=True)
        u = quietly(find, brief(1, 0.3, initial=0, source=source), LINE).u
        return torch.autograd.grad(u.square().sum(), source)[0].cpu()

    expected = gradient("cpu")
    assert expected.min() > 0
    torch.testing.assert_close(gradient(device), expected, atol=1e-5, rtol=1e-3)


def test_an_explicit_step_between_walls_never_waits(device, never_waiting, monkeypatch):
    equation, grid, _ = SOLVES["walls"]
    here = quiet_solve(equation, grid, "weno5")
    step = Explicit._step

    def again(*arguments):
        step(*arguments)  # a first step sends the operator's indices
        with never_waiting():
            return step(*arguments)

    monkeypatch.setattr(Explicit, "_step", again)
    assert_agree(quiet_solve(equation, grid, "weno5", device=device), here, device)


def test_the_terms_of_a_series_never_wait(device, never_waiting, monkeypatch):
    extend, terms = Banded.extend, []

    def again(*arguments):
        extend(*arguments)  # which sends the operator's indices
        terms.extend(arguments[2])
        with never_waiting():
            return extend(*arguments)

    monkeypatch.setattr(Banded, "extend", again)
    quiet_solve(*SOLVES["line"], device=device)
    assert len(terms) > 20
