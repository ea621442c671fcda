"""Labelled data from Python objects and from NumPy's files."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch.utils.data import Dataset, IterableDataset, Subset, TensorDataset
from tqdm import tqdm

from pde_nn.data.arrays import (
    as_samples,
    channels_last,
    check_precision,
    frame_columns,
    is_pictures,
    to_array,
)
from pde_nn.data.columns import choose_columns
from pde_nn.data.dataset import Data, Samples, Split
from pde_nn.data.folders import SPLIT_NAMES
from pde_nn.data.images import Shape, common_shape, fit_pixels, from_pillow, natural_shape
from pde_nn.data.labels import assemble, check_discrete, is_number, label_names, renumber
from pde_nn.data.lazy import MEMORY_BYTES, LazySamples
from pde_nn.data.options import Options, some, warn

_PROBES = 32
_SAMPLE_KEYS = ("x", "data", "images", "features", "inputs", "arr0")
_LABEL_KEYS = ("y", "label", "labels", "target", "targets", "arr1")


def read_object(source: Any, options: Options) -> Data:
    if isinstance(source, Split):
        source = (source.x, source.y)
    elif isinstance(source, TensorDataset):
        source = source.tensors
    elif header := frame_columns(source):
        features, label = choose_columns(header, options, "The data frame")
        source = (source[[header[place] for place in features]], source[header[label]])
    if isinstance(source, IterableDataset):
        source = _drain(source)
    if isinstance(source, tuple | list) and len(source) == 2:
        return from_arrays("arrays", {"train": (source[0], source[1])}, options)
    if isinstance(source, Dataset) and isinstance(source, Sized):
        return _from_dataset(source, options)
    raise TypeError(
        f"Cannot load data from this {type(source).__name__}. Give a name, a path, a pair (x, y), "
        "a data frame, or a torch Dataset with a length (for a DataLoader, its .dataset)."
    )


def from_arrays(name: str, pairs: Mapping[str, tuple[Any, Any]], options: Options) -> Data:
    parts = {split: (coerce_samples(x, options), label_names(y)) for split, (x, y) in pairs.items()}
    first = pairs["train"][0]
    columns = frame_columns(first)
    if options.like is None:
        check_discrete([label for _, labels in parts.values() for label in labels])
        if len(parts["train"][0].shape) == 2 and not isinstance(first, LazySamples):
            check_precision(to_array(first), columns)
    return _name_numbers(assemble(name, parts, columns=columns), options)


def coerce_samples(x: Any, options: Options) -> Samples:
    """Like `as_samples`, but images of another size than the model's pass, to be resized."""
    if isinstance(x, LazySamples):
        return x
    if is_pictures(x):
        return as_samples(x, common_shape(map(natural_shape, x), options))
    shape = options.shape
    if shape and len(shape) == 3:
        x = to_array(x)
        if x.ndim > 2 and x.shape != shape and channels_last(x).shape[1:] != shape:
            shape = None
    return as_samples(x, shape, options.columns)


def _name_numbers(data: Data, options: Options, own: Sequence[str] = ()) -> Data:
    """Labels 0, 1, … stand for the source's `own` class names, or else for the model's."""
    names = tuple(own or (options.like.classes if options.like else ()))
    if not own and any(map(is_number, names)):
        return data
    if not all(label.isdecimal() and int(label) < len(names) for label in data.classes):
        return data
    return renumber(replace(data, classes=tuple(names[int(n)] for n in data.classes)), names)


def _pair(item: Any, row: int) -> tuple[Any, Any]:
    if isinstance(item, tuple | list) and len(item) == 2:
        return item[0], item[1]
    raise ValueError(
        f"Item {row} of the Dataset is a {type(item).__name__}, not a pair. "
        "Make each item (sample, label)."
    )


def _drain(dataset: IterableDataset) -> tuple[list[Any], list[Any]]:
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


def _from_dataset(dataset: Any, options: Options) -> Data:
    count = len(dataset)
    if not count:
        raise ValueError("The Dataset is empty. Give at least one sample.")
    probes = {row: _pair(dataset[row], row) for row in {*range(0, count, -(-count // _PROBES))}}
    shapes = [_sample_shape(sample) for sample, _ in probes.values()]
    if all(len(found) == 3 for found in shapes):
        shape = common_shape(shapes, options)
    else:
        shape = shapes[0]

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
    return _name_numbers(data, options, _class_names(dataset))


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


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a .npy or .npz file, by name. Nothing is unpickled."""
    try:
        with path.open("rb") as stream:
            stored = np.load(stream, allow_pickle=False)
            return {"x": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"Cannot read {path}: it is damaged, too large, or holds Python objects, which could "
            "run code. Save arrays of numbers or strings with numpy.savez; y.astype(str) turns "
            "objects into strings."
        ) from error


def find_array(
    arrays: Mapping[str, np.ndarray], split: str | None, kinds: Sequence[str] = _SAMPLE_KEYS
) -> str | None:
    """The key such as x, X_train or test_images that holds one split's samples or labels."""
    words = [word for word, meant in SPLIT_NAMES.items() if meant == split] or [""]
    keys = {key.lower().replace("_", ""): key for key in arrays}
    spellings = (form for kind in kinds for w in words for form in (kind + w, w + kind))
    return next((keys[form] for form in spellings if form in keys), None)


def read_npz(path: Path, options: Options) -> Data:
    arrays = read_arrays(path)
    pairs, unused = {}, set(arrays)
    for split in ("train", "validation", "test", None):
        x, y = find_array(arrays, split), find_array(arrays, split, _LABEL_KEYS)
        if x and y and (split or "train") not in pairs:
            pairs[split or "train"] = (arrays[x], arrays[y])
            unused -= {x, y}
    if options.like and list(pairs) == ["test"]:
        pairs = {"train": pairs["test"]}
    if "train" not in pairs:
        raise ValueError(
            f"{path} holds {some(arrays) or 'nothing'}. Save samples and labels with "
            "numpy.savez(path, x=x, y=y), or as x_train, y_train, x_test and y_test."
        )
    if unused:
        warn(f"The arrays {some(sorted(unused))} in {path} are not used.")
    return from_arrays(path.stem, pairs, options)
