"""Costly, smooth coefficients, such as a network's, asked for at few times and places."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array, Coordinates
from ..equation.coefficient import Coefficient
from ..equation.problem import Problem
from ..equation.timeline import between_samples
from ..grid.cells import lattice
from ..grid.mesh import Mesh
from ..grid.resampling import resampled

_IN_FULL = 36  # cells along an axis, past which there are fewer nodes than cells
_FEWEST = 6
_KEPT = 2**23  # nodes times samples, which a second pass through time can use again

Sampler = Callable[[Coefficient, float, Coordinates], Array]  # (components, ...) at a time t
Cone = Callable[[float], np.ndarray]  # the box, as (axis, end), that holds the paths at a time s


def stride_for(cells: Sequence[int]) -> float:
    return math.sqrt(max(1, max(cells) / _IN_FULL))


class Thinned:
    """Each node stands for `strides` of the mesh's cells. Both get finer together."""

    def __init__(self, problem: Problem, mesh: Mesh, sample: Sampler, cone: Cone | None) -> None:
        self.problem, self.mesh, self._sample, self._cone = problem, mesh, sample, cone
        stride = stride_for([axis.cells for axis in mesh.axes])
        self.shape = [max(min(size, _FEWEST), round(size / stride)) for size in mesh.shape]
        self.strides = np.divide(mesh.shape, self.shape)
        self.places = [
            (np.arange(n) + 0.5) * k for n, k in zip(self.shape, self.strides, strict=True)
        ]
        self._frames: dict[tuple[Coefficient, int], Array] = {}

    def at(self, given: Coefficient, s: float) -> Array:
        """(components, ...) values at the nodes, by the cubic through the nearest time samples."""
        count = self.problem.time_samples if given.depends_on_time else 1
        assert count
        first, weights = between_samples(s / self.problem.duration, count)
        kept = max(4, _KEPT // math.prod(self.shape))
        for far in [key for key in self._frames if abs(key[1] - first) > kept]:
            del self._frames[far]
        for k in range(first, first + len(weights)):
            if (given, k) not in self._frames:
                self._frames[given, k] = self._frame(given, k, count)
        return sum(weight * self._frames[given, k] for k, weight in enumerate(weights, first))

    def on_mesh(self, values: Array) -> Array:
        for axis in self.mesh.dims:
            places = (np.arange(self.mesh.shape[axis]) + 0.5) / self.strides[axis]
            values = resampled(values, axis, places, self.mesh.axes[axis].wraps)
        return values

    def _frame(self, given: Coefficient, k: int, count: int) -> Array:
        problem, axes = self.problem, self.mesh.axes
        times = np.linspace(0, problem.duration, count).tolist()
        nodes = [axis.coordinate(each) for axis, each in zip(axes, self.places, strict=True)]
        if self._cone and given is problem.sigma:
            # Noise where no path can be yet would only make the steps dearer.
            slack = [
                2 * stride * axis.spacing for stride, axis in zip(self.strides, axes, strict=True)
            ]
            box = self._cone(times[max(k - 2, 0)]) + np.outer(slack, [-1, 1])
            nodes = [each.clip(*ends) for each, ends in zip(nodes, box, strict=True)]
        return self._sample(given, problem.time(times[k]), lattice(nodes))
