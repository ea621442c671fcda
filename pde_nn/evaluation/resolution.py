"""How many steps a trained flow needs before its answer is its SDE's."""

from typing import Any

import torch
from torch import Tensor

from pde_nn._random import seeded
from pde_nn.data import Samples
from pde_nn.models import VectorFlow, as_input, device_of, evaluating

FEWEST_STEPS, MOST_STEPS = 8, 256
SAMPLES, PATHS = 256, 16
# A fit puts its own samples at ease, so they are moved by this much, in units of the state.
NUDGE = 0.25
# On the root mean square of the bias: in probability, or in a target's standard deviations.
TOLERANCE = 0.01


def enough_steps(model: VectorFlow, samples: Samples, **solve: Any) -> int:
    """The steps double, along the same Brownian paths, until the answers settle."""
    device, dtype = device_of(model), model.scaling.centre.dtype
    with evaluating(model), seeded(0, device):
        rows = torch.randint(len(samples), (SAMPLES,)).sort().values.numpy()
        h = model.scaling(as_input(samples[rows], device).to(dtype))
        x = model.scaling.inverse(h + NUDGE * torch.randn_like(h))
        steps, scale = FEWEST_STEPS, getattr(model.readout, "scale", 1.0)
        noise = torch.randn(steps, PATHS, len(x), model.state_size, device=device, dtype=dtype)
        coarse = model.task.answer(model.along(x, noise, **solve))
        while steps < MOST_STEPS:
            noise = _halved(noise)
            fine = model.task.answer(model.along(x, noise, **solve))
            # The bias at least halves with the step, so the change bounds what `fine` has left.
            bias = _systematic((fine - coarse) / scale)
            if 2 * bias <= TOLERANCE:
                return steps
            steps, coarse = 2 * steps, fine
            if bias <= TOLERANCE:
                break
    return steps


def _halved(noise: Tensor) -> Tensor:
    """The normal draws of the same paths in steps half as long."""
    bridge = torch.randn_like(noise)
    return torch.stack([noise + bridge, noise - bridge], dim=1).flatten(0, 1) / 2**0.5


def _systematic(changes: Tensor) -> float:
    """The root mean square of the means over paths, less what chance alone gives."""
    squares = changes.mean(dim=0).square() - changes.var(dim=0) / len(changes)
    return float(squares.mean().clamp(min=0).sqrt())
