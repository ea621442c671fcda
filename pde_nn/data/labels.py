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
from pde_nn.data.columns import fold
from pde_nn.data.dataset import Data, Samples, Split, map_splits
from pde_nn.data.options import Options, some

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_FEW_CLASSES = 20


def is_number(name: str) -> bool:
    return _NUMBER.fullmatch(name) is not None


def sort_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, and then other names by code point."""
    return tuple(sorted(set(names), key=lambda n: (float(n) if is_number(n) else math.inf, n)))


def class_name(label: Any) -> str:
    """The name of a label's class: 1 and 1.0 share one, and a missing label has none."""
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, float | np.floating):
        if not math.isfinite(label):
            return ""
        return str(int(label)) if label == int(label) else str(label)
    if label is None or type(label).__name__ in ("NAType", "NaTType"):
        return ""
    return unicodedata.normalize("NFC", str(label)).strip()


def label_names(labels: Any) -> list[str]:
    # NumPy would turn a NaN in a list of strings into the class "nan".
    mixed = isinstance(labels, list | tuple) and any(isinstance(v, str) for v in labels)
    values = np.array(labels, dtype=object) if mixed else to_array(labels)
    if values.ndim == 0 or values.size != len(values):
        raise ValueError(
            f"The labels have shape {values.shape}. Give one label for each sample; for one-hot "
            "rows, that is y.argmax(1)."
        )
    names = [class_name(label) for label in values.ravel()]
    if "" in names:
        row = names.index("")
        raise ValueError(
            f"The label of row {row} is missing: {str(values.ravel()[row])!r}. "
            "Fill it in, or remove the row."
        )
    return names


def check_discrete(names: Sequence[str], what: str = "The labels") -> None:
    """Refuses labels that look like measurements or identifiers."""
    distinct = sort_classes(names)
    fractions = all(map(is_number, distinct)) and any(float(name) % 1 for name in distinct)
    bounds = (_FEW_CLASSES, len(names) / 2)
    if len(distinct) > (max(2, min(bounds)) if fractions else max(bounds)):
        raise ValueError(
            f"{what} take {len(distinct):,} values in {len(names):,} rows ({some(distinct, 3)}), "
            "so they look continuous, not like classes. Group them into classes, or set label to "
            "the column that holds the classes."
        )


def assemble(name: str, parts: Mapping[str, tuple[Samples, Sequence[str]]], **fields: Any) -> Data:
    """A data set from each split's samples and class names."""
    classes = sort_classes(label for _, labels in parts.values() for label in labels)
    numbers = {label: number for number, label in enumerate(classes)}
    for split, (x, labels) in parts.items():
        if len(x) != len(labels):
            raise ValueError(
                f"There are {len(x):,} samples but {len(labels):,} labels in the {split} split of "
                f"{name}. Give one label for each sample."
            )
        fields[split] = Split(x, np.array([numbers[label] for label in labels], np.int64))
    return Data(name, classes, **fields)


def respell(data: Data, classes: Sequence[str]) -> Data:
    """Gives a class the spelling it has in `classes`, where only case or spacing differs.

    Single letters are left alone: "a" and "A" may well be two classes.
    """
    spellings = Counter(map(fold, classes))
    known = {fold(name): name for name in classes if spellings[fold(name)] == 1 and len(name) > 1}
    return replace(data, classes=tuple(known.get(fold(name), name) for name in data.classes))


def renumber(data: Data, classes: Sequence[str]) -> Data:
    """The same data, with its classes numbered by their places in `classes`."""
    numbers = {name: number for number, name in enumerate(classes)}
    used = np.unique(np.concatenate([split.y for split in data.splits.values()]))
    unknown = [data.classes[old] for old in used if data.classes[old] not in numbers]
    if unknown:
        raise ValueError(
            f"{data.name} has classes that the model does not know: {some(unknown)}. "
            f"Remove them, or rename them to the model's: {some(classes, 20)}."
        )
    new = np.array([numbers.get(name, -1) for name in data.classes], np.int64)
    data = map_splits(data, lambda split: Split(split.x, new[split.y]))
    return replace(data, classes=tuple(classes))


def name_numbers(data: Data, options: Options, own: Sequence[str] = ()) -> Data:
    """Labels 0, 1, … stand for the source's `own` class names, or else for the model's."""
    names = tuple(own or (options.like.classes if options.like else ()))
    if not own and any(map(is_number, names)):
        return data
    if not all(label.isdecimal() and int(label) < len(names) for label in data.classes):
        return data
    return renumber(replace(data, classes=tuple(names[int(n)] for n in data.classes)), names)
