"""What the driver asks of a way of solving, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array
from ..equation.transport import Problem
from ..grid import Grid
from ..memo import Memo
from ..stepping.control import StepRequest

Report = Callable[[float], None]


@dataclass(frozen=True)
class Task:
    """One problem on one grid. `report` takes the share of the work that is done."""

    problem: Problem
    grid: Grid
    stops: np.ndarray  # the rising times s at which values are wanted; the last is the duration
    template: Array  # an empty array of the kind to compute with
    request: StepRequest
    pad: float | Sequence[float] | None
    threads: int
    report: Report
    shared: Memo  # for what does not depend on σ
    widening: float = 1  # of an open margin, past what trial paths ask for
    kept: dict[type, Any] = field(default_factory=dict, init=False)  # by one engine for the next


@dataclass(frozen=True)
class Outcome:
    frames: Array  # (stops, fields, nx, ny)
    velocity: np.ndarray  # in the window, at the last stop
    sigma: np.ndarray
    scheme: str
    order: int
    steps: int
    notes: list[str] = field(default_factory=list)
    split: bool = False  # whether diffusion was a step of its own, of second order in time
    error: float = 0.0  # an estimate of the part that coarser grids would not show
    outermost: float = 0.0  # the largest known value on a margin's rim, if that may be too narrow
    cells_matter: bool = True  # whether there is any other part


class UnsuitedError(ValueError):
    """An engine cannot solve this problem well. Another may."""


class Engine(ABC):
    general = False  # whether it takes a problem's `extras`

    @abstractmethod
    def solve(self, task: Task) -> Outcome: ...
