"""Formulas in x, y, z and t. The text is parsed against a list of names and never run as Python."""

import ast
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from .arguments import shortened
from .arrays import Coordinates
from .intervals import Interval, whole_power

MAX_LENGTH = 2000
MAX_DEPTH = 100

AXES = "xyz"
_VARIABLES = (*AXES, "t")
_CONSTANTS = {"pi": math.pi, "e": math.e}
_OF_ONE = "sin cos tan arcsin arccos arctan sinh cosh tanh exp log log10 sqrt abs sign floor ceil"
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in _OF_ONE.split()},
    **{f"a{name}": (getattr(np, f"arc{name}"), 1) for name in ("sin", "cos", "tan")},
    "arctan2": (np.arctan2, 2),
    "atan2": (np.arctan2, 2),
    "hypot": (lambda a, b: np.sqrt(a * a + b * b), 2),  # NumPy's takes ten times as long
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "where": (np.where, 3),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: whole_power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.And: lambda *terms: reduce(np.logical_and, terms),
    ast.Or: lambda *terms: reduce(np.logical_or, terms),
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_SPELLINGS = str.maketrans({"^": "**", "²": "**2", "−": "-", "×": "*", "·": "*", "π": "pi"})
_GRAMMAR = "Use numbers, x, y, z, t, + - * / ^ %, < <= > >=, and, or, not, and calls like sin(x)."

Term = Callable[[dict[str, Any]], Any]  # takes the variables' values


def _floats(value: Any) -> Any:
    return value if isinstance(value, Interval) else np.asarray(value, np.float64)


class Formula:
    """One expression, or several with commas between them. A comparison gives 0 or 1."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.variables: set[str] = set()
        self._uses: Counter[str] = Counter()
        if len(text) > MAX_LENGTH:
            raise ValueError(
                f"A formula of {len(text):,} characters is past the limit of {MAX_LENGTH:,}. "
                "Shorten it, or give a function."
            )
        plain = " ".join(text.translate(_SPELLINGS).split())
        if stray := re.search(r"[^A-Za-z0-9_ .,()+\-*/%<>=]", plain):
            self._refuse(f"{stray.group()!r} is not allowed. {_GRAMMAR}")
        if joined := re.search(r"(?<![\w.])(?>[\d.]+(?:[eE][+-]?\d+)?)[A-Za-z_(]", plain):
            self._refuse(f"{joined.group()!r} lacks an operator. Write a product as 2*x.")
        try:
            with warnings.catch_warnings(action="error", category=SyntaxWarning):
                tree = ast.parse(plain, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            self._refuse(f"it is not a whole expression. Check its brackets. {_GRAMMAR}")
        nodes = tree.elts if isinstance(tree, ast.Tuple) and tree.elts else [tree]
        rows = [node.elts for node in nodes if isinstance(node, ast.Tuple)]
        if [len(row) for row in rows] == [len(nodes)] * len(nodes):  # a matrix
            nodes = [entry for row in rows for entry in row]
        self.terms = [self._term(node, 0) for node in nodes]
        self.count, self.is_constant = len(nodes), not self.variables

    def __call__(self, point: Coordinates, t: Any) -> list[Any]:
        """Takes arrays or intervals, one for each axis, that broadcast together."""
        variables = dict(zip(AXES, point, strict=False), t=t)
        with np.errstate(all="ignore"):
            return [_floats(term(variables)) for term in self.terms]

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.text,)

    def _term(self, node: ast.expr, depth: int) -> Term:
        """A part that the formula repeats is computed once."""
        term, text = self._parsed(node, depth), ast.unparse(node)
        self._uses[text] += 1

        def once(variables: dict[str, Any]) -> Any:
            if self._uses[text] == 1:
                return term(variables)
            if text not in variables:
                variables[text] = term(variables)
            return variables[text]

        return once

    def _parsed(self, node: ast.expr, depth: int) -> Term:
        if depth > MAX_DEPTH:
            self._refuse(f"it nests past the limit of {MAX_DEPTH} operations. Give a function.")

        def apply(function: Callable[..., Any], *operands: ast.expr) -> Term:
            terms = [self._term(operand, depth + 1) for operand in operands]
            return lambda variables: function(*(_floats(term(variables)) for term in terms))

        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                value = float(str(number))  # a huge integer becomes inf, where float() would raise
                return lambda _: value
            case ast.Name(id=name) if name in _VARIABLES:
                self.variables.add(name)
                return lambda variables: variables[name]
            case ast.Name(id=name) if name in _CONSTANTS:
                return lambda _: _CONSTANTS[name]
            case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], node.operand)
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], node.left, node.right)
            case ast.BoolOp(op=op):
                return apply(_OPERATORS[type(op)], *node.values)
            case ast.Compare(ops=ops) if all(type(op) in _OPERATORS for op in ops):
                tests = [_OPERATORS[type(op)] for op in ops]
                return apply(partial(_chain, tests), node.left, *node.comparators)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
                function, count = _FUNCTIONS[name]
                if len(node.args) != count:
                    self._refuse(f"{name} takes {count} argument(s), not {len(node.args)}.")
                return apply(function, *node.args)
            case ast.Name(id=name) | ast.Call(func=ast.Name(id=name), keywords=[]):
                self._refuse(
                    f"{name!r} is not known there. The values are x, y, z, t, pi and e; "
                    f"the functions are {', '.join(_FUNCTIONS)}."
                )
        return self._refuse(f"part of it is not allowed. {_GRAMMAR}")

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"Cannot read the formula {shortened(self.text)!r}: {reason}") from None


def _chain(tests: list[Callable[..., Any]], *operands: np.ndarray) -> np.ndarray:
    """`a < b < c`, with each operand computed once. NaN stays NaN, so that it gets reported."""
    holds = (test(*operands[i : i + 2]) for i, test in enumerate(tests))
    undefined = reduce(np.logical_or, map(np.isnan, operands))
    return np.where(undefined, np.nan, reduce(np.logical_and, holds))
