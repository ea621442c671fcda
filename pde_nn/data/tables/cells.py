"""A table's column as values of one kind, or as text."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from pde_nn.data.labels import MISSING, class_name
from pde_nn.data.options import some, warn
from pde_nn.data.tables.kinds import KINDS, Style
from pde_nn.data.tables.numerals import is_numeral, split_unit

FEW_CATEGORIES, USUAL_CATEGORIES, MOST_CATEGORIES, ROWS_A_CATEGORY = 10, 100, 1000, 20
NO_VALUE = (*MISSING, "None")  # which among text is a word like any other
UNCOMPUTED = "#FORMULA!"
_ID = re.compile(r"(^|[\W_])(id|Id|ID)$|[a-z]I[dD]$")


class Column(NamedTuple):
    name: str
    kind: str
    values: np.ndarray
    spelling: str = ""

    @property
    def empty(self) -> np.ndarray:
        return self.values == "" if self.kind == "text" else np.isnan(self.values)

    @property
    def identifies(self) -> bool:
        """Whether it names the rows, or is free text."""
        if self.kind == "text":
            return _too_many(len(set(self.values)), np.sum(~self.empty), len(self.values))
        values = self.values[~self.empty]
        is_whole = self.kind == "number" and not (values % 1).any()
        return bool(is_whole and _ID.search(self.name) and len(set(values)) > 0.9 * len(values))


def _too_many(distinct: int, filled: int, rows: int) -> bool:
    """More than the usual number are categories only if each has many rows."""
    most = min(max(USUAL_CATEGORIES, filled / ROWS_A_CATEGORY), MOST_CATEGORIES)
    return distinct > min(most, max(FEW_CATEGORIES, filled / 2)) or distinct == rows > 2


def strings_in(column: pd.Series) -> list[str]:
    with suppress(TypeError):  # Lists have no hash.
        return [cell for cell in column.unique().tolist() if isinstance(cell, str)]
    return []


def as_text(column: pd.Series) -> pd.Series:
    if UNCOMPUTED in strings_in(column):
        raise ValueError(
            f"Column {column.name!r} holds formulas that were saved without their values. Open the "
            "workbook in a spreadsheet and save it again, or name the column in ignore."
        )
    codes, distinct = pd.factorize(column.astype("string") if column.dtype == object else column)
    return pd.Series(
        np.array([*map(class_name, distinct), ""], object)[codes], column.index, object
    )


def _present_text(column: pd.Series) -> pd.Series:
    text = as_text(column)
    if column.dtype == object or column.dtype.kind == "f":
        text = text.mask(column.isin([np.inf, -np.inf]), "inf")
    return text.mask(text.isin(NO_VALUE), "")


def read_column(column: pd.Series, kind: str, style: Style, source: str) -> Column:
    if kind == "text":
        return Column(column.name, kind, as_text(column).to_numpy())
    if kind == "number" and (values := _plain_numbers(column, style.mark)) is not None:
        return Column(column.name, kind, values)
    text, reader = _present_text(column), KINDS[kind]
    cells = pd.Series(text[text != ""].unique(), dtype=object)
    try:
        style = style._replace(spelling=reader.spelling(cells, style))
    except ValueError as error:
        raise ValueError(
            f"In {source}, column {column.name!r}, {error}, or name the column in ignore."
        ) from None
    values = text.map(pd.Series(reader.values(cells, style), cells)).to_numpy(float)
    if kind == "number":  # A true one among text, as in a workbook, has no decimal mark.
        exact = np.array([cell if isinstance(cell, float) else np.nan for cell in column])
        values = np.where(np.isfinite(exact), exact, values)
    if len(strays := text[(text != "") & np.isnan(values)]):
        raise ValueError(
            f"In {source}, row {strays.index[0]}, column {column.name!r} holds "
            f"{strays.iloc[0][:60]!r}, which is not a {kind} such as {reader.example(style)}. "
            f"Correct or empty such cells ({len(strays):,} in all), or name the column in ignore."
        )
    return Column(column.name, kind, values, style.spelling or "")


def _plain_numbers(column: pd.Series, mark: str) -> np.ndarray | None:
    """The usual case, many times faster. None if some cell needs a closer look."""
    with suppress(TypeError, ValueError):
        if column.dtype.kind in "biuf":
            values = column.to_numpy(float, na_value=np.nan)
            return None if np.isinf(values).any() else values
        codes, cells = pd.factorize(column.to_numpy(object))
        present = ~pd.Index(cells, object).isin(NO_VALUE)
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
    what = f"Column {column.name!r} of {source}"
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories.to_series(name=column.name)
        return kind_of(column, source) if column.dtype.kind in "bMm" else "text"
    if column.dtype.kind in "biuf":
        return "number"
    if column.dtype.kind == "c" or any(map(pd.api.types.is_list_like, column.dropna()[:1])):
        raise ValueError(
            f"{what} holds several values in a cell. Give each a column, or name it in ignore."
        )
    first = [cell for cell in map(str, column[:1000].unique()[:50]) if cell not in NO_VALUE]
    if len(first) > FEW_CATEGORIES and all(map(is_numeral, first)):
        return "number"
    counts = _present_text(column).value_counts().drop("", errors="ignore")
    for kind, reader in KINDS.items():
        others = counts[[not reader.fits(cell) for cell in counts.index]]
        if others.sum() <= counts.sum() / 2 or len(others) <= len(counts) / 2:
            # Grades such as 1, 2 and 3+ are few, and each recurs.
            if others.empty or len(counts) > FEW_CATEGORIES or others.min() == 1:
                return kind
            warn(f"{what} holds {some(others.index)} among {kind}s, and is read as categories.")
    are_many = len(counts) > FEW_CATEGORIES or len(counts) == len(column) > 2
    return "number" if are_many and _have_units(counts.index) else "text"


def _have_units(cells: pd.Index) -> bool:
    """Codes such as 12B have no one unit, no space and no point."""
    units = pd.Series([split_unit(cell)[1] or None for cell in cells], dtype=object)
    spaced = units.notna() & cells.str.contains(r"[ .]")
    return max(spaced.sum(), *units.value_counts(), 0) > len(cells) / 2
