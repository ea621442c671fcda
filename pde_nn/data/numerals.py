"""Numbers as spreadsheets print them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

MARKS = (".", ",")
_TRUTH = {"true": 1.0, "false": 0.0}


def _pattern(mark: str, groups: str) -> re.Pattern[str]:
    # Indian thousands come in pairs before the last three digits.
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{2,3}})*[{groups} '’]\d{{3}}"
    return re.compile(
        rf"([-+]?)[$€£¥₹]? ?({whole})(?:[{mark}](\d*))?(e[-+]?\d+)? ?(?:(%)|[$€£¥₹])?", re.ASCII
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(cell: str, mark: str) -> float | None:
    """The cell's value with that decimal mark, or None if it is no finite number."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").lower()
    match = _PATTERNS[mark].fullmatch(text)
    if match is None or not (match[2] or match[3]):
        return _TRUTH.get(text)
    sign, whole, fraction, exponent, percent = match.groups("")
    value = float(f"{sign}0{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}")
    return (value / 100 if percent else value) if math.isfinite(value) else None


@lru_cache(maxsize=4096)
def is_numeral(cell: str) -> bool:
    return any(parse_number(cell, mark) is not None for mark in MARKS)


def decimal_mark(cells: Iterable[tuple[int, str]], separator: str, source: str) -> str:
    """The mark shown by the first cell that reads only one way. Cells come with their lines."""
    doubt = None
    for line, cell in cells:
        if "." not in cell and "," not in cell:
            continue
        point, comma = (parse_number(cell, mark) for mark in MARKS)
        if (point is None) != (comma is None):
            return "," if point is None else "."
        # Points group thousands only where semicolons separate the cells.
        if point != comma and ("," in cell or separator == ";"):
            doubt = doubt or f"{source}, line {line}: {cell!r} could be {point:g} or {comma:g}"
    if doubt:
        raise ValueError(f"{doubt}, and no other cell settles it. Set decimal to '.' or ','.")
    return "."
