"""Warnings for what no resolution of the steps can show: mass that few paths or none find."""

from itertools import product

import numpy as np

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.refine import Measured

_HEAVY = 8.0  # a weight from which on rare paths may matter more than their number shows
_DRAINED = 0.02  # of the paths from a point


def doubts(medium: Medium, starts: np.ndarray, paths: int, measured: Measured) -> list[str]:
    found, mean = measured.tally, np.abs(measured.value)
    reached = np.column_stack([found.reached[0].min(1), found.reached[1].max(1)])
    few = (found.farthest**2 > max(0.2 * paths, 10) * found.variance[0]) & (found.farthest > mean)
    none = (found.farthest == 0) & (mean == 0)
    rare = (few | none) & (found.heaviest > _HEAVY) | few & (found.drained > 0.5)
    drained = found.drained > _DRAINED
    notes = {
        f"the paths are unstable in longer steps, so the bias of {measured.steps} steps is not "
        "known. Pass more steps, or use solve.": np.isinf(measured.error).any(0),
        "the answer rests on rare paths of great weight, so its error may be far above the "
        "standard error. Use more paths, a shorter end_time, or solve.": rare.any(0) & medium.noisy,
        "the flow comes from a wall, and far outruns the noise there. Mass that was pressed "
        "against a wall earlier may be missed. If there is any, use solve.": drained
        & (drained.any() and _may_release(medium, reached)),
    }
    named = [f"At {_named(starts[:, at])}, {note}" for note, at in notes.items() if at.any()]
    return [*medium.problem.guesses(reached), *named]


def _may_release(medium: Medium, reached: np.ndarray) -> bool:
    """Whether the flow, which leaves a wall here and now, runs into one elsewhere or earlier."""
    grid, velocity = medium.grid, medium.problem.velocity
    if grid is None or (medium.ndim == 1 and not velocity.depends_on_time):
        return False
    if medium.has_obstacles or velocity.is_constant:
        return medium.has_obstacles
    low, high = np.minimum(reached, grid.ranges)[:, :1], np.maximum(reached, grid.ranges)[:, 1:]
    times = np.linspace(0, medium.problem.duration, 64 if velocity.depends_on_time else 1)
    for axis, end in product(medium.walls, (0, 1)):
        wall = np.random.default_rng(0).uniform(low, high, (medium.ndim, 256))
        wall[axis] = grid.ranges[axis][end]
        flow = (2 * end - 1) * np.array([medium.look(velocity, wall, s)[axis] for s in times])
        if grid.sides[axis][end].keeps_mass and flow.max() > 1e-9 * np.abs(flow).max():
            return True
    return False


def _named(points: np.ndarray) -> str:
    more = points.shape[1] - 1
    return f"the point {points[:, 0].round(6).tolist()}" + f" and {more} more" * bool(more)
