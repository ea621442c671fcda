"""When a solve steps, where f and g jump, and which states it returns.

The integrators run on a clock that rises from 0, whichever way time goes and wherever it starts.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pde_nn.solvers import check_count, check_number

DEFAULT_STEPS, MAX_STEPS = 32, 1_000_000
_DOUBLE_EPS = 2**-52


class _Unset(tuple[float, float]):
    """A default span, which `times` may replace. One that the user gives always holds."""


UNIT_SPAN = _Unset((0.0, 1.0))


class Leg(NamedTuple):
    """Steps between `nodes`, with no jump inside, that give states at `stops` and end on one."""

    nodes: list[float]
    stops: list[float]
    start: float
    direction: float
    # f and g see only times in these bounds, which lie just on the leg's side of any jump.
    earliest: float
    latest: float
    time_dtype: torch.dtype

    def time(self, clock: float) -> float:
        return min(max(self.start + self.direction * clock, self.earliest), self.latest)

    def times(self, clocks: Tensor) -> Tensor:
        times = (self.start + self.direction * clocks).clamp(self.earliest, self.latest)
        return times.to(self.time_dtype)

    def seen_up_to(self, clock: float) -> "Leg":
        time = self.time(clock)
        return self._replace(latest=time) if self.direction > 0 else self._replace(earliest=time)

    def landings(self) -> list[float]:
        """The nodes, if a step is also to end on each stop."""
        return self.nodes if len(self.stops) == 1 else sorted({*self.nodes, *self.stops})

    def one_step(self, begin: float, end: float) -> "Leg":
        return self._replace(nodes=[begin, end], stops=[end])


class Timeline:
    """Checks the times of a call.

    Attributes:
        nodes: The clock's readings between even steps, of which the last may be short.
        outputs: Those of the states to return.
        horizon: The longest that any sample's span lasts on the clock.
        origin: The earliest time, as the user counts it.
        avoids_end: Whether f and g see only times short of the end, as beside a jump.
    """

    def __init__(
        self,
        span: Any,
        times: Any,
        jumps: Any,
        *,
        dtype: torch.dtype,
        steps: int | None = None,
        dt: float | None = None,
        return_path: bool = False,
        horizon: float | None = None,
    ) -> None:
        if times is not None and return_path:
            raise ValueError("times= and return_path=True both pick the states. Choose one.")
        self._dtype, self._eps = dtype, torch.finfo(dtype).eps
        # As given, each is a number or a tensor that needs a gradient.
        self.times = None if times is None else _instants("times", times)
        self.jumps = [] if jumps is None else _instants("jumps", jumps)
        if any(isinstance(each, Tensor) for each in self.jumps):
            raise ValueError("No gradient reaches jumps, but one is asked for. Detach them.")
        self.ends = _ends(span, self.times)
        self.start, self.end = (value_of(each) for each in self.ends)
        self.direction = 1.0 if self.end > self.start else -1.0
        self.duration = abs(self.end - self.start)
        self.horizon, self.origin = horizon or self.duration, min(self.start, self.end)
        self.avoids_end = False
        self.nodes = even_nodes(self.duration, steps, dt)
        self.step = self.nodes[1]
        self.is_path = return_path or times is not None
        if self.times is not None:
            self.outputs = self._clocks_of_times([value_of(each) for each in self.times])
        else:
            self.outputs = self.nodes if return_path else [self.duration]

    def output_times(self) -> list[Any]:
        """The time of each state returned: a tensor where it needs a gradient."""
        start, end = self.ends
        if self.times is None and self.is_path:
            return [start + (end - start) * (clock / self.duration) for clock in self.outputs]
        return self.times or [end]

    def landmarks(self) -> list[float]:
        """The readings on which steps that are free to choose must land."""
        return sorted({0.0, self.duration, *self.outputs, *self._jumps_by_clock()})

    def legs(
        self, nodes: list[float], stops: list[float], most_steps: int, finest: int
    ) -> list[Leg]:
        """The solve, cut at each jump and after every `most_steps` steps.

        Its t resolves one part in `finest` of the span.
        """
        jumps = ({self.duration: self.end} if self.avoids_end else {}) | self._jumps_by_clock()
        dtype, legs = self.time_dtype(finest), []
        margin = 2 * torch.finfo(dtype).eps
        cuts = sorted({0.0, self.duration, *jumps})
        for begin, end in pairwise(cuts):
            inner = _between(nodes, begin, end)
            before, after = (begin, end) if self.direction > 0 else (end, begin)
            earliest = self._beside(jumps[before], margin) if before in jumps else -math.inf
            latest = self._beside(jumps[after], -margin) if after in jumps else math.inf
            for first in range(0, len(inner) - 1, most_steps):
                run = inner[first : first + most_steps + 1]
                wanted = _between(stops, run[0], run[-1])[1:]
                legs.append(Leg(run, wanted, self.start, self.direction, earliest, latest, dtype))
        return legs

    def time_dtype(self, steps: int) -> torch.dtype:
        """That of the t which f and g see. It must tell steps apart, and also jumps."""
        largest = max(abs(self.start), abs(self.end))
        jumps = sorted(self._jumps_by_clock().values())
        gaps = [b - a for a, b in pairwise(jumps) if b - a > 8 * _DOUBLE_EPS * largest]
        return resolving(self._dtype, largest, min([self.duration / steps, *gaps]))

    def _jumps_by_clock(self) -> dict[float, float]:
        low, high = min(self.start, self.end), max(self.start, self.end)
        jumps = sorted({time for time in self.jumps if low <= time <= high})
        return {self._clock(time, _DOUBLE_EPS): time for time in jumps}

    def _clock(self, time: float, eps: float) -> float:
        """The reading at `time`, or at the step that only rounding keeps apart from it."""
        clock = self.direction * (time - self.start)
        node = self.nodes[min(round(clock / self.step), len(self.nodes) - 1)]
        rounding = 4 * (eps * abs(clock) + _DOUBLE_EPS * abs(self.start))
        return node if abs(clock - node) <= min(rounding, 1e-3 * self.step) else clock

    def _beside(self, jump: float, margin: float) -> float:
        return jump + margin * max(abs(jump), self.step)

    def _clocks_of_times(self, times: list[float]) -> list[float]:
        for index, (earlier, later) in enumerate(pairwise(times)):
            if self.direction * (later - earlier) <= 0:
                raise ValueError(
                    f"times[{index + 1}]={later:.12g} follows times[{index}]={earlier:.12g} on the "
                    f"way from {self.start:.12g} to {self.end:.12g}. Sort them that way, without "
                    "repeats: torch.unique(times, return_inverse=True) gives rising times."
                )
        # A float32 tensor's last time can round to just past a span given in numbers.
        slack = min(2**-22 * max(abs(self.start), abs(self.end)), 1e-3 * self.step)
        for time in (times[0], times[-1]):
            if not -slack <= self.direction * (time - self.start) <= self.duration + slack:
                raise ValueError(
                    f"times holds {time:.12g}, outside span=({self.start:.12g}, {self.end:.12g}). "
                    "Widen span, or leave it out to run from the first time to the last."
                )
        return [min(max(self._clock(time, self._eps), 0.0), self.duration) for time in times]


def resolving(dtype: torch.dtype, largest: float, step: float) -> torch.dtype:
    """`dtype`, unless it is too coarse for such a step between times so large."""
    return dtype if 8 * torch.finfo(dtype).eps * largest <= step else torch.float64


def even_nodes(duration: float, steps: int | None, dt: float | None) -> list[float]:
    if dt is None:
        count = check_count("steps", DEFAULT_STEPS if steps is None else steps, most=MAX_STEPS)
        return [duration * (step / count) for step in range(count + 1)]
    if steps is not None:
        raise ValueError(f"steps={steps} and dt={dt} both set the step. Choose one.")
    dt = check_number("dt", dt, strict=True)
    if duration / dt > MAX_STEPS + 1:
        raise ValueError(
            f"dt={dt:g} cuts a span of {duration:g} into {duration / dt:.3g} steps, and the limit "
            f"is {MAX_STEPS:,}. Raise dt, or chain several calls."
        )
    # What is left over only by rounding makes no step.
    count = max(math.ceil(duration / dt - 1e-3), 1)
    return [*(dt * step for step in range(count)), duration]


def _between(readings: list[float], begin: float, end: float) -> list[float]:
    """`begin`, the readings strictly between, and `end`."""
    if torch.compiler.is_compiling():  # which cannot follow a bisection
        return [begin, *(each for each in readings if begin < each < end), end]
    return [begin, *readings[bisect_right(readings, begin) : bisect_left(readings, end)], end]


def value_of(instant: Any) -> float:
    return instant.item() if isinstance(instant, Tensor) else instant


def _ends(span: Any, times: list[Any] | None) -> Sequence[Any]:
    if times is not None and len(times) < (2 if isinstance(span, _Unset) else 1):
        raise ValueError(
            f"times holds {len(times)} values. Give the time of h0 and at least one more, or one "
            "time and a span."
        )
    if times is not None and isinstance(span, _Unset):
        if value_of(times[0]) == value_of(times[-1]):
            raise ValueError(
                f"times starts and ends at {value_of(times[0]):.12g}. Sort them, without repeats."
            )
        return times[0], times[-1]
    ends = _instants("span", span)
    if len(ends) != 2:
        raise ValueError(
            f"span holds {len(ends)} values. Give (start, end); for the states at several times, "
            "pass them as times=."
        )
    if value_of(ends[0]) == value_of(ends[1]):
        raise ValueError(
            f"span[1]={value_of(ends[1]):g} equals the start. Give an end above "
            f"{value_of(ends[0]):g}, or, if time may fall, one below."
        )
    return ends


def _instants(name: str, given: Any) -> list[Any]:
    """The times in a sequence as numbers, but for tensors that need a gradient."""
    if not isinstance(given, tuple | list | range) and getattr(given, "ndim", 0) != 1:
        found = f"has shape {tuple(given.shape)}" if hasattr(given, "shape") else f"is {given!r}"
        own = ", or (count, batch) for each sample's own" if name == "times" else ""
        raise ValueError(f"{name} {found}. Give a list, or a 1-D array or tensor{own}.")
    if isinstance(given, Tensor) and not given.requires_grad:
        given = given.tolist()
    return [_instant(f"{name}[{index}]", each) for index, each in enumerate(given)]


def _instant(name: str, given: Any) -> Any:
    is_tensor = isinstance(given, Tensor) and given.numel() == 1
    value = given.item() if is_tensor else given
    if not (isinstance(value, Real) and -math.inf < float(value) < math.inf):
        raise ValueError(f"{name}={given!r} is not a time. Give one finite number.")
    if is_tensor and given.requires_grad and torch.is_grad_enabled():
        return given.reshape(())
    return float(value)
