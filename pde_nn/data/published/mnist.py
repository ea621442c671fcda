"""Small grey images: MNIST, Fashion-MNIST and scikit-learn's digits."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from pde_nn.data.dataset import Data, Split
from pde_nn.data.options import Options, damaged

DIGITS = tuple("0123456789")
CLOTHES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)


def read_digits() -> Data:
    """The UCI digits, with levels 0-16 spread over 0-255. Every fifth of a class is for testing."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    x = np.rint(digits.images * (255 / 16)).astype(np.uint8)[..., None]
    y = digits.target.astype(np.int64)
    test = np.concatenate([np.flatnonzero(y == digit)[4::5] for digit in range(10)])
    is_test = np.isin(np.arange(len(y)), test)
    return Data(
        "digits",
        DIGITS,
        Split(x[~is_test], y[~is_test]),
        Split(x[is_test], y[is_test]),
    )


def idx_files(folder: Path) -> list[Path]:
    """The four files, compressed or not; none if any is missing."""
    forms = [(folder / name, folder / f"{name}.gz") for name in FILES]
    found = [plain if plain.is_file() else zipped for plain, zipped in forms]
    return found if all(path.is_file() for path in found) else []


def read_mnist(folder: Path, options: Options) -> Data:
    paths = idx_files(folder)
    splits = []
    for images, labels in (paths[:2], paths[2:]):
        x, y = _read_idx(images, 3), _read_idx(labels, 1)
        if len(x) != len(y) or y.max() > 9:
            raise damaged(labels, f"it has {len(y):,} labels up to {y.max()} for {len(x):,} images")
        splits.append(Split(x[..., None], y.astype(np.int64)))
    # These sets share their file names, so only the folder's name tells them apart.
    parent, title = (part.lower() for part in ("", *folder.absolute().parts)[-2:])
    if title != "mnist" and "fashion" in parent + title:
        return Data("fashion-mnist", CLOTHES, splits[0], splits[1], mirror=True)
    return Data(parent if title == "raw" else title, DIGITS, splits[0], splits[1])


def _read_idx(path: Path, axes: int) -> np.ndarray:
    raw = path.read_bytes()
    try:
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise damaged(path, error) from error
    start = 4 + 4 * axes
    magic, *shape = (int.from_bytes(raw[at : at + 4]) for at in range(0, start, 4))
    if magic != 2048 + axes or not 0 < math.prod(shape) == len(raw) - start:
        raise damaged(path, f"its header does not describe its {len(raw):,} bytes")
    return np.frombuffer(raw, np.uint8, offset=start).reshape(shape).copy()
