"""Labels of any type as class numbers."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pde_nn.data.arrays import to_array
from pde_nn.data.dataset import Data, Samples, Split, map_splits
from pde_nn.data.names import respelt, warn_if_alike
from pde_nn.data.options import Options, some, warn

_MAYBE_CLASSES = ("NA", "N/A", "n/a", "NULL", "null", "?")
MISSING = (
    *("", "NaN", "nan", "<NA>", "NaT", *_MAYBE_CLASSES),
    *("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"),
)
"""How people and programs write that a value is absent."""
_is_number = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE).fullmatch
_FEW_CLASSES, _MANY_CLASSES = 20, 100


def sort_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, and then other names by code point."""
    return tuple(sorted(set(names), key=lambda n: (float(n) if _is_number(n) else math.inf, n)))


def class_name(label: Any) -> str:
    """The name of a label's class: 1 and 1.0 share one, and a missing label has none."""
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if label is None or (isinstance(label, float | np.floating) and not math.isfinite(label)):
        return ""
    whole = isinstance(label, float | np.floating) and label == int(label)
    return unicodedata.normalize("NFC", str(int(label) if whole else label)).strip()


def absent_labels(names: Iterable[str], options: Options) -> tuple[set[str], str]:
    """The names that stand for no class, and advice if they may be meant as one."""
    kept = _MAYBE_CLASSES if options.task == "classification" else ()
    absent = set(names).intersection(MISSING).difference(options.classes, kept)
    doubtful = sorted(absent.intersection(_MAYBE_CLASSES))
    advice = f" To keep {some(doubtful)} as a class, give task='classification'."
    return absent, advice if doubtful and not (options.regression or options.like) else ""


def label_names(labels: Any, options: Options) -> list[str]:
    values = to_array(labels)
    if values.dtype.kind == "U" and isinstance(labels, list | tuple):
        values = np.array(labels, object)  # NumPy would spell 1.0 among strings as "1.0".
    if values.ndim == 0 or values.size != len(values):
        raise ValueError(
            f"The labels have shape {values.shape}. Give one label for each sample; for one-hot "
            "rows, that is y.argmax(1)."
        )
    names = [class_name(label) for label in values.ravel()]
    absent, advice = absent_labels(names, options)
    if absent:
        rows = [row for row, name in enumerate(names) if name in absent]
        raise ValueError(
            f"The label of row {rows[0]} is missing: {str(values.ravel()[rows[0]])!r} "
            f"({len(rows):,} in all). Remove such rows.{advice}"
        )
    return names


def group_numbers(groups: Any, count: int) -> np.ndarray:
    """A sample whose group is missing makes one of its own."""
    names = np.array([class_name(each) for each in to_array(groups).ravel()])
    if len(names) != count:
        raise ValueError(
            f"groups has {len(names):,} entries. Give one for each of {count:,} samples."
        )
    distinct, numbers = np.unique(names, return_inverse=True)
    warn_if_alike(distinct.tolist(), "The groups")
    return np.where(np.isin(names, ("", "<NA>", "NaT")), count + np.arange(count), numbers)


def check_discrete(names: Sequence[str], options: Options, what: str = "The labels") -> None:
    """Refuses labels that look like measurements or identifiers, and warns of doubtful ones."""
    counts = Counter(names)
    numbers = sorted(map(float, counts)) if all(map(_is_number, counts)) else []
    bounds = (_FEW_CLASSES, len(names) / 2)
    found = f"{what} take {len(counts):,} values in {len(names):,} rows ({some(counts, 3)})"
    if options.task == "classification":
        return
    if len(counts) > (max(2, min(bounds)) if any(n % 1 for n in numbers) else max(bounds)):
        raise ValueError(
            f"{found}, so they look continuous, not like classes. To predict a number, give "
            "task='regression' (--task regression); or set label to the column of classes."
        )
    # Many classes are numbered from 0 or 1 without gaps, and very many are of like size.
    numbered = numbers and numbers[0] in (0, 1) and numbers[-1] - numbers[0] < len(numbers)
    even = len(counts) <= _MANY_CLASSES or max(counts.values()) <= 3 * min(counts.values())
    if len(numbers) > _FEW_CLASSES and not (numbered and even):
        warn(
            f"{found}, and each becomes a class. To predict a number, give task='regression' "
            "(--task regression); if they are classes, task='classification'."
        )


def assemble(name: str, parts: Mapping[str, tuple[Samples, Sequence[str]]], **fields: Any) -> Data:
    """A data set from each split's samples and class names."""
    classes = sort_classes(label for _, labels in parts.values() for label in labels)
    numbers = {label: number for number, label in enumerate(classes)}
    for split, (x, labels) in parts.items():
        if len(x) != len(labels):
            found = f"The {split} split of {name} has {len(x):,} samples but {len(labels):,} labels"
            raise ValueError(f"{found}. Give one label for each sample.")
        fields[split] = Split(x, np.array([numbers[label] for label in labels], np.int64))
    return Data(name, classes, **fields)


def renumber(data: Data, classes: Sequence[str]) -> Data:
    """The same data, with its classes spelt as in `classes`, and numbered by their places there."""
    if data.targets:
        return data
    names = respelt(data.classes, classes)
    numbers = {name: number for number, name in enumerate(classes)}
    new = np.array([numbers.get(name, -1) for name in names], np.int64)
    used = np.unique(np.concatenate([split.y for split in data.splits.values()]))
    if unknown := [names[old] for old in used if new[old] < 0]:
        raise ValueError(
            f"{data.name} has classes that the model does not know: {some(unknown)}. "
            f"Remove them, or rename them to the model's: {some(classes, 20)}."
        )
    data = map_splits(data, lambda split: replace(split, y=new[split.y]))
    return replace(data, classes=tuple(classes))


def name_numbers(data: Data, options: Options, own: Sequence[str] = ()) -> Data:
    """Labels 0, 1, … stand for the source's `own` class names, or else for the model's."""
    names = own or (() if any(map(_is_number, options.classes)) else options.classes)
    if not all(label.isdecimal() and int(label) < len(names) for label in data.classes):
        return data
    return renumber(replace(data, classes=tuple(names[int(n)] for n in data.classes)), names)
