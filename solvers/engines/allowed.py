"""The range that a solution stays in under sources, decay and held sides, or as a density."""

import math
from copy import copy

import numpy as np

from ..arrays import Array, like, to_numpy
from ..equation.transport import Problem
from ..grid.mesh import Mesh
from ..grid.resampling import widened
from ..solution.bounds import Bounds

_SMOOTH_PEAK = 0.02  # of the range of held values: room for a peak between their samples
_MOST_GROWTH = 50
_LEVELS = 8  # distinct held values, up to which they are steps, with no peak to miss


class Allowed:
    """Widens the bounds of the known values by all that the steps so far have met."""

    def __init__(self, problem: Problem, mesh: Mesh, bounds: Bounds) -> None:
        self.problem, self.mesh, self._known = problem, mesh, bounds
        self._ends = np.array([-to_numpy(bounds.low).ravel(), to_numpy(bounds.high).ravel()])
        self._endless = np.zeros(self._ends.shape, bool)  # each row runs outward
        self._held: np.ndarray = np.empty((self._ends.shape[1], 0))
        self.growth = math.inf if problem.conservative else 0.0  # of the logarithm of the range

    def meet_source(self, source: Array) -> None:
        plain = to_numpy(source)
        self._endless |= [plain.min((1, 2)) < 0, plain.max((1, 2)) > 0]

    def meet_decay(self, decay: Array) -> None:
        self._ends = self._ends.clip(0)
        if to_numpy(decay).min() < 0:
            self.growth = math.inf

    def meet_held(self, values: Array) -> None:
        plain = np.broadcast_to(to_numpy(values), (len(self._held), values.shape[1]))
        seen = np.unique(np.hstack([self._held, plain]), axis=1)
        if seen.shape[1] > _LEVELS:  # only the extremes matter from here on
            seen = np.sort(seen)[:, np.linspace(0, seen.shape[1] - 1, _LEVELS + 1).astype(int)]
        self._held = seen

    def limit(self, u: Array, blocked: np.ndarray) -> Array:
        """`u` within the range. Blocked cells stay 0, and take none of a density's mass."""
        if self.problem.conservative or not blocked.any():
            return self._bounds(u, blocked).limit(u)
        i, j = np.argwhere(~blocked)[0]
        u = u + u[:, i, j, None, None] * like(blocked, u)
        bounds, coast = self._bounds(u, blocked), like(widened(blocked, 1) & ~blocked, u)
        # Paths get caught on a coast, so whatever were put back there would spread to their basin.
        inland = like(~blocked, u) - coast
        return bounds.limit(u) * inland + u.clip(bounds.low, bounds.high) * coast

    def excess(self, u: Array, blocked: np.ndarray) -> float:
        """How far `u` strays outside the range, as a share of it."""
        return self._bounds(u, blocked).excess(to_numpy(u)[:, ~blocked, None])

    def _bounds(self, u: Array, blocked: np.ndarray) -> Bounds:
        ends = self._ends.clip(0) * [[0], [1]] if self.problem.conservative else self._ends
        if self._held.size:
            held = np.array([-self._held.min(1), self._held.max(1)])
            room = _SMOOTH_PEAK * held.sum(0) * (self._held.shape[1] > _LEVELS)
            one_signed = (held <= 0) & (held + room > 0)  # room must not change that
            ends = np.maximum(ends, np.where(one_signed, 0, held + room))
        # Mass that a density loses at its top could be put back in an obstacle.
        growth = math.inf if self.problem.conservative and blocked.any() else self.growth
        endless = self._endless | ((ends > 0) & (growth > _MOST_GROWTH))
        ends = np.where(ends > 0, ends * math.exp(min(growth, _MOST_GROWTH)), ends)
        # A bound that nothing reaches is put just beyond the values, since it sets their scale.
        plain = to_numpy(u)
        reached = np.array([-plain.min((1, 2)), plain.max((1, 2))])
        beyond = reached + 0.1 * np.abs(reached).max(0)
        low, high = np.where(endless, beyond, np.minimum(ends, np.maximum(beyond, 0)))
        bounds = copy(self._known)
        bounds.low, bounds.high = (
            like(each[:, None, None], u) for each in (-low, np.maximum(high, -low))
        )
        return bounds
