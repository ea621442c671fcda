"""The features and labels of a CSV file."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pde_nn.data.arrays import as_samples, as_vectors, check_precision
from pde_nn.data.columns import choose_columns, find_columns, fold
from pde_nn.data.dataset import Data
from pde_nn.data.labels import assemble, check_discrete, class_name
from pde_nn.data.numerals import decimal_mark, is_numeral, parse_number
from pde_nn.data.options import Options, some, warn
from pde_nn.data.sheets import Sheet, read_sheet

_MISSING_LABELS = ("", "NaN", "nan", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?")


def read_table(path: Path, options: Options) -> Data:
    sheet = read_sheet(path, options)
    wanted = options.columns if sheet.has_header else None
    classes = set(options.like.classes if options.like else ())
    likely = [at for at, cells in enumerate(sheet.columns) if classes.issuperset(cells)]
    features, label = choose_columns(
        sheet.names, wanted, options, sheet.source, likely if wanted else ()
    )
    names = [sheet.names[at] for at in features]
    values = _numbers(sheet, features, options.decimal)
    labels = _labels(sheet, label)
    if options.like is None:
        find_columns(names, names, sheet.source)
        check_discrete(labels, f"The labels in column {sheet.names[label]!r} of {path}")
        check_precision(values, names)
        _warn_of_slips(sheet, names, values, labels)
    x = as_samples(as_vectors(values, names), options.shape)
    columns = tuple(names) if sheet.has_header else None
    return assemble(path.stem, {"train": (x, labels)}, columns=columns)


def read_features(path: Path, options: Options) -> np.ndarray:
    """The columns that the model `options.like` takes: by name if possible, else in order."""
    sheet = read_sheet(path, options)
    features = list(range(len(sheet.names)))
    if sheet.has_header and options.columns:
        features = find_columns(options.columns, sheet.names, sheet.source)
    elif "label" in map(fold, sheet.names):
        features = [at for at in features if fold(sheet.names[at]) != "label"]
    elif options.shape == (len(features) - 1,):
        last = sheet.names[features.pop()]
        warn(f"Column {last!r} of {path} was taken for the label, and left out.")
    if options.shape != (len(features),):
        raise ValueError(
            f"{path} has {len(features)} features, but the model takes samples of shape "
            f"{options.shape}. Give it data of the kind that it was trained on."
        )
    return as_vectors(
        _numbers(sheet, features, options.decimal), [sheet.names[f] for f in features]
    )


def _numbers(sheet: Sheet, places: Sequence[int], mark: str | None) -> np.ndarray:
    marked = (at for at in places if re.search("[.,]", "".join(sheet.columns[at])))
    cells = (pair for at in marked for pair in zip(sheet.lines, sheet.columns[at], strict=True))
    mark = mark or decimal_mark(cells, sheet.separator, sheet.source)
    return np.column_stack([_column(sheet, at, mark) for at in places])


def _column(sheet: Sheet, place: int, mark: str) -> np.ndarray:
    cells = sheet.columns[place]
    # Plain numbers are read many times faster by NumPy, which would also take 1_0 for 10.
    joined = "\n".join(cells)
    if "_" not in joined and (mark == "." or "." not in joined):
        with suppress(ValueError):
            values = np.array(cells if mark == "." else joined.replace(",", ".").split("\n"), float)
            if len(values) == len(cells) and np.isfinite(values).all():
                return values
    parsed = {cell: parse_number(cell, mark) for cell in set(cells)}
    for line, cell in zip(sheet.lines, cells, strict=True):
        if parsed[cell] is not None:
            continue
        name = sheet.names[place]
        if is_numeral(cell):
            cause = f"but the decimal mark is {mark!r}. Use one mark throughout"
        elif all(value is None for value in parsed.values()):
            cause = (
                "and the column has no numbers. Encode it as numbers, or name it in ignore to "
                "leave it out, or in label if it holds the classes"
            )
        elif not cell:
            cause = "but every sample needs a number there. Fill it in, or remove the line"
        else:
            cause = "which is not a finite number. Write one such as -1.5, or remove the line"
        found = f"holds {cell[:60]!r}" if cell else "is empty"
        raise ValueError(f"{sheet.source}, line {line}, column {name!r} {found}, {cause}.")
    return np.array([parsed[cell] for cell in cells])


def _labels(sheet: Sheet, place: int) -> list[str]:
    cells = sheet.columns[place]
    for line, cell in zip(sheet.lines, cells, strict=True):
        if cell in _MISSING_LABELS:
            raise ValueError(
                f"{sheet.source}, line {line} has no label in column {sheet.names[place]!r}: "
                f"{cell!r}. Fill it in, remove the line, or set label to another column."
            )
    names = {cell: _label_name(cell) for cell in set(cells)}
    return [names[cell] for cell in cells]


def _label_name(cell: str) -> str:
    """1.0 and 1,0 are the class 1, but codes such as 007, 1.10 and 1E3 keep their spelling."""
    plain = cell.replace(",", ".").replace("−", "-")
    with suppress(ValueError):
        value = float(plain)
        return class_name(value) if "." in plain and value.is_integer() else plain
    return cell


def _warn_of_slips(
    sheet: Sheet, names: Sequence[str], values: np.ndarray, labels: Sequence[str]
) -> None:
    """What is valid, but more often a mistake: row numbers, a row of totals, a retyped class."""
    if len(values) >= 20:
        for at in np.flatnonzero((np.diff(values, axis=0) == 1).all(axis=0)).tolist():
            warn(f"Column {names[at]!r} only counts the rows. Name it in ignore to leave it out.")
    counts = Counter(labels)
    words = [name for name in counts if not is_numeral(name)]
    for row in (0, -1) if len(labels) > 2 else ():
        if counts[labels[row]] == 1 and (len(labels) >= 3 * len(counts) or words == [labels[row]]):
            warn(
                f"{sheet.source}, line {sheet.lines[row]} is the only sample of class "
                f"{labels[row]!r}. If it holds totals, remove it; if it is the header, set label."
            )
    plain = {name: fold(name).rstrip(".") for name in counts if len(name) > 1}
    spellings = Counter(plain.values())
    if alike := sorted(name for name in plain if spellings[plain[name]] > 1):
        warn(f"The labels {some(alike)} are separate classes. Spell them alike if they are not.")
