"""Accuracy under corruptions, and the corruption errors that are made of it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from torch import nn
from tqdm.auto import tqdm

from pde_nn._random import LARGEST_SEED, derive_seed, fresh_seed
from pde_nn.data import Data, Split, load_dataset
from pde_nn.data.lazy import MEMORY_BYTES
from pde_nn.data.splits import keep_first
from pde_nn.evaluation.scoring import evaluate
from pde_nn.models import as_network
from pde_nn.solvers import check_count
from pde_nn.vision.corruptions import BENCHMARK, EXTRAS, NOISES, SEVERITIES, corrupt
from pde_nn.vision.corruptions.stored import open_corrupted

GENERATED = "generated"
# Errors that are nearer than this, in percent, differ by rounding alone.
SAME_ERROR = 1e-9


@dataclass(frozen=True)
class Robustness:
    """A model's figures under corruptions, in percent.

    Each summary is over the benchmark's 15 corruptions, at one `severity` or over all five.
    """

    source: str
    """`"generated"`, or the name of a published set."""
    samples: int
    """In each corrupted set."""
    clean_accuracy: float
    """On that many clean images."""
    accuracy: dict[str, list[float]] = field(repr=False)
    """For each corruption, at severities 1 to 5."""
    calibration_error: dict[str, list[float]] = field(default_factory=dict, repr=False)

    def mean_accuracy(self, severity: int | None = None, *, noises: bool = True) -> float:
        """`noises=False` leaves out the three that noise in training imitates."""
        names = [name for name in BENCHMARK if noises or name not in NOISES]
        return float(_by_corruption(self.accuracy, severity, names).mean())

    def mean_error(self, severity: int | None = None) -> float:
        """Not normalised, though papers on CIFAR often call it mCE."""
        return 100 - self.mean_accuracy(severity)

    def mean_calibration_error(self, severity: int | None = None) -> float:
        return float(_by_corruption(self.calibration_error, severity).mean())

    def mce(self, baseline: "Robustness | None" = None, severity: int | None = None) -> float:
        """The mean over corruptions of this error over the baseline's, which itself scores 100."""
        return self._mean_ratio(baseline, severity, relative=False)

    def relative_mce(
        self, baseline: "Robustness | None" = None, severity: int | None = None
    ) -> float:
        """The same for the rise in error above each model's clean error."""
        return self._mean_ratio(baseline, severity, relative=True)

    def _mean_ratio(
        self, baseline: "Robustness | None", severity: int | None, *, relative: bool
    ) -> float:
        if not isinstance(baseline, Robustness):
            raise ValueError(
                f"mCE needs a baseline's errors, but got {baseline!r}. Train the same model with "
                "method='erm', and pass what evaluate_corruptions returns for it."
            )
        if (baseline.source, baseline.samples) != (self.source, self.samples):
            raise ValueError(
                f"The baseline was measured on {baseline.samples:,} {baseline.source} images, and "
                f"this model on {self.samples:,} {self.source} ones. Measure both on the same."
            )
        own, theirs = (
            (of.clean_accuracy if relative else 100) - _by_corruption(of.accuracy, severity)
            for of in (self, baseline)
        )
        if (zero := theirs < SAME_ERROR).any():
            raise UndefinedRatio(
                f"The baseline makes no {'more errors' if relative else 'error'} under "
                f"{BENCHMARK[zero.argmax()]}, so the ratio is undefined. Use more images, or "
                "mean_error()."
            )
        return 100 * float((own / theirs).mean())


class UndefinedRatio(ValueError):
    pass


def _by_corruption(
    table: dict[str, list[float]], severity: int | None, names: Any = BENCHMARK
) -> np.ndarray:
    if missing := [name for name in names if name not in table]:
        raise ValueError(
            f"A summary needs all 15 corruptions, but these were not measured: "
            f"{', '.join(missing)}. Complete the set, or read `accuracy` by corruption."
        )
    values = np.array([table[name] for name in names], float)
    if severity is None:
        return values.mean(axis=1)
    return values[:, check_count("severity", severity, most=len(SEVERITIES)) - 1]


def evaluate_corruptions(
    model: nn.Module,
    data: Any,
    *,
    source: str | os.PathLike[str] = GENERATED,
    limit: int | None = None,
    paths: int | None = None,
    steps: int | None = None,
    seed: int | None = None,
    progress: bool = False,
) -> Robustness:
    """Accuracy on the test split of `data` under every corruption and severity.

    Under `PDE_NN_DATA`, stored sets lie as `CIFAR-10-C/<corruption>.npy` with `labels.npy`,
    `CIFAR-100-C` likewise, or `Tiny-ImageNet-C/<corruption>/<severity>/<class>/`. A folder may have
    either layout, and its images are resized to the model's shape. Class folders, generated sets
    and CIFAR-10-C are matched to the model's classes by name; other labels count them in order.

    Args:
        model: A classifier of images.
        data: As for `evaluate`, whose other keywords these are too.
        source: `"generated"` corrupts the images with `corrupt`. `"cifar10-c"`, `"cifar100-c"`,
            `"tiny-imagenet-c"` or a folder reads a stored set.
        limit: Use only this many images of each set.
        seed: Fixes the corruptions and the model's noise. Give models that you compare the same.
    """
    network = as_network(model)
    if network.schema and network.schema.targets:
        raise ValueError(
            "The model is a regression, which has no accuracy. Use corrupt and evaluate."
        )
    seed = fresh_seed() if seed is None else check_count("seed", seed, 0, LARGEST_SEED)
    if isinstance(data, Split):
        clean, schema = data, network.schema
    else:
        loaded = load_dataset(data, like=network.schema)
        clean, schema = loaded.test or loaded.train, loaded.schema
    if len(clean.x.shape) != 4:
        raise ValueError("Corruptions are for images, but these samples are vectors. Use evaluate.")
    clean = first_samples(clean, limit)
    if source == GENERATED:
        title, names, read = GENERATED, (*BENCHMARK, *EXTRAS), _generator(clean, seed)
    elif schema is None:
        raise ValueError("A stored set needs the names of the classes. Give data, not one split.")
    else:
        stored = open_corrupted(source, schema)
        if stored.severities != tuple(SEVERITIES):
            raise ValueError(
                f"{source} holds only the severities {stored.severities}. Generate all five, or "
                "pass one set to evaluate."
            )
        title, names, read = stored.name, stored.corruptions, stored.split

    options: dict[str, Any] = {"paths": paths, "steps": steps, "seed": seed}
    accuracy: dict[str, list[float]] = {name: [] for name in names}
    calibration: dict[str, list[float]] = {name: [] for name in names}
    sets = list(product(names, SEVERITIES))
    for name, severity in tqdm(
        sets, "corruptions", leave=False, disable=None if progress else True
    ):
        metrics = evaluate(network, first_samples(read(name, severity), limit), **options)
        accuracy[name].append(round(metrics.accuracy, 4))
        calibration[name].append(round(metrics.calibration_error, 2))
    clean_accuracy = round(evaluate(network, clean, **options).accuracy, 4)
    return Robustness(title, metrics.samples, clean_accuracy, accuracy, calibration)


def first_samples(split: Split, limit: int | None) -> Split:
    """The first `limit` samples, or as many from each class where they lie in order of class."""
    if limit is None:
        return split
    return keep_first(Data("", (), split, validation=split), check_count("limit", limit)).train


def in_memory(split: Split) -> np.ndarray:
    if (size := np.prod(split.x.shape, dtype=float)) > MEMORY_BYTES:
        raise ValueError(
            f"{len(split):,} images take {size / 2**30:.1f} GiB, past the limit of "
            f"{MEMORY_BYTES / 2**30:g}. Give limit={int(len(split) * MEMORY_BYTES / size)} or less."
        )
    return split.x[:]


def _generator(clean: Split, seed: int) -> Callable[[str, int], Split]:
    images = in_memory(clean)

    def generate(name: str, severity: int) -> Split:
        own_seed = derive_seed(seed, severity, *name.encode())
        return Split(corrupt(images, name, severity, seed=own_seed), clean.y)

    return generate
