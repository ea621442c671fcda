import numpy as np
import pytest
import torch

from pde_nn import Flux, Grid, TransportEquation, feynman_kac
from pde_nn.integration.path_solver import estimate as estimate_module
from pde_nn.integration.path_solver.medium import Medium, widest_template
from pde_nn.solvers import posed

GRID = Grid((-1, 1), (-1, 1), 8, ("reflecting", 0))
IN_TORCH = TransportEquation(
    lambda x, y, t: (-torch.sin(y) * t, 0.5),
    (lambda x, y: 0.4 + 0.2 * torch.cos(x), 0.3),
    terminal=lambda x, y: torch.stack([x, y]).tanh(),
)
AS_FORMULAS = TransportEquation(
    "-sin(y)*t, 0.5", "0.4 + 0.2*cos(x), 0.3", terminal=lambda x, y: np.tanh([x, y])
)


def assert_alike(one, other):
    assert type(one.value) is np.ndarray
    assert one.value.dtype == one.standard_error.dtype == np.float64
    error = np.hypot(one.standard_error, other.standard_error)
    assert np.all(np.abs(one.value - other.value) < 4 * error)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("equation", [IN_TORCH, AS_FORMULAS])
def test_every_kind_of_coefficient_works_on_a_device(equation, device):
    found = feynman_kac(equation, [0.5, 0.1], 2000, seed=0, grid=GRID, device=device)
    assert_alike(found, feynman_kac(AS_FORMULAS, [0.5, 0.1], 2000, seed=1, grid=GRID))


def test_a_device_with_single_precision_only(monkeypatch):
    double = feynman_kac(AS_FORMULAS, [0.5, 0.1], 2000, seed=1, grid=GRID)
    monkeypatch.setattr(estimate_module, "widest_template", lambda device: torch.zeros(0))
    for equation in (IN_TORCH, AS_FORMULAS):
        assert_alike(feynman_kac(equation, [0.5, 0.1], 2000, seed=0, grid=GRID), double)


def test_torch_functions_called_directly_give_the_same_values(device):
    problem, place = posed(IN_TORCH, GRID), np.array([[0.1, 1.5, -0.3], [0.7, 0.2, -2.0]])
    medium = Medium(problem, place, widest_template(device))
    for coefficient in problem.coefficients:
        direct = medium.sample(coefficient, medium.tensor(place), 0.25, strict=True)
        assert direct.cpu().numpy() == pytest.approx(medium.look(coefficient, place, 0.25))


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta", 2.5])
def test_a_bad_device_is_named(device):
    with pytest.raises(ValueError, match=f"device=.?{device}.*'cpu'"):
        feynman_kac(AS_FORMULAS, [0, 0], device=device)


def test_whole_states_stay_on_their_device(device):
    seen = set()

    def drift(h):
        seen.add(str(h.device).partition(":")[0])
        return -h

    equation = TransportEquation(drift, 0.5, terminal=lambda h: h.sum(-1), dimensions=6)
    found = feynman_kac(equation, np.ones((1, 6)), 200, 32, seed=0, device=device)
    assert found.value == pytest.approx(6 / np.e, abs=4 * found.standard_error[0])
    assert seen == {device.type}


def test_fluxes_and_obstacles_work_on_a_device(device):
    grid = Grid((0, 1), 8, {"left": Flux(-1), "obstacles": Flux(1)}, "x > 0.8")
    equation = TransportEquation(diffusivity=1, initial="x", end_time=0.1)
    found = feynman_kac(equation, [0.7], 200, 32, seed=0, grid=grid, device=device)
    assert found.value == pytest.approx(0.7, abs=4 * found.standard_error[0])
