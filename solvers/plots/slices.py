"""Planes through a box, which can then be drawn as any plane is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arguments import is_number, require
from ..arrays import to_numpy
from ..formula import AXES
from ..grid.cells import KINDS, Grid
from ..grid.obstacles import Stills
from .layers import Drawable


class Slices(NamedTuple):
    solutions: Sequence[Drawable]
    names: Sequence[str] | None
    axes: Sequence[str]  # the names of those that are drawn


def sliced(solutions: Sequence[Drawable], names: Sequence[str] | None, **places: Any) -> Slices:
    """The layers of cells at the `places` along one axis; by default, the middle one along z."""
    grid, given = solutions[0].grid, {k: each for k, each in places.items() if each is not None}
    if grid.ndim < 3:
        for name, place in given.items():
            require(
                False, name, place, f"That slices a box, and this grid is a {KINDS[grid.ndim]}."
            )
        return Slices(solutions, names, AXES[: grid.ndim])
    require(len(given) < 2, "slices", given, "Give only one of x=, y= and z=.")
    ((name, along),) = given.items() or [("z", np.mean(grid.z_range))]
    axis, along = AXES.index(name), np.atleast_1d(along).tolist()
    (low, high), centres = grid.ranges[axis], grid.windows[axis].centres
    inside = bool(along) and all(is_number(each) and low <= each <= high for each in along)
    require(inside, name, given.get(name), f"Give a number from {low:g} to {high:g}, or a list.")
    layers = [int(np.abs(centres - each).argmin()) for each in along]
    titles = [
        ", ".join(filter(None, [case, f"{name} = {centres[k]:.3g}"]))
        for case in names or [""]
        for k in layers
    ]
    planes = [_plane(solution, axis, k) for solution in solutions for k in layers]
    return Slices(planes, titles, [each for each in AXES if each != name])


def _plane(solution: Drawable, axis: int, layer: int) -> Drawable:
    def cut(values: Any) -> np.ndarray:
        return to_numpy(values).take(layer, axis - 3)

    grid, others = solution.grid, [k for k in range(3) if k != axis]
    blocked = cut(grid.blocked)
    require(not blocked.all(), AXES[axis], grid.windows[axis].centres[layer], "It is all obstacle.")
    across, up = (grid.ranges[k] for k in others)
    times = np.append(solution.times if grid.solid and grid.solid.moves else [], solution.t)
    stills = Stills(times, cut([grid.at(t).blocked for t in times.tolist()]) > 0)
    plane = Grid(across, up, blocked.shape, obstacles=stills if stills.masks.any() else None)
    return replace(
        solution,
        grid=plane.at(solution.t),
        u=cut(solution.u),
        snapshots=cut(solution.snapshots),
        velocity=cut(solution.velocity)[others],
        sigma=cut(solution.sigma)[others],
    )
