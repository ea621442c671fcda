"""A table's samples and labels."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pde_nn.data.arrays import check_precision
from pde_nn.data.dataset import Data, Feature
from pde_nn.data.labels import (
    MISSING,
    absent_labels,
    assemble,
    check_discrete,
    class_name,
    group_numbers,
    label_names,
)
from pde_nn.data.names import find_columns, fold, warn_if_alike
from pde_nn.data.options import Options, some, warn
from pde_nn.data.tables.cells import Column, as_text
from pde_nn.data.tables.columns import (
    choose_labels,
    feature_kinds,
    mark_of,
    read_columns,
    read_kinds,
    report,
)
from pde_nn.data.tables.encoding import encode, features_of, learn_features
from pde_nn.data.tables.numerals import is_numeral
from pde_nn.data.tables.sheets import Table
from pde_nn.data.targets import with_targets

MOST_VALUES = 2**28
_CLOSE_TIMES = "Those are days since 1970. Give seconds since a start of your own"
# Without a leading zero or a group of thousands, which its value would not show.
_PLAIN_NUMBER = re.compile(r"[-+−]?(0|[1-9]\d*)(?!,\d{3}$)([.,]\d+(e[-+]\d+)?)?")


def read_table(
    name: str, table: Table, options: Options, y: Any = None, *, quiet: bool = False
) -> Data:
    """The table's samples, with the labels `y`, or else with those of one of its columns."""
    if y is not None and options.label and not options.like:
        raise ValueError(f"Both label={options.label!r} and y were given. Leave one out.")
    subjects = None
    if options.groups and (not options.like or fold(options.groups) in map(fold, table.cells)):
        (column,) = find_columns([options.groups], list(table.cells), table.source)
        subjects, options = table.cells[column], replace(options, ignore=(*options.ignore, column))
    chosen = choose_labels(table, options) if y is None else []
    label = chosen[-1] if chosen else None
    labels: list[str] = []
    for column in chosen:
        table = _labelled(table, column, options)
    if not options.regression:
        labels = _read_labels(table, label, options) if label else label_names(y, options)
    others = replace(table, cells=table.cells.drop(columns=chosen[:-1]))
    kinds = feature_kinds(others, options, label)
    targets = dict.fromkeys(chosen if options.regression else (), "number")
    mark = mark_of(table, targets | kinds, options)
    columns = read_kinds(table, kinds, mark, options)
    if targets:
        read = read_kinds(table, targets, mark, replace(options, like=None))
        y = pd.DataFrame({column.name: column.values for column in read}).squeeze(axis=1)
    if like := options.like:
        features, names = like.features, like.columns
    else:
        what = f"The labels in column {label!r}" if label else "The labels"
        check_discrete(labels, options, what)
        _warn_of_slips(table, columns, labels, options)
        stored = options.decimal or (mark if mark == "," else None)
        made = {column.name: _features(column, table, options) for column in columns}
        features = tuple(replace(f, decimal=stored) for own in made.values() for f in own)
        columns = [column for column in columns if made[column.name]]
        names = tuple(f.column for f in features) if table.has_header else None
    x, empty = _encode(table, columns, features_of(like) if like else features)
    if not quiet:
        report(table, chosen, columns)
    fields: dict[str, Any] = {"columns": names, "features": features, "label": label}
    if options.regression:
        data = with_targets(name, {"train": (x, y)}, options, **fields)
    else:
        data = assemble(name, {"train": (x, labels)}, **fields)
    groups = None if subjects is None else group_numbers(subjects[table.cells.index], len(x))
    data = replace(data, train=replace(data.train, imputed=empty, groups=groups))
    return data if like else learn_features(data)


def read_samples(table: Table, options: Options, *, quiet: bool) -> np.ndarray:
    """The samples for the model `options.like`, one for each row."""
    assert options.like is not None
    columns = read_columns(table, options, None)
    if not quiet:
        report(table, [], columns)
    return _encode(table, columns, features_of(options.like))[0]


def _labelled(table: Table, label: str, options: Options) -> Table:
    """The rows that have a label."""
    text = as_text(table.cells[label])
    absent, advice = absent_labels(text.unique(), options)
    if not (missing := text.isin(absent)).any():
        return table
    count = (
        f"In {table.source}, {missing.sum():,} of {len(text):,} rows have no label in column "
        f"{label!r} ({some(sorted(absent))}, first in row {missing.idxmax()})"
    )
    if missing.mean() > 0.5:
        raise ValueError(f"{count}. Fill them in, or set label to another column.{advice}")
    warn(f"{count}, and are left out.{advice}")
    return replace(table, cells=table.cells[~missing])


def _read_labels(table: Table, label: str, options: Options) -> list[str]:
    text = as_text(table.cells[label])
    names = {cell: cell for cell in text.unique()}
    # 1.0 and 1,0 are the class 1, unless they stand among codes such as 007 or V45. Runs of
    # format 1 made no such exception, so a class that the model knows is taken too.
    numbers = all(map(_PLAIN_NUMBER.fullmatch, names))
    for cell in names.keys() - options.classes:
        plain = cell.replace(",", ".").replace("−", "-")
        with suppress(ValueError):
            plain = class_name(float(plain)) if float(plain) % 1 == 0 and "." in plain else plain
            names[cell] = plain if numbers or plain in options.classes else cell
    counts = Counter(names.values())
    if merged := [cell for cell in names if counts[names[cell]] > 1]:
        warn(f"The labels {some(merged)} are read as numbers, and equal numbers are one class.")
    return text.map(names).tolist()


def _features(column: Column, table: Table, options: Options) -> list[Feature]:
    """None for an empty column, or, unless the user chose it, for identifiers and free text."""
    if column.empty.all() or (column.identifies and not options.features):
        return []
    if column.kind != "text":
        check_precision(column.values, [column.name], _CLOSE_TIMES if column.kind == "date" else "")
        return [Feature(column.name, column.kind, fill=0.0, spelling=column.spelling or None)]
    categories = set(column.values)
    # A file that leaves no cell empty writes NA for that. Elsewhere it may be Namibia.
    if table.separator and "" not in categories:
        categories = {"" if category in MISSING else category for category in categories}
    warn_if_alike(categories, f"In column {column.name!r}, the categories")
    return [Feature(column.name, "text", category=category) for category in sorted(categories)]


def _encode(
    table: Table, columns: list[Column], features: tuple[Feature, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """A model that was trained on arrays has no features, and takes the columns as they are."""
    features = features or tuple(Feature(column.name) for column in columns)
    if not 0 < len(table.cells) * len(features) <= MOST_VALUES:
        raise ValueError(
            f"There are {len(table.cells):,} rows of {len(features):,} features in {table.source}. "
            f"Give at least one of each, and at most {MOST_VALUES:,} values."
        )
    names = dict.fromkeys(feature.column for feature in features)
    values = {name: column.values for name, column in zip(names, columns, strict=True)}
    return encode(values, features, table.source, table.cells.index)


def _warn_of_slips(
    table: Table, columns: list[Column], labels: list[str], options: Options
) -> None:
    """What is valid, but more often a mistake: an id, the wrong label, totals, a retyped class."""
    for name, kind, values, _ in () if options.features else columns:
        rising = kind == "number" and (np.diff(values) >= 1).all() and not (values % 1).any()
        if len(values) >= 20 and rising:
            warn(f"Column {name!r} seems to number the rows. Name it in ignore to leave it out.")
        if fold(name) in ("target", "class") and options.label is None:
            warn(f"Column {name!r} is a feature. If it is to be predicted, name it in label.")
    counts = Counter(labels)
    words = [name for name in counts if not is_numeral(name)]
    for row in (0, -1) if len(labels) > 2 and table.separator else ():
        if counts[labels[row]] == 1 and (len(labels) >= 3 * len(counts) or words == [labels[row]]):
            warn(
                f"In {table.source}, row {table.cells.index[row]} is the only sample of class "
                f"{labels[row]!r}. If it holds totals, remove it; if it is the header, set label."
            )
    warn_if_alike(counts, "The labels")
