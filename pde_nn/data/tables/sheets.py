"""The cells of a CSV, Excel or Parquet file, or of a data frame, under their columns' names."""

import csv
import io
import json
import re
import unicodedata
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import openpyxl
import pandas as pd

from pde_nn.data.labels import class_name
from pde_nn.data.options import Options, warn
from pde_nn.data.tables.cells import UNCOMPUTED
from pde_nn.data.tables.headers import TOP_ROWS, find_header, share_named
from pde_nn.data.tables.numerals import is_numeral

LARGEST_BYTES = 2**28
ROW_NUMBERS = "Unnamed: 0"
"""What pandas calls a first column without a name, in which it and R write their index."""


@dataclass(frozen=True)
class Table:
    """`cells` is indexed by row, as the source counts. Unnamed columns are "1", "2", …"""

    source: str
    cells: pd.DataFrame
    has_header: bool
    header_row: int = 0
    separator: str = ""
    index: tuple[str, ...] = ()
    """The columns that name the rows. They are features only on request."""


def from_frame(frame: Any, options: Options) -> Table:
    """Of pandas, Polars, or any frame that gives its columns by name."""
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({name: np.asarray(frame[name]) for name in frame.columns})
    names = [name if isinstance(name, str) else class_name(name) for name in frame.columns]
    named = list(frame.columns) != list(range(len(names))) or share_named(names, options) == 1
    index = [name for name in frame.index.names if name is not None and str(name) not in names]
    cells = frame.reset_index(index).reset_index(drop=True)
    cells.columns = [*map(str, cells.columns[: len(index)]), *names]
    for place in np.flatnonzero([isinstance(each, pd.PeriodDtype) for each in cells.dtypes]):
        cells.isetitem(place, cells.iloc[:, place].dt.to_timestamp())
    return Table("the data frame", cells, named, index=tuple(map(str, index)))


def from_file(path: Path, options: Options) -> Table:
    if (read := READERS.get(path.suffix.lower())) is None:
        raise ValueError(
            f"Cannot read {path}. Give a folder of images, a .npz file, or a table saved as .csv, "
            ".xlsx or .parquet."
        )
    if (size := path.stat().st_size) > LARGEST_BYTES:
        raise ValueError(
            f"{path} has {size / 2**20:,.0f} MiB, and tables are read up to "
            f"{LARGEST_BYTES / 2**20:g} MiB. Convert it to .npz, or give a data frame."
        )
    try:
        return read(path, options)
    except UnicodeError as error:
        raise ValueError(f"Cannot read {path}: {error}. Set encoding to the file's.") from error
    except Exception as error:  # On a damaged file, the libraries raise nearly anything.
        raise ValueError(f"Cannot read {path}: {error}".strip()) from error


def _read_csv(path: Path, options: Options) -> Table:
    text = _decode(path, options.encoding)
    top = [line.strip(" ") for line in text[: 2**20].split("\n") if line.strip()][:TOP_ROWS]
    declared = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)
    separator = declared[1] if declared else _find_separator(top)
    # pandas would pad a short row, and let a stray quote swallow the rows up to the next one.
    lines = (line.strip(" " if separator == "\t" else None) for line in text.split("\n"))
    rows, widths, line = _split(lines, separator, strict=True), [], 0
    try:
        for row in rows:
            widths.append(len(row))
            line = rows.line_num
    except csv.Error as error:
        raise ValueError(f"line {line + 1} has a stray quote ({error}). Remove it.") from None
    grid = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+" if separator == " " else separator,
        names=range(max(map(len, _split(top, separator)), default=1)),
        dtype=object,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
    )
    return replace(_below_header(grid, str(path), options, widths), separator=separator)


def _decode(path: Path, encoding: str | None) -> str:
    raw = path.read_bytes()
    try:
        text = raw.decode(encoding or json.detect_encoding(raw))
    except UnicodeError:
        # Not charset-normalizer: it takes short tables, even valid UTF-8, for other code pages.
        text = raw.decode(encoding) if encoding else raw.decode("cp1252", "backslashreplace")
        word = re.search(r"[^\W\d]*[^\0-\x7f]\w*", text)
        warn(
            f"{path} is not UTF-8, and was read as Windows-1252. If {word and word[0]!r} looks "
            "wrong, save the file as UTF-8, or set encoding."
        )
    return unicodedata.normalize(
        "NFC", re.sub("\r\n?", "\n", text.lstrip("\ufeff").replace("\0", ""))
    )


def _split(lines: Any, separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(lines: list[str]) -> str:
    """The one that gives the most numbers, and then the most rows of one width.

    csv.Sniffer takes decimal commas, or semicolons within text, for separators.
    """
    scores: dict[str, tuple[int, int]] = {}
    for separator in "\t;|, ":
        rows = list(_split(lines, separator)) or [[]]
        late = rows[len(rows) // 2 :]
        width, numbers = median_low(map(len, late)), sum(map(is_numeral, chain(*late)))
        even = sum(len(row) == width for row in rows)
        # Spaces also stand within cells, so they count only where no other separator does well.
        rivals = separator == " " and any(n or rival > even for n, rival in scores.values())
        if width > 1 and not rivals:
            scores[separator] = (numbers, even)
    return max(scores, key=scores.__getitem__, default=",")


def _read_excel(path: Path, options: Options) -> Table:
    with pd.ExcelFile(path, engine="openpyxl") as book:
        sheet = next(each for each in book.book.worksheets if each.sheet_state == "visible")
        grid = pd.read_excel(book, sheet.title, header=None, dtype=object, na_filter=False)
        for row, place in _uncomputed(path, sheet) if (grid == "").any(axis=None) else ():
            grid.loc[row, place] = UNCOMPUTED
    table = _below_header(grid.sort_index().fillna(""), f"{path} (sheet {sheet.title!r})", options)
    return replace(table, cells=table.cells.mask(table.cells == "").infer_objects())


def _uncomputed(path: Path, sheet: Any) -> list[tuple[int, int]]:
    """The places of the formulas that were saved without a value, as programs write them."""
    with closing(openpyxl.load_workbook(path, read_only=True)) as book:
        cells = zip(chain(*book[sheet.title].rows), chain(*sheet.rows), strict=False)
        return [
            (formula.row - 1, formula.column - 1)
            for formula, cell in cells
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n"
        ]


def _read_parquet(path: Path, options: Options) -> Table:
    try:
        table = from_frame(pd.read_parquet(path), options)
    except ImportError as error:
        raise ValueError("Parquet needs pyarrow. Run: pip install 'pde-nn[parquet]'") from error
    return replace(table, source=str(path), cells=table.cells.rename(lambda row: row + 1))


READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ""), _read_csv),
    ".xlsx": _read_excel,
    ".parquet": _read_parquet,
}


def _below_header(
    grid: pd.DataFrame, source: str, options: Options, widths: list[int] | None = None
) -> Table:
    """The table within a sheet's cells, less any title, and empty rows and columns."""
    used = grid.to_numpy() != ""
    grid = grid.set_axis(grid.index + 1).loc[used.any(axis=1)]
    header, start = find_header(grid[:TOP_ROWS], source, options) if len(grid) else ([], 0)
    if start == len(grid):
        raise ValueError("it has no rows of data. Give one row for each sample.")
    body = grid[start:]
    used = used[body.index - 1]
    if header and used[:, len(header) :].any():
        row = body.index[used[:, len(header) :].any(axis=1).argmax()]
        raise ValueError(
            f"row {row} has more cells than the header's {len(header)}. Name every column, and "
            "put quotes round a cell that holds the separator."
        )
    titles = dict(enumerate(header))
    kept = [place for place, some in enumerate(used.any(axis=0)) if some or titles.get(place)]
    names = [titles.get(place) or str(place + 1) for place in kept]
    if widths and len(short := body.index[np.take(widths, body.index - 1) <= kept[-1]]):
        raise ValueError(
            f"row {short[0]} has {widths[short[0] - 1]} cells, not {kept[-1] + 1}. Add the missing "
            "ones, even if they are empty, or remove the row."
        )
    if not all(map(is_numeral, filter(None, header))):
        alike = body[body[kept[-1]] == grid.iloc[start - 1, kept[-1]]]
        for row in alike.index[(alike == grid.iloc[start - 1]).all(axis=1)]:
            raise ValueError(f"row {row} repeats the header. Remove it.")
    index = (ROW_NUMBERS,) if header and (not header[kept[0]] or ROW_NUMBERS in names) else ()
    if header and not header[kept[0]]:
        names[0] = ROW_NUMBERS
    header_row = grid.index[start - 1] if header else 0
    return Table(source, body[kept].set_axis(names, axis=1), bool(header), header_row, index=index)
