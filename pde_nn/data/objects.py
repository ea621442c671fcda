"""Labelled data from Python objects and from NumPy's files."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np

from pde_nn.data.arrays import as_samples, channels_last, check_precision, is_pictures, to_array
from pde_nn.data.dataset import Data, Samples, Split
from pde_nn.data.folders import SPLIT_NAMES
from pde_nn.data.images import common_shape, natural_shape
from pde_nn.data.labels import assemble, check_discrete, label_names, name_numbers
from pde_nn.data.lazy import LazySamples
from pde_nn.data.options import Options, some, warn
from pde_nn.data.targets import with_targets

_SAMPLE_KEYS = ("x", "data", "images", "features", "inputs", "arr0")
_LABEL_KEYS = ("y", "label", "labels", "target", "targets", "arr1")


def is_frame(x: Any) -> bool:
    return hasattr(x, "columns") and hasattr(x, "__array__")


def as_pair(source: Any) -> Sequence[Any] | None:
    """The source's samples and labels, if it holds them side by side."""
    from torch.utils.data import TensorDataset

    if isinstance(source, Split):
        return source.x, source.y
    parts = source.tensors if isinstance(source, TensorDataset) else source
    return parts if isinstance(parts, tuple | list) and len(parts) == 2 else None


def read_object(source: Any, options: Options) -> Data:
    from torch import Tensor

    from pde_nn.data.torch_datasets import IterableDataset, drain, read_dataset

    pair = drain(source) if isinstance(source, IterableDataset) else as_pair(source)
    x, y = pair or (source, None)
    if is_frame(x):
        from pde_nn.data.tables import reading, sheets

        data = reading.read_table("arrays", sheets.from_frame(x, options), options, y)
        return name_numbers(data, options)
    if pair:
        return _from_arrays("arrays", {"train": (x, y)}, options)
    # Like torch's DataLoader, take anything with a length and numbered items for a Dataset.
    numbered = isinstance(source, Sized) and hasattr(source, "__getitem__")
    if numbered and not isinstance(source, np.ndarray | Tensor | tuple | Mapping):
        return read_dataset(source, options)
    raise TypeError(
        f"Cannot load data from this {type(source).__name__}. Give a name, a path, a pair (x, y), "
        "a data frame, or a torch Dataset with a length (for a DataLoader, its .dataset)."
    )


def _from_arrays(name: str, pairs: Mapping[str, tuple[Any, Any]], options: Options) -> Data:
    parts = {split: (coerce_samples(x, options), y) for split, (x, y) in pairs.items()}
    if not options.like and isinstance(x := parts["train"][0], np.ndarray) and x.ndim == 2:
        check_precision(to_array(pairs["train"][0]))
    if options.regression:
        return with_targets(name, parts, options)
    parts = {split: (x, label_names(y, options)) for split, (x, y) in parts.items()}
    if options.like is None:
        check_discrete([label for _, labels in parts.values() for label in labels], options)
    return name_numbers(assemble(name, parts), options)


def coerce_samples(x: Any, options: Options) -> Samples:
    """Like `as_samples`, but images of another size than the model's pass, to be resized."""
    if isinstance(x, LazySamples):
        return x
    if is_pictures(x):
        return as_samples(x, common_shape(map(natural_shape, x), options))
    x, shape = to_array(x), options.shape
    images = shape and len(shape) == 3 and x.ndim > 2
    resized = images and shape not in (x.shape, channels_last(x).shape[1:])
    return as_samples(x, None if resized else shape)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of a .npy or .npz file, by name. Nothing is unpickled."""
    try:
        with path.open("rb") as stream:
            stored = np.load(stream, allow_pickle=False)
            return {"x": stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"Cannot read {path}: it is damaged, too large, or holds Python objects, which could "
            "run code. Save numbers or strings with numpy.savez; y.astype(str) gives strings."
        ) from error


def find_array(
    arrays: Mapping[str, Any], split: str | None, kinds: Sequence[str] = _SAMPLE_KEYS
) -> str | None:
    """The key such as x, X_train or test_images that holds one split's samples or labels."""
    words = [word for word, meant in SPLIT_NAMES.items() if meant == split] or [""]
    keys = {key.lower().replace("_", ""): key for key in arrays}
    spellings = (form for kind in kinds for w in words for form in (kind + w, w + kind))
    return next((keys[form] for form in spellings if form in keys), None)


def read_npz(path: Path, options: Options) -> Data:
    arrays, pairs = read_arrays(path), {}
    keys = some(arrays) or "nothing"
    for split in ("train", "validation", "test", None):
        x, y = find_array(arrays, split), find_array(arrays, split, _LABEL_KEYS)
        if x and y and (split or "train") not in pairs:
            pairs[split or "train"] = (arrays.pop(x), arrays.pop(y))
    if options.like and list(pairs) == ["test"]:
        pairs = {"train": pairs["test"]}
    if "train" not in pairs:
        raise ValueError(f"{path} holds {keys}. Save x and y, or x_train, y_train, x_test, y_test.")
    if arrays:
        warn(f"The arrays {some(sorted(arrays))} in {path} are not used.")
    return _from_arrays(path.stem, pairs, options)
