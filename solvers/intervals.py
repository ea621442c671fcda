"""Interval arithmetic: bounds on a formula or a NumPy function over whole boxes.

No set of samples can rule out a spike between them. Bounds can, though they may be too wide.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np


class Interval(np.lib.mixins.NDArrayOperatorsMixin):
    """Arrays of lower and upper bounds. Truth is 1, and NaN means undefined in the whole box.

    Anything that it has no rule for raises a TypeError.
    """

    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = np.asarray(low, np.float64), np.asarray(high, np.float64)

    @classmethod
    def of(cls, value: Any) -> "Interval":
        return value if isinstance(value, cls) else cls(value, value)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.low.shape, self.high.shape)

    def astype(self, kind: Any) -> "Interval":
        return np.trunc(self) if np.issubdtype(kind, np.integer) else self  # type: ignore[return-value]

    def clip(self, low: Any = None, high: Any = None) -> "Interval":
        above: Any = self if low is None else np.maximum(self, low)
        return above if high is None else np.minimum(above, high)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"} or ufunc.__name__ not in _RULES:
            return NotImplemented
        return _RULES[ufunc.__name__](*map(Interval.of, inputs))

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        rule = _FUNCTIONS.get(function.__name__)
        return rule(*arguments, **options) if rule else NotImplemented

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("An interval is not a number.")

    __bool__ = __array__


def _rising(function: Any, least: float = -np.inf, most: float = np.inf) -> Callable[..., Interval]:
    """The rule of a function that never falls in any argument, and is defined in that range."""

    def rule(*given: Interval) -> Interval:
        lows = [each.low if least == -np.inf else each.low.clip(least) for each in given]
        highs = [each.high if most == np.inf else each.high.clip(None, most) for each in given]
        return Interval(function(*lows), function(*highs))

    return rule


def _hull(*values: np.ndarray) -> Interval:
    return Interval(reduce(np.fmin, values), reduce(np.fmax, values))


def _absolute(a: Interval) -> Interval:
    return Interval(np.maximum(a.low, -a.high).clip(0), np.maximum(-a.low, a.high))


def _square(a: Interval) -> Interval:
    return _rising(np.square)(_absolute(a))


def _multiply(a: Interval, b: Interval) -> Interval:
    if a is b:
        return _square(a)
    ends = [[each.low] if each.low is each.high else [each.low, each.high] for each in (a, b)]
    return _hull(*(first * second for first in ends[0] for second in ends[1]))


def _reciprocal(a: Interval) -> Interval:
    if a.low is a.high:
        return Interval.of(1 / a.low)
    low = np.where((a.low < 0) & (a.high >= 0), -np.inf, 1 / a.high)
    return Interval(low, np.where((a.low <= 0) & (a.high > 0), np.inf, 1 / a.low))


def _power(a: Interval, b: Interval) -> Any:
    if b.shape or b.low != b.high or b.low % 1:
        return np.exp(b * np.log(a))
    if b.low < 0:
        return _reciprocal(_power(a, Interval.of(-b.low)))
    return _rising(lambda ends: whole_power(ends, b.low))(a if b.low % 2 else _absolute(a))


def whole_power(base: Any, exponent: Any) -> Any:
    """As `np.power`, which takes fifty times as long for a cube as multiplying does."""
    if isinstance(exponent, Interval) or np.ndim(exponent) or exponent not in (2, 3, 4):
        return np.power(base, exponent)
    return (
        reduce(np.multiply, [base] * int(exponent)) if type(base) is np.ndarray else base**exponent
    )


def _wave(function: Any, crest: float, a: Interval) -> Interval:
    def holds(angle: float) -> np.ndarray:
        return np.ceil((a.low - angle) / (2 * np.pi)) <= (a.high - angle) / (2 * np.pi)

    ends = _hull(function(a.low), function(a.high))
    return Interval(
        np.where(holds(crest + np.pi), -1, ends.low), np.where(holds(crest), 1, ends.high)
    )


def _tangent(a: Interval) -> Interval:
    pole = np.floor(a.low / np.pi + 0.5) != np.floor(a.high / np.pi + 0.5)
    return Interval(np.where(pole, -np.inf, np.tan(a.low)), np.where(pole, np.inf, np.tan(a.high)))


def _angle(y: Interval, x: Interval) -> Interval:
    corners = _hull(*(np.arctan2(b, a) for a in (x.low, x.high) for b in (y.low, y.high)))
    cut = (x.low < 0) & (y.low < 0) & (y.high >= 0)
    return Interval(np.where(cut, -np.pi, corners.low), np.where(cut, np.pi, corners.high))


def _remainder(a: Interval, b: Interval) -> Interval:
    turns = np.floor(a / b)
    within, same = a - turns * b, turns.low == turns.high
    low, high = np.minimum(b.low, 0), np.maximum(b.high, 0)
    return Interval(np.where(same, within.low, low), np.where(same, within.high, high))


def _ordered(test: Any, a: Interval, b: Interval) -> Interval:
    """For < and ≤: whether it holds everywhere, and whether anywhere."""
    return Interval(test(a.high, b.low), test(a.low, b.high))


def _truth(a: Interval) -> Interval:
    return Interval((a.low > 0) | (a.high < 0), (a.low != 0) | (a.high != 0))


def _where(condition: Any, first: Any, second: Any) -> Interval:
    truth, a, b = _truth(Interval.of(condition)), Interval.of(first), Interval.of(second)
    surely, perhaps = truth.low > 0, truth.high > 0
    low = np.where(surely, a.low, np.where(perhaps, np.fmin(a.low, b.low), b.low))
    return Interval(
        low, np.where(surely, a.high, np.where(perhaps, np.fmax(a.high, b.high), b.high))
    )


_RISING = "add minimum maximum exp exp2 expm1 sinh tanh arctan arcsinh cbrt sign floor ceil trunc"
_RULES: dict[str, Callable[..., Any]] = {
    **{name: _rising(getattr(np, name)) for name in _RISING.split()},
    **{name: _rising(getattr(np, name), 0) for name in ("sqrt", "log", "log2", "log10")},
    "log1p": _rising(np.log1p, -1),
    "arcsin": _rising(np.arcsin, -1, 1),
    "arccos": lambda a: np.pi / 2 - np.arcsin(a),
    "positive": lambda a: a,
    "negative": lambda a: Interval(-a.high, -a.low),
    "subtract": lambda a, b: Interval(a.low - b.high, a.high - b.low),
    "multiply": _multiply,
    "divide": lambda a, b: a * _reciprocal(b),
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": _remainder,
    "power": _power,
    "square": _square,
    "absolute": _absolute,
    "hypot": lambda a, b: np.sqrt(_square(a) + _square(b)),
    "cosh": lambda a: _rising(np.cosh)(_absolute(a)),
    "sin": partial(_wave, np.sin, np.pi / 2),
    "cos": partial(_wave, np.cos, 0.0),
    "tan": _tangent,
    "arctan2": _angle,
    "heaviside": lambda a, b: _where(a > 0, 1, _where(a < 0, 0, b)),
    "less": partial(_ordered, np.less),
    "less_equal": partial(_ordered, np.less_equal),
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "isnan": lambda a: Interval.of(0),
    **dict.fromkeys(("logical_and", "bitwise_and"), lambda a, b: _truth(a) * _truth(b)),
    **dict.fromkeys(("logical_or", "bitwise_or"), lambda a, b: np.maximum(_truth(a), _truth(b))),
    **dict.fromkeys(("logical_not", "invert"), lambda a: 1 - _truth(a)),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "clip": Interval.clip,
    "stack": list,
    "zeros_like": lambda _: 0.0,
    "ones_like": lambda _: 1.0,
    "full_like": lambda _, value: value,
}
