"""`load_dataset`: one door to every source."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pde_nn.data import archives, sheets
from pde_nn.data.columns import find_columns
from pde_nn.data.dataset import Data, Schema, Split, map_splits
from pde_nn.data.downloads import data_home
from pde_nn.data.folders import entries, name_splits, read_class_folders, subfolders
from pde_nn.data.images import decode_if_small, fit_images
from pde_nn.data.labels import renumber, respell, sort_classes
from pde_nn.data.named import NAMES, read_named, read_published
from pde_nn.data.numerals import MARKS
from pde_nn.data.objects import read_npz, read_object
from pde_nn.data.options import Options, some, warn
from pde_nn.data.splits import keep_first
from pde_nn.data.tables import read_table
from pde_nn.data.toy import TOY_SETS
from pde_nn.solvers import check_count, check_name

LARGEST_SIDE = 4096


def load_dataset(
    source: Any,
    *,
    seed: int | None = None,
    label: str | None = None,
    size: int | tuple[int, int] | None = None,
    limit: int | None = None,
    test: Any = None,
    like: Data | Schema | None = None,
    ignore: str | Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    mirror: bool | None = None,
) -> Data:
    """Loads labelled data as float32 vectors or uint8 (n, height, width, channels) images.

    Args:
        source: A name such as "moons", "cifar10" or "pacs/photo"; the path of class folders, an
            archive, a .npz or a CSV file; a pair (x, y), a data frame, a torch Dataset or a Data.
        seed: Draws the toy sets. No other source is random.
        label: A table's column of classes. By default the one called "label", or else the last.
        size: The side, or (height, width), to resize images to.
        limit: How many training samples to keep.
        test: A second source, to be the test split.
        like: What a model was trained on. The data gets its shape, columns and class numbers.
        ignore: A table's columns to leave out.
        decimal: A CSV file's decimal mark, where its numbers leave a doubt.
        encoding: A CSV file's encoding, if it is neither Unicode nor Windows-1252.
        mirror: Whether training may mirror the images. By default it may, except for digits.
    """
    options = Options(
        label=None if label is None else str(label),
        ignore=(ignore,) if isinstance(ignore, str) else tuple(map(str, ignore)),
        decimal=decimal and check_name("decimal mark", decimal, MARKS),
        encoding=encoding,
        size=None if size is None else _check_size(size),
        like=like.schema if isinstance(like, Data) else like,
    )
    if options.size and options.shape and options.size != options.shape[:2]:
        raise ValueError(f"size={size!r} does not fit the model's {options.shape}. Leave it out.")
    if limit is not None:
        limit = check_count("limit", limit)
    if seed is not None:
        seed = check_count("seed", seed, least=0)
    elif any(isinstance(given, str) and given in TOY_SETS for given in (source, test)):
        import torch

        seed = int(torch.randint(2**62, ()))
    data = _read(source, seed, options)
    if test is not None:
        data = _add_split(data, "test", test, seed, options)
    if limit is not None:
        data = keep_first(data, limit)
    data = _fit(data, options)
    if mirror is not None:
        data = replace(data, mirror=mirror)
    if isinstance(source, Data):
        return data if test is None else replace(data, origin=None)
    origin = _origin(source, test, options, seed=seed, limit=limit, mirror=mirror)
    return replace(_finish(data, options), origin=origin)


def _origin(source: Any, test: Any, options: Options, **others: Any) -> dict[str, Any] | None:
    given = vars(options) | others | {"like": None, "ignore": options.ignore or None}
    for key, place in (("source", source), ("test", test)):
        if isinstance(place, str | os.PathLike):
            given[key] = place if place in NAMES else str(Path(place).expanduser().resolve())
        elif place is not None:
            return None
    # Lists, not tuples, so that it equals its own copy read back from JSON.
    return {k: list(v) if isinstance(v, tuple) else v for k, v in given.items() if v is not None}


def _check_size(size: Any) -> tuple[int, int]:
    sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    height, width = (check_count("size", side, most=LARGEST_SIDE) for side in sides)
    return height, width


def _read(source: Any, seed: int | None, options: Options) -> Data:
    if isinstance(source, Data):
        return source
    if not isinstance(source, str | os.PathLike):
        return read_object(source, options)
    path = Path(source).expanduser()
    if isinstance(source, str) and source in NAMES:
        if path.exists() and path.resolve() != (data_home() / source).resolve():
            warn(f"{source!r} is the built-in data set. For your own, write ./{source}.")
        return read_named(source, seed, options)
    if isinstance(source, str) and not (source and path.exists()):
        bare = not path.suffix and len(path.parts) < 2 and not source.startswith((".", "~", "/"))
        if bare or source.lower().startswith("pacs/"):
            check_name("data set or path", source, NAMES)
    return _read_path(existing(path), options)


def existing(path: Path) -> Path:
    if path.exists():
        return path
    beside = [entry.name for entry in entries(path.parent)] if path.parent.is_dir() else []
    nearest = get_close_matches(path.name, beside, n=1)
    hint = f"Did you mean {path.parent / nearest[0]}?" if nearest else "Check the path."
    raise FileNotFoundError(f"There is no file or folder {path}. {hint}")


def _read_path(path: Path, options: Options) -> Data:
    name = path.name.lower()
    if path.is_dir():
        return _read_folder(path, options)
    if name.endswith(archives.SUFFIXES):
        return _read_archive(path, options)
    if name.endswith((".npz", ".npy")):
        return read_npz(path, options)
    if name.endswith(sheets.SUFFIXES) or not path.suffix:
        return read_table(path, options)
    raise ValueError(
        f"Cannot read {path}. Give a folder of class folders, a .zip or .tar of one, a .npz file, "
        "or a table saved as .csv or .tsv."
    )


def _read_archive(path: Path, options: Options) -> Data:
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    folder = archives.unpack(path, data_home() / "unpacked" / digest[:16] / path.name.split(".")[0])
    inside = subfolders(folder)
    # An archive usually wraps its content in one folder.
    wrapped = len(inside) == 1 and (subfolders(inside[0]) or _split_tables(inside[0]))
    return _read_folder(inside[0] if wrapped else folder, options)


def _split_tables(folder: Path) -> dict[str, Path]:
    tables = [path for path in entries(folder) if path.suffix.lower() in (".csv", ".tsv")]
    return name_splits({path: path.stem for path in tables})


def _read_folder(folder: Path, options: Options) -> Data:
    inside = subfolders(folder)
    for root in [folder, *inside] if len(inside) == 1 else [folder]:
        if data := read_published(root, options):
            return data
    tables = _split_tables(folder)
    if inside or "train" not in tables:
        return read_class_folders(folder, options)
    data = replace(read_table(tables.pop("train"), options), name=folder.resolve().name)
    for split, path in tables.items():
        data = _add_split(data, split, path, None, options)
    return data


def _add_split(data: Data, name: str, source: Any, seed: int | None, options: Options) -> Data:
    """The data with another source as one split; of a source with a test split, that split."""
    schema = options.like or data.schema
    options = replace(options, size=None, like=schema)
    other = _match(_read(source, seed, options), schema)
    classes = data.classes
    if not set(other.classes) <= set(classes):
        classes = sort_classes([*classes, *other.classes])
    other = renumber(other, classes)
    added: dict[str, Any] = {name: other.train if other.test is None else other.test}
    return replace(renumber(data, classes), **added)


def _fit(data: Data, options: Options) -> Data:
    if options.like:
        return renumber(_match(data, options.like), options.like.classes)
    if options.size:
        if not data.is_images:
            raise ValueError(f"size resizes images, but {data.name} holds vectors. Leave it out.")
        return _fit_shape(data, (*options.size, data.train.x.shape[3]))
    return _fit_shape(data, data.schema.shape)


def _match(data: Data, schema: Schema) -> Data:
    """The data with the schema's columns, sample shape and spelling of class names."""
    if schema.columns and data.columns and tuple(schema.columns) != data.columns:
        places = find_columns(schema.columns, data.columns, data.name)
        data = map_splits(data, lambda split: Split(split.x[:][:, places], split.y))
    data = replace(_fit_shape(data, tuple(schema.shape)), columns=schema.columns)
    return respell(data, schema.classes)


def _fit_shape(data: Data, shape: tuple[int, ...]) -> Data:
    shapes = {tuple(split.x.shape[1:]) for split in data.splits.values()}
    for found in shapes - {shape}:
        if len(found) != 3 or len(shape) != 3:
            raise ValueError(
                f"{data.name} has samples of shape {found}, but the training samples have {shape}. "
                "Give data of the same kind, with the same features."
            )
    if shapes == {shape}:
        return data
    return map_splits(data, lambda split: Split(fit_images(split.x, shape), split.y))


def _finish(data: Data, options: Options) -> Data:
    """Decodes what fits in memory, and warns of classes that cannot be learnt."""
    if data.is_images and (options.label or options.ignore):
        raise ValueError(
            f"label and ignore name a table's columns, but {data.name} holds images. "
            "Leave them out."
        )
    if options.like and data.test is not None:
        # Only the test split is about to be scored.
        return replace(data, test=Split(decode_if_small(data.test.x), data.test.y))
    unseen = {c for split in data.splits.values() for c in split.y.tolist()}
    if unseen := unseen - set(data.train.y.tolist()):
        names = [data.classes[number] for number in sorted(unseen)]
        warn(f"The classes {some(names)} have no training sample, so they cannot be learnt.")
    return map_splits(data, lambda split: Split(decode_if_small(split.x), split.y))
