"""Bilinear resampling of arrays (n, height, width, ...)."""

import math
from functools import lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array
from torch.nn.functional import grid_sample


def resize(images: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if images.shape[1:3] == size:
        return images
    rows, columns = (
        _reader((np.arange(new) + 0.5) * (old / new) - 0.5, old)
        for old, new in zip(images.shape[1:3], size, strict=True)
    )
    return _read(images, rows, columns)


def zoom(images: np.ndarray, factor: float) -> np.ndarray:
    """The images' centres, enlarged to fill the frame."""
    rows, columns = (_zoom_reader(length, factor) for length in images.shape[1:3])
    return _read(images, rows, columns)


@lru_cache(maxsize=64)
def _zoom_reader(length: int, factor: float) -> csr_array:
    # The crop and its enlargement are whole pixels wide, so the zoom is slightly off centre.
    crop = math.ceil(length / factor)
    enlarged = round(crop * factor)
    places = np.linspace(0, crop - 1, enlarged) + (length - crop) // 2
    return _reader(places[(enlarged - length) // 2 :][:length], length)


def _reader(places: np.ndarray, length: int) -> csr_array:
    """The matrix that reads an axis of `length` at `places`."""
    places = places.clip(0, length - 1)
    below = places.astype(int)
    share = places - below
    rows = np.tile(np.arange(len(places)), 2)
    columns = np.concatenate([below, np.minimum(below + 1, length - 1)])
    return csr_array((np.concatenate([1 - share, share]), (rows, columns)), (len(places), length))


def _read(images: np.ndarray, rows: csr_array, columns: csr_array) -> np.ndarray:
    for axis, matrix in ((1, rows), (2, columns)):
        moved = np.moveaxis(images, axis, 0)
        product = matrix.astype(images.dtype, copy=False) @ moved.reshape(len(moved), -1)
        images = np.moveaxis(product.reshape(-1, *moved.shape[1:]), 0, axis)
    return images


def sample(images: np.ndarray, places: np.ndarray, *, repeat_edge: bool) -> np.ndarray:
    """The images at `places` (n, height, width, 2), which are pairs (column, row).

    Beyond its border an image is mirrored, with or without a second copy of the edge pixel.
    """
    lengths = np.array(images.shape[2:0:-1])
    span = lengths if repeat_edge else np.maximum(lengths - 1, 1)
    grid = (2 * places + repeat_edge) / span - 1
    planes = torch.from_numpy(images).permute(0, 3, 1, 2)
    read = grid_sample(planes, torch.from_numpy(grid), "bilinear", "reflection", not repeat_edge)
    return read.permute(0, 2, 3, 1).numpy()
