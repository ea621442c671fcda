"""How many σ away a shift moves the features, at each stage and through training."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pde_nn._random import seeded
from pde_nn.checkpoints import RunFolder, load
from pde_nn.methods.base import transformed
from pde_nn.models import Network, as_input, device_of, evaluating
from pde_nn.vision.corruptions import corrupt

SAMPLES, SAMPLES_AT_ONCE = 256, 64
SEVERITY = 3
UNSEEN_SHIFTS = ("gaussian_noise", "glass_blur", "fog")

Shift = str | Callable[[Tensor], Tensor]


def coverage_ratios(model: Network, x: Tensor, moved: Tensor, seed: int) -> dict[str, float | None]:
    """mean |h′ − h| / mean σ at each place, or None where σ is 0 throughout."""
    device, sums = device_of(model), torch.zeros(())
    with evaluating(model), seeded(seed, device):
        for batch, other in zip(
            x.split(SAMPLES_AT_ONCE), moved.split(SAMPLES_AT_ONCE), strict=True
        ):
            places = model.displacements(batch.to(device), other.to(device))
            sums = sums + torch.tensor([[d.abs().sum(), s.sum()] for d, s in places.values()])
    ratios = [round(distance / sigma, 4) if sigma else None for distance, sigma in sums.tolist()]
    return dict(zip(places, ratios, strict=True))


def coverage_history(
    folder: RunFolder, model: Network, samples: np.ndarray, shifts: dict[str, Shift], seed: int
) -> dict[str, Any]:
    """The ratios for each shift, at each of the run's snapshots; without any, at its kept epoch."""
    if not (model.noise.learns or model.input_noise.learns):
        constant = model.input_sigma or model.sigma
        raise ValueError(
            f"Coverage measures a learned σ, and {folder.path} has the constant {constant}. "
            "Give a run of pde+ or pde+paper."
        )
    cpu = torch.device("cpu")
    x, moved = as_input(samples, cpu), {}
    for name, shift in shifts.items():
        if not isinstance(shift, str):
            with seeded(seed):
                moved[name] = transformed("shift", shift, x)
        elif samples.ndim == 4:
            moved[name] = as_input(corrupt(samples, shift, SEVERITY, seed=seed), cpu)
        else:
            raise ValueError(
                f"The corruption {shift!r} is for images. For vectors, give a function as the "
                "shift, such as lambda x: x + 0.1."
            )
    files = folder.snapshots() or {folder.kept_epoch(): folder.weights}
    ratios: dict[str, list[Any]] = {name: [] for name in shifts}
    for file in files.values():
        then = load(file, module=getattr(model, "plain", None), device=device_of(model))
        for name in shifts:
            found = coverage_ratios(then, x, moved[name], seed)
            ratios[name].append(list(found.values()))
    return {"epochs": list(files), "places": list(found), "ratios": ratios}
