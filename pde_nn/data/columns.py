"""Which of a table's columns are the label and the features, and saying so."""

import sys

from pde_nn.data.cells import Column, as_text, read_column, strings_in
from pde_nn.data.dataset import Schema
from pde_nn.data.features import source_columns
from pde_nn.data.names import find_columns, fold
from pde_nn.data.numerals import decimal_mark
from pde_nn.data.options import Options, some, warn
from pde_nn.data.sheets import ROW_NUMBERS, Table


def choose_labels(table: Table, options: Options) -> list[str]:
    """One column of classes, or any number of targets."""
    header, label = list(table.cells), options.label
    targets = options.like.targets if options.like else ()
    if isinstance(label, str) and "," in label and fold(label) not in map(fold, header):
        label = tuple(label.split(","))
    if label is None and len(targets) > 1:
        label = targets if table.has_header else tuple(header[-len(targets) :])
    if not isinstance(label, tuple):
        return [_choose_label(table, options)]
    if len(label) != 1 and not (label and options.regression):
        raise ValueError(f"label names {len(label)} columns. Name one, or give task='regression'.")
    return find_columns(label, header, table.source)


def _choose_label(table: Table, options: Options) -> str:
    """The one named so; else the last that holds only the model's classes; else the last."""
    if options.label is not None:
        return find_columns([options.label], list(table.cells), table.source)[0]
    like = options.like
    wanted = source_columns(like) if like and like.columns and table.has_header else {}
    taken = set(map(fold, [*wanted, *options.features, *options.ignore]))
    if not (free := [name for name in table.cells if fold(name) not in taken]):
        raise ValueError(f"There are no labels in {table.source}. Add a column for them.")
    usual = [
        name for name in (like and like.label, "label") if name and fold(name) in map(fold, free)
    ]
    likely = [
        name for name in free if wanted and set(as_text(table.cells[name])) <= set(options.classes)
    ]
    return find_columns(usual[:1] or (likely or free)[-1:], free, table.source)[0]


def read_columns(table: Table, options: Options, label: str | None) -> list[Column]:
    """Those that may be features; for a model, its own in its order."""
    names = _choose_features(table, options, label)
    mark = mark_of(table, [*names, label] if label and options.regression else names, options)
    kinds: list[str | None] = [None] * len(names)
    if options.like:
        kinds = [*source_columns(options.like).values()] or ["number"] * len(names)
    pairs = zip(names, kinds, strict=True)
    return [read_column(table.cells[name], kind, mark, table.source) for name, kind in pairs]


def mark_of(table: Table, names: list[str], options: Options) -> str:
    texts = (cell for name in names for cell in strings_in(table.cells[name]))
    return options.decimal or decimal_mark(texts, table.separator, table.source)


def _choose_features(table: Table, options: Options, label: str | None) -> list[str]:
    header, like, source = list(table.cells), options.like, table.source
    # A model reads no other column than its own, so an ignored one may be absent.
    ignore = [name for name in options.ignore if not like or fold(name) in map(fold, header)]
    unwanted = {label, *find_columns(ignore, header, source)}
    if like and like.columns and table.has_header:
        return find_columns(source_columns(like), [n for n in header if n != label], source)
    unasked = unwanted | {ROW_NUMBERS} if table.header_row else unwanted
    rest = [name for name in header if name not in unasked]
    names = find_columns(options.features or rest, header, source)
    names = [name for name in names if name not in unwanted]
    return _by_place(names, like, label, source) if like else names


def _by_place(names: list[str], like: Schema, label: str | None, source: str) -> list[str]:
    wanted = list(source_columns(like))
    count = len(wanted) or like.shape[0]
    if label is None and "label" in map(fold, names):
        names = [name for name in names if fold(name) != "label"]
    elif label is None and len(names) == count + 1:
        warn(f"Column {names.pop()!r} of {source} was taken for the label, and left out.")
    elif label and label == like.label and len(names) > count and set(wanted) <= set(names):
        # The table is laid out as in training, which left some columns out.
        names = wanted
    if len(like.shape) > 1 or len(names) != count:
        raise ValueError(
            f"There are {len(names)} features in {source}, but the model takes "
            f"{some(wanted) or like.shape}. Give it data of the kind that it was trained on."
        )
    return names


def report(table: Table, labels: list[str], columns: list[Column]) -> None:
    """On stderr, since stdout may be a command's result."""
    used = {*labels, *(column.name for column in columns)}
    roles = {
        "label": labels,
        "features": [column.name for column in columns],
        "as categories": [column.name for column in columns if column.kind == "text"],
        "as days": [column.name for column in columns if column.kind == "date"],
        "with empty cells": [column.name for column in columns if column.empty.any()],
    }
    lines = [f"{role}: {some(names, 30)}" for role, names in roles.items() if names]
    ignored = some([name for name in table.cells if name not in used], 30) or "none"
    title = f"Read {len(table.cells):,} rows of {table.source}, from row {table.cells.index[0]}."
    print(title, *lines, f"ignored: {ignored}", sep="\n  ", file=sys.stderr)
