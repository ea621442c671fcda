"""Numbers as spreadsheets print them: with groups of thousands, a currency, a percent or a unit."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_TRUTH = {"true": 1.0, "false": 0.0}
_SWAP_MARKS = str.maketrans(".,", ",.")
# Indian thousands come in pairs before the last three digits.
_WHOLE = r"\d*|[1-9]\d{0,2}(?:[, '’]\d{2,3})*[, '’]\d{3}"
_NUMERAL = re.compile(rf"([-+]?)[$€£¥₹]? ?({_WHOLE})(?:\.(\d*))?(e[-+]?\d+)? ?(?:(%)|[$€£¥₹])?")

_WITH_UNIT = re.compile(r"(?P<number>.*?\d)\s?(?P<unit>(?:[^\W\d_]|°)[^\s\d]{0,8}[23]?)")
_PRICE = re.compile(r"(?P<unit>[A-Z]{1,3}\$?)\s(?P<number>\S*[.,]\d\d)")


def parse_number(cell: str, mark: str) -> float | None:
    """The cell's value with that decimal mark, or None if it is no finite number."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").lower().strip()
    text = re.sub(r"^([$€£¥₹]?)(?:\((.*)\)|-(.*))$", r"-\1\2\3", text)  # as accountants write
    match = _NUMERAL.fullmatch(text if mark == "." else text.translate(_SWAP_MARKS))
    if match is None or not (match[2] or match[3]):
        return _TRUTH.get(text)
    sign, whole, fraction, exponent, percent = match.groups("")
    value = float(f"{sign}0{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}")
    return (value / 100 if percent else value) if math.isfinite(value) else None


@lru_cache(maxsize=4096)
def is_numeral(cell: str) -> bool:
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def split_unit(cell: str) -> tuple[str, str]:
    """The number and the unit of `1.5 kg`. Any other cell has no unit."""
    match = None if is_numeral(cell) else _WITH_UNIT.fullmatch(cell) or _PRICE.fullmatch(cell)
    return (match["number"], match["unit"]) if match and is_numeral(match["number"]) else (cell, "")


def shown_mark(cells: Iterable[str]) -> tuple[str | None, list[str]]:
    """The mark of the first cell that reads only one way; failing that, those that read two."""
    doubtful = []
    for cell in (split_unit(cell)[0] for cell in cells if "." in cell or "," in cell):
        point, comma = parse_number(cell, "."), parse_number(cell, ",")
        if (point is None) != (comma is None):
            return "," if point is None else ".", []
        if point != comma:
            doubtful.append(cell)
    return None, doubtful
