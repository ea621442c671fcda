"""Known values that grow far from the window give weight to paths rarer than its margin holds."""

from dataclasses import replace

import numpy as np

from ..arrays import to_numpy
from .base import Engine, Outcome, Task

_GROWTH = 50  # times the answer's range, from which values in the margin call for a check
_SETTLED = 1e-3  # of the answer's range
_WIDENINGS = (3, 9, 27, 81, 243, 729)


class Widened(Engine):
    """Solves again with ever wider margins, if such values ask for it, until the answer settles."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.general = engine, engine.general

    def solve(self, task: Task) -> Outcome:
        outcome, last = self.engine.solve(task), np.inf
        if not outcome.outermost or outcome.outermost < _GROWTH * _size(outcome).max():
            return outcome
        for widening in _WIDENINGS:
            try:
                wider = self.engine.solve(replace(task, widening=widening))
            except (ValueError, FloatingPointError):  # past a limit, or overflowed
                break
            difference = np.abs(to_numpy(wider.frames[-1]) - to_numpy(outcome.frames[-1]))
            change = (difference.max((1, 2)) / _size(outcome)).max()
            if change < _SETTLED:
                return replace(outcome, error=outcome.error + float(difference.max()))
            if not change < min(last, 3):
                break
            outcome, last = wider, change
        note = (
            f"The {task.problem.start.name} values grow so fast beyond the open window that rare "
            "paths decide the answer, which may be far too small. Cap the values, or solve for a "
            "variable in which they grow slowly."
        )
        return replace(outcome, notes=[*outcome.notes, note])


def _size(outcome: Outcome) -> np.ndarray:
    answer = to_numpy(outcome.frames[-1])
    return np.maximum(np.ptp(answer, axis=(1, 2)), np.abs(answer).mean((1, 2))) + 1e-300
