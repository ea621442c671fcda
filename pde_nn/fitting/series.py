"""Observed series, one after another."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pde_nn.solvers import check_number, to_numpy

MOST_COORDINATES, MOST_VALUES = 32, 2_000_000


class Reading(NamedTuple):
    """The names of the coordinates and the inputs, and the date of t = 0; where there are any."""

    columns: tuple[str, ...] | None = None
    inputs: tuple[str, ...] | None = None
    origin: str | None = None


@dataclass(frozen=True)
class Series:
    """The rows that hold any value, in float64. Each is `first` in its series, or follows the last.

    The `inputs` of all rows, empty ones too, lie at `input_clock`: a time that runs on from each
    series to the next, as `clock` does. `end` is the time of the very last row.
    """

    values: np.ndarray
    time: np.ndarray
    clock: np.ndarray
    first: np.ndarray
    after_gap: np.ndarray
    inputs: np.ndarray
    input_clock: np.ndarray
    end: float
    reading: Reading

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray) -> "Series":
        """By rising numbers. A row starts afresh if the one before it is left out."""
        own = ("values", "time", "clock", "after_gap")
        first = self.first[rows] | (np.diff(rows, prepend=-2) > 1)
        return replace(self, first=first, **{name: getattr(self, name)[rows] for name in own})

    def parted_at_gaps(self) -> "Series":
        first = self.first | self.after_gap
        return replace(self, first=first, after_gap=np.zeros_like(first))

    @property
    def names(self) -> tuple[str, ...]:
        return self.reading.columns or tuple(f"h{axis + 1}" for axis in range(self.values.shape[1]))

    @cached_property
    def durations(self) -> np.ndarray:
        """Since the row before."""
        return np.diff(self.time, prepend=0) * ~self.first

    def time_and_inputs(self, rows: np.ndarray, elapsed: Any) -> tuple[np.ndarray, np.ndarray]:
        """The time so long after some rows, and the inputs then: straight between their rows."""
        clock = self.clock[rows] + elapsed
        inputs = [np.interp(clock, self.input_clock, column) for column in self.inputs.T]
        return self.time[rows] + elapsed, np.reshape(inputs, (len(inputs), len(rows))).T


def as_series(
    series: Any, dt: float | None, times: Any, inputs: Any = None,
    reading: Reading | None = None,
) -> Series:  # fmt: skip
    """Data frames and dates are read as the `reading` says, and as the first series is."""
    if isinstance(series, Series):
        return series
    if (dt is None) == (times is None):
        raise ValueError(
            f"{'Neither dt nor times was' if dt is None else f'Both dt={dt!r} and times were'} "
            "given. Give one: dt for evenly spaced rows, or times for the time of each row."
        )
    members, parts, (columns, forcings, origin) = _members(series), [], reading or Reading()
    given = zip(members, _clocks(times, members), _forcings(inputs, members), strict=True)
    for index, (member, clock, forcing) in enumerate(given):
        name = "the series" if len(members) == 1 else f"series {index}"
        if isinstance(clock, str):
            member, clock = _without(member, "times", clock, name)
        if names_columns(forcing):
            member, forcing = _without(member, "inputs", forcing, name)
        if dt is not None:
            _check_even(getattr(member, "index", None), name)
        states, found = read_states(member, name, columns)
        columns, rows = columns or found, len(states)
        if dt is None:
            time, origin = _times(clock, rows, name, origin)
        else:
            time = as_step(dt) * np.arange(rows)
        values, found = _inputs(forcing, rows, name, forcings)
        forcings = forcings or found
        parts.append((states, time, values))
        if states.shape[1] != parts[0][0].shape[1]:
            raise ValueError(
                f"Series {index} has {states.shape[1]} coordinates, and series 0 has "
                f"{parts[0][0].shape[1]}. Give each the shape (steps, d), with the same d."
            )
    return _joined(parts, Reading(columns, forcings, origin))


def as_step(dt: Any) -> float:
    if isinstance(dt, timedelta | np.timedelta64):
        dt = pd.Timedelta(dt).total_seconds()
    return check_number("dt", dt, strict=True)


def _joined(parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]], reading: Reading) -> Series:
    values, time, inputs = map(np.concatenate, zip(*parts, strict=True))
    owner = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    timed = np.flatnonzero(~np.isnan(time))
    rows = timed[~np.isnan(values[timed]).all(axis=1)]
    if not len(rows):
        raise ValueError("The series is too short: it has no values. Give the shape (steps, d).")
    if (size := len(rows) * values.shape[1]) > MOST_VALUES:
        raise ValueError(
            f"{len(rows):,} rows of {values.shape[1]} coordinates are {size:,} values; the limit "
            f"is {MOST_VALUES:,}. Keep every second row and double dt, or give a part."
        )
    ticks, clock = np.diff(time[timed], prepend=time[timed[0]]), np.zeros(len(time))
    is_new = np.diff(owner[timed], prepend=-1) > 0
    clock[timed] = np.where(is_new, ticks[~is_new].max(initial=0), ticks).cumsum()
    first = np.diff(owner[rows], prepend=-1) > 0
    after_gap = ~first & (np.diff(rows, prepend=0) > 1)
    own = values[rows], time[rows], clock[rows], first, after_gap
    return Series(*own, inputs[timed], clock[timed], time[timed[-1]], reading)


def names_columns(given: Any) -> bool:
    listed = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
    return isinstance(given, str) or listed


def _forcings(inputs: Any, members: list[Any]) -> list[Any]:
    """The inputs of each series, which may all share theirs."""
    if inputs is None or names_columns(inputs) or not hasattr(inputs, "__len__"):
        return [inputs] * len(members)
    is_each = len(inputs) == len(members) and not hasattr(inputs, "iloc") and np.ndim(inputs[0])
    return list(inputs) if is_each else [inputs] * len(members)


def _inputs(
    given: Any, rows: int, name: str, columns: tuple[str, ...] | None
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    if given is None:
        return np.empty((rows, 0)), None
    values, found = read_states(given, f"the inputs of {name}", columns)
    if len(values) != rows or np.isnan(values).any():
        raise ValueError(
            f"The inputs of {name} have {len(values):,} rows and {np.isnan(values).sum():,} NaN. "
            f"Give a finite row for each of its {rows:,}."
        )
    return values, found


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


def _without(frame: Any, option: str, columns: Any, name: str) -> tuple[Any, Any]:
    columns = columns if isinstance(columns, str) else list(columns)
    if not set(np.ravel(columns)) <= set(getattr(frame, "columns", ())):
        raise ValueError(
            f"{option}={columns!r} is not a column of {name}. Give a data frame that has it, or "
            f"the {option} themselves."
        )
    return frame.drop(columns=columns), frame[columns]


def read_states(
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


def _times(clock: Any, rows: int, name: str, origin: str | None) -> tuple[np.ndarray, str | None]:
    """Dates become seconds since the `origin`, or else since the first, which is then that."""
    if not hasattr(clock, "detach") and np.ndim(clock) == 1:
        clock = pd.Series(clock)
        if clock.dtype.kind == "M":
            clock = pd.to_datetime(clock, utc=True)
            origin = origin or clock.min().isoformat()
            clock = clock - pd.Timestamp(origin)
        if clock.dtype.kind == "m":
            clock = clock.dt.total_seconds()
        elif pd.api.types.infer_dtype(clock) in ("string", "date", "period"):
            raise ValueError(
                f"The times of {name} are such as {clock.iloc[0]!r}. Give numbers, or dates as "
                "pandas.to_datetime makes them."
            )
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
    return time, origin
