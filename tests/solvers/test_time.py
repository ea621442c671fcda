import tracemalloc

import numpy as np
import pytest
from numpy import exp, pi, sin

from pde_nn import TransportEquation, solve
from tests.solvers.problems import error, square, torus

SHIFTS = {
    "a jump": ("t > 0.3137", 1 - 0.3137),
    "a brief pulse": ("100 * (0.611 < t < 0.616)", 0.5),
    "a wave that vanishes at round times": ("sin(64*pi*t)^2", 0.5),
    "a fast wave": ("5 * cos(300*t)", 5 * sin(300) / 300),
    "rest at both ends": ("8 * sin(pi*t)^2", 4),
}


@pytest.mark.parametrize("case", SHIFTS)
def test_nothing_that_happens_in_time_is_missed(case):
    speed, shift = SHIFTS[case]
    solution = solve(TransportEquation((speed, 0), terminal="sin(x)"), torus((64, 4)))
    assert error(solution, lambda x, y: sin(x + shift)) < 3e-5


def test_a_pulse_widens_an_open_margin():
    equation = TransportEquation((SHIFTS["a brief pulse"][0], 0), terminal="sin(x)")
    assert error(solve(equation, square((96, 4))), lambda x, y: sin(x + 0.5)) < 1e-5


def test_sigma_may_turn_stiff_and_back():
    equation = TransportEquation((1, 0), "3 * (0.4 < t < 0.6)", terminal="sin(x)")
    solution = solve(equation, torus((128, 4)))
    assert solution.steps < 200
    assert error(solution, lambda x, y: exp(-0.9) * sin(x + 1)) < 1e-4


@pytest.mark.parametrize("grid", [torus((48, 4)), square((48, 4))])
def test_time_samples_are_the_only_times_asked_for_and_keep_the_accuracy(grid):
    def velocity(x, y, t):
        times.add(t)
        return np.cos(3 * t), 0

    times = set()
    equation = TransportEquation(velocity, "0.3 * t", terminal="sin(x)", time_samples=33)
    solution = solve(equation, grid)
    np.testing.assert_allclose(sorted(times), np.linspace(0, 1, 33), atol=1e-12)
    assert error(solution, lambda x, y: exp(-0.015) * sin(x + sin(3) / 3)) < 1e-5


def test_memory_grows_with_neither_steps_nor_time_samples():
    def peak(samples, dt):
        equation = TransportEquation("t, 0", terminal="sin(x)", time_samples=samples)
        tracemalloc.start()
        solve(equation, torus(64), "upwind", dt=dt)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(5, 0.05)
    assert peak(100, 0.004) < 1.1 * peak(5, 0.05)


@pytest.mark.parametrize(
    "velocity",
    [lambda x, y, t: (t, 0), lambda t, x, y: (t + 0 * x, 0), lambda x, y, k=1, *, t: (k * t, 0)],
)
def test_the_parameter_named_t_is_the_time_wherever_it_stands(velocity):
    solution = solve(TransportEquation(velocity, terminal="sin(x)"), torus((48, 4)))
    assert error(solution, lambda x, y: sin(x + 0.5)) < 1e-5


def test_a_dt_that_turns_unstable_midway_is_refused():
    equation = TransportEquation(lambda x, y, t: (20 * sin(pi * t), 0), terminal="sin(x)")
    with pytest.raises(ValueError, match=r"dt=0\.02 is unstable"):
        solve(equation, torus((48, 4)), dt=0.02)
