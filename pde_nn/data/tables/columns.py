"""Which of a table's columns are the label and the features, and saying so."""

import sys

from pde_nn.data.names import find_columns, fold, fold_number
from pde_nn.data.options import Options, some, warn
from pde_nn.data.tables.cells import Column, as_text, kind_of, read_column, strings_in
from pde_nn.data.tables.encoding import source_columns
from pde_nn.data.tables.kinds import Style
from pde_nn.data.tables.numerals import is_numeral, parse_number, shown_mark
from pde_nn.data.tables.sheets import Table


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
    """The one named so; else the last, or for a model with named columns the only one that fits."""
    if options.label is not None:
        return find_columns([options.label], list(table.cells), table.source)[0]
    like = options.like
    wanted = source_columns(like) if like and like.columns and table.has_header else {}
    taken = set(map(fold_number, [*wanted, *options.features, *options.ignore]))
    if not (free := [name for name in table.cells if fold_number(name) not in taken]):
        raise ValueError(f"There are no labels in {table.source}. Add a column for them.")
    for name in (like.label, *like.targets, "label") if like else ("label",):
        if name and fold(name) in map(fold, free):
            return find_columns([name], free, table.source)[0]
    if not (like and wanted) or (len(free) == 1 and not (like.label or like.features)):
        return free[-1]
    likely = [name for name in free if _holds_classes(table, name, options)]
    if len(likely := likely if like.classes or like.label else free) != 1:
        raise ValueError(
            f"{table.source} has no column {like.label or 'label'!r}, and it is unclear whether "
            f"one of {some(likely or free)} holds the labels. Name it in label, or add it."
        )
    return likely[0]


def _holds_classes(table: Table, name: str, options: Options) -> bool:
    cells = as_text(table.cells[name]).map(fold_number)
    return cells.isin(set(map(fold_number, options.classes))).mean() > 0.5


def read_columns(table: Table, options: Options, label: str | None) -> list[Column]:
    """Those that may be features; for a model, its own in its order."""
    kinds = feature_kinds(table, options, label)
    return read_kinds(table, kinds, mark_of(table, kinds, options), options)


def read_kinds(table: Table, kinds: dict[str, str], mark: str, options: Options) -> list[Column]:
    """For a model, they are its columns in its order, and keep their spellings."""
    stored = {f.column: f.spelling or "" for f in options.like.features} if options.like else {}
    styles = [Style(mark, spelling) for spelling in stored.values()] or [Style(mark)] * len(kinds)
    return [
        read_column(table.cells[name], kind, style, table.source)
        for (name, kind), style in zip(kinds.items(), styles, strict=True)
    ]


def feature_kinds(table: Table, options: Options, label: str | None) -> dict[str, str]:
    names = _choose_features(table, options, label)
    if options.like:
        kinds = [*source_columns(options.like).values()] or ["number"] * len(names)
        return dict(zip(names, kinds, strict=True))
    return {name: kind_of(table.cells[name], table.source) for name in names}


def mark_of(table: Table, kinds: dict[str, str], options: Options) -> str:
    """The decimal mark that the columns of numbers show, or else that of the model's table."""
    if options.decimal:
        return options.decimal
    shown = {n: shown_mark(strings_in(table.cells[n])) for n in kinds if kinds[n] == "number"}
    mark = next((mark for mark, _ in shown.values() if mark), None)
    stored = next((f.decimal for f in options.like.features), None) if options.like else None
    # A decimal comma is too odd in a comma-separated file, or a frame, to be taken on trust.
    if (likely := mark or stored) == "." or (likely and table.separator not in ("", ",")):
        return likely
    for name, (_, doubtful) in shown.items():
        # Points group thousands only where decimal commas are likely.
        for cell in (cell for cell in doubtful if likely or "," in cell or table.separator == ";"):
            raise ValueError(
                f"In {table.source}, column {name!r}, {cell!r} could be "
                f"{parse_number(cell, '.'):g} or {parse_number(cell, ','):g}, and nothing settles "
                "it. Set decimal to '.' or ','."
            )
    return mark or "."


def _choose_features(table: Table, options: Options, label: str | None) -> list[str]:
    header, like, source = list(table.cells), options.like, table.source
    # A model reads no other column than its own, so an ignored one may be absent.
    ignore = [name for name in options.ignore if not like or fold(name) in map(fold, header)]
    unwanted = {label, *find_columns(ignore, header, source)}
    if like and like.columns and table.has_header:
        return find_columns(source_columns(like), [n for n in header if n != label], source)
    rest = [name for name in header if name not in unwanted and name not in table.index]
    names = [n for n in find_columns(options.features or rest, header, source) if n not in unwanted]
    if not like:
        return names
    wanted = list(source_columns(like))
    count = len(wanted) or like.shape[0]
    as_trained = label in (None, like.label) and {*wanted, like.label} <= set(header)
    if wanted and (set(wanted) == set(names) or (as_trained and len(names) > count)):
        return wanted
    if label is None and "label" in map(fold, names):
        names = [name for name in names if fold(name) != "label"]
    elif label is None and len(names) == count + 1 and (like.columns or not like.label):
        words = not any(map(is_numeral, as_text(table.cells[names[-1]])))
        if words or _holds_classes(table, names[-1], options):
            warn(f"Column {names.pop()!r} of {source} was taken for the label, and left out.")
    if len(like.shape) > 1 or len(names) != count:
        raise ValueError(
            f"There are {len(names)} features in {source}, but the model takes "
            f"{some(wanted) or like.shape}. Give it just those, of the kind that it was trained on."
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
        "as seconds": [column.name for column in columns if column.kind == "duration"],
        "with empty cells": [column.name for column in columns if column.empty.any()],
    }
    lines = [f"{role}: {some(names, 30)}" for role, names in roles.items() if names]
    ignored = some([name for name in table.cells if name not in used], 30) or "none"
    title = f"Read {len(table.cells):,} rows of {table.source}, from row {table.cells.index[0]}."
    print(title, *lines, f"ignored: {ignored}", sep="\n  ", file=sys.stderr)
