"""The verdict on an exercise. A check never raises, so that a lesson runs to its end unanswered."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pde_nn.solvers import to_numpy

UNANSWERED = "Not answered yet: replace the ... above, and run both cells again."


def check(answer: Any, expected: Any, *, hint: str) -> None:
    """Say whether `answer` is right to two significant digits, as one read off a screen is."""
    if answer is ...:
        print(UNANSWERED)
        return
    wanted = _numbers(expected)
    second_digit = 10 ** (np.floor(np.log10(np.abs(wanted).clip(1e-12))) - 1)
    # The hundredth keeps a tie, such as 0.125, from hanging on the last bit.
    fault = _fault(answer, wanted, within=0.51 * second_digit)
    print("Correct." if fault is None else f"Not yet: the answer {fault}. Hint: {hint}")


def check_function(
    function: Callable[..., Any],
    measure: Callable[..., Any],
    cases: Iterable[tuple[Any, ...]],
    *,
    hint: str,
) -> None:
    """Say whether `function(*case)` is within 1% of `measure(*case)` in every case.

    For an array, that is 1% of its largest value. Several cases keep a wrong formula from passing
    by chance.
    """
    if not callable(function):
        print(f"Not yet: the answer is {_shown(function)}, and should be a function. Keep the def.")
        return
    for case in cases:
        call = _call(function, case)
        try:
            answer = function(*copy.deepcopy(case))  # it may change its arguments in place
        except Exception as error:
            print(f"Not yet: {call} raised {type(error).__name__}: {error}")
            return
        if answer is ...:
            print(UNANSWERED)
            return
        if answer is None:
            print(f"Not yet: {call} gave nothing back. Is its `return` missing?")
            return
        wanted = _numbers(measure(*case))
        if fault := _fault(answer, wanted, within=max(0.01 * np.abs(wanted).max(), 1e-9)):
            print(f"Not yet: the result of {call} {fault}. Hint: {hint}")
            return
    print("Correct.")


def _fault(answer: Any, wanted: np.ndarray, within: Any) -> str | None:
    try:
        given = _numbers(answer)
    except (TypeError, ValueError, RuntimeError):
        return f"is {_shown(answer)}, and should be {_kind(wanted)}"
    if given.shape != wanted.shape:
        return f"is {_kind(given)}, and should be {_kind(wanted)}"
    if np.all(np.abs(given - wanted) <= within):
        return None
    return f"is {given:.4g}, which is not right" if given.ndim == 0 else "has a wrong value"


def _numbers(value: Any) -> np.ndarray:
    if value is None:  # NumPy would make it NaN
        raise TypeError("None is no number")
    return to_numpy(value).squeeze()


def _kind(values: np.ndarray) -> str:
    if values.ndim > 1:
        return f"an array of shape {values.shape}"
    return f"{len(values)} numbers" if values.ndim else "one number"


def _shown(value: Any) -> str:
    return "a function" if callable(value) else f"{value!r:.40}"


def _call(function: Callable[..., Any], case: tuple[Any, ...]) -> str:
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        return "your function"
    arguments = (f"{each:g}" if isinstance(each, int | float) else "…" for each in case)
    return f"{name}({', '.join(arguments)})"
