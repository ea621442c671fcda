"""The named schemes on densities, sources, decay, walls, obstacles and a matrix G."""

import numpy as np
import pytest
import torch
from numpy import cos, exp, pi, sin

from pde_nn import Grid, solve, sweep
from pde_nn import TransportEquation as Equation
from tests.solvers.problems import SCHEMES, error, quiet_solve, random_flow, square
from tests.solvers.test_general import CASES, ISLAND, line
from tests.solvers.test_schemes import fitted_order

STABLE = [name for name in SCHEMES if name != "euler-central"]


@pytest.mark.parametrize(
    ("case", "scheme", "order", "most"),
    [
        ("a density relaxes", "upwind", 0.9, 3e-2),
        ("a density relaxes", "euler-central", 1, 2e-3),
        ("a density relaxes", "lax-wendroff", 1.8, 7e-3),
        ("a density relaxes", "weno5", 5, 1e-5),
        ("a density relaxes", "central", 7, 1e-6),
        ("a source and decay, backward", "upwind", 0.9, 4e-2),
        ("a source and decay, backward", "central", 7.5, 1e-10),
        ("a source that changes in time", "weno5", 4.8, 1e-7),
        ("a held inlet", "lax-wendroff", 1.6, 5e-3),
        ("a held inlet of mass", "euler-central", 1.9, 3e-3),
        ("a wave comes in and leaves, with no noise", "weno5", 0.9, 4e-3),
        ("a matrix G between walls", "upwind", 1.9, 4e-3),
        ("a singular G", "weno5", 2.8, 2e-3),
        ("an obstacle's faces are walls", "central", 2, 3e-4),
    ],
)
def test_the_closed_form_is_matched_at_the_right_order(case, scheme, order, most):
    (equation, grid, exact, *_), sizes = CASES[case], (32, 64)
    dt = 1 / 256 if case == "a density relaxes" and order > 2 else None  # so that none is split
    coarse, fine = (solve(equation, grid(cells), scheme, dt=dt) for cells in sizes)
    errors = [error(each, exact) for each in (coarse, fine)]
    assert errors[-1] < most
    assert fitted_order(sizes, errors) > order


@pytest.mark.parametrize("scheme", STABLE)
@pytest.mark.parametrize("seed", range(3))
def test_mass_is_kept_and_stays_off_the_land(seed, scheme):
    sigma = [0, "0.02 + 0.3*(x > 0)", (0, 0.3)][seed]
    grid = Grid((-1, 1), (-1, 1), (22, 20), ("reflecting", "periodic"), ISLAND)
    equation = Equation(random_flow(seed), sigma, density="hypot(x + 0.5, y) < 0.4")
    frames = quiet_solve(equation, grid, scheme, times=3).snapshots
    np.testing.assert_allclose(frames.sum((1, 2)), frames[0].sum(), rtol=1e-13)
    assert not frames[:, grid.blocked].any()
    assert (frames.min() < -1e-9) == (scheme in ("central", "lax-wendroff"))


def test_paths_that_are_caught_in_a_corner_keep_its_value():
    grid = Grid((-1, 1), (-1, 1), (22, 20), "reflecting", ISLAND)
    known = "hypot(x + 0.5, y) < 0.4"
    solution = quiet_solve(Equation(random_flow(3), terminal=known, end_time=3), grid, "weno5")
    assert solution.u[8, 7] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(("form", "cells"), [("terminal", (11, 10)), ("density", (14,))])
def test_the_back_ends_agree_and_gradients_match_finite_differences(form, cells, scheme):
    def answer(velocity, noise, known, source, decay, held):
        sigma = ((noise, 0.1), (0.2, 0.5)) if len(cells) == 2 else noise
        sides = {"left": held, "right": "outflow"}
        sides |= {"bottom": "reflecting", "top": 1} if len(cells) == 2 else {}
        obstacles = np.arange(np.prod(cells)).reshape(cells) == 12
        grid = Grid((0, 4), (0, 4) if len(cells) == 2 else None, cells, sides, obstacles)
        terms = {"source": source, "decay": decay, "end_time": 0.02, form: known}
        return quiet_solve(Equation(velocity, sigma, **terms), grid, scheme, dt=0.01).u

    rng = np.random.default_rng(0)
    shapes = [(len(cells), *cells), cells, cells, cells, cells, cells[1:]]
    arrays = [np.asarray(rng.uniform(0.8, 1, shape)) for shape in shapes]
    tensors = [torch.tensor(each, requires_grad=True) for each in arrays]
    np.testing.assert_allclose(answer(*tensors).detach(), answer(*arrays), atol=1e-12)
    assert torch.autograd.gradcheck(answer, tensors, fast_mode=True)


def test_weno_carries_a_jump_in_float32_as_in_float64():
    equation = Equation("1 + sin(2*pi*x) / 2", density="1e-9 * (x < 0.5)", end_time=0.1)
    plain, single = (
        solve(equation, line(1, "periodic")(32), "weno5", **options).u
        for options in ({}, {"device": "cpu", "dtype": "float32"})
    )
    assert single.dtype == torch.float32
    np.testing.assert_allclose(single, plain, atol=1e-13)


def test_a_sweep_meets_rtol_and_estimates_its_error():
    def exact(x):
        return exp(-2.125) * sin(x - 1)

    equation = Equation(1, initial="sin(x)", decay=2)
    options = {"scheme": "central", "rtol": 1e-9, "estimate_error": True}
    (solution,) = sweep(equation, line(2 * pi, "periodic")(48), [0.5], **options)
    assert error(solution, exact) < 2e-9
    assert error(solution, exact) < solution.error < 1e-7


def test_decay_counts_in_the_limit_of_a_step():
    equation, grid = Equation(initial="cos(pi*x)", decay=30), square(8, "periodic")
    with pytest.raises(ValueError, match=r"dt=0.1 is too long.*limit is 0.0666"):
        solve(equation, grid, "euler-central", dt=0.1)
    with pytest.warns(UserWarning, match="past the"):
        solution = solve(equation, grid, "euler-central", dt=0.1, unstable=True)
    assert error(solution, lambda x, y: 2**10 * cos(pi * x)) < 1e-9
