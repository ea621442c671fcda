"""Finds layers of F, σ or an obstacle that lie between the cells' centres, and so are not seen."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..grid.cells import Grid, blocked_at, covered
from .transport import Problem

_LINES = np.array([0.13, 0.51, 0.82])  # of the window. A layer is long, so a few lines cross it
_FEWEST_PROBES = 400  # along each
_UNSEEN = 0.3  # of the largest value

Field = Callable[[np.ndarray, np.ndarray], np.ndarray]


def thin_layer_notes(problem: Problem, grid: Grid) -> list[str]:
    """`grid` is a plane. Coefficients are looked at halfway through time."""
    fields: dict[str, Field] = {
        each.name: partial(each.sample, t=problem.duration / 2)
        for each in (problem.velocity, problem.sigma)
        if not (each.is_level or each.arrays or problem.time_samples)
    }
    if grid.obstacles is not None:
        fields["obstacles"] = lambda x, y: 1.0 * covered(grid, x, y)[None]
    notes = []
    for name, field in fields.items():
        places = (_unseen(field, grid, axis) for axis in range(problem.ndim or 2))
        if place := next(filter(None, places), None):
            where = ", ".join(
                f"{k}={v:.3g}" for k, v in zip("xy"[: problem.ndim], place, strict=False)
            )
            notes.append(
                f"{name} has a part thinner than a cell, at {where}. It lies between the cells' "
                "centres, so the answer ignores it. Use a finer grid."
            )
    return notes


def _unseen(field: Field, grid: Grid, axis: int) -> tuple[float, float] | None:
    """A point along `axis` whose value lies far outside those of the centres round it."""
    cells, others = grid.shape[axis], grid.shape[1 - axis]
    split = 2 * max(_FEWEST_PROBES // cells // 2, 1) + 1  # odd, so that one probe is the centre
    low, step = grid.ranges[axis][0], grid.spacing[axis] / split
    along = low + (np.arange(cells * split) + 0.5) * step
    rows = (_LINES * others).astype(int)
    across = (grid.x, grid.y)[1 - axis][(rows + np.array([[0], [-1], [1]])).clip(0, others - 1)]

    def points(along: np.ndarray, across: np.ndarray) -> list[np.ndarray]:
        pair = [each.ravel() for each in np.broadcast_arrays(along, across[..., None])]
        return pair[::-1] if axis else pair

    where = points(along, across[0])
    try:
        probes = field(*where).reshape(-1, len(rows), cells, split)
        centres = field(*points(along[split // 2 :: split], across)).reshape(
            -1, 3, len(rows), cells
        )
    except Exception:  # a function that serves only its own lattice can raise anything
        return None
    with np.errstate(invalid="ignore"):
        size = np.abs(probes).max()
        if not np.abs(probes[..., split // 2] - centres[:, 0]).max() <= 1e-4 * size:
            return None
    unseen = np.zeros(probes.shape[:3], bool)
    for sign in (1, -1):
        top = (sign * centres).max(1)
        top = np.maximum(np.maximum(top[..., :-2], top[..., 2:]), top[..., 1:-1])
        unseen[..., 1:-1] |= (sign * probes[:, :, 1:-1]).max(-1) > top + _UNSEEN * size
    index = np.flatnonzero(unseen.any(0)) * split + split // 2
    x, y = (each[index] for each in where)
    return next(zip(x[(free := ~blocked_at(grid, x, y))], y[free], strict=True), None)
