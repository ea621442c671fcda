"""A gradient through a solve, alone in its process so that the peak memory is its own (Linux).

    python benchmarks/solver_gradient.py 64 scalar

solver_default.py runs it. It prints one line of JSON.
"""

import json
import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import torch

SIGMA = 0.1
LONG = 10  # seconds; so long a run is not repeated, as loading is a small part of it


def megabytes(field):
    # getrusage will not do: its peak starts at the parent's.
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def differentiate(cells, kind):
    """The "bump" of solver_flows.py on an open grid. Gives the derivative of mean u² in σ."""
    from pde_nn import Grid, TransportEquation, solve

    grid = Grid((-1, 1), (-1, 1), cells)
    velocity, sigma, terminal = "-y, x", np.array(SIGMA), "exp(-((x - 0.4)^2 + y^2) / 0.08)"
    if kind == "arrays":
        x, y = np.meshgrid(grid.x, grid.y, indexing="ij")
        velocity = torch.tensor(np.stack([-y, x]), requires_grad=True)
        terminal = torch.tensor(np.exp(-((x - 0.4) ** 2 + y**2) / 0.08), requires_grad=True)
        sigma = np.full_like(x, SIGMA)
    sigma = torch.tensor(sigma, requires_grad=True)
    solution = solve(TransportEquation(velocity, sigma, terminal=terminal), grid)
    solution.u.square().mean().backward()
    assert kind == "scalar" or (velocity.grad.any() and terminal.grad.any())
    return {"scheme": solution.scheme, "derivative": sigma.grad.sum().item()}


def main(cells, kind):
    warnings.simplefilter("ignore", UserWarning)
    before, start, began = megabytes("VmRSS"), time.perf_counter(), time.time()
    result = differentiate(int(cells), kind)
    result["first_seconds"] = time.perf_counter() - start
    result["megabytes"] = megabytes("VmHWM") - before
    kernels = Path(sys.modules["pde_nn.solvers"].__file__).parent.rglob("*.nbc")
    result["compiled"] = any(path.stat().st_mtime > began for path in kernels)
    result["seconds"] = result["first_seconds"]
    if result["seconds"] < LONG:
        start = time.perf_counter()
        differentiate(int(cells), kind)
        result["seconds"] = time.perf_counter() - start

    from solver_flows import FLOWS, centres  # only now, as SciPy would hide in the baseline

    axis = centres((-1, 1), int(cells))
    above, below = (
        np.mean(FLOWS["bump"].answer(SIGMA + d, axis, axis) ** 2) for d in (1e-5, -1e-5)
    )
    result["relative_error"] = abs(result["derivative"] * 2e-5 / (above - below) - 1)
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
