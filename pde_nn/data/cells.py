"""A table's column as numbers, days or text."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from pde_nn.data.labels import MISSING, class_name
from pde_nn.data.numerals import is_numeral, parse_number
from pde_nn.data.options import some, warn

FEW_CATEGORIES = 10
_DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-./ ]\w+[-./ ]\d{4}\b|\d\d?/\d\d?/\d\d$|\w{3,9}\.? \d\d?, \d{4}\b"
)


class Column(NamedTuple):
    name: str
    kind: str
    values: np.ndarray

    @property
    def empty(self) -> np.ndarray:
        return self.values == "" if self.kind == "text" else np.isnan(self.values)


def strings_in(column: pd.Series) -> list[str]:
    with suppress(TypeError):  # Lists have no hash.
        return [cell for cell in column.unique().tolist() if isinstance(cell, str)]
    return []


def as_text(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(column.astype("string") if column.dtype == object else column)
    return pd.Series(
        np.array([*map(class_name, distinct), ""], object)[codes], column.index, object
    )


def _present_text(column: pd.Series) -> pd.Series:
    text = as_text(column).mask(column.isin([np.inf, -np.inf]), "inf")
    return text.mask(text.isin(MISSING), "")


def read_column(column: pd.Series, kind: str, mark: str, source: str) -> Column:
    if kind == "number" and (values := _plain_numbers(column, mark)) is not None:
        return Column(column.name, kind, values)
    text = _present_text(column)
    if kind == "text":
        return Column(column.name, kind, text.to_numpy())
    if kind == "date":
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        values = ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
    else:
        values = text.map({cell: parse_number(cell, mark) for cell in text.unique()}).to_numpy(
            float
        )
        # A true number among text, as a workbook may hold, knows nothing of the decimal mark.
        exact = np.array([cell if isinstance(cell, float) else np.nan for cell in column])
        values = np.where(np.isfinite(exact), exact, values)
    if len(strays := text[(text != "") & np.isnan(values)]):
        example = "2024-01-31" if kind == "date" else f"-1{mark}5"
        mend = "Start dates with the year" if kind == "date" else "Correct or empty such cells"
        raise ValueError(
            f"In {source}, row {strays.index[0]}, column {column.name!r} holds "
            f"{strays.iloc[0][:60]!r}, which is not a {kind} such as {example}. {mend} "
            f"({len(strays):,} in all), or name the column in ignore."
        )
    return Column(column.name, kind, values)


def _plain_numbers(column: pd.Series, mark: str) -> np.ndarray | None:
    """The usual case, many times faster. None if some cell needs a closer look."""
    with suppress(TypeError, ValueError):
        if column.dtype.kind in "biuf":
            values = column.to_numpy(float, na_value=np.nan)
            return None if np.isinf(values).any() else values
        codes, cells = pd.factorize(column.to_numpy(object))
        present = ~pd.Index(cells, object).isin(MISSING)
        values = np.full(len(cells) + 1, np.nan)  # The code -1 is for None and NaN.
        joined = "\t".join(cells[present])
        # Python would take 1_0 for 10.
        if "_" not in joined and (mark == "." or "." not in joined):
            numbers = np.array(joined.replace(mark, ".").split("\t"), float)
            values[:-1][present] = numbers.reshape(present.sum())
            return values[codes] if np.isfinite(numbers).all() else None
    return None


def kind_of(column: pd.Series, source: str) -> str:
    """What half of the cells are, so that a typo among numbers cannot turn them into text."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "iuf":
        return "text"
    with suppress(TypeError):  # Lists have no hash.
        first = map(str, column.unique()[:50])
        if column.dtype.kind in "biuf" or all(c in MISSING or is_numeral(c) for c in first):
            return "number"
    counts = _present_text(column).value_counts().drop("", errors="ignore")
    what = f"Column {column.name!r} of {source}"
    for kind, fits in (("number", is_numeral), ("date", _DATE.match)):
        others = counts[[not fits(cell) for cell in counts.index]]
        if others.sum() <= counts.sum() / 2 or len(others) <= len(counts) / 2:
            # Grades such as 1, 2 and 3+ are few, and each recurs.
            if others.empty or len(counts) > FEW_CATEGORIES or others.min() == 1:
                return kind
            warn(f"{what} holds {some(others.index)} among {kind}s, and is read as categories.")
    return "text"
