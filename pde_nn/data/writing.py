"""Writing a table of results as CSV."""

import codecs
import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TextIO, cast

from pde_nn.data.options import printable
from pde_nn.solvers import new_file

_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]?\d+)?")


def write_table(
    target: str | os.PathLike[str] | TextIO,
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    overwrite: bool = False,
) -> None:
    """Writes a CSV in which text that a spreadsheet would run as a formula starts with `'`.

    A file appears whole or not at all, with the byte-order mark by which Excel knows UTF-8.
    """
    if not isinstance(target, str | os.PathLike):
        for row in chain([header], rows):
            cells = map(_as_text, row)
            shown = map(printable, map(str, cells)) if target.isatty() else cells
            csv.writer(target, lineterminator="\n").writerow(shown)
        return
    path = Path(target).expanduser().resolve()
    if path.exists() and not (overwrite and path.is_file()):
        raise FileExistsError(f"{target} exists already. Remove it, or choose another name.")
    with new_file(path, overwrite=True) as file:
        write_table(cast(TextIO, codecs.getwriter("utf-8-sig")(file)), header, rows)


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str | os.PathLike):
        return cell
    # A file name may hold bytes that are not text, and a bare CR would end the row unquoted.
    text = re.sub("\r\n?", "\n", str(cell).encode(errors="backslashreplace").decode())
    formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula and not _NEGATIVE_NUMBER.fullmatch(text) else text
