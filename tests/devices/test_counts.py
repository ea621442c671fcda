"""Small work on a GPU is bound by the count of operations, so that must not creep up."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import pde_nn
from tests.devices.test_training import CLASSES, POINTS


class Counting(TorchDispatchMode):
    """Views compute nothing, and are left out."""

    operations = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.operations += operation.namespace == "aten" and not operation.is_view
        return operation(*args, **kwargs or {})


def operations_a_step(run):
    """`run(steps)` twice, so that what comes before and after the steps cancels."""
    with Counting() as short:
        run(1)
    with Counting() as long:
        run(2)
    return long.operations - short.operations


def test_a_step_on_vectors():
    data, model = pde_nn.load_dataset((POINTS, CLASSES)), pde_nn.Continuous(extra=1, steps=3)
    options = {"epochs": 1, "seed": 0, "device": "cpu", "progress": False, "validation": 0}

    def run(steps):
        pde_nn.train(data, model, batch_size=len(POINTS) // steps, **options)

    run(1)  # the prior is then known
    assert 100 < operations_a_step(run) < 720


def test_a_weno_step():
    grid = pde_nn.Grid((0, 2 * torch.pi), (0, 2 * torch.pi), 16, boundary="periodic")

    def run(steps):
        terms = {"terminal": "sin(x)", "end_time": steps * 0.01}
        equation = pde_nn.TransportEquation("sin(y), cos(x)", 0.1, **terms)
        solution = pde_nn.solve(equation, grid, "weno5", dt=0.01, device="cpu", dtype="float32")
        assert solution.steps == steps

    assert 100 < operations_a_step(run) < 500
