"""The kinds of side that a grid can have, and how a user names them."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar

import numpy as np

from ..arguments import check_name, is_number, per_axis, require
from ..arrays import Array, to_numpy
from ..formula import Formula
from .labelled import is_labelled

SIDE_NAMES = (("left", "right"), ("bottom", "top"), ("back", "front"))


@dataclass(frozen=True)
class Side:
    """What a side does to paths. As it stands, it is a wall that lets nothing through."""

    wraps: ClassVar[bool] = False  # whether paths come back in at the opposite side
    is_open: ClassVar[bool] = False  # whether the equation goes on beyond it
    keeps_mass: ClassVar[bool] = True

    def lets_out(self, of_mass: bool) -> bool:
        """Whether paths that drift into it leave."""
        return False

    def exit_rate(self, outward: Array, fitted: Array) -> Array:
        """The rate at which the nearest cells then lose them.

        `outward` is the drift on it, and `fitted` the rate at which paths reach it.
        """
        return fitted


class Reflecting(Side):
    pass


class Periodic(Side):
    wraps = True


class Outflow(Side):
    """The flow carries mass out. Values have no slope, as at a wall."""

    keeps_mass = False

    def lets_out(self, of_mass: bool) -> bool:
        return of_mass

    def exit_rate(self, outward: Array, fitted: Array) -> Array:
        return outward.clip(0, None)


class Open(Outflow):
    """A margin lies beyond it, whose far rim is an outflow."""

    is_open = True


@dataclass(frozen=True, eq=False)
class Held(Side):
    """Dirichlet values: a number, a formula, a function, an array or a tensor."""

    given: Any
    keeps_mass = False

    def lets_out(self, of_mass: bool) -> bool:
        return True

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


NAMED_SIDES = {
    "open": Open(),
    "periodic": Periodic(),
    "reflecting": Reflecting(),
    "outflow": Outflow(),
}
_REMEDY = (
    f"Choose from: {', '.join(NAMED_SIDES)}, or a Dirichlet value (a number, a formula or a "
    "function). A list sets each axis, and a dict each side."
)


def sides_of(boundary: Any) -> tuple[Side, ...]:
    """The two sides of one axis of `Grid.boundary`."""
    pair = boundary if isinstance(boundary, tuple) else (boundary, boundary)
    sides = (Held(each) if is_number(each) else each for each in pair)
    return tuple(NAMED_SIDES[each] if isinstance(each, str) else each for each in sides)


def checked_boundary(boundary: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """For each axis a word or a number that serves both sides, or else a pair."""
    names = SIDE_NAMES[: len(shape)]
    if isinstance(boundary, Mapping):
        known = [name for pair in names for name in pair]
        given = {check_name("side", str(k).lower(), known): v for k, v in boundary.items()}
        pairs = [tuple(given.get(name, "open") for name in pair) for pair in names]
    else:
        count = len(shape)
        items = (boundary,) * count if is_labelled(boundary) else per_axis(boundary, count)
        if count == 1 and len(items) == 2:
            items = (items,)  # on a line, a pair is its two ends
        require(len(items) == count, "boundary", boundary, _REMEDY)
        pairs = [tuple(item) if isinstance(item, tuple | list) else (item, item) for item in items]
        require(all(len(pair) == 2 for pair in pairs), "boundary", boundary, _REMEDY)
    axes = []
    for axis, (pair, (first, second)) in enumerate(zip(pairs, names, strict=True)):
        low, high = (_side(each, shape[:axis] + shape[axis + 1 :]) for each in pair)
        if (low == "periodic") != (high == "periodic"):
            one, other = (first, second) if low == "periodic" else (second, first)
            raise ValueError(
                f"The {one} side is periodic, but its partner, the {other} side, is not. Make "
                "both periodic, or neither."
            )
        axes.append(low if low == high and not isinstance(low, Held) else (low, high))
    return tuple(axes)


def _side(given: Any, cells: tuple[int, ...]) -> Any:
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
    shaped = given.ndim == 0 or tuple(given.shape[given.ndim - len(cells) :]) == cells
    shaped = shaped and given.ndim <= max(len(cells), 1) + 2 and 0 not in given.shape
    count = " × ".join(map(str, cells or [1]))
    remedy = f"Give a finite value for each of that side's {count} cells."
    require(shaped and bool(np.isfinite(to_numpy(given)).all()), "boundary", given, remedy)
    return Held(given)


def _named_side(text: str) -> Any:
    if (name := text.strip().lower()) in NAMED_SIDES:
        return name
    try:
        formula = Formula(text)
    except ValueError:
        nearest = get_close_matches(name, NAMED_SIDES, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        require(not name.replace("-", "").isalpha(), "boundary", text, hint + _REMEDY)
        raise
    if formula.is_constant and formula.count == 1:
        return _side(float(formula((), 0.0)[0]), ())
    return Held(text)
