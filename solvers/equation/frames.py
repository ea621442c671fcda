"""Coefficients that are known at some times, with straight lines between them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .forms import Form


class Scope(NamedTuple):
    """What a coefficient must know of its equation to read a time axis."""

    duration: float = 1.0
    instant: float | None = None  # the only time at which it is needed, if there is just one
    fields: Callable[[], int] | None = None  # counts the known values; None while they are read


class Frames(Form):
    """A form for each of the rising `times`. `values` is the array that they were cut from."""

    depends_on_time = True

    def __init__(self, frames: Sequence[Form], times: np.ndarray, values: Array = None) -> None:
        self.frames, self.times, self.values = frames, times, values
        self.count, self.stacked = frames[0].count, frames[0].stacked

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        k = min(max(int(np.searchsorted(self.times, t)), 1), len(self.times) - 1)
        share = float((t - self.times[k - 1]) / (self.times[k] - self.times[k - 1]))
        if not 0 < share < 1:
            return self.frames[k - (share <= 0)](x, y, t)
        pairs = zip(self.frames[k - 1](x, y, t), self.frames[k](x, y, t), strict=True)
        return [before + share * (after - before) for before, after in pairs]


def stills(form: Form) -> Sequence[Form]:
    return form.frames if isinstance(form, Frames) else [form]


def time_first(name: str, values: Array, ndim: int, takes: Callable[[int], bool]) -> Array | None:
    """An array on `ndim` axes of cells as (times, ...); None if it has no time axis.

    An axis holds components if the coefficient `takes` that many, and otherwise times.
    """
    lead = tuple(values.shape[: values.ndim - ndim])
    if len(lead) == 1:
        return None if lead[0] < 2 or takes(lead[0]) else values
    if len(lead) != 2:
        return None
    first, second = takes(lead[1]), takes(lead[0])  # whether each can be the time axis
    if first and second and min(lead) > 1:
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, so either of its first two axes could be "
            "time. Give a list with an array of shape (nt, ...) for each component."
        )
    if not (first or second):
        raise ValueError(
            f"{name} has shape {tuple(values.shape)}, but it cannot have {lead[0]} or {lead[1]} "
            "components. With a time axis, give (nt, components, nx, ny)."
        )
    return values if first and not (second and lead[0] == 1) else values.swapaxes(0, 1)


def evenly_in_time(values: Array, duration: float, still: Callable[[Array], Form]) -> Form:
    """The first of `values` is at t = 0, and the last at the end."""
    frames = [still(each) for each in values]
    times = np.linspace(0, duration, len(frames))
    return Frames(frames, times, values) if len(frames) > 1 else frames[0]
