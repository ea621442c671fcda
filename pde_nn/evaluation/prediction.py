"""Predictions as means over paths."""

from typing import Any, Literal, overload

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from pde_nn._random import seeded
from pde_nn.data import Samples, samples_for
from pde_nn.integration import MAX_STEPS
from pde_nn.models import Network, as_input, as_network, device_of, evaluating
from pde_nn.models.layered import Layered
from pde_nn.solvers import check_count

VECTOR_PATHS = 64
MAX_PATHS = 1_000_000
# A forward pass holds about this many input values, or this many rows if that is fewer.
VALUES_AT_ONCE, ROWS_AT_ONCE = 400_000, 4096


@overload
def predict(
    model: nn.Module, x: Any, *, return_spread: Literal[False] = False, **options: Any
) -> np.ndarray: ...
@overload
def predict(
    model: nn.Module, x: Any, *, return_spread: Literal[True], **options: Any
) -> tuple[np.ndarray, np.ndarray]: ...
def predict(  # type: ignore[misc]
    model: nn.Module,
    x: Any,
    *,
    paths: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    return_spread: bool = False,
    progress: bool = False,
) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
    """Class probabilities, of shape (n, classes).

    Args:
        model: Any classifier; it runs on the device where it lies.
        x: Vectors (n, features), uint8 images (n, height, width, channels), or float images
            (n, channels, height, width) in [0, 1].
        paths: How many noisy paths to average; 0 turns diffusion off. The default is 64 for
            vectors and 0 for images; `rse` and `enresnet` keep their noise on.
        steps: Euler steps a stage, for a continuous model.
        seed: Fixes the noise. `None` draws it from torch's global generator.
        return_spread: Also return each probability's standard deviation across the paths.
        progress: Show a progress bar.
    """
    network = as_network(model)
    samples = samples_for(x, network.schema)
    paths, steps = paths_and_steps(network, samples, paths, steps)
    if return_spread and paths < 2 and network.is_noisy:
        raise ValueError(f"A spread needs several paths, but paths={paths}. Give paths=16, say.")
    mean, spread = path_statistics(network, samples, paths, steps, seed, progress)
    return (mean, spread) if return_spread else mean


def paths_and_steps(
    model: Network, samples: Samples, paths: int | None, steps: int | None
) -> tuple[int, int | None]:
    if paths is None:
        paths = model.usual_paths or (VECTOR_PATHS if len(samples.shape) == 2 else 0)
    paths = check_count("paths", paths, 0, MAX_PATHS)
    if model.steps is not None:
        steps = model.steps if steps is None else steps
        steps = check_count("steps", steps, most=MAX_STEPS)
    elif steps is not None and isinstance(model, Layered):
        steps = check_count("steps", steps, most=MAX_STEPS)
    elif steps is not None:
        raise ValueError(f"steps={steps} is for continuous models; this one has a fixed depth.")
    return paths if model.is_noisy else 0, steps


def path_statistics(
    model: Network,
    samples: Samples,
    paths: int,
    steps: int | None,
    seed: int | None,
    progress: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of the answers across paths, in bounded memory."""
    device = device_of(model)
    dtype = next(model.parameters(), torch.empty(0)).dtype
    budget = VALUES_AT_ONCE * (1 if device.type == "cpu" else 16)
    rows = min(max(budget // int(np.prod(samples.shape[1:])), 1), ROWS_AT_ONCE)
    batch = max(rows // max(paths, 1), 1)

    def moments(x: Tensor) -> Tensor:
        sums = torch.zeros((), dtype=torch.float64)
        for done in range(0, max(paths, 1), rows):
            copies = min(max(paths, 1) - done, rows)
            outputs = model(torch.cat([x] * copies), diffusion=paths > 0, steps=steps)
            p = model.task.answer(outputs.cpu().double()).unflatten(0, (copies, len(x)))
            sums = sums + torch.stack([p.sum(dim=0), p.square().sum(dim=0)])
        return sums / max(paths, 1)

    starts = range(0, len(samples), batch)
    bar = tqdm(starts, "predicting", leave=False, delay=0.5, disable=not progress)
    with evaluating(model), seeded(seed, device):
        parts = [moments(as_input(samples[i : i + batch], device).to(dtype)) for i in bar]
    mean, square = torch.cat(parts, dim=1).numpy()
    if len(bad := np.flatnonzero(~np.isfinite(mean).all(axis=1))):
        raise FloatingPointError(
            f"The model's answer is not finite for {len(bad)} samples, the first being number "
            f"{bad[0]}. Check their scale against the training data, and the weights for NaN."
        )
    variance = (square - mean**2).clip(0) * paths / max(paths - 1, 1)
    return mean, np.sqrt(variance)
