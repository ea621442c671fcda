"""What a method makes of a problem at one resolution, read at the grid's cells."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, ahead, like, namespace, to_numpy
from ..equation.problem import Problem
from ..grid.mesh import Mesh
from ..grid.resampling import integrals, resampled

THIN = 0.75  # of the change over two cells' width that falls within one, at a thin front
_RINGS = 0.05  # of the range: the height from which a front is read without overshoot


class Frame(NamedTuple):
    """(fields, ...) values at the centres; and a density's means over the cells.

    `fronts` is, for each cell, the height of any front beside it that is thinner than a cell.
    """

    centres: Array
    fronts: np.ndarray
    means: Array = None


@dataclass(frozen=True)
class Answer:
    """`fineness` is in proportion to the resolution.

    Unless it is `as_fine_as_grid`, only one that `sees_all` is sure to miss nothing.
    The other arrays have an entry for each field. The true answer lies from `low` to `high`, as far
    as samples tell. `level` is an offset that is carried exactly, `size` how large the known values
    are without it, `mass` their sum over the grid's cells, and `lost` the height of waves in them
    that are too short to carry.
    """

    frames: list[Frame]
    fineness: float
    as_fine_as_grid: bool
    sees_all: bool
    steps: int
    size: np.ndarray
    level: Any = 0.0
    low: Any = -math.inf
    high: Any = math.inf
    lost: Any = 0.0
    mass: Array = None
    best_order: float = 6  # at which its error could fall, at most


def read(values: Array, mesh: Mesh, problem: Problem) -> Frame:
    """From (fields, ...) values on the whole mesh."""
    grid, centres, means = mesh.grid, values, values if problem.conservative else None
    places = [axis.place(x) for axis, x in zip(mesh.axes, problem.read_at(), strict=True)]
    order = 6
    if grid.obstacles is not None:  # straight lines read nothing across a coast
        order, centres = 2, _sharpened(values, mesh, places)
    for axis in mesh.dims:
        own, window = mesh.axes[axis], grid.windows[axis]
        centres = resampled(centres, axis, places[axis], own.wraps, order)
        if means is not None:
            faces = own.place(np.linspace(*window.edges, window.cells + 1))
            means = integrals(means, axis, faces, own.wraps) * (own.spacing / window.spacing)
    if means is not None and grid.obstacles is not None:
        means = means * like(~grid.blocked, means)
    plain, found = to_numpy(values), to_numpy(centres)
    fronts = thin_fronts(plain, mesh, places)
    # Polynomials ring beside a front.
    ringing = fronts > by_field(_RINGS * (largest_of_each(found) + largest_of_each(-found)), found)
    if ringing.any():
        calm = found.clip(*(_of_nearest(pick, plain, places) for pick in (np.minimum, np.maximum)))
        centres = centres + like((calm - found) * ringing, centres)
    if means is not None:
        fronts = np.maximum(
            fronts, _hidden_mass(to_numpy(means), to_numpy(centres)) * ~grid.blocked
        )
    return Frame(problem.shown(centres), problem.shown(fronts), means)


def _hidden_mass(means: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """How much further a cell's mean lies from its centre's value than those round it explain."""
    from scipy.ndimage import maximum_filter

    near = [1] + [3] * (centres.ndim - 1)
    spread = maximum_filter(centres, near) + maximum_filter(-centres, near)
    return (np.abs(means - centres) - spread).clip(0)


def _of_nearest(pick: np.ufunc, values: np.ndarray, places: list[np.ndarray]) -> np.ndarray:
    """What is picked from the cells round each of the lattice of `places`."""
    for axis, along in enumerate(places, 1):
        sides = (way(along - 0.5).astype(np.intp) for way in (np.floor, np.ceil))
        values = pick(*(values.take(each, axis, mode="clip") for each in sides))
    return values


def _sharpened(values: Array, mesh: Mesh, places: list[np.ndarray]) -> Array:
    """Less what straight lines between them would add at the `places`, which are evenly spaced."""
    for axis in mesh.dims:
        share = float(places[axis][0] - 0.5) % 1
        rises = (ahead(values, 1, axis) - values) * like(mesh.linked[axis], values)
        values = values - share * (1 - share) / 2 * (rises - ahead(rises, -1, axis))
    return values


def thin_fronts(values: np.ndarray, mesh: Mesh, places: list[np.ndarray]) -> np.ndarray:
    """The height of those within a cell and a half of each of the lattice of `places`."""
    from scipy.ndimage import correlate1d, maximum_filter, maximum_filter1d

    nearest = [
        each.astype(np.intp).clip(0, n - 1) for each, n in zip(places, mesh.shape, strict=True)
    ]
    found = np.zeros((len(values), *map(len, nearest)))
    modes = ["wrap" if axis.wraps else "reflect" for axis in mesh.axes]
    for axis in mesh.dims:
        if (width := mesh.grid.spacing[axis] / mesh.axes[axis].spacing) < 0.99:
            continue
        lines: Any = np.ix_(
            *(
                np.arange(n) if k == axis else nearest[k]
                for k, n in zip(mesh.dims, mesh.shape, strict=True)
            )
        )
        along = values[:, *lines]
        rises = (
            np.abs(np.roll(along, -1, axis) - along)
            * np.broadcast_to(mesh.linked[axis], mesh.shape)[lines]
        )
        rises = rises if mesh.axes[axis].wraps else np.delete(rises, -1, axis)
        one, two = (correlate1d(rises, _box(k * width), axis, mode=modes[axis]) for k in (1, 2))
        heights = np.where(one > THIN * two, two, 0.0)
        heights = maximum_filter1d(heights, 2 * round(1.5 * width - 0.01), axis, mode=modes[axis])
        heights = heights.take(nearest[axis], axis, mode="clip")
        across = [1, *(1 if k == axis else 3 for k in mesh.dims)]
        found = np.maximum(found, maximum_filter(heights, across, mode=["reflect", *modes]))
    return found


def _box(width: float) -> np.ndarray:
    """The weights that sum over so many cells, about the middle one."""
    reach = math.ceil(width / 2 - 0.5)
    return (width / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1))).clip(0, 1)


def by_field(values: Any, template: Array) -> Array:
    """One number for each field, or for all, to broadcast with (fields, ...) values."""
    return like(np.reshape(values, (-1, *[1] * (template.ndim - 1))), template)


def largest_of_each(values: Array) -> Array:
    return namespace(values).amax(values.reshape(len(values), -1), 1)
