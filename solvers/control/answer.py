"""What a method makes of a problem at one resolution, read at the grid's cells."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, ahead, like, namespace, to_numpy
from ..equation.problem import Problem
from ..grid import Grid
from ..grid.mesh import Mesh
from ..grid.resampling import integrals, resampled
from .coastal import coastal_cells, mirrored_inland, read_at_coast

THIN = 0.75  # of the change over two cells' width that falls within one, at a thin front
_RINGS = 0.05  # of the range: the height from which a front is read without overshoot


class Frame(NamedTuple):
    """(fields, ...) values at the centres; and a density's means over the cells.

    `fronts` is, for each cell, the height of any front beside it that is thinner than a cell.
    `ashore` is the integral that a sum over the centres misses along a curved coast, and `absorbed`
    the mass that each side has taken. There is a `grid` if obstacles move.
    """

    centres: Array
    fronts: np.ndarray
    means: Array = None
    ashore: Array = None
    grid: Grid | None = None
    absorbed: Mapping[str, Array] = MappingProxyType({})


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


def read(values: Array, mesh: Mesh, problem: Problem, s: float) -> Frame:
    """From (fields, ...) values on the whole mesh."""
    grid, coast = mesh.grid.at(problem.time(s)), mesh.coast
    places = [axis.place(x) for axis, x in zip(mesh.axes, problem.read_at(), strict=True)]
    is_cut = bool(grid.solid and not grid.solid.is_cellular)
    means = _means(values, mesh) if problem.conservative or is_cut else None
    centres = values = values[:, *coast.nearest_free] if coast else values
    for axis in mesh.dims:
        centres = resampled(centres, axis, places[axis], mesh.axes[axis].wraps)
    if coast:
        centres = read_at_coast(values, centres, mesh, places)
    plain, found = to_numpy(values), to_numpy(centres)
    fronts = thin_fronts(plain, mesh, places)
    # Polynomials ring beside a front.
    ringing = fronts > by_field(_RINGS * (largest_of_each(found) + largest_of_each(-found)), found)
    if ringing.any():
        calm = found.clip(*(_of_nearest(pick, plain, places) for pick in (np.minimum, np.maximum)))
        centres = centres + like((calm - found) * ringing, centres)
    if (singular := _by_sources(problem, grid)).any():
        fronts = np.maximum(fronts, singular * by_field(largest_of_each(np.abs(plain)), found))
    ashore = None
    if coast:
        centres = centres * like(~grid.blocked, centres)
    if is_cut:  # a cut cell's mean says nothing of its centre
        cut = like(coastal_cells(mesh, places) | grid.blocked, centres)
        extra = cut * (means - centres)
        ashore = extra.reshape(len(extra), -1).sum(1) * math.prod(grid.spacing)
        means = means - extra if problem.conservative else None
    if means is not None:
        hidden = _hidden_mass(to_numpy(means), to_numpy(centres))
        fronts = np.maximum(fronts, hidden * ~grid.blocked)
    moved = grid if problem.moves else None
    return Frame(problem.shown(centres), problem.shown(fronts), means, ashore, moved)


def _by_sources(problem: Problem, grid: Grid) -> np.ndarray:
    """Marks the cells round each source at a point. Off a line, the answer is infinite there."""
    marks = np.zeros(grid.shape, bool)
    for impulse in problem.source.impulses.values() if problem.source and grid.ndim > 1 else ():
        for place in to_numpy(impulse.places):
            pairs = zip(grid.windows, place, strict=True)
            marks[np.ix_(*(np.abs(w.centres - x) < w.spacing for w, x in pairs))] = True
    return marks


def _means(values: Array, mesh: Mesh) -> Array:
    """Over each of the grid's cells."""
    means = values * like(mesh.shares, values) if mesh.coast else values
    for axis in mesh.dims:
        own, window = mesh.axes[axis], mesh.grid.windows[axis]
        faces = own.place(np.linspace(*window.edges, window.cells + 1))
        means = integrals(means, axis, faces, own.wraps) * (own.spacing / window.spacing)
    return means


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
        rises = np.abs(np.roll(along, -1, axis) - along)
        if mesh.coast:
            rises = mirrored_inland(rises, (mesh.free & ahead(mesh.free, 1, axis))[lines], axis)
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
