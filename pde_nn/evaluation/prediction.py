"""Predictions as means over paths."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, overload

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from pde_nn._random import seeded
from pde_nn.data import Samples, samples_for
from pde_nn.integration import MAX_STEPS
from pde_nn.models import Network, as_input, device_of, evaluating
from pde_nn.models.catalogue import answering
from pde_nn.models.layered import Layered
from pde_nn.solvers import check_count

VECTOR_PATHS = 64
MAX_PATHS, MAX_DRAWS = 1_000_000, 100_000_000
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
    """Class probabilities, of shape (n, classes); or in regression the mean, shaped as y was.

    Args:
        model: Any classifier, or a model that `train` fitted; it runs on the device where it lies.
        x: Vectors (n, features), uint8 images (n, height, width, channels), or float images
            (n, channels, height, width) in [0, 1]. A model from `train` also takes the path of an
            image, a folder or a table, or a list of images' paths.
        paths: How many noisy paths to average; 0 turns diffusion off. The default is 64 for
            vectors and 0 for images; `rse` and `enresnet` keep their noise on.
        steps: Euler steps a stage, for a continuous model.
        seed: Fixes the noise. `None` draws it from torch's global generator.
        return_spread: Also return each probability's standard deviation across the paths; or in
            regression that of the predictive law.
        progress: Show a progress bar.
    """
    network = answering(model)
    samples = samples_for(x, network.schema)
    paths, steps = paths_and_steps(network, samples, paths, steps)
    if return_spread and paths < 2 and network.is_noisy:
        raise ValueError(f"A spread needs several paths, but paths={paths}. Give paths=16, say.")
    found = path_statistics(network, samples, paths, steps, seed, progress)
    mean, spread = map(network.task.shaped, found)
    return (mean, spread) if return_spread else mean


def sample(
    model: nn.Module, x: Any, *, paths: int = 64, steps: int | None = None, seed: int | None = None
) -> np.ndarray:
    """Draws from the predictive law, one along each noisy path: (paths, n, …).

    They are targets in regression, and class numbers otherwise. The rest is as for `predict`.
    """
    network = answering(model)
    samples = samples_for(x, network.schema)
    check_count("paths", paths, most=max(MAX_DRAWS // len(samples), 1))
    noisy, steps = paths_and_steps(network, samples, paths, steps)

    def draws(chunks: Iterable[Tensor], batch: slice) -> Tensor:
        # Without noise, one pass serves all the paths.
        return network.task.draw(_by_sample(chunks, batch).expand(-1, paths, -1))

    found = over_paths(network, samples, noisy, steps, seed, False, draws)
    return network.task.shaped(found.swapaxes(0, 1))


def paths_and_steps(
    model: Network, samples: Samples, paths: int | None, steps: int | None
) -> tuple[int, int | None]:
    if paths is None:
        paths = model.usual_paths or (VECTOR_PATHS if len(samples.shape) == 2 else 0)
    paths = check_count("paths", paths, 0, MAX_PATHS)
    if steps is None:
        steps = model.steps
    elif model.steps or isinstance(model, Layered):
        steps = check_count("steps", steps, most=MAX_STEPS)
    else:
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
    """The mean and standard deviation of the answers."""
    task = model.task

    def moments(chunks: Iterable[Tensor], _: slice) -> Tensor:
        sums = torch.zeros((), dtype=torch.float64)
        for outputs in chunks:
            answers = task.answer(outputs)
            own = torch.as_tensor(task.variance(outputs)).expand_as(answers)
            sums = sums + torch.stack([answers, answers.square(), own], dim=-1).sum(dim=0)
        return sums / max(paths, 1)

    found = over_paths(model, samples, paths, steps, seed, progress, moments)
    mean, square, own = np.moveaxis(found, -1, 0)
    variance = (square - mean**2).clip(0) * paths / max(paths - 1, 1)
    return mean.copy(), np.sqrt(variance + own)


def path_outputs(
    model: Network, samples: Samples, paths: int, steps: int | None, seed: int | None
) -> Tensor:
    """As (samples, paths, outputs)."""
    return torch.from_numpy(over_paths(model, samples, paths, steps, seed, False, _by_sample))


def _by_sample(chunks: Iterable[Tensor], _: slice) -> Tensor:
    return torch.cat(list(chunks)).transpose(0, 1)


def over_paths(
    model: Network,
    samples: Samples,
    paths: int,
    steps: int | None,
    seed: int | None,
    progress: bool,
    reduce: Callable[[Iterable[Tensor], slice], Tensor],
) -> np.ndarray:
    """What `reduce` makes of each batch's outputs, which come a few paths at a time."""
    device, paths_taken = device_of(model), max(paths, 1)
    dtype = next(model.parameters(), torch.empty(0)).dtype
    budget = VALUES_AT_ONCE * (1 if device.type == "cpu" else 16)
    rows = min(max(budget // int(np.prod(model.working_shape(samples.shape[1:]))), 1), ROWS_AT_ONCE)
    size = max(rows // paths_taken, 1)

    def chunks(batch: slice) -> Iterator[Tensor]:
        x = as_input(samples[batch], device).to(dtype)
        for done in range(0, paths_taken, rows):
            copies = min(paths_taken - done, rows)
            outputs = model(torch.cat([x] * copies), diffusion=paths > 0, steps=steps)
            outputs = outputs.cpu().double().reshape(copies, len(x), -1)
            # A logit of −∞ rules its class out, and does no harm.
            if len(bad := (~outputs.amax(dim=2).isfinite()).any(dim=0).nonzero()):
                raise FloatingPointError(
                    f"The model's answer is not finite for sample {batch.start + int(bad[0])}. "
                    "Check its scale against the training data, and the weights for NaN."
                )
            yield outputs

    batches = [slice(start, start + size) for start in range(0, len(samples), size)]
    bar = tqdm(batches, "predicting", leave=False, delay=0.5, disable=not progress)
    with evaluating(model), seeded(seed, device):
        return torch.cat([reduce(chunks(batch), batch) for batch in bar]).numpy()
