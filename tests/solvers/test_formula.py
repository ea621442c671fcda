import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pde_nn.solvers import Formula

X, Y, T = 0.7, -1.3, 0.25


def value(text):
    (result,) = Formula(text)([np.array(X), np.array(Y)], T)
    return float(result)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -(X**2)),
        ("2^3^2", 512),
        ("2*x^2 + 1", 2 * X**2 + 1),
        ("2^-1", 0.5),
        (" 1e-3 *\n t", 1e-3 * T),
        ("−π × x²", -math.pi * X**2),
        ("0 < x < 1", 1),
        ("-(x > 0) - (y < 0)", -2),
        ("x > 0 and not y > 0", 1),
        ("where(y > 0, 1, max(x, t))", X),
        ("atan2(y, x) + log10(100)", math.atan2(Y, X) + 2),
        ("9^9^9^9", math.inf),
        ("9" * 400, math.inf),
    ],
)
def test_a_formula_means_what_it_does_on_paper(text, expected):
    assert value(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("w + 1", "'w' is not known.*sin"),
        ("__import__(x)", "not known"),
        ("open('f')", "not allowed"),
        ("x.real", "not allowed"),
        ("x[0]", "not allowed"),
        ("lambda: 1", "not allowed"),
        ("x > 0 & y > 0", "'&' is not allowed"),
        ("x # y", "'#' is not allowed"),
        ("2x", r"2\*x"),
        ("1j", "lacks an operator"),
        ("sin(x, y)", "takes 1"),
        ("sin(x=1)", "not allowed"),
        ("sin(*x)", "not allowed"),
        ("True", "not allowed"),
        ("", "whole expression"),
        ("(x", "brackets"),
        ("x+" * 1500 + "x", "limit of 2,000"),
        ("-" * 500 + "x", "limit of 100"),
        ("(" * 500 + "x" + ")" * 500, "whole expression"),
    ],
)
def test_anything_else_is_refused_with_the_reason(text, message):
    with pytest.raises(ValueError, match=message):
        Formula(text)


def test_a_comparison_does_not_hide_a_nan():
    assert math.isnan(value("sqrt(y) > 0"))


def _grow(children):
    """Pairs of a formula and its value, worked out without the parser."""
    return st.one_of(
        st.builds(lambda a, b: (f"({a[0]} + {b[0]})", a[1] + b[1]), children, children),
        st.builds(lambda a, b: (f"{a[0]}*{b[0]}", a[1] * b[1]), children, children),
        st.builds(lambda a, b: (f"min({a[0]},{b[0]})", min(a[1], b[1])), children, children),
        st.builds(lambda a: (f"-({a[0]})^2", -(a[1] ** 2)), children),
        st.builds(lambda a: (f"tanh({a[0]})", math.tanh(a[1])), children),
    )


LEAVES = st.sampled_from([("x", X), ("y", Y), ("t", T), ("pi", math.pi), ("2", 2), (".5", 0.5)])
TOKENS = "x y t e 1 2.5 1e9 0x1 ( ) , + - * / ^ % < >= == = . _ if else for in is not and or sin"
WORDS = [*TOKENS.split(), "where", "None", "await", "yield", "__class__", "eval", " ", "..."]


@given(st.recursive(LEAVES, _grow, max_leaves=8))
def test_random_formulas_have_the_right_value(case):
    assert value(case[0]) == pytest.approx(case[1], rel=1e-9, abs=1e-9)


@settings(max_examples=600)
@given(st.text(max_size=30) | st.lists(st.sampled_from(WORDS), max_size=8).map("".join))
def test_any_text_gives_real_numbers_or_a_plain_refusal(text):
    formula = None
    with suppress(ValueError):
        formula = Formula(text)
    for result in formula(np.eye(3), T) if formula else ():
        assert result.dtype == np.float64
        assert result.shape in ((), (3,))
