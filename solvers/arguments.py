"""Argument checks whose errors give the value and the way out."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeGuard


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_zero(value: object) -> bool:
    """Whether a term is left out, or is the plain number 0."""
    return value is None or (is_number(value) and value == 0)


def is_count(value: object) -> TypeGuard[int]:
    return isinstance(value, Integral) and not isinstance(value, bool)


def per_axis(value: Any, ndim: int) -> tuple[Any, ...]:
    """The items of a sequence, or a single value for each axis."""
    is_sequence = isinstance(value, tuple | list) or getattr(value, "ndim", 0) == 1
    return tuple(value) if is_sequence else (value,) * ndim


def shortened(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."


def require(holds: bool, what: str, value: object, remedy: str) -> None:
    if not holds:
        raise ValueError(f"{what}={shortened(repr(value))} is not allowed. {remedy}")


def check_name(what: str, name: object, known: Collection[str]) -> str:
    """`name`, if it is among `known`; the error suggests the nearest."""
    if isinstance(name, str) and name in known:
        return name
    nearest = get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(known)}.")


def check_count(what: str, value: object, least: int = 1, most: int | None = None) -> int:
    """`value`, if it is a whole number within the bounds."""
    if is_count(value) and value >= least and (most is None or value <= most):
        return int(value)
    span = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise ValueError(f"{what}={value!r} is not allowed. Give a whole number {span}.")


def check_number(
    what: str, value: object, least: float = 0.0, most: float = math.inf, *, strict: bool = False
) -> float:
    """`value`, if it is a finite number within the bounds; `strict` leaves out `least` itself."""
    if is_number(value) and least <= float(value) <= most and not (strict and value == least):
        return float(value)
    span = f"above {least:g}" if strict else f"of at least {least:g}"
    if math.isfinite(most):
        span += f" and at most {most:g}"
    raise ValueError(f"{what}={value!r} is not allowed. Give a finite number {span}.")
