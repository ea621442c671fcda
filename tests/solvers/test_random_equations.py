"""A few of the equations that benchmarks/random_equations.py draws by the thousand."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.solvers import random_equations
from tests.solvers.random_equations import Case, draw, judge


@pytest.mark.parametrize("seed", [2, 8, 12, 20, 30, 38, 39])
def test_the_default_solve_is_right_or_warns(seed):
    verdict = judge(case := draw(seed))
    assert verdict.outcome != "wrong", f"{case}\n{verdict.why}"


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (lambda cells: 0.0, "right"),
        (lambda cells: 0.5 / cells, "right"),
        (lambda cells: 0.5 / 32, "wrong"),  # as small, but it does not fall
        (lambda cells: 2 / cells, "wrong"),  # it falls, but cells do not explain it
        (lambda cells: np.nan, "wrong"),
    ],
)
def test_the_judge_allows_only_a_small_error_that_falls(monkeypatch, error, outcome):
    def solve(equation, grid):
        return SimpleNamespace(u=grid.mesh()[0] / 4 + error(grid.shape[0]), scheme="made up")

    monkeypatch.setattr(random_equations, "solve", solve)
    case = Case({"terminal": "x / 4"}, ((-1, 1), (-1, 1), (32, 32), "open"), ((9, 20),))
    assert judge(case).outcome == outcome
