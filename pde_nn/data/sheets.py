"""Finding the table in a CSV file: its encoding, separator, header and rows."""

import csv
import io
import json
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pde_nn.data.columns import fold
from pde_nn.data.numerals import is_numeral
from pde_nn.data.options import Options, warn

LARGEST_BYTES = 2**28
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat")
_SAMPLE_ROWS = 60
_SAMPLE_CHARACTERS = 2**20

Row = tuple[int, list[str]]
"""A line number, and the cells that start there."""


@dataclass(frozen=True)
class Sheet:
    """A table's cells, column by column. Without a header, columns are named "1", "2", …"""

    source: str
    separator: str
    has_header: bool
    names: list[str]
    lines: list[int]
    columns: list[tuple[str, ...]]


def read_text(path: Path, encoding: str | None = None) -> str:
    """Unicode in any of its forms, or else the Western code page that Excel saves in."""
    if (size := path.stat().st_size) > LARGEST_BYTES:
        raise ValueError(
            f"{path} has {size / 2**20:,.0f} MiB, and text files are read up to "
            f"{LARGEST_BYTES / 2**20:g} MiB. Convert it to .npz, or give a torch Dataset."
        )
    raw = path.read_bytes()
    try:
        text = raw.decode(encoding or json.detect_encoding(raw))
    except (UnicodeDecodeError, LookupError) as error:
        if encoding:
            raise ValueError(f"Cannot read {path} as {encoding}: {error}. Try another.") from error
        text = raw.decode("cp1252", errors="backslashreplace")
        word = re.search(r"[^\W\d]*[^\0-\x7f]\w*", text)
        warn(
            f"{path} is not UTF-8, and was read as Windows-1252. If {word[0] if word else text!r} "
            "looks wrong, save the file as UTF-8, or set encoding."
        )
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff").replace("\0", ""))


def read_sheet(path: Path, options: Options) -> Sheet:
    text = read_text(path, options.encoding)
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text, re.IGNORECASE):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = _find_separator(text[:_SAMPLE_CHARACTERS])
    rows = list(_rows(text, separator, str(path)))
    header, start = _find_header(rows, options, path) if rows else (None, 0)
    body = rows[start:]
    if not body:
        raise ValueError(f"{path} has no rows of data. Give one row for each sample.")
    width = len(header) if header else _usual_width(body)
    for line, cells in body:
        if len(cells) > width:
            raise ValueError(
                f"{path}, line {line} has {len(cells)} cells, but the table has {width} "
                f"columns. Name every column, and put quotes round a cell that holds {separator!r}."
            )
        cells += [""] * (width - len(cells))
    columns = list(zip(*(cells for _, cells in body), strict=True))
    names = header or [str(place + 1) for place in range(width)]
    kept = [place for place in range(width) if any(columns[place]) or (header and names[place])]
    # pandas and R write row numbers in a first column without a name.
    if header and names[kept[0]] in ("", "Unnamed: 0"):
        del kept[0]
    return Sheet(
        str(path),
        separator,
        header is not None,
        [names[place] or str(place + 1) for place in kept],
        [line for line, _ in body],
        [columns[place] for place in kept],
    )


def _rows(text: str, separator: str, source: str | None = None) -> Iterator[Row]:
    """The rows that hold something, less their empty last cells. Only a `source` is checked."""
    lines = (line.strip(" ") for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=bool(source))
    line = 1
    try:
        for row in reader:
            # Equal cells share memory, which halves it for a table of pixels.
            cells = list(map(sys.intern, map(str.strip, row)))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if source:
            raise ValueError(
                f"{source}, line {line} is not valid CSV ({error}). Look there for a stray quote."
            ) from error


def _usual_width(rows: list[Row]) -> int:
    """The width of the rows that hold most of the numbers, which titles do not."""
    weights: Counter[int] = Counter()
    for _, cells in rows[:_SAMPLE_ROWS]:
        weights[len(cells)] += 1 + sum(map(is_numeral, cells))
    return max(weights, key=lambda width: (weights[width], width), default=0)


def _find_separator(text: str) -> str:
    """The one that makes the largest share of cells numbers; spaces only if no other will do."""
    shares: dict[str, float] = {}
    for separator in "\t;|, ":
        rows = list(islice(_rows(text, separator), _SAMPLE_ROWS))
        if _usual_width(rows) > 1 and not (separator == " " and shares):
            cells = [cell for _, row in rows for cell in row if cell]
            shares[separator] = sum(map(is_numeral, cells)) / len(cells)
    return max(shares, key=shares.__getitem__, default=",")


def _find_header(rows: list[Row], options: Options, path: Path) -> tuple[list[str] | None, int]:
    """The header, if there is one, and the first row of data. What lies above is a title."""
    rows = rows[:_SAMPLE_ROWS]
    numbers = [{at for at, cell in enumerate(cells) if is_numeral(cell)} for _, cells in rows]
    filled = [sum(map(bool, cells)) for _, cells in rows]
    # The later rows show what data looks like: how wide it is, and where its numbers stand.
    late = [row for row, found in enumerate(numbers) if found] or [0]
    late = late[len(late) // 2 :]
    width = _usual_width([rows[row] for row in late])
    votes = Counter(at for row in late for at in numbers[row])
    numeric = {at for at, count in votes.items() if count > len(late) / 2}
    first = next((row for row, found in enumerate(numbers) if numeric <= found), late[0])
    named = [
        row
        for row in range(first + 1)
        if filled[row] > width / 2
        and (not numbers[row] & numeric or _has_names(rows, row, options))
    ]
    if not named:
        titles = (filled[row] <= max(1, width / 2) and not numbers[row] for row in range(first))
        start = next((row for row, title in enumerate(titles) if not title), first)
        if not _counts_columns(rows, start):
            return None, start
        warn(f"{path}, line {rows[start][0]} counts 0, 1, …, and was read as the header.")
        return rows[start][1], start + 1
    fullest = max(min(filled[row], width) for row in named)
    named = [row for row in named if filled[row] >= fullest]
    # Of two headers that touch, the second is left in the data, where it raises an error.
    top = named.pop()
    while named and rows[named[-1]][0] == rows[top][0] - 1:
        top = named.pop()
    header = rows[top][1]
    # numpy.savetxt starts its header with "# ".
    return [header[0].removeprefix("# "), *header[1:]], top + 1


def _own_words(rows: list[Row], row: int) -> set[str]:
    """A row's text cells that no later row has, as it would have a class's name."""
    later = {cell for _, cells in rows[row + 1 :] for cell in cells}
    return {cell for cell in rows[row][1] if cell and not (cell in later or is_numeral(cell))}


def _has_names(rows: list[Row], row: int, options: Options) -> bool:
    """Whether a row names a known column, as in `400,410,label`."""
    known = {"label", "class", "target", options.label or "label", *(options.columns or ())}
    return bool(set(map(fold, known)) & set(map(fold, _own_words(rows, row))))


def _counts_columns(rows: list[Row], row: int) -> bool:
    """Whether a row holds pandas's default names 0, 1, …, and can hardly pass for data."""
    words = _own_words(rows, row)
    counted = [cell for cell in rows[row][1] if cell and cell not in words]
    if len(counted) < 2 or counted != [str(count) for count in range(len(counted))]:
        return False
    alike = [sum(map(str.isdigit, cells)) >= len(counted) for _, cells in rows[row + 1 :]]
    return bool(alike) and (len(counted) > 4 or not any(alike))
