"""The kinds of column that become one number a row, and how their cells are spelt."""

import re
from collections import Counter
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from pde_nn.data.tables.numerals import is_numeral, parse_number, split_unit

DAY_FIRST, MONTH_FIRST = "day first", "month first"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d",
    r"\d{4}(-0[1-9]|-1[0-2]|-?Q[1-4])$",
    r"\d\d?[-./]\d\d?[-./]\d{4}\b|\d\d?/\d\d?/\d\d\b|[0-3]\d[-.][0-3]\d[-.]\d\d$",
    r"(0[1-9]|1[0-2])/\d{4}$|Q[1-4] \d{4}$",
    rf"(\w+day, )?(\d\d?\.?[- ])?{_MONTH}\.?[- ](\d\d?,? )?\d{{4}}\b|\d\d?-{_MONTH}-\d\d$",
)
_HALF_DAY = r"\d ?[AaPp][Mm]$"
_DURATIONS = (
    r"(-?\d+ days?,? \+?|-)?\d+:\d\d(:\d\d)?(\.\d+)?( ?[AaPp][Mm])?",
    r"\d+ days?|(\d+[dhm] ?)+\d+[hms]|P(\d+D)?T(\d+[HMS])+",
)
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")
_DAY_AND_MONTH = r"^(\d\d?)[-./](\d\d?)[-./]\d"


class Style(NamedTuple):
    """A decimal `mark`; and the `spelling` of a model's column, or None for a new one."""

    mark: str = "."
    spelling: str | None = None


class Kind(Protocol):
    def fits(self, cell: str) -> bool: ...

    def example(self, style: Style) -> str: ...

    def spelling(self, cells: pd.Series, style: Style) -> str:
        """What a column's distinct cells share, and one alone may not show."""

    def values(self, cells: pd.Series, style: Style) -> np.ndarray:
        """NaN for a cell that is none."""


class Numbers:
    """Their spelling is a unit."""

    def fits(self, cell: str) -> bool:
        return is_numeral(cell)

    def example(self, style: Style) -> str:
        return f"-1{style.mark}5 {style.spelling}".strip()

    def spelling(self, cells: pd.Series, style: Style) -> str:
        if style.spelling is not None:
            return style.spelling
        units = Counter(split_unit(cell)[1] for cell in cells)
        return max(units, key=units.__getitem__, default="")

    def values(self, cells: pd.Series, style: Style) -> np.ndarray:
        unit = style.spelling or ""
        bare = (cell.removesuffix(unit).removeprefix(unit) for cell in cells)
        return np.array([parse_number(cell, style.mark) for cell in bare], float)


class Dates:
    """In days since 1970. Their spelling is the order of day and month."""

    def fits(self, cell: str) -> bool:
        return re.match("|".join(_DATES), cell, re.IGNORECASE) is not None

    def example(self, style: Style) -> str:
        return {DAY_FIRST: "31/01/2024", MONTH_FIRST: "01/31/2024"}.get(
            style.spelling or "", "2024-01-31"
        )

    def spelling(self, cells: pd.Series, style: Style) -> str:
        first, second = cells.str.extract(_DAY_AND_MONTH).dropna().astype(int).to_numpy().T
        orders = {DAY_FIRST: (second <= 12).all(), MONTH_FIRST: (first <= 12).all()}
        if style.spelling or (first == second).all():
            return style.spelling or ""
        if len(possible := [order for order, fits in orders.items() if fits]) == 1:
            return possible[0]
        raise ValueError(
            f"dates such as {cells.iloc[0]!r} may begin with the day or with the month, and the "
            "column does not settle which. Start dates with the year"
        )

    def values(self, cells: pd.Series, style: Style) -> np.ndarray:
        cells = cells.str.replace(r"^([Qq][1-4]) (\d{4})$", r"\2\1", regex=True)
        cells = cells.str.replace(r"-?[Qq]([1-4])$", _first_month, regex=True)
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        others = cells[dates.isna()]
        # pandas would turn a date round that does not suit the order.
        month = others.str.extract(_DAY_AND_MONTH)[int(style.spelling == DAY_FIRST)].astype(float)
        others = others.where(others.map(self.fits).astype(bool) & ~(month > 12))
        order = {"format": "mixed", "dayfirst": style.spelling == DAY_FIRST}
        found = dates, pd.to_datetime(others, errors="coerce", utc=True, **order)
        days = [(each - _EPOCH) / np.timedelta64(1, "D") for each in found]
        return days[0].fillna(days[1]).to_numpy(float)


class Durations:
    """Or times of day, in seconds. Their spelling is what completes 12:30."""

    def fits(self, cell: str) -> bool:
        return re.fullmatch("|".join(_DURATIONS), cell) is not None

    def example(self, style: Style) -> str:
        return "12:30" if style.spelling else "12:30:00"

    def spelling(self, cells: pd.Series, style: Style) -> str:
        # Beside 1:02:03, 59:30 may well be minutes and seconds.
        found = ":00" if (cells.str.count(":") < 2).all() else ""
        return found if style.spelling is None else style.spelling

    def values(self, cells: pd.Series, style: Style) -> np.ndarray:
        cells = cells.where(cells.map(self.fits).astype(bool), "")
        clocks = pd.to_datetime(
            cells.where(cells.str.contains(_HALF_DAY)), format="mixed", errors="coerce"
        )
        cells = cells.str.replace(r"^(-?)(\d+:\d\d\.\d+)$", r"\g<1>0:\2", regex=True)
        cells = cells.str.replace(r"^-?\d+:\d\d$", rf"\g<0>{style.spelling}", regex=True)
        found = pd.to_timedelta(cells.where(clocks.isna()), errors="coerce").dt.total_seconds()
        return found.fillna((clocks - clocks.dt.normalize()).dt.total_seconds()).to_numpy(float)


def _first_month(quarter: re.Match[str]) -> str:
    return f"-{3 * int(quarter[1]) - 2:02}"


KINDS: dict[str, Kind] = {"number": Numbers(), "date": Dates(), "duration": Durations()}
