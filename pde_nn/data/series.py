"""Observed series, as the transitions from each row to the next."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from pde_nn.solvers import check_number, to_numpy

MOST_COORDINATES, MOST_VALUES = 32, 2_000_000


@dataclass(frozen=True)
class Transitions:
    """In float64, in the order of the rows, one series after another."""

    start: np.ndarray
    end: np.ndarray
    time: np.ndarray
    """That of the start."""
    duration: np.ndarray
    columns: tuple[str, ...] | None

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Any) -> "Transitions":
        arrays = (self.start, self.end, self.time, self.duration)
        start, end, time, duration = (array[rows] for array in arrays)
        return replace(self, start=start, end=end, time=time, duration=duration)

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns or tuple(f"h{axis + 1}" for axis in range(self.start.shape[1]))


def as_transitions(
    series: Any, dt: float | None, times: Any, columns: tuple[str, ...] | None = None
) -> Transitions:
    """A row that holds a NaN is a gap, which no transition crosses.

    A data frame that has `columns` is read by these names.
    """
    if isinstance(series, Transitions):
        return series
    if (dt is None) == (times is None):
        raise ValueError(
            f"{'Neither dt nor times was' if dt is None else f'Both dt={dt!r} and times were'} "
            "given. Give one: dt for evenly spaced rows, or times for the time of each row."
        )
    if dt is not None:
        if isinstance(dt, timedelta | np.timedelta64):
            dt = pd.Timedelta(dt).total_seconds()
        dt = check_number("dt", dt, strict=True)
    members = _members(series)
    parts: list[Transitions] = []
    for index, (member, clock) in enumerate(zip(members, _clocks(times, members), strict=True)):
        name = "the series" if len(members) == 1 else f"series {index}"
        if isinstance(clock, str):
            member, clock = _without_clock(member, clock, name)
        if dt is not None:
            _check_even(getattr(member, "index", None), name)
        states, found = _states(member, name, columns)
        columns = columns or found
        if parts and states.shape[1] != parts[0].start.shape[1]:
            raise ValueError(
                f"Series {index} has {states.shape[1]} coordinates, and series 0 has "
                f"{parts[0].start.shape[1]}. Give each the shape (steps, d), with the same d."
            )
        parts.append(_steps(states, dt, clock, name))
    start, end, time, duration = (
        np.concatenate([getattr(part, field) for part in parts])
        for field in ("start", "end", "time", "duration")
    )
    if not len(start):
        raise ValueError(
            "The series is too short: it has no two complete rows, one after the other. Give it "
            "the shape (steps, d), and leave out any column that is empty."
        )
    if start.size > MOST_VALUES:
        raise ValueError(
            f"{len(start):,} transitions of {start.shape[1]} coordinates are {start.size:,} "
            f"values; the limit is {MOST_VALUES:,}. Keep every second row and double dt, or give "
            "a part."
        )
    return Transitions(start, end, time, duration, columns)


def _check_even(index: Any, name: str) -> None:
    """Weekends and the lengths of months pass, and so does any index that is not of times."""
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and len(index) > 2:
        steps = np.diff(index.asi8)
        if np.mean(np.abs(steps / np.median(steps) - 1) > 0.2) > 0.25:
            raise ValueError(
                f"The index of {name} holds uneven times. In place of dt give times=frame.index; "
                "or if the rows count as evenly spaced, give frame.to_numpy()."
            )


def _members(series: Any) -> list[Any]:
    if isinstance(series, str) or not hasattr(series, "__len__"):
        raise TypeError(
            f"The series is a {type(series).__name__}. Give an array, a data frame or a list of "
            "them. To read a file, use pandas.read_csv or `pde-nn fit`."
        )
    if not isinstance(series, list | tuple):
        return list(series) if getattr(series, "ndim", 0) == 3 and len(series) else [series]
    shapes = {tuple(np.shape(item)) for item in series}
    if shapes <= {()}:
        return [series]
    shape = shapes.pop()
    if shapes or len(shape) > 1 or shape[0] > MOST_COORDINATES:
        return list(series)
    if isinstance(series[0], list | tuple):
        return [series]
    raise ValueError(
        f"A list of {len(series):,} arrays of shape {shape} may be the rows of one series, or "
        "many short series. Give numpy.stack(series) for rows, and numpy.stack(series)[..., None] "
        "for series."
    )


def _clocks(times: Any, members: list[Any]) -> list[Any]:
    """The times of each series, which may all share theirs."""
    if times is None or isinstance(times, str):
        return [times] * len(members)
    if not hasattr(times, "__len__"):
        raise ValueError(f"times={times!r} is not a time for each row. For a spacing, give dt.")
    if not np.ndim(next(iter(times), 0)):
        return [times] * len(members)
    if len(times) != len(members):
        raise ValueError(
            f"There are {len(members):,} series and {len(times):,} arrays of times. Give one for "
            "each series, or one of shape (steps,) for all."
        )
    return list(times)


def _without_clock(frame: Any, column: str, name: str) -> tuple[Any, Any]:
    if column not in getattr(frame, "columns", ()):
        raise ValueError(
            f"times={column!r} is not a column of {name}. Give a data frame that has it, or the "
            "times themselves."
        )
    return frame.drop(columns=column), frame[column]


def _states(
    member: Any, name: str, columns: tuple[str, ...] | None
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    found = None
    if isinstance(member, pd.Series):
        member = member.to_frame()
    if isinstance(member, pd.DataFrame):
        if all(isinstance(column, str) for column in member.columns):
            found = tuple(member.columns)
        if found and columns and found != columns:
            if not set(columns) <= set(found):
                raise ValueError(
                    f"The columns of {name} are {list(found)}, and {list(columns)} were expected. "
                    "Rename them, or give an array."
                )
            member = member[list(columns)]
        for column, dtype in member.dtypes.items():
            if dtype.kind not in "fiub":
                raise ValueError(
                    f"Column {column!r} of {name} holds {dtype}, not numbers. Leave it out, or "
                    f"if it is the time, give times={column!r}."
                )
        member = member.to_numpy(float, na_value=np.nan)
    states = _numbers(member, name)
    states = states[:, None] if states.ndim == 1 else states
    if states.ndim != 2 or not 1 <= states.shape[1] <= MOST_COORDINATES:
        raise ValueError(
            f"The shape of {name} is {states.shape}. Give (steps, d), with time down the rows and "
            f"d from 1 to {MOST_COORDINATES}; or (series, steps, d) for several."
        )
    return states, found


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        if isinstance(values, np.ndarray) and values.dtype.kind in "cmM":
            raise TypeError(f"they are {values.dtype}")
        array = to_numpy(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The values of {name} must be real numbers: {error}.") from None
    if np.isinf(array).any():
        raise ValueError(
            f"Row {np.argwhere(np.isinf(array))[0, 0]} of {name} is infinite. Mark a gap with NaN."
        )
    return array


def _steps(states: np.ndarray, dt: float | None, clock: Any, name: str) -> Transitions:
    if dt is None:
        time = _times(clock, len(states), name)
        duration = np.diff(time)
    else:
        time, duration = dt * np.arange(len(states)), np.full(len(states), dt)[1:]
    complete = ~np.isnan(states).any(axis=1) & ~np.isnan(time)
    steps = Transitions(states[:-1], states[1:], time[:-1], duration, None)
    return steps[complete[:-1] & complete[1:]]


def _times(clock: Any, rows: int, name: str) -> np.ndarray:
    """Dates become seconds since the first."""
    if not hasattr(clock, "detach") and np.ndim(clock) == 1:
        clock = pd.Series(clock)
        if clock.dtype.kind in "mM":
            clock = (clock - clock.min()).dt.total_seconds()
    time = _numbers(clock, f"the times of {name}")
    if time.shape != (rows,):
        raise ValueError(
            f"The times of {name} have shape {time.shape}, for {rows:,} rows. Give one for each."
        )
    known = np.flatnonzero(~np.isnan(time))
    if len(falls := np.flatnonzero(np.diff(time[known]) <= 0)):
        before, after = known[falls[0] : falls[0] + 2]
        raise ValueError(
            f"The times of {name} must rise, but {time[after]:.15g} in row {after} follows "
            f"{time[before]:.15g}. Sort the rows and drop repeats, or give separate series apart."
        )
    return time
