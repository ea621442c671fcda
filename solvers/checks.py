"""The solver's limits of size, and argument checks whose errors give the way out."""

import math
from numbers import Integral, Real
from typing import Any

MAX_CELLS = 4096**2
MAX_VALUES = 2**26  # cells × fields, with the margin; also bounds the snapshots
MAX_STEPS = 10**6
MAX_WORK = 10**12  # values × steps


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def require(holds: bool, name: str, value: object, remedy: str) -> None:
    if not holds:
        shown = repr(value)
        shown = shown if len(shown) <= 80 else shown[:77] + "..."
        raise ValueError(f"{name}={shown} is not allowed. {remedy}")


def per_axis(value: Any) -> tuple[Any, ...]:
    """The items of a sequence, or a single value twice."""
    is_sequence = isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1
    return tuple(value) if is_sequence else (value, value)
