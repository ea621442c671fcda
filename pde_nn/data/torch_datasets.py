"""torch Datasets, whose items are read on demand."""

from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from torch.utils.data import IterableDataset, Subset
from tqdm import tqdm

from pde_nn.data.arrays import as_samples, channels_last, check_precision, to_array
from pde_nn.data.dataset import Data, Shape
from pde_nn.data.images import common_shape, fit_pixels, natural_shape
from pde_nn.data.labels import assemble, check_discrete, label_names, name_numbers
from pde_nn.data.lazy import MEMORY_BYTES, LazySamples
from pde_nn.data.options import Options
from pde_nn.data.targets import with_targets

_PROBES = 32


def _pair(item: Any, row: int) -> tuple[Any, Any]:
    if isinstance(item, tuple | list) and len(item) == 2:
        return item[0], to_array(item[1]).tolist()
    raise ValueError(f"Item {row} of the Dataset is a {type(item).__name__}. Give (sample, label).")


def drain(dataset: IterableDataset) -> tuple[list[Any], list[Any]]:
    pairs, size = [], 0
    for row, item in enumerate(dataset):
        pairs.append(_pair(item, row))
        # Each item costs Python about a kilobyte besides its values.
        if (size := size + to_array(item[0]).nbytes + 1000) > MEMORY_BYTES:
            raise ValueError(
                f"The IterableDataset is past {MEMORY_BYTES / 2**30:g} GiB after {row:,} items. "
                "Give a Dataset with __getitem__ and __len__, which is read on demand."
            )
    return [sample for sample, _ in pairs], [label for _, label in pairs]


def read_dataset(dataset: Any, options: Options) -> Data:
    if not (count := len(dataset)):
        raise ValueError("The Dataset is empty. Give at least one sample.")
    probes = {row: _pair(dataset[row], row) for row in range(0, count, -(-count // _PROBES))}
    samples, seen = zip(*probes.values(), strict=True)
    shapes = list(map(_sample_shape, samples))
    shape = common_shape(shapes, options) if all(len(s) == 3 for s in shapes) else shapes[0]
    for row, (sample, _) in probes.items():
        _convert(sample, shape, row)
    if options.like is None and len(shape) == 1:
        check_precision(np.stack(list(map(to_array, samples))))
    x = LazySamples(partial(_read_item, dataset, shape), np.arange(count), shape)
    name = type(dataset).__name__
    if options.regression:
        return with_targets(name, {"train": (x, _every_label(dataset, shape))}, options)
    targets, classes = _listed(dataset)
    labels = [] if targets is None else label_names(targets, options)
    # torchvision's `targets` save reading every item, if they agree with those that were read.
    if not labels or [labels[row] for row in probes] != label_names(seen, options):
        labels = label_names(_every_label(dataset, shape), options)
    if options.like is None and not classes:
        check_discrete(labels, options)
    return name_numbers(assemble(name, {"train": (x, labels)}), options, classes)


def _every_label(dataset: Any, shape: Shape) -> list[Any]:
    labels = []
    for row in tqdm(range(len(dataset)), "Reading labels", delay=2, leave=False, disable=None):
        sample, label = _pair(dataset[row], row)
        _convert(sample, shape, row)
        labels.append(label)
    return labels


def _sample_shape(sample: Any) -> Shape:
    if isinstance(sample, Image.Image):
        return natural_shape(sample)
    values = to_array(sample)[None]
    return channels_last(values).shape[1:] if values.ndim > 2 else (values.size,)


def _read_item(dataset: Any, shape: Shape, row: int) -> np.ndarray:
    return _convert(dataset[row][0], shape, row)


def _convert(sample: Any, shape: Shape, row: int) -> np.ndarray:
    try:
        batch = sample if isinstance(sample, Image.Image) else to_array(sample)[None]
        if len(shape) == 3 and getattr(batch, "ndim", 0) > 2:
            return fit_pixels(as_samples(batch)[0], shape)
        return as_samples(batch, shape)[0]
    except ValueError as error:
        raise ValueError(f"Item {row} of the Dataset: {error}") from error


def _listed(dataset: Any) -> tuple[np.ndarray | None, list[str]]:
    """The Dataset's `targets` and `classes`, as far as they can be used."""
    if isinstance(dataset, Subset):
        whole, names = _listed(dataset.dataset)
        return None if whole is None else whole[np.asarray(dataset.indices)], names
    if getattr(dataset, "target_transform", None) is not None:
        return None, []
    targets, classes = to_array(getattr(dataset, "targets", None)), getattr(dataset, "classes", ())
    names = list(map(str, classes)) if isinstance(classes, list | tuple) else []
    distinct = len(set(names)) == len(names)
    return targets if targets.shape == (len(dataset),) else None, names if distinct else []
