"""What happens at each side of a grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np

from ..arguments import check_name, is_number, per_axis, require
from ..arrays import to_numpy
from ..formula import Formula
from .labelled import is_labelled

BOUNDARIES = ("open", "periodic", "reflecting", "outflow")
SIDE_NAMES = (("left", "right"), ("bottom", "top"))
_REMEDY = (
    f"Choose from: {', '.join(BOUNDARIES)}, or a Dirichlet value (a number, a formula or a "
    "function). A pair sets each axis, and a dict each side."
)


@dataclass(frozen=True, eq=False)
class Held:
    """Dirichlet values other than one plain number: a formula, a function, an array, a tensor."""

    given: Any

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Held):
            return NotImplemented
        if is_labelled(self.given) or is_labelled(other.given):
            return is_labelled(self.given) and self.given.equals(other.given)
        if hasattr(self.given, "ndim") and hasattr(other.given, "ndim"):
            return np.array_equal(to_numpy(self.given), to_numpy(other.given))
        return type(self.given) is type(other.given) and self.given == other.given

    def __hash__(self) -> int:
        return hash(Held)

    def __repr__(self) -> str:
        shape = tuple(getattr(self.given, "shape", ()))
        return f"<{' × '.join(map(str, shape))} values>" if shape else repr(self.given)


Side: TypeAlias = str | float | Held
Boundary: TypeAlias = str | float | tuple[Side, Side]  # of an axis: a pair, unless one says all


def sides_of(boundary: Boundary) -> tuple[Side, Side]:
    return boundary if isinstance(boundary, tuple) else (boundary, boundary)


def checked_boundary(boundary: Any, shape: tuple[int, ...]) -> tuple[Boundary, ...]:
    """One entry for each axis. A side that a dict leaves out is open."""
    names = SIDE_NAMES[: len(shape)]
    if isinstance(boundary, Mapping):
        known = [name for pair in names for name in pair]
        given = {check_name("side", str(k).lower(), known): v for k, v in boundary.items()}
        pairs = [tuple(given.get(name, "open") for name in pair) for pair in names]
    else:
        items = (boundary,) * 2 if is_labelled(boundary) else per_axis(boundary)
        if len(shape) == 1 and len(items) == 2:
            items = (items,)  # on a line, a pair is its two ends
        require(len(items) == len(shape), "boundary", boundary, _REMEDY)
        pairs = [tuple(item) if isinstance(item, tuple | list) else (item, item) for item in items]
        require(all(len(pair) == 2 for pair in pairs), "boundary", boundary, _REMEDY)
    axes: list[Boundary] = []
    for pair, (first, second), along in zip(pairs, names, (*shape[1:], shape[0]), strict=False):
        low, high = (_side(each, along if len(shape) == 2 else 1) for each in pair)
        if (low == "periodic") != (high == "periodic"):
            one, other = (first, second) if low == "periodic" else (second, first)
            raise ValueError(
                f"The {one} side is periodic, but its partner, the {other} side, is not. Make "
                "both periodic, or neither."
            )
        axes.append(low if low == high and not isinstance(low, Held) else (low, high))
    return tuple(axes)


def _side(given: Any, cells: int) -> Side:
    given = given.given if isinstance(given, Held) else given
    if is_number(given):
        return float(given)
    if isinstance(given, str):
        return _named_side(given)
    if callable(given) or is_labelled(given):
        return Held(given)
    given = np.array(given) if isinstance(given, list | tuple) else given
    is_array = hasattr(given, "ndim") and not isinstance(given, np.generic)
    require(is_array, "boundary", given, _REMEDY)
    along = cells == 1 or tuple(given.shape[-1:]) in ((), (cells,))  # a line's end needs no axis
    fits = along and given.ndim <= 3 and 0 not in given.shape and np.isfinite(to_numpy(given)).all()
    require(fits, "boundary", given, f"Give a finite value for each of that side's {cells} cells.")
    return Held(given)


def _named_side(text: str) -> Side:
    if (name := text.strip().lower()) in BOUNDARIES:
        return name
    try:
        formula = Formula(text)
    except ValueError:
        nearest = get_close_matches(name, BOUNDARIES, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        require(not name.replace("-", "").isalpha(), "boundary", text, hint + _REMEDY)
        raise
    if formula.is_constant and formula.count == 1:
        return _side(float(formula(np.zeros(1), np.zeros(1), 0.0)[0]), 1)
    return Held(text)
