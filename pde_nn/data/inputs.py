"""Input for a trained model: from Python, or from a file or folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pde_nn.data import images
from pde_nn.data.arrays import as_samples, to_array
from pde_nn.data.dataset import Samples, Schema
from pde_nn.data.folders import existing, images_at
from pde_nn.data.lazy import LazySamples
from pde_nn.data.loading import load_dataset
from pde_nn.data.objects import as_pair, coerce_samples, find_array, is_frame, read_arrays
from pde_nn.data.options import Options, some


def samples_for(x: Any, schema: Schema | None) -> Samples:
    """Anything that `predict` takes, as the samples of a model with this schema."""
    from torch.utils.data import Dataset

    several = isinstance(x, list | tuple) and x and all(map(_names_a_picture, x))
    if several or isinstance(x, str | os.PathLike):
        if schema is None:
            named = some(x, 3) if several else x
            raise ValueError(f"Only a model that train fitted can read {named}. Give an array.")
        return (read_pictures(x, schema) if several else read_inputs(Path(x), schema))[1]
    if isinstance(x, Dataset):
        return float_images(x, load_dataset(x, like=schema).train.x)
    if isinstance(x, LazySamples) and (schema is None or x.shape[1:] == schema.shape):
        return x
    if schema and is_frame(x):
        from pde_nn.data.tables import reading, sheets

        options = Options(like=schema)
        return reading.read_samples(sheets.from_frame(x, options), options, quiet=True)
    return float_images((x, None), as_samples(x, schema.shape if schema else None))


def _names_a_picture(item: Any) -> bool:
    """Other strings may be a row's numbers."""
    named = isinstance(item, str) and Path(item).suffix.lower() in images.SUFFIXES
    return named or isinstance(item, os.PathLike)


def read_pictures(paths: Sequence[str | Path], schema: Schema) -> tuple[list[str], Samples]:
    """The paths and samples of several images or folders of images, in the order given."""
    shape = tuple(schema.shape)
    if len(shape) != 3:
        raise ValueError(
            f"The model takes {shape[0]} features, not {some(paths, 3)}. Give one table."
        )
    files = [file for path in paths for file in images_at(existing(Path(path).expanduser()))[0]]
    samples = images.decode_if_small(images.image_files(files, shape))
    return [file.as_posix() for file in files], samples


def float_images(source: Any, samples: Samples) -> Samples:
    """The float images that the source holds, in place of the `samples` that they were rounded to.

    A small change to an image may be the very thing that a model is tried on.
    """
    given = (as_pair(source) or [None])[0]
    if isinstance(samples, np.ndarray) and samples.ndim == 4 and hasattr(given, "shape"):
        floats = to_array(given)
        planes = floats.dtype.kind == "f" and floats.shape == np.moveaxis(samples, 3, 1).shape
        if planes and np.allclose(floats.max(), samples.max() / 255, atol=0.01):
            return floats
    return samples


def read_inputs(
    path: str | Path, schema: Schema, *, decimal: str | None = None, encoding: str | None = None
) -> tuple[list[str], Samples]:
    """The names and samples in an image, a folder of images, a .npy, a .npz or a table.

    A name is a path within the folder, or a row's number, counted from 1 below any header. An
    empty row gives no sample, but is counted.
    """
    path, shape = existing(Path(path).expanduser()), tuple(schema.shape)
    options = Options(decimal=decimal, encoding=encoding, like=schema)
    if path.is_dir() or path.suffix.lower() in images.SUFFIXES:
        if len(shape) != 3:
            raise ValueError(f"The model takes {shape[0]} features, not {path}. Give a table.")
        files, names = images_at(path)
        samples = images.decode_if_small(images.image_files(files, shape))
        return [name.as_posix() for name in names], samples
    if path.suffix.lower() in (".npy", ".npz"):
        arrays = read_arrays(path)
        key = find_array(arrays, None) or find_array(arrays, "test")
        if key is None and len(arrays) != 1:
            raise ValueError(f"{path} holds {some(arrays) or 'nothing'}. Save the samples as 'x'.")
        samples = images.fit_images(
            coerce_samples(arrays[key or next(iter(arrays))], options), shape
        )
        return [str(row + 1) for row in range(len(samples))], samples
    from pde_nn.data.tables import reading, sheets

    table = sheets.from_file(path, options)
    rows = [str(row - table.header_row) for row in table.cells.index]
    return rows, reading.read_samples(table, options, quiet=False)
