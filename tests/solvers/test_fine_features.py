"""Jumps, spikes and pulses that samples at the cells' centres would miss."""

import numpy as np
import pytest

from pde_nn import Grid, solve
from pde_nn import TransportEquation as Equation

UNIT_SQUARE = Grid((0, 1), (0, 1), 64, "reflecting")


@pytest.mark.parametrize(("place", "expected"), [(-0.03, -0.44), (0.03, 0.04)])
def test_a_jump_in_the_flow_counts_from_where_it_is(place, expected):
    equation = Equation(f"1 + 3*(x > {place})", 0.1, terminal="cos(pi*x)", end_time=0.3)
    solution = solve(equation, Grid((-1, 1), 32, "reflecting"))
    assert solution.u[13] == pytest.approx(expected, abs=0.02)


def test_a_square_root_process_keeps_its_mean():
    equation = Equation("1.5*(.04 - x)", ".8*sqrt(x)", terminal="x")
    solution = solve(equation, Grid((0, 2), 128, "reflecting"))
    assert solution([0.04]) == pytest.approx(0.04, abs=0.002)


def test_a_tiny_source_adds_its_mass():
    equation = Equation(sigma=0.3, density=0, source="hypot(x - .4137, y - .6271) < .001")
    assert solve(equation, UNIT_SQUARE).mass == pytest.approx(np.pi * 1e-6, rel=0.01)


def test_a_minute_in_a_day_adds_its_mass():
    equation = Equation(density=0, source="(7200 < t < 7260) / 60", end_time=86400)
    assert solve(equation, Grid((0, 1), 32, "periodic")).mass == pytest.approx(1, rel=1e-6)


def test_a_slit_in_a_side_lets_in_its_mass():
    sides = {"left": "250*(abs(y - .4137) < .002)", "right": "outflow"}
    grid = Grid((0, 1), (0, 1), 64, sides | {"bottom": "reflecting", "top": "reflecting"})
    solution = solve(Equation((1, 0), 0.02, density=0, end_time=0.5), grid, rtol=0.1)
    assert solution.mass == pytest.approx(0.5, rel=0.01)


def test_one_frame_in_many_adds_its_mass():
    frames = np.zeros((1501, 64))
    frames[700] = 1500
    solution = solve(Equation(1, 0.1, density=0, source=frames), Grid((0, 1), 64, "periodic"))
    assert solution.mass == pytest.approx(1, rel=1e-6)
