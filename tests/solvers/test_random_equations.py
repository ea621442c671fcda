"""A few of the equations that benchmarks/random_equations.py draws by the thousand.

The rest hold the judge itself: it must be able to fail, and its references must be right.
"""

import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtr

from tests.solvers.judge.cases import FAMILIES, draw, make_case
from tests.solvers.judge.chain import by_chain
from tests.solvers.judge.flows import along_flow, moments
from tests.solvers.judge.manufactured import source_for
from tests.solvers.judge.problems import Problem, Reference, at_centres, evaluate, lattice
from tests.solvers.judge.units import Units
from tests.solvers.judge.verdicts import judge

SEEDS = (10, 12, 13, 14, 15, 17, 24, 25, 26, 27, 28, 58, 59)
OPEN, WALLS = ("open", "open"), ("reflecting", "reflecting")
X = (np.arange(40) + 0.5) / 20 - 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_default_solve_keeps_its_promise(seed):
    verdict = judge(case := draw(seed))
    assert verdict.outcome in ("right", "near"), f"{case.code}{verdict}"


def test_those_seeds_hold_every_family():
    assert {FAMILIES[seed % len(FAMILIES)] for seed in SEEDS} == set(FAMILIES)


def case_of(answer, form="terminal", sides=OPEN):
    """On a line of 40 cells, each 0.05 wide."""
    fine = answer(*lattice((40,)))
    reference = Reference(at_centres(fine), np.zeros(40), fine)
    return make_case(Problem(form, (40,), [sides], ["0"], ["0"]), reference, Units((1,), (0,)))


def outcome_of(case, u, warning=None):
    def solver(_):
        if warning:
            warnings.warn(warning, stacklevel=1)
        return SimpleNamespace(u=u, mass=u.sum() / 20, error=0.0, scheme="made up")

    return judge(case, solver).outcome


@pytest.mark.parametrize(
    ("share", "outcome"), [(0.009, "right"), (0.015, "near"), (-0.03, "wrong"), (np.nan, "wrong")]
)
def test_one_cell_decides(share, outcome):
    case = case_of(lambda x: 100 + np.sin(3 * x))
    for cell in range(40):
        u = case.u.copy()
        u[cell] += share * np.ptp(u)
        assert outcome_of(case, u) == outcome


def test_a_warning_or_a_crash_is_no_pass():
    case = case_of(np.sin)
    assert outcome_of(case, case.u, "The budget ran out.") == "warned"
    assert judge(case, lambda _: 1 / 0).outcome == "crashed"


def test_a_smeared_front_is_forgiven_only_beside_it_and_up_to_its_height():
    case = case_of(lambda x: 1.0 * (x > 0.01))
    assert np.flatnonzero(case.forgiven).tolist() == [19, 20, 21]
    assert outcome_of(case, ndtr((X - 0.01) / 0.025)) == "right"
    assert outcome_of(case, ndtr((X - 0.01) / 0.075)) == "wrong"
    assert outcome_of(case, case.u + 1.1 * (np.arange(40) == 20)) == "wrong"


@pytest.mark.parametrize(
    ("answer", "thin"),
    [
        (lambda x: ndtr(x / 0.05 / 0.4), True),
        (lambda x: ndtr(x / 0.05 / 0.5), False),
        (lambda x: x + np.exp(-((x / 0.005) ** 2)), True),
        (lambda x: np.exp((x - 1) / 0.05 / 0.8), True),
        (lambda x: np.exp((x - 1) / 0.05 / 1.2), False),
        (lambda x: np.cos(8 * (x - 0.925)), False),
    ],
)
def test_which_fronts_are_thin(answer, thin):
    assert case_of(answer, sides=WALLS).forgiven.any() == thin


def test_a_thin_density_must_keep_its_mass():
    case = case_of(lambda x: np.exp(-(((x - 0.025) / 0.01) ** 2)), "density")
    spread = (np.arange(40) == 20) * 0.01 * np.pi**0.5 / 0.05
    assert outcome_of(case, spread) == "right"
    assert outcome_of(case, case.u) == "wrong"


@pytest.mark.parametrize(
    ("form", "slope", "weight"), [("terminal", -1, 1), ("initial", 1, 1), ("density", 1, np.e)]
)
def test_the_references_agree_on_an_ornstein_uhlenbeck_process(form, slope, weight):
    problem = Problem(form, (40,), [OPEN], ["-X"], ["0.4"], "exp(-X**2/0.2)")
    variance = 0.08 * slope * np.expm1(2 * slope)

    def exact(variance):
        return (
            weight
            * np.exp(-((X * np.exp(slope)) ** 2) / (0.2 + 2 * variance))
            / (1 + 10 * variance) ** 0.5
        )

    found = np.hstack([np.ravel(each) for each in moments(replace(problem, sigma=[["0.4"]]), 48)])
    assert found == pytest.approx([np.exp(slope), 0, variance, weight], abs=1e-6)
    assert by_chain(problem).u == pytest.approx(exact(variance), abs=1e-5)
    assert at_centres(along_flow(problem, 40, 24)) == pytest.approx(exact(0), abs=1e-5)


def test_the_chain_feels_what_is_far_thinner_than_a_cell():
    """With no flux, Dp ∝ exp ∫F/D."""
    velocity, sigma = "-200*(abs(X-0.3)<0.002)", "1-0.8*(abs(X+0.5)<0.003)"
    found = by_chain(Problem("density", (40,), [WALLS], [velocity], [sigma], "1", steady=True))
    level = 2 / (1.3 + 0.006 * 24 + 0.7 * np.exp(-1.6))
    assert found.u == pytest.approx(level * np.exp(-1.6 * (X > 0.3)), abs=0.003)


def test_the_chain_feels_a_brief_pulse():
    pulse = "100*(S>0.5)*(S<0.50001)"
    problem = Problem("initial", (40,), [WALLS], ["0"], [pulse], "cos(pi*X)")
    found = by_chain(replace(problem, breaks=(0, 0.5, 0.50001, 1)))
    assert found.u == pytest.approx(np.exp(-0.05 * np.pi**2) * np.cos(np.pi * X), abs=1e-5)


@pytest.mark.parametrize("form", ["terminal", "initial", "density"])
def test_the_chain_finds_a_manufactured_answer(form):
    answer = "2+sin(pi*X)*cos(2*Y)"
    sides = [("periodic", "periodic"), (answer, answer)]
    problem = Problem(form, (12, 10), sides, ["1", "Y"], ["0.6+0.2*sin(pi*X)", "0.7"], steady=True)
    found = by_chain(replace(problem, source=source_for(problem, answer)))
    error = abs(found.u - evaluate(answer, problem.centres()))
    assert error.max() < min(found.doubt.max(), 1e-3)


def test_the_chain_reflects_at_an_obstacle():
    problem = Problem("density", (12, 12), [WALLS] * 2, ["0.5", "0"], ["1", "1"], "1", steady=True)
    problem.obstacles = "hypot(X,Y)<0.4"
    found, free = by_chain(problem), ~problem.blocked()
    ratio = (found.u / evaluate("exp(X)", problem.centres()))[free]
    assert ratio == pytest.approx(ratio.mean(), rel=1e-4)
    assert found.mass == pytest.approx(4 * free.mean())
