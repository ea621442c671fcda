"""Where an open grid's mass starts, and how far it goes."""

from copy import copy
from dataclasses import replace

import numpy as np

from ..grid.cells import Grid, sides
from ..grid.margin import Excursions
from ..grid.resampling import lattice
from .paths import survey
from .transport import Problem

_SCALES = (1, 3, 9)  # of the window: the boxes that are probed
_PROBES = 160
_NEGLIGIBLE = 1e-9  # of the largest value


def support(problem: Problem, grid: Grid) -> np.ndarray | None:
    """A box, as (axis, side), round the window and all that releases mass, if that is finite."""
    window = np.array(grid.ranges)
    outward = (np.array(sides(grid), object) == "open") * np.diff(window) / 2 * [-1, 1]
    box = window.copy()
    for given in filter(None, (problem.start, problem.source)):
        changes = given is problem.source and given.depends_on_time
        times = np.linspace(0, problem.duration, 9) if changes else [0.0]
        peak = 0.0
        for scale in _SCALES if not given.arrays else ():
            edges = window + (scale - 1) * outward
            axes = [np.linspace(low, high, 2 * _PROBES + 1)[1::2] for low, high in edges]
            seen = np.nan_to_num(np.abs([given.sample(*lattice(axes), t) for t in times]), posinf=0)
            peak = np.maximum(peak, seen.max((0, 2, 3), keepdims=True))
            present = (seen > _NEGLIGIBLE * peak).any((0, 1))
            for axis, along in enumerate(axes if present.any() else ()):
                low, high = along[present.any(1 - axis)][[0, -1]] + np.diff(along[:2]) * [-1, 1]
                box[axis] = min(box[axis, 0], low), max(box[axis, 1], high)
    if ((box - window) * np.sign(outward) > (_SCALES[-1] - 1) * np.abs(outward)).any():
        return None
    return np.where(outward == 0, window, box)


def spread_of_mass(problem: Problem, grid: Grid, box: np.ndarray, nodes: int) -> Excursions:
    """Trial paths forward in time from `box`, measured from the grid's window."""
    forward = copy(problem)
    forward.forward, forward.sign = False, 1.0
    kinds = [tuple(kind if isinstance(kind, str) else 0 for kind in pair) for pair in sides(grid)]
    around = Grid(tuple(box[0]), tuple(box[1]), grid.shape, kinds)
    releases = 1 if problem.source is None or problem.steady else 8
    paths = survey(forward, around, np.linspace(0, problem.duration, releases + 1)[1:], nodes)[1]
    spacing = np.array(grid.spacing)[:, None, None]
    ratio = np.array(around.spacing)[:, None, None] / spacing
    offset = np.abs(box - grid.ranges)[..., None] / spacing
    return replace(
        paths,
        beyond=paths.beyond * ratio + offset,
        reach=paths.reach * ratio + offset,
        blur=paths.blur * ratio[: problem.ndim].min(),
    )
