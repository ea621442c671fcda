"""Unlabelled input for a trained model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pde_nn.data import images, sheets
from pde_nn.data.arrays import as_samples, to_array
from pde_nn.data.dataset import Samples, Schema
from pde_nn.data.folders import find_images
from pde_nn.data.lazy import LazySamples
from pde_nn.data.loading import existing, load_dataset
from pde_nn.data.numerals import MARKS
from pde_nn.data.objects import coerce_samples, find_array, read_arrays
from pde_nn.data.options import Options, some
from pde_nn.data.tables import read_features
from pde_nn.solvers import check_name


def samples_for(x: Any, schema: Schema | None) -> Samples:
    """Anything that `predict` takes, as the samples of a model with this schema."""
    from torch.utils.data import Dataset

    if isinstance(x, Dataset):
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


def read_inputs(
    path: str | os.PathLike[str],
    *,
    shape: Sequence[int],
    columns: Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> tuple[list[str], Samples]:
    """The names and samples in an image, a folder of images, a .npy, a .npz or a CSV file.

    `shape` and `columns` are the model's. A name is a path within the folder, or a row's number
    counted from 1. The samples are an array, unless a folder is too large for memory.
    """
    path, shape = existing(Path(path).expanduser()), tuple(shape)
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in images.SUFFIXES:
        return _read_images(path, shape)
    options = Options(
        decimal=decimal and check_name("decimal mark", decimal, MARKS),
        encoding=encoding,
        like=Schema(shape, (), tuple(columns) if columns else None),
    )
    if suffix in (".npy", ".npz"):
        samples = _read_stored(path, shape, options)
    elif suffix in sheets.SUFFIXES or not suffix:
        samples = read_features(path, options)
    else:
        raise ValueError(f"Cannot read {path}. Give an image, a folder, .npy, .npz or .csv.")
    return [str(row + 1) for row in range(len(samples))], samples


def _read_images(path: Path, shape: images.Shape) -> tuple[list[str], Samples]:
    if len(shape) != 3:
        raise ValueError(f"The model takes {shape[0]} features, not {path}. Give a .csv or .npy.")
    root, files = (path, find_images(path)[0]) if path.is_dir() else (path.parent, [path])
    if not files:
        raise ValueError(f"{path} holds no images. Give a folder with files such as .png or .jpg.")
    names = [file.relative_to(root).as_posix() for file in files]
    return names, images.decode_if_small(images.image_files(files, shape))


def _read_stored(path: Path, shape: images.Shape, options: Options) -> Samples:
    arrays = read_arrays(path)
    key = find_array(arrays, None) or find_array(arrays, "test")
    if key is None and len(arrays) != 1:
        raise ValueError(f"{path} holds {some(arrays) or 'nothing'}. Save the samples as 'x'.")
    samples = coerce_samples(arrays[key or next(iter(arrays))], options)
    return images.fit_images(samples, shape)
