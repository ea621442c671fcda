"""A table's samples and labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pde_nn.data.arrays import as_vectors, check_precision
from pde_nn.data.cells import FEW_CATEGORIES, Column, as_text, read_column
from pde_nn.data.columns import choose_labels, mark_of, read_columns, report
from pde_nn.data.dataset import Data, Feature, Schema
from pde_nn.data.features import features_of, filled, learn_features
from pde_nn.data.labels import MISSING, assemble, check_discrete, class_name, label_names
from pde_nn.data.names import fold, respelt, warn_if_alike
from pde_nn.data.numerals import is_numeral
from pde_nn.data.options import Options, some, warn
from pde_nn.data.sheets import Table
from pde_nn.data.targets import with_targets

USUAL_CATEGORIES, MOST_VALUES = 100, 2**28
# Without a leading zero or a group of thousands, which its value would not show.
_PLAIN_NUMBER = re.compile(r"[-+−]?(0|[1-9]\d*)(?!,\d{3}$)([.,]\d+(e[-+]\d+)?)?")


def read_table(name: str, table: Table, options: Options, y: Any = None) -> Data:
    """The table's samples, with the labels `y`, or else with those of one of its columns."""
    chosen = choose_labels(table, options) if y is None else []
    label = chosen[-1] if chosen else None
    labels: list[str] = []
    if options.regression and chosen:
        table, y = _read_targets(table, chosen, options)
    elif chosen:
        table, labels = _read_labels(table, chosen[0], options)
    elif not options.regression:
        labels = label_names(y, options.classes)
    columns = read_columns(
        replace(table, cells=table.cells.drop(columns=chosen[:-1])), options, label
    )
    if like := options.like:
        x, features, names = _encode_for(like, table, columns), like.features, like.columns
    else:
        check_discrete(
            labels, options, f"The labels in column {label!r}" if label else "The labels"
        )
        _warn_of_slips(table, columns, labels, options)
        features = tuple(f for c in columns for f in _features(c, chosen=bool(options.features)))
        used = {feature.column for feature in features}
        columns = [column for column in columns if column.name in used]
        x = _encode(table, {column.name: column.values for column in columns}, features, True)
        names = tuple(f.column for f in features) if table.has_header else None
    report(table, chosen, columns)
    fields: dict[str, Any] = {"columns": names, "features": features, "label": label}
    if options.regression:
        data = with_targets(name, {"train": (x, y)}, options, **fields)
    else:
        data = assemble(name, {"train": (x, labels)}, **fields)
    data = replace(data, train=replace(data.train, imputed=np.isnan(x)))
    return data if like else learn_features(data)


def read_samples(table: Table, options: Options, *, quiet: bool) -> np.ndarray:
    """The samples for the model `options.like`, one for each row."""
    assert options.like is not None
    columns = read_columns(table, options, None)
    x = _encode_for(options.like, table, columns)
    if not quiet:
        report(table, [], columns)
    return filled(x, np.isnan(x), options.like.features) if options.like.features else x


def _labelled(table: Table, label: str, options: Options) -> Table:
    """The rows that have a label."""
    text = as_text(table.cells[label])
    if (missing := text.isin(set(MISSING) - set(options.classes))).any():
        count = (
            f"In {table.source}, {missing.sum():,} of {len(text):,} rows have no label in column "
            f"{label!r} ({some(text[missing].unique())}, first in row {missing.idxmax()})"
        )
        if missing.mean() > 0.5:
            raise ValueError(f"{count}. Fill them in, or set label to another column.")
        advice = "" if options.regression else " If that is a class, give it another name."
        warn(f"{count}, and are left out.{advice}")
    return replace(table, cells=table.cells[~missing]) if missing.any() else table


def _read_targets(table: Table, names: list[str], options: Options) -> tuple[Table, Any]:
    for name in names:
        table = _labelled(table, name, options)
    others = [name for name in table.cells if name not in names]
    mark = mark_of(table, [*names, *others], options)
    columns = {n: read_column(table.cells[n], "number", mark, table.source).values for n in names}
    frame = pd.DataFrame(columns)
    return table, frame if len(names) > 1 else frame[names[0]]


def _read_labels(table: Table, label: str, options: Options) -> tuple[Table, list[str]]:
    table = _labelled(table, label, options)
    text = as_text(table.cells[label])
    names = {cell: cell for cell in text.unique()}
    # 1.0 and 1,0 are the class 1, unless they stand among codes such as 007 or V45.
    if all(map(_PLAIN_NUMBER.fullmatch, names)):
        for cell in names.keys() - options.classes:
            plain = cell.replace(",", ".").replace("−", "-")
            whole = "." in plain and float(plain).is_integer()
            names[cell] = class_name(float(plain)) if whole else plain
    counts = Counter(names.values())
    if merged := [cell for cell in names if counts[names[cell]] > 1]:
        warn(f"The labels {some(merged)} are read as numbers, and equal numbers are one class.")
    return table, text.map(names).tolist()


def _features(column: Column, chosen: bool) -> list[Feature]:
    """None for an empty column, or, unless the user chose it, for identifiers and free text."""
    if column.kind != "text":
        return [] if column.empty.all() else [Feature(column.name, column.kind)]
    categories = sorted(set(column.values))
    most = min(USUAL_CATEGORIES, max(FEW_CATEGORIES, np.sum(~column.empty) / 2))
    if not chosen and (len(categories) > most or len(categories) == len(column.values) > 2):
        return []
    warn_if_alike(categories, f"In column {column.name!r}, the categories")
    return [Feature(column.name, "text", category=category) for category in categories]


def _encode_for(like: Schema, table: Table, columns: list[Column]) -> np.ndarray:
    features = features_of(like) or tuple(Feature(column.name) for column in columns)
    values = {}
    for name, column in zip(dict.fromkeys(f.column for f in features), columns, strict=True):
        values[name] = column.values
        if column.kind == "text":
            known = {f.category for f in features if f.column == name and f.category is not None}
            values[name] = np.array(respelt(column.values, known), object)
            if unseen := sorted(set(values[name]) - known - {""}):
                warn(
                    f"Column {name!r} holds {some(unseen)}, unseen in training: no category is set."
                )
        elif not like.features and column.empty.any():
            raise ValueError(
                f"In {table.source}, row {table.cells.index[column.empty.argmax()]}, column "
                f"{column.name!r} is empty, and this model stores no value for that. Fill it in."
            )
    return _encode(table, values, features, False)


def _encode(
    table: Table, values: dict[str, np.ndarray], features: Sequence[Feature], training: bool
) -> np.ndarray:
    """float32 vectors, with NaN where a number is still to be filled in."""
    if not 0 < len(table.cells) * len(features) <= MOST_VALUES:
        raise ValueError(
            f"There are {len(table.cells):,} rows of {len(features):,} features in {table.source}. "
            f"Give at least one of each, and at most {MOST_VALUES:,} values."
        )
    exact = np.array(
        [
            values[f.column] == f.category if f.kind == "text" else values[f.column]
            for f in features
        ],
        float,
    ).T
    names = [feature.column for feature in features]
    x = as_vectors(exact, names, allow_nan=True)
    if training:
        check_precision(exact, names)
    return x


def _warn_of_slips(
    table: Table, columns: list[Column], labels: list[str], options: Options
) -> None:
    """What is valid, but more often a mistake: an id, the wrong label, totals, a retyped class."""
    for name, kind, values in () if options.features else columns:
        rising = kind == "number" and (np.diff(values) >= 1).all() and not (values % 1).any()
        if len(values) >= 20 and (rising or (kind == "number" and fold(name) == "id")):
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
