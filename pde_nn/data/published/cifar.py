"""CIFAR-10 and CIFAR-100, in the binary and the pickled layout."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pde_nn.data.dataset import Data, Split
from pde_nn.data.labels import class_name
from pde_nn.data.options import Options, damaged

_PIXELS = 3 * 32 * 32
_BATCHES = tuple(f"data_batch_{number}" for number in range(1, 6))


@dataclass(frozen=True)
class Cifar:
    """One of the two sets: its files, less the binary layout's `.bin`, and their keys."""

    name: str
    train: tuple[str, ...]
    test: str
    names_text: str
    names_pickle: str
    key_prefix: str
    label_bytes: int

    def is_in(self, folder: Path) -> bool:
        return any((folder / f"{self.train[0]}{suffix}").is_file() for suffix in (".bin", ""))

    def read(self, folder: Path, options: Options) -> Data:
        if binary := (folder / f"{self.train[0]}.bin").is_file():
            classes = (folder / self.names_text).read_text("utf-8-sig").split()
        else:
            names = _unpickle(folder / self.names_pickle, f"{self.key_prefix}label_names")[0]
            classes = [class_name(name) for name in names]

        def split(*files: str) -> Split:
            paths = [folder / (f"{file}.bin" if binary else file) for file in files]
            x, y = zip(*(self._batch(path, len(classes)) for path in paths), strict=True)
            planes = np.concatenate(x).reshape(-1, 3, 32, 32)
            return Split(np.stack(list(planes.swapaxes(0, 1)), axis=-1), np.concatenate(y))

        return Data(self.name, tuple(classes), split(*self.train), split(self.test), mirror=True)

    def _batch(self, path: Path, classes: int) -> tuple[np.ndarray, np.ndarray]:
        if path.suffix == ".bin":
            raw, width = np.fromfile(path, np.uint8), self.label_bytes + _PIXELS
            if raw.size % width:
                raise damaged(path, f"{raw.size:,} bytes are not whole records of {width:,}")
            records = raw.reshape(-1, width)
            x, y = records[:, self.label_bytes :], records[:, self.label_bytes - 1]
        else:
            stored, labels = _unpickle(path, "data", f"{self.key_prefix}labels")
            x, y = np.frombuffer(getattr(stored, "raw", b""), np.uint8), np.asarray(labels)
        if y.ndim != 1 or not len(y) or x.size != len(y) * _PIXELS:
            raise damaged(path, f"it has {y.size:,} labels and {x.size:,} bytes of images")
        if y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= classes:
            raise damaged(path, f"its labels are not all from 0 to {classes - 1}")
        return x.reshape(-1, _PIXELS), y.astype(np.int64)


CIFAR10 = Cifar("cifar10", _BATCHES, "test_batch", "batches.meta.txt", "batches.meta", "", 1)
CIFAR100 = Cifar("cifar100", ("train",), "test", "fine_label_names.txt", "meta", "fine_", 2)


class _StoredArray:
    """Stands in for NumPy's array and dtype while unpickling, and only keeps the bytes."""

    def __init__(self, *arguments: Any) -> None:
        self.__setstate__(arguments)

    def __setstate__(self, state: Any) -> None:
        self.raw = next((part for part in state[::-1] if isinstance(part, bytes | bytearray)), b"")


class _Unpickler(pickle.Unpickler):
    """Calls nothing that the file names, so a pickle cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        arrays = ("_reconstruct", "_frombuffer", "ndarray", "dtype")
        if module.partition(".")[0] == "numpy" and name in arrays:
            return _StoredArray
        if (module, name) == ("_codecs", "encode"):
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which was refused")


def _unpickle(path: Path, *keys: str) -> list[Any]:
    with path.open("rb") as stream:
        try:
            stored = _Unpickler(stream, encoding="bytes").load()
            entries = {class_name(key): value for key, value in stored.items()}
            return [entries[key] for key in keys]
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise damaged(path, repr(error)) from error
