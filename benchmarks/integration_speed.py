"""A training step through `integrate`, beside stock torchsde and a bare loop; and its memory."""

import math

import torch
import torchsde
from common import median_times, record
from torch import nn
from torch.profiler import profile

import pde_nn


class Field(nn.Module):
    def __init__(self, convolutional):
        super().__init__()
        if convolutional:
            layers = [nn.Conv2d(32, 32, 3, padding=1), nn.Tanh(), nn.Conv2d(32, 32, 1)]
        else:
            layers = [nn.Linear(2, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 2)]
        self.net = nn.Sequential(*layers)

    def forward(self, t, h):
        return self.net(h + t)


def bare_loop(f, g, h, steps):
    for step in range(steps):
        t = step / steps
        h = h + f(t, h) / steps + g(t, h) * (torch.randn_like(h) * math.sqrt(1 / steps))
    return h


def stock(f, g, h, steps):
    class Equation:
        noise_type, sde_type = "diagonal", "ito"

        def f(self, t, flat):
            return f(t, flat.view_as(h)).flatten(1)

        def g(self, t, flat):
            return g(t, flat.view_as(h)).flatten(1)

    return torchsde.sdeint(Equation(), h.flatten(1), [0.0, 1.0], method="euler", dt=1 / steps)[-1]


def ours(f, g, h, steps, checkpoint=False):
    return pde_nn.integrate(f, g, h, steps=steps, checkpoint=checkpoint)


def training_step(solve, shape, steps, **options):
    torch.manual_seed(0)
    f, g, h = Field(len(shape) == 4), Field(len(shape) == 4), torch.randn(shape)
    optimiser = torch.optim.SGD([*f.parameters(), *g.parameters()], lr=1e-4)

    def step():
        optimiser.zero_grad()
        solve(f, g, h, steps, **options).square().mean().backward()
        optimiser.step()

    return step


def compare_times(shape, steps, rounds):
    sides = {
        solve.__name__: training_step(solve, shape, steps) for solve in (ours, stock, bare_loop)
    }
    ms = median_times(sides, rounds)
    ratios = {
        f"ours_over_{name}": round(ms["ours"] / ms[name], 3) for name in ("stock", "bare_loop")
    }
    return {"state": shape, "steps": steps, "ms": ms, **ratios}


def peak_mebibytes(step):
    """The most that torch's allocator held at once, beyond what it held before."""
    with profile(profile_memory=True) as profiler:
        step()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = torch.tensor([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())])
    return round(int(changes.cumsum(0).max()) / 2**20, 1)


def compare_memory(shape, steps):
    sides = {
        name: training_step(ours, shape, steps, checkpoint=name == "checkpoint")
        for name in ("plain", "checkpoint")
    }
    ms = median_times(sides, 2)
    peak = {name: peak_mebibytes(step) for name, step in sides.items()}
    ratio = round(peak["checkpoint"] / peak["plain"], 3)
    return {"state": shape, "steps": steps, "peak_mib": peak, "memory_ratio": ratio, "ms": ms}


if __name__ == "__main__":
    torch.set_num_threads(1)
    times = [compare_times((256, 2), 20, 100), compare_times((64, 32, 16, 16), 8, 10)]
    record("speed/integration", {"times": times, "memory": compare_memory((16, 32, 16, 16), 64)})
