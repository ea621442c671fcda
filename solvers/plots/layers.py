"""What a picture shows: the fields and times that were chosen, their names and their range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..arguments import is_count, is_number, require
from ..arrays import Array, to_numpy
from ..formula import AXES
from ..grid import Grid

MAX_LAYERS = 100
_DRAWABLE = 1e150  # Matplotlib squares values, so larger ones count as overflowed


@dataclass(frozen=True, kw_only=True)
class Drawable(Protocol):
    """What pictures need of a `Solution`, which draws itself and so cannot be imported here."""

    u: Array
    grid: Grid
    t: float
    times: np.ndarray
    snapshots: Array
    velocity: np.ndarray
    sigma: np.ndarray
    labels: Sequence[str] | None
    form: str | None


@dataclass(frozen=True)
class Layer:
    """One field at one time: a panel on a plane, and a curve on a line."""

    solution: Drawable
    values: np.ndarray
    field: str
    case: str  # which σ and which time, if there are several
    grid: Grid  # with the obstacles as they stood then

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.field, self.case]))

    @property
    def overflowed(self) -> np.ndarray:
        return ~(np.abs(self.values) < _DRAWABLE) & ~self.grid.blocked

    @property
    def shown(self) -> np.ndarray:
        """The values, with NaN in obstacles and where they overflowed."""
        return np.where(self.overflowed | self.grid.blocked, np.nan, self.values)


def layer_rows(
    solutions: Sequence[Drawable],
    names: Sequence[str] | None,
    kind: str,
    field: Any,
    t: Any,
    axes: Sequence[str] = AXES,
) -> list[list[Layer]]:
    """A row for each field, and in it a layer for each solution and time."""
    times = list(t) if np.ndim(t) else [t]
    require(len(times) > 0, "t", t, "No snapshot was kept. Solve with times=5, say.")
    cases = [
        (
            solution,
            _stack(solution, kind, when),
            [name, f"t = {when:.3g}" if np.ndim(t) else ""],
            when,
        )
        for solution, name in zip(solutions, names or [""], strict=True)
        for when in times
    ]
    if kind == "sigma":
        same = all(np.allclose(stack[0], stack[-1], atol=0) for _, stack, *_ in cases)
        labels: Sequence[str] = [""] if same else [f"σ along {each}" for each in axes]
        chosen: Sequence[int] = range(len(labels))
    else:
        count = len(cases[0][1])
        labels = solutions[0].labels or [f"field {k}" if count > 1 else "" for k in range(count)]
        chosen = range(count) if field is None else [_field_index(field, labels)]
    if len(chosen) * len(cases) > MAX_LAYERS:
        raise ValueError(
            f"That is over the limit of {MAX_LAYERS} panels or curves. Choose with field= or t=."
        )
    return [
        [
            Layer(
                solution,
                stack[k],
                labels[k],
                ", ".join(filter(None, words)),
                solution.grid.at(solution.t if when is None else when),
            )
            for solution, stack, words, when in cases
        ]
        for k in chosen
    ]


def symbol(solution: Drawable, kind: str = "field") -> str:
    return "σ" if kind == "sigma" else "p" if solution.form == "density" else "u"


def quantity(solution: Drawable, kind: str, t: Any) -> str:
    """Such as u(x, y, t = 0)."""
    letter, space = symbol(solution, kind), ", ".join(AXES[: solution.grid.ndim])
    if math.isinf(solution.t):
        return f"{'' if kind == 'sigma' else 'steady '}{letter}({space})"
    when = "t" if np.ndim(t) else f"t = {solution.t if t is None else t:.3g}"
    return f"{letter}({space}, {when})"


def value_range(layers: Sequence[Layer]) -> tuple[float, float]:
    """Of all that is shown."""
    values = np.concatenate([layer.shown.ravel() for layer in layers])
    values = values[~np.isnan(values)]
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def widened(low: float, high: float) -> tuple[float, float]:
    """A range that can be drawn, even for a field that is level but for rounding."""
    if high - low > 1e-10 * max(abs(low), abs(high)):
        return low, high
    return low - 0.05 * abs(low), high + (0.05 * abs(high) or 1.0)


def _stack(solution: Drawable, kind: str, t: Any) -> np.ndarray:
    values = solution.sigma if kind == "sigma" else solution.u
    require(t is None or is_number(t) or t == math.inf, "t", t, "Give a time, or a list of them.")
    if t is not None and t != solution.t:
        matches = np.flatnonzero(np.isclose(solution.times, t, rtol=1e-9, atol=1e-14))
        lack = "A steady state has no times." if math.isinf(solution.t) else "No snapshot was kept."
        require(len(matches) > 0, "t", t, f"{lack} Solve with times=[{t}].")
        values = solution.snapshots[matches[0]]
    return np.asarray(to_numpy(values), np.float64).reshape(-1, *solution.grid.shape)


def _field_index(field: Any, labels: Sequence[str]) -> int:
    if isinstance(field, str) and field in labels:
        return labels.index(field)
    names = f", or one of: {', '.join(labels)}" if any(labels) else ""
    remedy = f"Give a number from 0 to {len(labels) - 1}{names}."
    require(is_count(field) and 0 <= field < len(labels), "field", field, remedy)
    return int(field)
