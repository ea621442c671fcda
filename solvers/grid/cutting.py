"""Where obstacles cut the edges of a lattice, and how much of each cell they leave."""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import along, part
from .obstacles import Obstacles

FIRST, LAST = slice(-1), slice(1, None)  # of the two ends of each edge


class Lattice(NamedTuple):
    """The `blocked` points, and for each axis the share of each edge at which the surface lies."""

    blocked: np.ndarray
    crossings: list[np.ndarray]

    @classmethod
    def cut(cls, obstacles: Obstacles, coordinates: Sequence[np.ndarray]) -> "Lattice":
        """What lies between the points is widened to them, so that a finer mesh shows its effect.

        A slit frees both ends of each edge that it crosses. A fence or a speck blocks the nearest.
        """
        sampled = obstacles.hold(np.ix_(*coordinates))
        blocked = with_fences(obstacles, coordinates, sampled)
        blocked &= ~_beside_slits(obstacles, coordinates, sampled)
        crossings = []
        for axis, step in enumerate(np.eye(blocked.ndim, dtype=np.intp)):
            first, last = (blocked[part(axis - blocked.ndim, end)] for end in (FIRST, LAST))
            edges = np.nonzero(first != last)
            low, high = (_points(coordinates, edges + k * step[:, None]) for k in (0, 1))
            rising = last[edges]
            clear = obstacles.clearance(np.where(rising, low, high), np.where(rising, high, low))
            crossings.append(np.zeros(first.shape))
            crossings[axis][edges] = np.where(rising, clear, 1 - clear).round(5)
        return cls(blocked, crossings)

    def measures(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The free share of each cell between the points, and of its faces across each axis.

        A cell whose free corners are not joined is closed, lest a fence leak.
        """
        ndim, free = self.blocked.ndim, ~self.blocked
        corners = list(product((FIRST, LAST), repeat=ndim))
        some, every = (
            reduce(join, (free[k] for k in corners)) for join in (np.maximum, np.minimum)
        )
        cells = np.array(np.nonzero(some & ~every))
        cube = np.indices((2,) * ndim)[..., None] + cells.reshape(ndim, *[1] * ndim, -1)
        crossings = [each[tuple(cube.take([0], k + 1))] for k, each in enumerate(self.crossings)]
        cut = _Cubes(free[tuple(cube)], crossings)

        volumes, faces, axes = every * 1.0, [], frozenset(range(ndim))
        volumes[tuple(cells)] = cut.measure(axes).ravel() * cut.is_joined
        for axis in range(ndim):
            faces.append(free[(*[FIRST] * axis, slice(None), *[FIRST] * (ndim - 1 - axis))] * 1.0)
            both = cube[(slice(None), *(slice(2 if k == axis else 1) for k in range(ndim)))]
            faces[axis][tuple(both)] = cut.measure(axes - {axis})
        return volumes, faces


class _Cubes:
    """Cut cells. Arrays have an axis for each of a cube's, of 2 or 1, and then one of cells."""

    def __init__(self, free: np.ndarray, crossings: list[np.ndarray]) -> None:
        self.free, self.crossings, self.ndim = free, crossings, len(crossings)
        self.cut = [free.take([0], axis) != free.take([1], axis) for axis in range(self.ndim)]
        self.measure = cache(self._measure)

    @property
    def is_joined(self) -> np.ndarray:
        axes = tuple(range(self.ndim))
        edges = sum(self.free.all(axis, keepdims=True).sum(axes) for axis in axes)
        return edges >= self.free.sum(axes) - 1

    def _measure(self, axes: frozenset[int]) -> np.ndarray:
        """The free share of each face that spans some axes: pyramids from a point of the cut."""
        if not axes:
            return self.free * 1.0
        count = sum(self.cut[k].sum(tuple(axes), keepdims=True) for k in axes)
        total = np.zeros(())
        for axis in axes:
            end = along(np.arange(2), axis, self.ndim + 1)
            places = (self.cut[k] * (self.crossings[k] if k == axis else end) for k in axes)
            apex = sum(each.sum(tuple(axes), keepdims=True) for each in places) / np.maximum(
                count, 1
            )
            total = total + (self.measure(axes - {axis}) * abs(apex - end)).sum(axis, keepdims=True)
        return total / len(axes)


def _points(coordinates: Sequence[np.ndarray], index: np.ndarray) -> np.ndarray:
    return np.array([each[k] for each, k in zip(coordinates, index, strict=True)])


def with_fences(
    obstacles: Obstacles, coordinates: Sequence[np.ndarray], sampled: np.ndarray
) -> np.ndarray:
    """Searches the edges along each axis, and then the cells."""
    blocked, ndim = sampled.copy(), sampled.ndim
    search = _Search(obstacles, coordinates, blocked=True)
    for step in np.unique([*np.eye(ndim, dtype=int), [1] * ndim], axis=0):
        index, beyond_middle = search.among(~blocked, step)
        blocked[tuple(index + step[:, None] * beyond_middle)] = True
    return blocked


def _beside_slits(
    obstacles: Obstacles, coordinates: Sequence[np.ndarray], sampled: np.ndarray
) -> np.ndarray:
    ends, search = np.zeros_like(sampled), _Search(obstacles, coordinates, blocked=False)
    for step in np.eye(sampled.ndim, dtype=int):
        index, _ = search.among(sampled, step)
        ends[tuple(index)] = ends[tuple(index + step[:, None])] = True
    return ends


class _Search:
    """For points that are `blocked`, or free, between those of a lattice."""

    def __init__(
        self, obstacles: Obstacles, coordinates: Sequence[np.ndarray], blocked: bool
    ) -> None:
        self.obstacles, self.coordinates, self.blocked = obstacles, coordinates, blocked
        low, high = (np.ix_(*(each[end] for each in coordinates)) for end in (FIRST, LAST))
        self._near = np.pad(obstacles.may_be(blocked, low, high), (0, 1), "edge")

    def among(self, marked: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The boxes of one `step` between `marked` corners that hold one, and in which half."""
        corners = list(product(*((FIRST, LAST) if k else [slice(None)] for k in step)))
        boxes = self._near[corners[0]] & reduce(np.minimum, (marked[k] for k in corners))
        index = np.array(np.nonzero(boxes))
        start, end = (_points(self.coordinates, index + k * step[:, None]) for k in (0, 1))
        found = self.obstacles.hidden(self.blocked, start, end)
        holds = ~np.isnan(found[0])
        return index[:, holds], (2 * found > start + end)[:, holds]
