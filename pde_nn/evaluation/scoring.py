"""A model's metrics on labelled data."""

import warnings
from typing import Any

import numpy as np
from torch import nn

from pde_nn.data import Split, load_dataset
from pde_nn.data.inputs import unrounded
from pde_nn.evaluation.prediction import path_statistics, paths_and_steps
from pde_nn.models import as_network
from pde_nn.tasks import task_of
from pde_nn.tasks.classification import Metrics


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
    matched to the model's by name. The keywords are those of `predict`. It warns if, for want of
    a test split, it scores the samples that the model was trained on.
    """
    network = as_network(model)
    split, task = data, network.task
    if not isinstance(data, Split):
        loaded = load_dataset(data, like=network.schema)
        split, task = loaded.test or loaded.train, task_of(loaded.schema)
        split = Split(unrounded(data, split.x), split.y)
        if not loaded.test and network.training_checksum == checksum(
            loaded.train, loaded.validation
        ):
            warnings.warn(
                f"{loaded.name} has no test split, so this scores the samples that the model was "
                "trained on. Give other data, or data.train if you mean these.",
                stacklevel=2,
            )
    paths, steps = paths_and_steps(network, split.x, paths, steps)
    answers, _ = path_statistics(network, split.x, paths, steps, seed, progress)
    passes = max(paths, 1) * network.passes_per_path
    return task.metrics(answers, split.y, paths=paths, steps=steps, forward_passes=passes)


def checksum(*splits: Split | None) -> list[int]:
    """The same for the same samples, however they are ordered and split."""
    present = [split for split in splits if split]
    # Samples that are read on demand may be too many to read, so their labels stand for them.
    arrays = [a for split in present for a in (split.x, split.y) if type(a) is np.ndarray]
    total = sum(int(a.view(f"u{a.itemsize}").sum(dtype=np.uint64)) for a in arrays)
    return [sum(map(len, present)), total % 2**48]
