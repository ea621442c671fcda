"""How a user names the sides of a grid, and says of what kind each is."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from ..arguments import check_name, is_number, is_zero, per_axis, require
from ..arrays import to_numpy
from ..formula import Formula
from .labelled import is_labelled
from .sides import Flux, Held, Mixed, Open, Outflow, Periodic, Reflecting, Side

SIDE_NAMES = (("left", "right"), ("bottom", "top"), ("back", "front"))
OBSTACLES = "obstacles"  # the name of their surface, as a side
NAMED_SIDES = {
    "open": Open(),
    "periodic": Periodic(),
    "reflecting": Reflecting(),
    "outflow": Outflow(),
}
_REMEDY = (
    f"Choose from: {', '.join(NAMED_SIDES)}, a Flux, or a Dirichlet value (a number, a formula or "
    "a function; 0 absorbs). A list sets each axis, and a dict each side."
)


def side_place(name: str) -> tuple[int, int]:
    """Its axis, and its end: 0 or 1."""
    return divmod([each for pair in SIDE_NAMES for each in pair].index(name), 2)


def side_of(checked: Any) -> Side:
    """From an item of `Grid.boundary`."""
    if isinstance(checked, str):
        return NAMED_SIDES[checked]
    return Held(checked) if is_number(checked) else checked


def sides_of(boundary: Any) -> tuple[Side, ...]:
    """The two sides of one axis of `Grid.boundary`."""
    return tuple(map(side_of, boundary if isinstance(boundary, tuple) else (boundary, boundary)))


def checked_boundary(boundary: Any, shape: tuple[int, ...]) -> tuple[tuple[Any, ...], Side | None]:
    """For each axis a word or a number that serves both sides, or else a pair.

    Also the kind of the obstacles' surface, if one is given.
    """
    names, surface = SIDE_NAMES[: len(shape)], None
    if isinstance(boundary, Mapping):
        known = [*(name for pair in names for name in pair), OBSTACLES]
        given = {check_name("side", str(k).lower(), known): v for k, v in boundary.items()}
        pairs = [tuple(given.get(name, "open") for name in pair) for pair in names]
        surface = _closed_side(given[OBSTACLES], None) if OBSTACLES in given else None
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
        axes.append(low if low == high and not isinstance(low, Side) else (low, high))
    return tuple(axes), surface


def _side(given: Any, cells: tuple[int, ...] | None) -> Any:
    """`cells` is the side's shape; None for the obstacles, which have none."""
    if isinstance(given, Flux):
        remedy = "To hold the side at a value, give just that value."
        is_endless = isinstance(given.exchange, float) and np.isinf(given.exchange)
        require(not is_endless, "exchange", given.exchange, remedy)
        inflow, exchange, outside = (_value(each, cells) for each in vars(given).values())
        is_used = not is_zero(exchange) or is_zero(outside)
        require(is_used, "outside", outside, f"It counts only with exchange=. {remedy}")
        return Flux(inflow, exchange=exchange, outside=outside)
    if isinstance(given, Mapping | Mixed):
        kinds = given.kinds if isinstance(given, Mixed) else given.items()
        require(len(kinds) > 0, "boundary", given, _REMEDY)
        return Mixed(tuple((_condition(k), _part(side, cells)) for k, side in kinds))
    if isinstance(given, str) and (name := given.strip().lower()) in NAMED_SIDES:
        return name
    if isinstance(given, Side) and not isinstance(given, Held):
        return type(given).__name__.lower()
    value = _value(given.value if isinstance(given, Held) else given, cells)
    return value if isinstance(value, float) else Held(value)


def _closed_side(given: Any, cells: tuple[int, ...] | None) -> Side:
    side = side_of(_side(given, cells))
    remedy = "Only a whole side of the grid can be open or periodic."
    require(not (side.is_open or side.wraps), "boundary", given, remedy)
    return side


def _part(given: Any, cells: tuple[int, ...] | None) -> Side:
    remedy = "A part cannot have parts. Join the formulas with 'and'."
    require(not isinstance(given, Mapping), "boundary", given, remedy)
    return _closed_side(given, cells)


def _condition(where: Any) -> str:
    remedy = 'The parts of a side are named by formulas, as in {"x < 0": 1, "x >= 0": "outflow"}.'
    is_formula = isinstance(where, str) and not where.isalpha() and Formula(where).count == 1
    require(is_formula, "part", where, remedy)
    return where


def _value(given: Any, cells: tuple[int, ...] | None) -> Any:
    if is_number(given):
        return float(given)
    if isinstance(given, str):
        return _formula(given)
    if callable(given) or is_labelled(given):
        return given
    given = np.array(given) if isinstance(given, list | tuple) else given
    is_array = hasattr(given, "ndim") and not isinstance(given, np.generic)
    require(is_array, "boundary", given, _REMEDY)
    if cells is None:  # an array on the grid, which is checked as a coefficient
        return given
    shaped = given.ndim == 0 or tuple(given.shape[given.ndim - len(cells) :]) == cells
    shaped = shaped and given.ndim <= max(len(cells), 1) + 2 and 0 not in given.shape
    count = " × ".join(map(str, cells or [1]))
    remedy = f"Give a finite value for each of that side's {count} cells."
    require(shaped and bool(np.isfinite(to_numpy(given)).all()), "boundary", given, remedy)
    return given


def _formula(text: str) -> Any:
    try:
        formula = Formula(text)
    except ValueError:
        name = text.strip().lower()
        nearest = get_close_matches(name, NAMED_SIDES, n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        require(not name.replace("-", "").isalpha(), "boundary", text, hint + _REMEDY)
        raise
    if formula.is_constant and formula.count == 1:
        return _value(float(formula((), 0.0)[0]), ())
    return text
