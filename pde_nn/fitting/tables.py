"""Series from tables: a row for each time, and a column for each coordinate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pde_nn.data.names import find_columns, fold, warn_if_alike
from pde_nn.data.options import Options, some
from pde_nn.data.tables.cells import Column, as_text
from pde_nn.data.tables.columns import read_columns
from pde_nn.data.tables.sheets import Table, from_file
from pde_nn.fitting.series import Series, as_series

CLOCK_NAMES = ("t", "time", "timestamp", "seconds", "frame")


def read_series(
    paths: list[Path], dt: float | None, time: str | None, key: str | None, options: Options,
    inputs: Sequence[str] = (),
) -> tuple[Series, list[str]]:  # fmt: skip
    """The series, and for each file a line that says how it was read.

    `time`, `key` and `inputs` name the columns of times, of each row's series, and of the forcing.
    """
    if dt is not None and time is not None:
        raise ValueError(f"Both --dt {dt:g} and --time {time} were given. Leave one out.")
    series, times, notes, names = [], [], [], None
    driving: list[str] = []
    for path in paths:
        table = from_file(path, options)
        owner = find_columns([key], list(table.cells), table.source)[0] if key else None
        columns = read_columns(table, options, owner)
        pieces = _pieces(table, owner)
        clock = _clock(table, columns, time, pieces, dt)
        found = _coordinates(table, [c for c in columns if c is not clock], names)
        names = names or tuple(found)
        driving = find_columns(inputs, names, table.source)
        series += [
            pd.DataFrame(dict(zip(names, found.values(), strict=True))).iloc[rows]
            for rows in pieces
        ]
        if clock and dt is None:
            times += _times(table, clock, pieces)
        notes.append(_note(table, list(found), driving, owner, clock if dt is None else None, dt))
    data = as_series(series, dt, times or None, driving or None)
    return data if table.has_header else replace(
        data, reading=data.reading._replace(columns=None, inputs=None)
    ), notes


def read_populations(paths: list[Path], time: str | None, options: Options) -> dict[float, Any]:
    """The rows of each time, for snapshots. Dates count in seconds."""
    if time is None:
        raise ValueError("--snapshots needs --time, the column that says when each row was seen.")
    frames, names = [], None
    for table in (from_file(path, options) for path in paths):
        columns = read_columns(table, options, None)
        clock = _named(table, columns, time)
        found = _coordinates(table, [c for c in columns if c is not clock], names)
        names, times = names or tuple(found), _as_numbers(table, clock)
        frames.append(pd.DataFrame(dict(zip(names, found.values(), strict=True)), times))
    return dict(iter(pd.concat(frames).groupby(level=0)))


def _named(table: Table, columns: list[Column], name: str) -> Column:
    names = [column.name for column in columns]
    return columns[names.index(find_columns([name], names, table.source)[0])]


def _pieces(table: Table, owner: str | None) -> list[np.ndarray]:
    """The places of the rows of each series. Blank rows, which the table omits, end one."""
    spacing = np.diff(table.cells.index)
    stretch = np.r_[0, np.cumsum(spacing > spacing.min(initial=2))]  # a file may be double-spaced
    keys = [stretch, as_text(table.cells[owner]).to_numpy()] if owner else stretch
    if owner:
        warn_if_alike(set(keys[1]), f"In column {owner!r}, the series")
    return list(pd.Series(stretch).groupby(keys).indices.values())


def _clock(
    table: Table,
    columns: list[Column],
    time: str | None,
    pieces: list[np.ndarray],
    dt: float | None,
) -> Column | None:
    """The column named as the time; else one of dates, or with a clock's name, that rises."""
    names = [column.name for column in columns]
    if time is not None:
        return _named(table, columns, time)
    for column in columns:
        if column.kind == "date" or (column.kind == "number" and fold(column.name) in CLOCK_NAMES):
            ticks = np.concatenate([np.diff(column.values[rows]) for rows in pieces])
            ticks = ticks[~np.isnan(ticks)]
            if not len(ticks) or np.mean(ticks > 0) < 0.9:
                continue
            if dt is not None and np.ptp(ticks) > 0.2 * ticks.max():
                raise ValueError(
                    f"Column {column.name!r} of {table.source} holds uneven times. Give --time "
                    f"{column.name} in place of --dt, or --ignore {column.name}."
                )
            return column
    if dt is None:
        raise ValueError(
            f"{table.source} has no column that is plainly the time, among {some(names)}. Give "
            "--dt, the time between rows, or name the column with --time."
        )
    return None


def _coordinates(
    table: Table, columns: list[Column], names: tuple[str, ...] | None
) -> dict[str, np.ndarray]:
    """In the order of `names`, which are an earlier file's."""
    for name, kind, *_ in columns:
        if kind != "number":
            raise ValueError(
                f"Column {name!r} of {table.source} holds no numbers. Name it in --ignore, or in "
                "--series if it tells series apart."
            )
    found = {column.name: column.values for column in columns if not column.empty.all()}
    if not found or (names and len(found) != len(names)):
        raise ValueError(
            f"{table.source} has the coordinates {some(found) or 'none'}. Give it "
            f"{some(names) if names else 'a column of numbers besides the time'}."
        )
    return {name: found[name] for name in find_columns(names or found, list(found), table.source)}


def _as_numbers(table: Table, clock: Column) -> np.ndarray:
    if clock.kind == "text":
        raise ValueError(
            f"Column {clock.name!r} of {table.source} holds {clock.values[0]!r}. Give times as "
            "numbers, or as dates such as 2024-01-31 12:00:00."
        )
    # Dates come in days, and `fit_sde` counts them in seconds.
    return clock.values * (86_400 if clock.kind == "date" else 1)


def _times(table: Table, clock: Column, pieces: list[np.ndarray]) -> list[np.ndarray]:
    times = _as_numbers(table, clock)
    for rows in pieces:
        if len(falls := rows[1:][np.diff(times[rows]) <= 0]):
            raise ValueError(
                f"In {table.source}, row {table.cells.index[falls[0]]}, the time "
                f"{table.cells[clock.name].iloc[falls[0]]} is not after the one before. Sort the "
                "rows and drop repeats, or name the column that tells series apart in --series."
            )
    if clock.kind == "date":
        times = pd.to_datetime(times, unit="s").round("us").to_numpy()
    return [times[rows] for rows in pieces]


def _note(
    table: Table,
    names: list[str],
    inputs: list[str],
    owner: str | None,
    clock: Column | None,
    dt: float | None,
) -> str:
    unit = ", in seconds" if clock and clock.kind == "date" else ""
    roles = {
        "coordinates": some((name for name in names if name not in inputs), 32),
        "inputs": some(inputs),
        "time": f"{clock.name!r}{unit}" if clock else f"a row every {dt:g}",
        "series": owner and f"{owner!r}, {table.cells[owner].nunique():,} of them",
        "ignored": some(c for c in table.cells if c not in (*names, owner, clock and clock.name)),
    }
    title = f"Read {len(table.cells):,} rows of {table.source}, from row {table.cells.index[0]}."
    return "\n  ".join([title, *(f"{role}: {text}" for role, text in roles.items() if text)])
