"""`feynman_kac`: checks the request, and assembles the estimate."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pde_nn.integration.path_solver.doubts import doubts
from pde_nn.integration.path_solver.medium import Medium, widest_template
from pde_nn.integration.path_solver.refine import Measured, in_equal_steps, refined
from pde_nn.integration.path_solver.trials import pieces_of_time, refuse_jumps
from pde_nn.solvers import (
    OBSTACLES,
    Grid,
    Held,
    Problem,
    TransportEquation,
    check_count,
    checked_points,
    point_shape,
    posed,
    to_numpy,
)


@dataclass(frozen=True, eq=False)
class PathEstimate:
    """`value` and its `standard_error`, each (n,) or (n, fields), from paths of `steps` steps.

    The error counts both the sampling and the step's bias. Where some points needed more steps
    than others, `steps` is the most. If the bias could not be measured, the error is infinite, and
    a warning says so.
    """

    value: np.ndarray
    standard_error: np.ndarray
    paths: int
    steps: int


def feynman_kac(
    equation: TransportEquation,
    points: Any,
    paths: int = 10_000,
    steps: int | None = None,
    seed: int | None = None,
    grid: Grid | None = None,
    device: str | torch.device | None = None,
) -> PathEstimate:
    """Estimate the answer at (n, axes) `points` as E[o(h₁)], where dh = F dt + G dW and h₀ = point.

    On the way, decay weighs a path down and a source adds to its worth. For `initial=` and
    `density=`, paths run back in time. A density needs F and G without jumps, and Fick's form a D
    without them. Paths take every kind of side and obstacle, but no `Point`. An equation with
    `dimensions=` may have any number of them.

    Where mass is pressed hard against a wall, a few heavy paths decide a density, which can be far
    too low; a warning says so. Far out in a tail, where no path finds mass, the value and its error
    are both 0. Jumps in σ can take thousands of steps.

    A pulse in time is found however short it is, in a formula or a plain NumPy function. If such a
    source, decay or known values have a spike in space that is too narrow for paths to meet, the
    value lacks it, and the error counts what it could add. One in F, σ or a side can go unseen.

    Args:
        points: on a line, (n,) or (n, 1). Without a grid, two bare numbers are one point of the
            plane, if the equation can hold there. A point in an obstacle gives 0.
        paths: how many start from each point.
        steps: equal time steps along a path. By default they are refined until their bias is
            under half the sampling error. Either way, it is measured and counted in the error.
        seed: fixes the noise, on a given device. By default it comes from torch's generator.
        grid: gives the edges, the obstacles, and the cells of array coefficients. Without it,
            the whole space.
        device: where the paths live; by default the CPU. Torch functions get their tensors there.
            Formulas, arrays and NumPy functions are still evaluated on the CPU.
    """
    points = to_numpy(points)
    problem, ndim = _posed(equation, grid, points.shape)
    _refuse_inexpressible(problem)
    given = checked_points(points, ndim, grid, open_too=True)
    paths = check_count("paths", paths, least=2)
    steps = None if steps is None else check_count("steps", steps, most=10**6)
    seed = None if seed is None else check_count("seed", seed, 0, 2**63 - 1)
    if not given.size:
        raise ValueError("points is empty. Give at least one (x, y).")
    starts = np.array(problem.completed(list(given.T)))
    medium = Medium(problem, starts, widest_template(device), seed)
    free = np.ones(len(given), bool)
    if medium.has_obstacles:
        free = ~medium.coast(problem.duration).blocked(starts)
    value, error = np.zeros((2, problem.start.count, len(given)))
    if free.any():
        measured = _measured(medium, starts[:, free], paths, steps)
        value[:, free], error[:, free], _, steps = measured
        for note in doubts(medium, starts[:ndim, free], paths, measured):
            warnings.warn(note, stacklevel=2)
    shape = (*point_shape(points, ndim), *[len(value)] * problem.start.has_field_axis)
    return PathEstimate(value.T.reshape(shape), error.T.reshape(shape), paths, steps or 0)


def _posed(
    equation: TransportEquation, grid: Grid | None, shape: tuple[int, ...]
) -> tuple[Problem, int]:
    """Also returns how many coordinates a point has. Without a grid, the points' shape tells."""
    if grid is not None:
        return posed(equation, grid), grid.ndim
    if dimensions := getattr(equation, "dimensions", None):
        return posed(equation, None, dimensions), dimensions
    if shape == (2,):  # one point of the plane, unless the equation is a line's
        with suppress(TypeError, ValueError):
            return posed(equation, None, 2), 2
    ndim = 1 if len(shape) < 2 else shape[-1] if shape[-1] in (1, 3) else 2
    try:
        return posed(equation, None, ndim), ndim
    except (TypeError, ValueError) as error:
        if ndim == 2 or not isinstance(equation, TransportEquation):
            raise
        raise ValueError(
            f"points has shape {shape}, as {'on a line' if ndim == 1 else 'in space'}. For a plane "
            f"give (n, 2): one (x, y) to a row. {error}"
        ) from None


def _refuse_inexpressible(problem: Problem) -> None:
    if problem.impulses:
        raise ValueError(
            "No path ends exactly on a Point. Use solve, or a narrow bump. For the chance of "
            "leaving by a side, give terminal=0, hold that side at 1, and ask at the point."
        )
    if problem.conservative and problem.moves and not isinstance(problem.sides[OBSTACLES], Held):
        raise ValueError(
            "Paths cannot give a density that moving obstacles push ahead of them. Use solve, or "
            "hold the obstacles at a value."
        )


def _measured(medium: Medium, starts: np.ndarray, paths: int, steps: int | None) -> Measured:
    problem = medium.problem
    # Only the points are held to this, as a grid's window is: σ = x/2 may change sign far away.
    for each in (problem.velocity, problem.sigma):
        values = medium.look(each, starts, problem.duration)
        each.refuse(values, each.faults(values), list(starts), problem.time(problem.duration))
        each.check(list(values))
    pieces = pieces_of_time(medium, starts)
    refuse_jumps(medium, starts, pieces)
    if steps is None:
        return refined(medium, starts, paths, pieces)
    return in_equal_steps(medium, starts, paths, pieces, steps)
