"""Predictions as means over paths, and the metrics made of them."""

from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from pde_nn._random import seeded
from pde_nn.data import Samples, Schema, Split, as_samples, load_dataset
from pde_nn.data.arrays import to_array
from pde_nn.data.lazy import LazySamples
from pde_nn.data.options import some, warn
from pde_nn.integration import MAX_STEPS
from pde_nn.models import ContinuousNetwork, Network, as_input, as_network, device_of, evaluating
from pde_nn.solvers import check_count

VECTOR_PATHS = 64
MAX_PATHS = 1_000_000
CALIBRATION_BINS = 15
# A forward pass holds about this many input values, or this many rows if that is fewer.
VALUES_AT_ONCE, ROWS_AT_ONCE = 400_000, 4096


@dataclass(frozen=True)
class Metrics:
    """How well a model classifies a split. Accuracies are in percent."""

    accuracy: float
    loss: float
    """The mean negative log-probability of the true class."""
    calibration_error: float
    """The mean gap between confidence and accuracy over 15 bins of confidence, in percent."""
    class_accuracy: dict[str, float]
    """For each class that the split holds."""
    samples: int
    paths: int
    """Noisy paths in each prediction; 0 means that diffusion was off."""
    steps: int | None
    """Euler steps a stage, for a continuous model."""
    forward_passes: int
    """Through one network, for each prediction."""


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
    samples = _samples(x, network.schema)
    paths, steps = paths_and_steps(network, samples, paths, steps)
    if return_spread and paths < 2 and network.is_noisy:
        raise ValueError(f"A spread needs several paths, but paths={paths}. Give paths=16, say.")
    mean, spread = path_statistics(network, samples, paths, steps, seed, progress)
    return (mean, spread) if return_spread else mean


def _samples(x: Any, schema: Schema | None) -> Samples:
    if isinstance(x, torch.utils.data.Dataset):
        return load_dataset(x, like=schema).train.x
    if isinstance(x, LazySamples) and (schema is None or x.shape[1:] == schema.shape):
        return x
    samples = as_samples(x, schema.shape, schema.columns) if schema else as_samples(x)
    if samples.ndim == 4 and getattr(x, "shape", None) == np.moveaxis(samples, 3, 1).shape:
        # Floats have passed the checks, and go on unrounded: a small change may be the point.
        given = to_array(x)
        if given.dtype.kind == "f" and np.allclose(given.max(), samples.max() / 255, atol=0.01):
            return given
    return samples


def evaluate(
    model: nn.Module,
    data: Any,
    *,
    paths: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    progress: bool = False,
) -> Metrics:
    """Metrics on the test split of `data`, or on all of it if it is not split.

    `data` is anything that `load_dataset` takes, or one split, such as `data.train`. Classes are
    matched to the model's by name. The keywords are those of `predict`.
    """
    network = as_network(model)
    if isinstance(data, Split):
        split = data
        classes = network.schema.classes if network.schema else None
    else:
        loaded = load_dataset(data, like=network.schema)
        split, classes = loaded.test or loaded.train, loaded.classes
    paths, steps = paths_and_steps(network, split.x, paths, steps)
    probabilities, _ = path_statistics(network, split.x, paths, steps, seed, progress)
    if network.schema is None and classes and len(classes) < probabilities.shape[1]:
        split, classes = _as_output_numbers(split, classes, probabilities.shape[1]), None
    if split.y.max() >= probabilities.shape[1]:
        raise ValueError(
            f"The data has {split.y.max() + 1} classes, but the model answers "
            f"{probabilities.shape[1]}. Give it data of the classes that it was trained on."
        )
    right = probabilities.argmax(axis=1) == split.y
    truth = probabilities[np.arange(len(split)), split.y]
    return Metrics(
        accuracy=100 * float(right.mean()),
        loss=float(-np.log(truth.clip(np.finfo(truth.dtype).tiny)).mean()),
        calibration_error=calibration_error(probabilities.max(axis=1), right),
        class_accuracy={
            classes[label] if classes else str(label): 100 * float(right[split.y == label].mean())
            for label in np.unique(split.y)
        },
        samples=len(split),
        paths=paths,
        steps=steps,
        forward_passes=max(paths, 1) * network.passes_per_path,
    )


def _as_output_numbers(split: Split, classes: tuple[str, ...], outputs: int) -> Split:
    """Data with only some of the classes, for a model that does not know their names."""
    if not all(name.isdecimal() and int(name) < outputs for name in classes):
        raise ValueError(
            f"The model has {outputs} outputs and no names for them, and the data has only the "
            f"classes {some(classes)}. Label the samples by output number, from 0."
        )
    warn(f"The model has no class names, so the labels {some(classes)} are taken as its outputs.")
    return Split(split.x, np.array(list(map(int, classes)))[split.y])


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    bins = np.ceil(confidence * CALIBRATION_BINS).clip(1, CALIBRATION_BINS).astype(int)
    return 100 * float(np.abs(np.bincount(bins, confidence - right)).sum()) / len(right)


def paths_and_steps(
    model: Network, samples: Samples, paths: int | None, steps: int | None
) -> tuple[int, int | None]:
    if paths is None:
        paths = model.usual_paths or (VECTOR_PATHS if len(samples.shape) == 2 else 0)
    paths = check_count("paths", paths, 0, MAX_PATHS)
    if isinstance(model, ContinuousNetwork):
        steps = model.steps if steps is None else steps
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
    """The mean and standard deviation of the probabilities across paths, in bounded memory."""
    device = device_of(model)
    dtype = next(model.parameters(), torch.empty(0)).dtype
    budget = VALUES_AT_ONCE * (1 if device.type == "cpu" else 16)
    rows = min(max(budget // int(np.prod(samples.shape[1:])), 1), ROWS_AT_ONCE)
    batch = max(rows // max(paths, 1), 1)
    options = {"diffusion": paths > 0} | ({} if steps is None else {"steps": steps})

    def moments(x: Tensor) -> Tensor:
        sums = torch.zeros((), dtype=torch.float64)
        for done in range(0, max(paths, 1), rows):
            copies = min(max(paths, 1) - done, rows)
            logits = model(torch.cat([x] * copies), **options)
            p = logits.cpu().double().softmax(dim=1).unflatten(0, (copies, len(x)))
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
