"""Samples that are read when they are asked for. They pickle, for workers that are spawned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pde_nn.data.dataset import Samples, Shape, Split

MEMORY_BYTES = 2**31
"""A split of image files that would decode to more than this stays on disk."""


@dataclass(frozen=True, eq=False)
class LazySamples:
    """The samples `read(row)` for each of `rows`, indexed like an array's first axis."""

    read: Callable[[int], np.ndarray]
    rows: np.ndarray
    sample_shape: Shape

    @property
    def shape(self) -> Shape:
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


class SharedMap(np.memmap):
    """A memory map that pickles as its place in its file, where NumPy's would copy itself whole."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.filename is None or self.mode == "c":
            return np.asarray(self).__reduce_ex__(protocol)
        # A view keeps the offset of the whole map, so its own start comes from its address.
        whole: Any = self
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        start = whole.offset + self.ctypes.data - whole.ctypes.data
        return _map_again, (self.filename, start, self.shape, self.dtype, self.strides)


def _map_again(path: str, start: int, shape: Shape, dtype: np.dtype, strides: Shape) -> np.ndarray:
    return np.ndarray(shape, dtype, np.memmap(path, mode="r"), start, strides)


def one_sample(x: Samples, row: int) -> np.ndarray:
    return x[np.array([row])][0]


def take(split: Split, rows: np.ndarray) -> Split:
    """Those rows of a split; samples that are not in memory stay unread."""
    x: Samples = split.x
    if isinstance(x, LazySamples):
        x = replace(x, rows=x.rows[rows])
    elif isinstance(x, np.ndarray) and not isinstance(x, np.memmap):
        x = x[rows]
    else:
        x = LazySamples(partial(one_sample, x), rows, tuple(x.shape[1:]))
    others = {k: None if v is None else v[rows] for k, v in vars(split).items() if k != "x"}
    return Split(x, **others)  # type: ignore[arg-type]
