"""A model's metrics on labelled data."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from torch import Tensor, nn

from pde_nn.data import Data, Split, load_dataset
from pde_nn.data.inputs import float_images
from pde_nn.evaluation.prediction import Sampling, is_of_series, over_paths
from pde_nn.fitting.scoring import score_series
from pde_nn.models import Network
from pde_nn.models.catalogue import for_prediction
from pde_nn.tasks import task_of


def evaluate(
    model: nn.Module,
    data: Any,
    *,
    paths: int | None = None,
    steps: int | None = None,
    method: str | None = None,
    seed: int | None = None,
    progress: bool = False,
    dt: float | None = None,
    times: Any = None,
    inputs: Any = None,
) -> Any:
    """Metrics on the test split of `data`, or on all of it if it is not split.

    `data` is anything that `load_dataset` takes, or one split, such as `data.train`. Classes are
    matched to the model's by name. The keywords are those of `predict`. It warns if, for want of
    a test split, it scores the samples that the model was trained on.

    A classifier gives `Metrics`, and a regression `RegressionMetrics`. With `dt` or `times`, and
    any `inputs`, as for `fit_sde`, `model` is an `SDELayer` and `data` its series. They give
    `TransitionMetrics`.
    """
    if is_of_series(model, dt, times, paths=paths, steps=steps, method=method):
        return score_series(model, data, dt, times, inputs)  # type: ignore[arg-type]
    network = for_prediction(model)
    split, task = data, network.task
    if not isinstance(data, Split):
        loaded = load_dataset(data, like=network.schema)
        split, task = loaded.test or loaded.train, task_of(loaded.schema)
        split = Split(float_images(data, split.x), split.y)
        if not loaded.test and was_trained_on(network, loaded):
            warnings.warn(
                f"{loaded.name} has no test split, so this scores the samples that the model was "
                "trained on. Give other data, or data.train if you mean these.",
                stacklevel=2,
            )
    sampling = Sampling.of(network, split.x, paths, steps, method, seed)

    def evidence(chunks: Iterable[Tensor], batch: slice) -> Tensor:
        return task.evidence(chunks, split.y[batch])

    found = over_paths(network, split.x, sampling, evidence, progress)
    paths, steps = sampling.paths, sampling.steps
    passes = network.forward_passes(paths)
    return task.metrics(found, split.y, paths=paths, steps=steps, forward_passes=passes)


def was_trained_on(model: Network, data: Data) -> bool:
    known = model.training_checksum
    return known is not None and known == checksum(data.train, data.validation)


def checksum(*splits: Split | None) -> list[int]:
    """The same for the same samples, however they are ordered and split."""
    present = [split for split in splits if split]
    # Samples that are read on demand may be too many to read, so their labels stand for them.
    arrays = [a for split in present for a in (split.x, split.y) if type(a) is np.ndarray]
    total = sum(int(a.view(f"u{a.itemsize}").sum(dtype=np.uint64)) for a in arrays)
    return [sum(map(len, present)), total % 2**48]
