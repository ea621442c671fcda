"""Telling a sheet's header from the titles above it and the samples below."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from pde_nn.data.labels import MISSING, class_name
from pde_nn.data.names import fold, fold_number
from pde_nn.data.options import Options, warn
from pde_nn.data.tables.encoding import source_columns
from pde_nn.data.tables.numerals import is_numeral

TOP_ROWS = 60
_USUAL_LABELS = ("label", "class", "target")


def share_named(cells: Collection[str], options: Options) -> float:
    """The share of the model's columns that the cells name, as `400,410` may."""
    wanted = source_columns(options.like) if options.like and options.like.columns else {}
    return len(set(map(fold_number, wanted)) & set(map(fold_number, cells))) / max(len(wanted), 1)


def find_header(top: pd.DataFrame, source: str, options: Options) -> tuple[list[str], int]:
    """The header among a sheet's first rows, if there is one, and the place of the first sample."""
    cells = np.vectorize(class_name, otypes=[object])(top.to_numpy())
    filled, numbers = ~np.isin(cells, MISSING), np.vectorize(is_numeral)(cells)
    # The later rows show what samples look like: how wide they are, and where their numbers stand.
    late = np.flatnonzero(numbers.any(axis=1) if numbers[-1].any() else filled.any(axis=1))
    late = late[len(late) // 2 :]
    numeric = numbers[late].sum(axis=0) > filled[late].sum(axis=0) / 2
    fullness = filled.sum(axis=1)
    wide = fullness > filled[late].any(axis=0).sum() / 2
    first = int(((numbers & numeric).sum(axis=1) if numeric.any() else fullness).argmax())
    known = set(map(fold, [*_USUAL_LABELS, str(options.label), *options.features]))

    def is_header(row: int) -> bool:
        # Joined exports repeat their header whole.
        same = cells[row + 1 :] == cells[row]
        unique = ~same[~same.all(axis=1)].any(axis=0) & (not same.size or not same.all())
        words = filled[row] & ~numbers[row] & unique
        if share_named(cells[row], options) == 1 or share_named(cells[row, unique], options) >= 0.5:
            return True
        if not wide[row] or (numbers[row] & numeric).any():
            return bool(wide[row] and known & set(map(fold, cells[row, words])))
        # Above text, only the fact that they never recur shows that words are names.
        above_text = not numeric[1:].any() and words.sum() > fullness[row] / 2
        return bool((filled[row] & numeric).any() or above_text)

    if named := [row for row in range(first + 1) if is_header(row)]:
        named = [row for row in named if fullness[row] == fullness[named].max()]
        # Of two headers that touch, the second stays among the samples, where it raises an error.
        start = max(row for row in named if top.index[row] - 1 not in top.index[named])
    else:
        start = int((wide & (fullness > 1) | numbers.any(axis=1)).argmax())
        if not _counts_columns(cells[start:], numbers[start]):
            return [], start
        warn(f"{source}, row {top.index[start]} counts 0, 1, …, and was read as the header.")
    header = cells[start, : np.flatnonzero(cells[start]).max() + 1].tolist()
    # numpy.savetxt starts its header with "# ".
    return [header[0].removeprefix("# "), *header[1:]], start + 1


def _counts_columns(cells: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether the first row holds pandas's default names, and can hardly pass for a sample."""
    counted = cells[0, numbers].tolist()
    alike = [all(map(str.isdigit, row)) for row in cells[1:, numbers]]
    in_order = len(counted) > 1 and counted == list(map(str, range(len(counted))))
    return in_order and bool(alike) and (len(counted) > 4 or not any(alike))
