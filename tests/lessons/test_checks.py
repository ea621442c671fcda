"""A check accepts what a student can read off the screen, and says what is wrong with the rest."""

import numpy as np
import pytest
import torch

from pde_nn.lessons import check, check_function
from pde_nn.lessons.checks import UNANSWERED


@pytest.mark.parametrize("expected", [0.4243, 84.13, 0.1353, -0.125, 1250, 0.996, 1.0, 9.96e-7])
@pytest.mark.parametrize("digits", [2, 3, 17])
def test_a_number_is_right_at_two_significant_digits_or_more(expected, digits, capsys):
    check(float(f"{expected:.{digits}g}"), expected, hint="h")
    check(1.06 * expected, expected, hint="h")
    right, wrong = capsys.readouterr().out.splitlines()
    assert right == "Correct."
    assert wrong.startswith("Not yet")


@pytest.mark.parametrize(
    ("answer", "expected", "fault"),
    [
        (0.4, 0.4243, "is 0.4, which is not right"),
        (np.nan, 1, "is nan, which is not right"),
        (0.84, 84.13, "is 0.84, which is not right"),
        ([1, 2.2], [1, 2], "has a wrong value"),
        (1.5, [1, 2], "is one number, and should be 2 numbers"),
        ((0, 42), 0.42, "is 2 numbers, and should be one number"),
        ("two", 2, "is 'two', and should be one number"),
        (None, 2, "is None, and should be one number"),
        (np.sqrt, 2, "is a function, and should be one number"),
    ],
)
def test_a_wrong_answer_is_told_its_fault(answer, expected, fault, capsys):
    check(answer, expected, hint="h")
    assert capsys.readouterr().out == f"Not yet: the answer {fault}. Hint: h\n"


def test_a_tensor_with_a_gradient_is_an_answer(capsys):
    check(torch.tensor([2.0], requires_grad=True), torch.tensor(2.0), hint="h")
    assert capsys.readouterr().out == "Correct.\n"


def right_at_one_point(d):
    return 0.3 * d


def forgetful(d):
    d**2


def broken(d):
    return d / 0


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        (lambda d: d * d, "Correct."),
        (lambda d: ..., UNANSWERED),
        (
            right_at_one_point,
            "Not yet: the result of right_at_one_point(2) is 0.6, which is not right. Hint: h",
        ),
        (forgetful, "Not yet: forgetful(0.3) gave nothing back. Is its `return` missing?"),
        (broken, "Not yet: broken(0.3) raised ZeroDivisionError: float division by zero"),
        (0.09, "Not yet: the answer is 0.09, and should be a function. Keep the def."),
    ],
)
def test_a_function_must_be_right_in_every_case(function, verdict, capsys):
    check_function(function, np.square, [(0.3,), (2,)], hint="h")
    assert capsys.readouterr().out == verdict + "\n"


def test_a_function_that_works_in_place_spoils_no_case(capsys):
    values = np.arange(3.0)
    check_function(lambda x: np.square(x, out=x), np.square, [(values,)], hint="h")
    assert capsys.readouterr().out == "Correct.\n"
    assert values.tolist() == [0, 1, 2]
