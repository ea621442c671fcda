import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from pde_nn import Grid, Solution, TransportEquation, solve, steady_state

HERE = Path(__file__).parent


def channel():
    boundary = {"left": "y*(1-y)", "right": "outflow", "bottom": -1e-7, "top": lambda x, y: x / 2}
    return Grid((0, 2), (0, 1), (8, 4), boundary, lambda x, y: (abs(x - 1) < 0.2) & (y < 0.5))


def settled():
    return steady_state(TransportEquation((1, 0), 0.5, initial=0), channel(), rtol=0.1)


def stored(solution, folder):
    solution.save(folder / "u.npz")
    return Solution.load(folder / "u.npz")


def pickled(solution, folder):
    return pickle.loads(pickle.dumps(solution))


@pytest.mark.parametrize("kept", [stored, pickled])
def test_sides_obstacles_and_an_endless_time_are_kept(kept, tmp_path):
    solution = settled()
    again = kept(solution, tmp_path)
    sides = ("y*(1-y)", "outflow"), (-1e-7, solution.grid.x / 2)
    assert again.grid == Grid((0, 2), (0, 1), (8, 4), sides, solution.grid.blocked)
    assert (again.t, again.scheme, again.snapshots.shape) == (np.inf, "steady", (0, 8, 4))
    np.testing.assert_array_equal(again.u, solution.u)
    assert again([[1.1, 0.2]]) == 0


def test_a_stored_file_of_version_2_opens():
    solution = Solution.load(HERE / "solution-v2.npz")
    sides = ("y*(1-y)", "outflow"), (-1e-7, solution.grid.x / 2)
    assert solution.grid == Grid((0, 2), (0, 1), (8, 4), sides, channel().blocked)
    assert (solution.t, solution.scheme, solution.snapshots.shape) == (np.inf, "steady", (0, 8, 4))
    with np.load(HERE / "solution-v2.npz") as plain:
        np.testing.assert_array_equal(solution.u, plain["u"])
    assert solution([[1.1, 0.2]]) == 0


def test_a_stored_file_of_version_3_opens():
    solution = Solution.load(HERE / "solution-v3.npz")
    sides = {"left": "y + z", "back": "reflecting", "front": "reflecting"}
    assert solution.grid == Grid((0, 1), (0, 2), (4, 5, 6), sides, z_range=(0, 3))
    assert (solution.form, solution.times.tolist()) == ("initial", [0.5])
    assert solution([[0.5, 1.0, 2.0]]) == pytest.approx(3)


@pytest.mark.parametrize("kept", [stored, pickled])
def test_a_line_keeps_what_each_field_was_held_at_in_the_end(kept, tmp_path):
    line = Grid((0, 1), shape=8, boundary=(lambda x, t: [x + t, x + 2 * t], 0.5))
    solution = solve(TransportEquation(0, 0.5, initial=[0, 0], end_time=0.25), line, times=2)
    again = kept(solution, tmp_path)
    np.testing.assert_array_equal(again.snapshots, solution.snapshots)
    np.testing.assert_array_equal(again([0.3]), solution([0.3]))
    rest = steady_state(TransportEquation(0, 1, initial=[0, 0]), again.grid)
    np.testing.assert_allclose(rest.u, [0.25 + line.x / 4, 0.5 + 0 * line.x], atol=1e-9)


def test_tensors_on_a_side_are_stored_as_values(tmp_path):
    level = torch.tensor(2.0, requires_grad=True)
    sides = (level, lambda x, y: torch.sin(y) * level), "reflecting"
    grid = Grid((0, 1), (0, 1), 4, sides)
    again = stored(steady_state(TransportEquation(sigma=1, initial=0), grid), tmp_path)
    left, right = (side.value for side in again.grid.boundary[0])
    np.testing.assert_allclose([left, right], [[2] * 4, 2 * np.sin(grid.y)], rtol=1e-6)
