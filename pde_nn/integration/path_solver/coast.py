"""Obstacles as paths see them: how far each can go along one axis. Places are (axis, n)."""

import numpy as np

from pde_nn.solvers import Grid

_FARTHEST = 1e100
_DOUBLINGS = 24  # of the way out of an obstacle, from a thousandth of a cell
_PROBE, _STEEPEST = 1e-4, 100  # in cells, and a slope: they find how a surface leans


class Coast:
    def __init__(self, grid: Grid, t: float) -> None:
        solid = grid.at(t).solid
        assert solid
        self._solid, self._cell = solid, np.array(grid.spacing)

    def blocked(self, place: np.ndarray) -> np.ndarray:
        return self._solid.hold(_finite(place))

    def first_met(self, place: np.ndarray, axis: int, stop: np.ndarray) -> np.ndarray:
        """The last free coordinate on the way to `stop`; NaN if all of it is free."""
        start, end = _finite(place), _moved(place, axis, stop)
        if len(clear := np.flatnonzero(~self._solid.hold(end))):
            ends = start[:, clear], end[:, clear]
            end[:, clear] = self._solid.hidden(True, np.minimum(*ends), np.maximum(*ends))
        met, found = np.flatnonzero(~np.isnan(end[axis])), np.full(len(stop), np.nan)
        met = met[~self._solid.hold(start[:, met])]
        found[met] = self._surface(start[:, met], end[:, met], axis)
        return found

    def way_out(self, place: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """For each axis, the shortest move along it that frees a blocked place; or infinity."""
        found = np.full(place.shape, np.inf)
        for distance in 1e-3 * 2.0 ** np.arange(_DOUBLINGS):
            if not len(left := np.flatnonzero(np.isinf(found).all(0))):
                break
            for axis, way in ((k, way) for k in range(len(place)) for way in (-1, 1)):
                stop = place[axis, left] + way * distance * self._cell[axis]
                there = _moved(place[:, left], axis, stop.clip(*limits[axis]))
                free = ~self._solid.hold(there)
                inside = place[:, left[free]]
                found[axis, left[free]] = self._surface(there[:, free], inside, axis) - inside[axis]
        return found

    def facing(self, point: np.ndarray, axis: int, outward: np.ndarray) -> np.ndarray:
        """The size of the unit normal's part along an axis, at points of the surface."""
        slopes, depth = np.ones(point.shape), _PROBE * _STEEPEST * self._cell[axis] * outward
        for other in (k for k in range(len(point)) if k != axis):
            meets = []
            for way in (-1, 1):
                beside = _moved(point, other, point[other] + way * _PROBE * self._cell[other])
                free, blocked = (_moved(beside, axis, point[axis] + k * depth) for k in (-1, 1))
                meets.append(self._surface(free, blocked, axis))
            slopes[other] = (meets[1] - meets[0]) / (2 * _PROBE * self._cell[other])
        return 1 / np.linalg.norm(slopes, axis=0)

    def _surface(self, free: np.ndarray, blocked: np.ndarray, axis: int) -> np.ndarray:
        return free[axis] + self._solid.clearance(free, blocked) * (blocked[axis] - free[axis])


def _finite(place: np.ndarray) -> np.ndarray:
    return np.nan_to_num(place).clip(-_FARTHEST, _FARTHEST)


def _moved(place: np.ndarray, axis: int, to: np.ndarray) -> np.ndarray:
    return _finite(np.where(np.arange(len(place))[:, None] == axis, to, place))
