"""Labelled data from Python objects and from NumPy's files."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np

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
from pde_nn.data.images import common_shape, natural_shape
from pde_nn.data.labels import assemble, check_discrete, label_names, name_numbers
from pde_nn.data.lazy import LazySamples
from pde_nn.data.options import Options, some, warn

_SAMPLE_KEYS = ("x", "data", "images", "features", "inputs", "arr0")
_LABEL_KEYS = ("y", "label", "labels", "target", "targets", "arr1")


def read_object(source: Any, options: Options) -> Data:
    from torch import Tensor
    from torch.utils.data import IterableDataset, TensorDataset

    from pde_nn.data.torch_datasets import drain, read_dataset

    if isinstance(source, Split):
        source = (source.x, source.y)
    elif isinstance(source, TensorDataset):
        source = source.tensors
    elif header := frame_columns(source):
        features, label = choose_columns(header, options.columns, options, "The data frame")
        source = (source[[header[place] for place in features]], source[header[label]])
    if isinstance(source, IterableDataset):
        source = drain(source)
    if isinstance(source, tuple | list) and len(source) == 2:
        return from_arrays("arrays", {"train": (source[0], source[1])}, options)
    # Like torch's DataLoader, take anything with a length and numbered items for a Dataset.
    numbered = isinstance(source, Sized) and hasattr(source, "__getitem__")
    if numbered and not isinstance(source, np.ndarray | Tensor | tuple | Mapping):
        return read_dataset(source, options)
    raise TypeError(
        f"Cannot load data from this {type(source).__name__}. Give a name, a path, a pair (x, y), "
        "a data frame, or a torch Dataset with a length (for a DataLoader, its .dataset)."
    )


def from_arrays(name: str, pairs: Mapping[str, tuple[Any, Any]], options: Options) -> Data:
    parts = {split: (coerce_samples(x, options), label_names(y)) for split, (x, y) in pairs.items()}
    first = pairs["train"][0]
    columns = options.columns or frame_columns(first)
    if options.like is None:
        check_discrete([label for _, labels in parts.values() for label in labels])
        if len(parts["train"][0].shape) == 2 and not isinstance(first, LazySamples):
            check_precision(to_array(first), columns)
    return name_numbers(assemble(name, parts, columns=columns), options)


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
