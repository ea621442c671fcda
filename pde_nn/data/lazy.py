"""Samples that are read when they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pde_nn.data.dataset import Samples, Split

MEMORY_BYTES = 2**31
"""A split of image files that would decode to more than this stays on disk."""


@dataclass(frozen=True, eq=False)
class LazySamples:
    """The samples `read(row)` for each of `rows`, indexed like an array's first axis."""

    read: Callable[[int], np.ndarray]
    rows: np.ndarray
    sample_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.sample_shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if len(self.sample_shape) == 1 else np.uint8)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any, /) -> np.ndarray:
        rows = np.asarray(self.rows[index if isinstance(index, slice) else np.asarray(index)])
        samples = np.empty((rows.size, *self.sample_shape), self.dtype)
        for place, row in enumerate(rows.ravel().tolist()):
            samples[place] = self.read(row)
        return samples.reshape(rows.shape + self.sample_shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def take(split: Split, rows: np.ndarray) -> Split:
    """Those rows of a split; samples that are not in memory stay unread."""
    x: Samples = split.x
    if isinstance(x, LazySamples):
        x = replace(x, rows=x.rows[rows])
    elif isinstance(x, np.ndarray) and not isinstance(x, np.memmap):
        x = x[rows]
    else:
        source = x
        x = LazySamples(lambda row: source[np.array([row])][0], rows, tuple(x.shape[1:]))
    return Split(x, split.y[rows])
