"""The course's exercises. Each has its own reference, and reads only the student's answer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pde_nn.lessons.checks import check, check_function
from pde_nn.solvers import check_name

Verdict = Callable[[Any], None]


def check_exercise(number: str, answer: Any) -> None:
    """Say whether `answer` solves one of the course's exercises, such as "3.1"."""
    EXERCISES[check_name("exercise", number, EXERCISES)](answer)


def _number(expected: Any, hint: str) -> Verdict:
    return lambda answer: check(answer, expected, hint=hint)


def _function(reference: Callable[..., Any], hint: str, *cases: Any) -> Verdict:
    """A case is a tuple of arguments, or the only one."""
    arguments = [case if isinstance(case, tuple) else (case,) for case in cases]
    return lambda answer: check_function(answer, reference, arguments, hint=hint)


def _unwound(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    turned = (x + 1j * y) * np.exp(4j * np.exp(-2 * (x**2 + y**2)))
    return np.tanh(8 * turned.real)


def _midpoint_layer(answer: Any) -> None:
    import torch

    from pde_nn.integration import integrate

    def swirl(t: Any, h: torch.Tensor) -> torch.Tensor:
        return (1 + 3 * t) * h.flip(1).sin() + t

    def one_step(velocity: Any, t: float, h: torch.Tensor, dt: float) -> torch.Tensor:
        return integrate(velocity, None, h, span=(t, t + dt), steps=1, method="midpoint")

    h = torch.linspace(-2, 2, 40).reshape(2, 20).T
    _function(one_step, "Time moves too.", (swirl, 0.25, h, 0.5), (swirl, 0.0, h, 0.8))(answer)


def _finish(answer: Any) -> None:
    """On a line with unit noise, where the known values step from 0 to 1."""
    from scipy.special import ndtr, ndtri

    def rest(states: Any) -> np.ndarray:
        return ndtr(np.ravel(states) / 0.5**0.5)

    kicks = 0.5**0.5 * ndtri((np.arange(1000) + 0.5) / 1000)
    cases = (rest, 0.8 + kicks), (rest, kicks - 0.5)
    hint = "Average after u, not before it."
    _function(lambda _, halfway: ndtr(np.median(halfway)), hint, *cases)(answer)


_LINE = np.linspace(-1, 1, 100)
_ACCURACIES = np.linspace(30, 90, 15), np.linspace(5, 92, 15)
EXERCISES: dict[str, Verdict] = {
    "1.1": _number((-0.3, 0.55), "Where must a particle start, to end on the bump?"),
    "1.2": _function(lambda c: 1 - 2 * c, "For a zigzag, u[j + 1] is −u[j].", 0.2, 0.75, 1.3),
    "1.3": _function(
        _unwound, "Turn (x, y) by its spin, then score it.", (_LINE, 0.2 + 0.4 * _LINE)
    ),
    "2.1": _midpoint_layer,
    "2.2": _number(np.exp(-2), "Solve dh/dt = −2h."),
    "3.1": _function(
        lambda sigma: np.exp(-10 * (np.pi * sigma) ** 2), "The two axes' k² add up.", 0.05, 0.1, 0.2
    ),
    "3.2": _function(
        lambda sigma: 1 / (sigma * np.sqrt(2 * np.pi)), "2o − 1 lies in [−1, 1].", 0.1, 0.25
    ),
    "3.3": _number(1250, "Δx is 1 / cells, and σ is squared."),
    "4.1": _function(
        lambda scores: scores.std(ddof=1) / len(scores) ** 0.5,
        "The variance of a sum of N independent scores is N times that of one.",
        *(np.sin(np.arange(count)) for count in (200, 1000)),
    ),
    "4.2": _number(1.5, "E[z²] = mean² + variance, on each axis."),
    "5.1": _function(
        lambda width: np.sqrt(2 * np.log(10)) * width / np.pi, "Here k is π / width.", 0.25, 1.5
    ),
    "5.2": _number(93.32, "The best border is y = 0. In percent, how many stay on their own side?"),
    "6.1": _number(0.18**0.5, "It is not the mean distance."),
    "6.2": _function(np.square, "At which g is the loss smallest?", 0.3, 0.8, 2.5),
    "7.1": _finish,
    "7.2": _number(0.9 / (1 + np.exp(-1)), "u is the mean of o, a probability."),
    "8.1": _number(1.5, "One image has the variance p(1 − p). Answer in percentage points."),
    "8.2": _function(
        lambda ours, baseline: 100 * np.mean((100 - ours) / (100 - baseline)),
        "Divide the errors first, then average. Answer in percent.",
        *(_ACCURACIES, _ACCURACIES[::-1]),
    ),
    "9.1": _function(
        lambda k, sigma: sigma**2 / (2 * k),
        "Find V, and compare exp(−2V/σ²) with a Gaussian.",
        *((1.0, 0.6), (3.0, 0.8), (0.7, 0.3)),
    ),
    "9.2": _number(0.8, "With F = 0, σ²p is constant."),
    "10.1": _function(
        lambda g, error, dt: np.sqrt(g**2 + 2 * error**2 / dt),
        "Variances add, and a step has two ends.",
        *((0.8, 0.1, 0.02), (0.5, 0.3, 0.5), (2.0, 0.05, 0.001)),
    ),
    "10.2": _number(256, "The number of rows does not enter."),
    "11.1": _function(
        lambda x, t: x / np.expm1(-2 * t),
        "The density is a Gaussian. What is its variance at t?",
        *((0.5, 0.1), (-1.0, 0.7), (2.0, 3.0)),
    ),
    "11.2": _number(0.6, "Paths on a line never cross, so each keeps its share of the mass."),
}
