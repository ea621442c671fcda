"""`load_dataset`: one door to every source."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pde_nn.data.dataset import Data, Schema, Shape, map_splits
from pde_nn.data.folders import entries, existing, name_splits, read_class_folders, subfolders
from pde_nn.data.images import decode_if_small, fit_images
from pde_nn.data.labels import group_numbers, renumber, sort_classes
from pde_nn.data.names import respelt
from pde_nn.data.objects import is_frame, read_npz, read_object
from pde_nn.data.options import Options, some, warn
from pde_nn.data.published.downloads import ARCHIVE_SUFFIXES, data_home, unpack
from pde_nn.data.published.named import LAYOUTS, NAMES, read_named
from pde_nn.data.published.toy import TOY_SETS
from pde_nn.data.splits import keep_first
from pde_nn.data.tables.encoding import encode_like
from pde_nn.solvers import check_count, check_name

LARGEST_SIDE = 4096


def load_dataset(
    source: Any,
    *,
    seed: int | None = None,
    label: str | Sequence[str] | None = None,
    size: int | tuple[int, int] | None = None,
    limit: int | None = None,
    test: Any = None,
    like: Data | Schema | None = None,
    ignore: str | Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    mirror: bool | None = None,
    features: str | Sequence[str] = (),
    task: str | None = None,
    groups: Any = None,
) -> Data:
    """Loads labelled data as float32 vectors or uint8 (n, height, width, channels) images.

    Classes are numbered in sorted order across all splits, and numbers sort as numbers. CIFAR,
    Fashion-MNIST and a Dataset with `classes` keep their own numbering. `limit` keeps the first
    samples, or a fixed, balanced choice if they are ordered by class. If a tenth as many are left
    over, with every class among them, the last 5,000 or fewer become `validation`.

    Named sets:

    - They lie under `PDE_NN_DATA`, or in the cache, in their publishers' layouts: `mnist` or
      `MNIST/raw`, `fashion-mnist` or `FashionMNIST/raw`, `cifar-10-batches-bin` or `-py`,
      `cifar-100-binary` or `-python`, and `tiny-imagenet-200`. A path to one works too.
    - PACS's domains are `art_painting`, `cartoon`, `photo` and `sketch`. Split lists in
      `pacs/splits` are followed, with the images in `pacs/images`.

    Images:

    - JPEG, PNG, BMP, GIF, TIFF, WebP, PPM and AVIF files load, at any depth in a class's folder.
      Dot-files are ignored, other files get a warning, and an unreadable image is an error.
    - They are turned upright by their EXIF or XMP tag, transparency becomes white, and 16 bits are
      scaled to 8. If all are grey they keep one channel.
    - An archive is unpacked under `unpacked` in the data folder, which you may delete. One with a
      path or a link that leads out of its folder is refused.
    - Arrays may be uint8 (n, height, width, channels), grey (n, height, width), Pillow images, or
      float (n, channels, height, width) in [0, 1]. Floats are rounded to 8 bits, except when given
      straight to `evaluate` or `predict` at the model's size.
    - A Dataset is read through once for its labels, unless it lists them in `targets`.

    Tables:

    - A CSV file may be separated by commas, semicolons, tabs, bars or spaces, and have titles above
      the header. A short row or a repeated header is an error. Of a workbook, the first visible
      sheet is read. Names match in any case; without a header they are "1", "2" and so on.
    - TRUE and FALSE, decimal commas, grouped thousands, currency signs, 12% and (1.5) are
      numbers. So is `1.5 kg`, if the column has one unit and over ten values.
    - `NA`, `N/A`, `NaN`, `NULL`, `?` and a spreadsheet's errors count as empty, and among
      numbers so does `None`. A wholly empty column is ignored, and rows without a label are left
      out, with a warning.
    - In text, or a `Categorical`, empty is a category. So is `NA`, unless a CSV file writes it
      in place of empty cells. One unseen in training sets no feature.
    - Identifiers are text that is new in most rows, or has over 100 values with under 20
      rows each, or over 1,000; a frame's named index; a
      file's unnamed first column; and distinct whole numbers under a name such as row_id.
    - Labels are spelt as typed, but if all are plain numbers, 1.0 is 1. Labels that look like
      measurements get an error or a warning, unless `task` says what they are.
    - A column that float32 would blur by over 1% of its deviation is refused: subtract an offset.

    Args:
        source: A name such as "moons", "cifar10" or "pacs/photo"; the path of class folders, an
            archive, a .npz or a table; a pair (x, y), a data frame, a torch Dataset or a Data.
        seed: Draws the toy sets. No other source is random.
        label: A table's column of classes. By default the one called "label", or else the last.
            In regression it is the target, and may be a list of several.
        size: The side, or (height, width), to resize images to.
        limit: How many training samples to keep.
        test: A second source, to be the test split.
        like: What a model was trained on. The data gets its shape, columns and class numbers.
        ignore: A table's columns to leave out.
        decimal: A CSV file's decimal mark, where its numbers leave a doubt.
        encoding: A CSV file's encoding, if it is neither Unicode nor Windows-1252.
        mirror: Whether training mirrors the images. By default only named sets of photographs and
            clothes are.
        features: A table's columns to learn from. By default all others that are of use.
        task: `"regression"` reads numeric targets, from a table, arrays or a Dataset. By default
            labels are classes, and `"classification"` says so even of NA, or of many numbers.
        groups: Each training sample's subject or series, or the name of that column. `train`
            keeps a group within one split.
    """
    options = Options(
        label=_names(label)
        if isinstance(label, list | tuple)
        else label
        if label is None
        else str(label),
        features=_names(features),
        ignore=_names(ignore),
        decimal=decimal,
        encoding=encoding,
        size=None if size is None else _check_size(size),
        like=like.schema if isinstance(like, Data) else like,
        task=task,
        groups=groups if isinstance(groups, str) else None,
    )
    if options.size and options.shape and options.size != options.shape[:2]:
        raise ValueError(f"size={size!r} does not fit the model's {options.shape}. Leave it out.")
    limit = None if limit is None else check_count("limit", limit)
    if seed is not None:
        seed = check_count("seed", seed, least=0)
    elif any(isinstance(given, str) and given in TOY_SETS for given in (source, test)):
        import torch

        seed = int(torch.randint(2**62, ()))
    data = _check_task(_read(source, seed, options), options)
    _check_columns(data, source, test, options)
    if groups is not None and not options.groups:
        data = replace(
            data, train=replace(data.train, groups=group_numbers(groups, len(data.train)))
        )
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


def holds_picture_files(source: Any) -> bool:
    """Whether a source's images take their size as they are read, unlike those of an array."""
    if isinstance(source, str) and source in NAMES:
        return source.partition("/")[0] in ("pacs", "tiny-imagenet")
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source).expanduser()
    return path.is_dir() or path.name.lower().endswith(ARCHIVE_SUFFIXES)


def _names(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _check_columns(data: Data, source: Any, test: Any, options: Options) -> None:
    """Refuses to choose among columns where no table is read."""
    # A stored run's origin may hold options that had no effect.
    stored = options.like and isinstance(source, str | os.PathLike)
    table = not isinstance(source, Data) and (data.features or stored or is_frame(source))
    if table or (not data.is_images and (is_frame(test) or isinstance(test, str | os.PathLike))):
        return
    state = "is loaded already" if isinstance(source, Data) else "holds no table"
    for key in ("label", "features", "ignore", "groups"):
        if value := getattr(options, key):
            raise ValueError(
                f"{key}={value!r} names a table's columns, but {data.name} "
                f"{'holds images' if data.is_images else state}. Leave it out, or give the table."
            )


def _origin(source: Any, test: Any, options: Options, **others: Any) -> dict[str, Any] | None:
    given = vars(options) | others | {"like": None}
    for key, place in (("source", source), ("test", test)):
        if isinstance(place, str | os.PathLike):
            given[key] = place if place in NAMES else str(Path(place).expanduser().resolve())
        elif place is not None:
            return None
    # Lists, not tuples, so that it equals its own copy read back from JSON.
    stated = {key: value for key, value in given.items() if value not in (None, ())}
    return {key: list(value) if type(value) is tuple else value for key, value in stated.items()}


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


def _check_task(data: Data, options: Options) -> Data:
    if (options.task or options.like) and options.regression != bool(data.targets):
        held = "numeric targets" if data.targets else "classes"
        raise ValueError(
            f"{data.name} holds {held}, which do not suit the task. For regression, give a table "
            "or (x, y), with task='regression' wherever it is first loaded."
        )
    return data


def _read_path(path: Path, options: Options) -> Data:
    if path.is_dir():
        return _read_folder(path, options)
    if path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return _read_archive(path, options)
    if path.suffix.lower() in (".npz", ".npy"):
        return read_npz(path, options)
    from pde_nn.data.tables import reading, sheets  # pandas is slow to import.

    return reading.read_table(path.stem, sheets.from_file(path, options), options)


def _read_archive(path: Path, options: Options) -> Data:
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    folder = unpack(path, data_home() / "unpacked" / digest[:16] / path.name.split(".")[0])
    inside = subfolders(folder)
    # An archive usually wraps its content in one folder.
    wrapped = len(inside) == 1 and (subfolders(inside[0]) or _split_tables(inside[0]))
    return _read_folder(inside[0] if wrapped else folder, options)


def _split_tables(folder: Path) -> dict[str, Path]:
    from pde_nn.data.tables.sheets import READERS

    return name_splits(p for p in entries(folder) if p.is_file() and p.suffix.lower() in READERS)


def _read_folder(folder: Path, options: Options) -> Data:
    inside = subfolders(folder)
    for root in [folder, *inside] if len(inside) == 1 else [folder]:
        if layout := next((layout for layout in LAYOUTS.values() if layout.holds(root)), None):
            return layout.read(root, options)
    if inside or "train" not in (tables := _split_tables(folder)):
        return read_class_folders(folder, options)
    data = replace(_read_path(tables.pop("train"), options), name=folder.resolve().name)
    for split, path in tables.items():
        data = _add_split(data, split, path, None, options)
    return data


def _add_split(data: Data, name: str, source: Any, seed: int | None, options: Options) -> Data:
    """The data with another source as one split; of a source with a test split, that split."""
    if options.like:
        data = _match(data, options.like)
    schema = options.like or data.schema
    options = replace(options, size=None, like=schema, groups=None)
    other = _match(_check_task(_read(source, seed, options), options), schema)
    classes = data.classes
    if new := set(other.classes) - set(classes):
        classes = sort_classes([*classes, *new])
    other = renumber(other, classes)
    added: dict[str, Any] = {name: other.train if other.test is None else other.test}
    return replace(renumber(data, classes), **added)


def _fit(data: Data, options: Options) -> Data:
    if options.size:
        data = replace(data, asked_size=options.size)
    if options.like:
        data = renumber(_match(data, options.like), options.like.classes)
        # The model's fill values and categories are never learnt again.
        return replace(data, train=replace(data.train, imputed=None))
    if options.size and not data.is_images:
        raise ValueError(f"size resizes images, but {data.name} holds vectors. Leave it out.")
    shape = data.schema.shape
    return _fit_shape(data, (*options.size, shape[2]) if options.size else shape)


def _match(data: Data, schema: Schema) -> Data:
    """The data with the schema's features, sample shape and spelling of class names."""
    data = _fit_shape(encode_like(data, schema), tuple(schema.shape))
    return replace(data, classes=tuple(respelt(data.classes, schema.classes)))


def _fit_shape(data: Data, shape: Shape) -> Data:
    others = {tuple(split.x.shape[1:]) for split in data.splits.values()} - {shape}
    if others and {len(found) for found in (shape, *others)} != {3}:
        raise ValueError(
            f"{data.name} has samples of shape {others.pop()}, but the training samples have "
            f"{shape}. Give data of the same kind, with the same features."
        )
    return map_splits(data, lambda s: replace(s, x=fit_images(s.x, shape))) if others else data


def _finish(data: Data, options: Options) -> Data:
    """Decodes what fits in memory, and warns of classes that cannot be learnt."""
    if options.like and data.test is not None:
        # Only the test split is about to be scored.
        return replace(data, test=replace(data.test, x=decode_if_small(data.test.x)))
    present = {n for split in data.splits.values() if data.classes for n in split.y.tolist()}
    if unseen := [data.classes[n] for n in sorted(present) if n not in data.train.y]:
        warn(f"The classes {some(unseen)} have no training sample, so they cannot be learnt.")
    return map_splits(data, lambda split: replace(split, x=decode_if_small(split.x)))
