"""Reading unlabelled input for a trained model, and writing the table of results."""

import codecs
import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TextIO, cast

from pde_nn.data import images, sheets
from pde_nn.data.dataset import Samples, Schema
from pde_nn.data.folders import find_images
from pde_nn.data.loading import existing
from pde_nn.data.numerals import MARKS
from pde_nn.data.objects import coerce_samples, find_array, read_arrays
from pde_nn.data.options import Options, some
from pde_nn.data.tables import read_features
from pde_nn.solvers import check_name, new_file

_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?")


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


def write_table(
    target: str | os.PathLike[str] | TextIO,
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    overwrite: bool = False,
) -> None:
    """Writes a CSV in which text that a spreadsheet would run as a formula starts with `'`.

    A file appears whole or not at all, with the byte-order mark by which Excel knows UTF-8.
    """
    if not isinstance(target, str | os.PathLike):
        for row in chain([header], rows):
            csv.writer(target, lineterminator="\n").writerow(map(_as_text, row))
        return
    path = Path(target).expanduser().resolve()
    if path.exists() and not (overwrite and path.is_file()):
        raise FileExistsError(f"{target} exists already. Remove it, or choose another name.")
    with new_file(path, overwrite=True) as file:
        write_table(cast(TextIO, codecs.getwriter("utf-8-sig")(file)), header, rows)


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str | os.PathLike):
        return cell
    # A file name may hold bytes that are not text, and a bare CR would end the row unquoted.
    text = re.sub("\r\n?", "\n", str(cell).encode(errors="backslashreplace").decode())
    formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula and not _NEGATIVE_NUMBER.fullmatch(text) else text
