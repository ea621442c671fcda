"""When a solve steps, where f and g jump, and which states it returns.

The integrators run on a clock that rises from 0, whichever way time goes and wherever it starts.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pde_nn.solvers import check_count

MAX_STEPS = 1_000_000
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

    def time(self, clock: float) -> float:
        return min(max(self.start + self.direction * clock, self.earliest), self.latest)


class Timeline:
    """Checks the times of a call. `outputs` are the clock readings of the states to return."""

    def __init__(
        self, steps: int, span: Any, times: Any, jumps: Any, return_path: bool, dtype: torch.dtype
    ) -> None:
        self.steps = check_count("steps", steps, most=MAX_STEPS)
        self._eps = torch.finfo(dtype).eps
        if times is not None and return_path:
            raise ValueError("times= and return_path=True both pick the states. Choose one.")
        # As given, each is a number or a tensor that needs a gradient.
        self.times = None if times is None else _instants("times", times)
        self.jumps = [] if jumps is None else _instants("jumps", jumps)
        self.ends = _ends(span, self.times)
        self.start, self.end = (value_of(each) for each in self.ends)
        self.direction = 1.0 if self.end > self.start else -1.0
        self.duration = abs(self.end - self.start)
        self.is_path = return_path or times is not None
        if self.times is not None:
            self.outputs = self._clocks_of_times([value_of(each) for each in self.times])
        else:
            first = 0 if return_path else self.steps
            self.outputs = [self._node(step) for step in range(first, self.steps + 1)]

    def legs(self, most_steps: int) -> list[Leg]:
        """The solve, cut at each jump and after every `most_steps` steps."""
        jumps = self._jumps_by_clock()
        cuts = sorted({0.0, self.duration, *(at for at in jumps if 0 < at < self.duration)})
        waiting, legs = [clock for clock in self.outputs[::-1] if clock > 0], []
        for begin, end in pairwise(cuts):
            nodes = [begin, *self._nodes_between(begin, end), end]
            before, after = (begin, end) if self.direction > 0 else (end, begin)
            earliest = self._beside(jumps[before], 1) if before in jumps else -math.inf
            latest = self._beside(jumps[after], -1) if after in jumps else math.inf
            for first in range(0, len(nodes) - 1, most_steps):
                run = nodes[first : first + most_steps + 1]
                stops = {run[-1]}
                while waiting and waiting[-1] <= run[-1]:
                    stops.add(waiting.pop())
                legs.append(Leg(run, sorted(stops), self.start, self.direction, earliest, latest))
        return legs

    def _node(self, step: int) -> float:
        return self.duration * (step / self.steps)

    def _nodes_between(self, begin: float, end: float) -> list[float]:
        first, last = (int(clock / self.duration * self.steps) for clock in (begin, end))
        nodes = [self._node(step) for step in range(first, last + 1)]
        return [node for node in nodes if begin < node < end]

    def _jumps_by_clock(self) -> dict[float, float]:
        low, high = min(self.start, self.end), max(self.start, self.end)
        jumps = sorted({time for time in map(value_of, self.jumps) if low <= time <= high})
        for first, second in pairwise(jumps):
            distinct = second - first > 8 * _DOUBLE_EPS * abs(second)
            if distinct and self._beside(first, 1) > self._beside(second, -1):
                raise ValueError(
                    f"jumps holds {first!r} and {second!r}, which t cannot tell apart in the "
                    "state's precision. Use a float64 state, or count time from nearer to them."
                )
        return {self._clock(time, _DOUBLE_EPS): time for time in jumps}

    def _clock(self, time: float, eps: float) -> float:
        """The reading at `time`, or at the step that only rounding keeps apart from it."""
        clock = self.direction * (time - self.start)
        node = self._node(round(clock / self.duration * self.steps))
        rounding = 4 * (eps * abs(clock) + _DOUBLE_EPS * abs(self.start))
        return node if abs(clock - node) <= min(rounding, 1e-3 * self._node(1)) else clock

    def _beside(self, jump: float, side: int) -> float:
        return jump + side * 2 * self._eps * max(abs(jump), self._node(1))

    def _clocks_of_times(self, times: list[float]) -> list[float]:
        for index, (earlier, later) in enumerate(pairwise(times)):
            if self.direction * (later - earlier) <= 0:
                raise ValueError(
                    f"times[{index + 1}]={later:.12g} follows times[{index}]={earlier:.12g} on the "
                    f"way from {self.start:.12g} to {self.end:.12g}. Sort them that way, without "
                    "repeats: torch.unique(times, return_inverse=True) gives rising times."
                )
        # A float32 tensor's last time can round to just past a span given in numbers.
        slack = min(2**-22 * max(abs(self.start), abs(self.end)), 1e-3 * self._node(1))
        for time in (times[0], times[-1]):
            if not -slack <= self.direction * (time - self.start) <= self.duration + slack:
                raise ValueError(
                    f"times holds {time:.12g}, outside span=({self.start:.12g}, {self.end:.12g}). "
                    "Widen span, or leave it out to run from the first time to the last."
                )
        return [min(max(self._clock(time, self._eps), 0.0), self.duration) for time in times]


def leaves_steps(legs: Sequence[Leg]) -> bool:
    """Whether any state is wanted between two steps."""
    return any(not set(leg.stops) <= set(leg.nodes) for leg in legs)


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
            f"{value_of(ends[0]):g}, or without noise one below."
        )
    return ends


def _instants(name: str, given: Any) -> list[Any]:
    """The times in a sequence as numbers, but for tensors that need a gradient."""
    if not isinstance(given, tuple | list | range) and getattr(given, "ndim", 0) != 1:
        found = f"has shape {tuple(given.shape)}" if hasattr(given, "shape") else f"is {given!r}"
        raise ValueError(
            f"{name} {found}. Give a list, or a 1-D array or tensor, which the whole batch shares."
        )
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
