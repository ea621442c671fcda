"""The tensor operations and host reads in a step, which bound small work on a GPU.

Views compute nothing, and are left out.
"""

from collections import Counter

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import pde_nn


class Counting(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter(operations=0, reads=0)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.counts["operations"] += operation.namespace == "aten" and not operation.is_view
        self.counts["reads"] += operation is torch.ops.aten._local_scalar_dense.default
        return operation(*args, **kwargs or {})


def per_step(run, few, many):
    """`run(steps)` twice, so that what comes before and after the steps cancels."""
    with Counting() as short:
        run(few)
    with Counting() as long:
        run(many)
    return {key: round((n - short.counts[key]) / (many - few)) for key, n in long.counts.items()}


def training_step(model, data="moons", few=10, many=100):
    data = pde_nn.load_dataset(data, seed=0)
    options = {"epochs": 1, "seed": 0, "device": "cpu", "progress": False, "validation": 0}

    def run(steps):
        pde_nn.train(data, model, "pde+", batch_size=len(data.train) // steps, **options)

    return per_step(run, few, many)["operations"]


def weno_step(sigma, cells, few, many, dt):
    grid = pde_nn.Grid((0, 2 * torch.pi), (0, 2 * torch.pi), cells, boundary="periodic")

    def run(steps):
        equation = pde_nn.TransportEquation(
            "sin(y), cos(x)", sigma, terminal="sin(x)", end_time=steps * dt
        )
        assert (
            pde_nn.solve(equation, grid, "weno5", dt=dt, device="cpu", dtype="float32").steps
            == steps
        )

    return per_step(run, few, many)
