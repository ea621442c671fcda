"""torch Datasets, whose items are read on demand."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image
from torch.utils.data import IterableDataset, Subset
from tqdm import tqdm

from pde_nn.data.arrays import (
    as_samples,
    channels_last,
    check_precision,
    to_array,
)
from pde_nn.data.dataset import Data
from pde_nn.data.images import Shape, common_shape, fit_pixels, from_pillow, natural_shape
from pde_nn.data.labels import assemble, check_discrete, label_names, name_numbers
from pde_nn.data.lazy import MEMORY_BYTES, LazySamples
from pde_nn.data.options import Options

_PROBES = 32


def _pair(item: Any, row: int) -> tuple[Any, Any]:
    if isinstance(item, tuple | list) and len(item) == 2:
        return item[0], item[1]
    raise ValueError(
        f"Item {row} of the Dataset is a {type(item).__name__}, not a pair. "
        "Make each item (sample, label)."
    )


def drain(dataset: IterableDataset) -> tuple[list[Any], list[Any]]:
    samples, labels, size = [], [], 0
    for row, item in enumerate(dataset):
        sample, label = _pair(item, row)
        samples.append(sample)
        labels.append(label)
        # Each item costs Python about a kilobyte besides its values.
        size += to_array(sample).nbytes + 1000
        if size > MEMORY_BYTES:
            raise ValueError(
                f"The IterableDataset is past {MEMORY_BYTES / 2**30:g} GiB after {row:,} items. "
                "Give a Dataset with __getitem__ and __len__, which is read on demand."
            )
    return samples, labels


def read_dataset(dataset: Any, options: Options) -> Data:
    count = len(dataset)
    if not count:
        raise ValueError("The Dataset is empty. Give at least one sample.")
    probes = {row: _pair(dataset[row], row) for row in {*range(0, count, -(-count // _PROBES))}}
    shapes = [_sample_shape(sample) for sample, _ in probes.values()]
    images = all(len(found) == 3 for found in shapes)
    shape = common_shape(shapes, options) if images else shapes[0]

    def convert(sample: Any, row: int) -> np.ndarray:
        try:
            return _one_sample(sample, shape)
        except ValueError as error:
            raise ValueError(f"Item {row} of the Dataset: {error}") from error

    for row, (sample, _) in probes.items():
        convert(sample, row)
    labels = _listed_labels(dataset, probes)
    if labels is None:
        found = []
        for row in tqdm(range(count), "Reading labels", delay=2, leave=False, disable=None):
            sample, label = _pair(dataset[row], row)
            convert(sample, row)
            found.append(to_array(label).tolist())
        labels = label_names(found)
    if options.like is None and not _class_names(dataset):
        check_discrete(labels)
    if options.like is None and len(shape) == 1:
        check_precision(np.stack([to_array(sample) for sample, _ in probes.values()]), None)
    x = LazySamples(lambda row: convert(dataset[row][0], row), np.arange(count), shape)
    data = assemble(type(dataset).__name__, {"train": (x, labels)})
    return name_numbers(data, options, _class_names(dataset))


def _sample_shape(sample: Any) -> Shape:
    if isinstance(sample, Image.Image):
        return natural_shape(sample)
    values = to_array(sample)[None]
    return channels_last(values).shape[1:] if values.ndim > 2 else (values.size,)


def _one_sample(sample: Any, shape: Shape) -> np.ndarray:
    if isinstance(sample, Image.Image):
        return from_pillow(sample, shape)
    values = to_array(sample)[None]
    if len(shape) == 3 and values.ndim > 2:
        return fit_pixels(as_samples(values)[0], shape)
    return as_samples(values, shape)[0]


def _targets(dataset: Any) -> np.ndarray | None:
    if isinstance(dataset, Subset):
        whole = _targets(dataset.dataset)
        return None if whole is None else whole[np.asarray(dataset.indices)]
    targets = getattr(dataset, "targets", None)
    if targets is None or getattr(dataset, "target_transform", None) is not None:
        return None
    values = to_array(targets)
    return values if values.shape == (len(dataset),) else None


def _listed_labels(dataset: Any, probes: Mapping[int, tuple[Any, Any]]) -> list[str] | None:
    """torchvision's `targets`, which save reading every item, if they agree with those read."""
    targets = _targets(dataset)
    if targets is None:
        return None
    listed = label_names(targets)
    seen = label_names([to_array(label).tolist() for _, label in probes.values()])
    return listed if seen == [listed[row] for row in probes] else None


def _class_names(dataset: Any) -> list[str]:
    if isinstance(dataset, Subset):
        return _class_names(dataset.dataset)
    classes = getattr(dataset, "classes", None)
    if not isinstance(classes, list | tuple) or getattr(dataset, "target_transform", None):
        return []
    names = [str(name) for name in classes]
    return names if len(set(names)) == len(names) else []
