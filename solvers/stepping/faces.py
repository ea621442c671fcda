"""What lies on either side of each face between the cells of one axis."""

from functools import cached_property

import numpy as np

from ..grid.mesh import Axis

_LEAST_PADDING = 3  # as far as a fitted flux looks


class Faces:
    """Arrays run along their first axis, and face f lies between the cells f − 1 and f.

    `free` marks the cells outside obstacles. Its second axis has length 1 if all lines are alike.
    A wide stencil reads `radius` cells on each side.
    """

    def __init__(self, axis: Axis, free: np.ndarray, radius: int) -> None:
        self.axis, self.free, self.periodic = axis, free, axis.boundary == "periodic"
        self.held = [not isinstance(kind, str) for kind in axis.sides]
        self.radius, self._padding = radius, max(radius + 1, _LEAST_PADDING)
        self._free = self._padded(free)

    def cells(self, offset: int) -> np.ndarray:
        """For each face f, the index of cell f + offset, or of the nearest that there is."""
        index = np.arange(self.axis.size + 1) + offset
        return index % self.axis.size if self.periodic else index.clip(0, self.axis.size - 1)

    def is_free(self, offset: int) -> np.ndarray:
        """For each face f, whether cell f + offset is there, and outside obstacles."""
        return self._free[self._padding + offset :][: self.axis.size + 1]

    def at_edge(self, offset: int, sides: list[bool]) -> np.ndarray:
        """For each face f, whether face f + offset is an edge that `sides` (low, high) picks."""
        index = np.arange(self.axis.size + 1)[:, None] + offset
        return ((index == 0) & sides[0]) | ((index == self.axis.size) & sides[1])

    @cached_property
    def clear(self) -> np.ndarray:
        """The faces that are far from every wall. A three-point stencil goes right up to one."""
        depth = self.radius + (self.radius > 1)
        return np.logical_and.reduce([self.is_free(k) for k in range(-depth, depth)])

    def near(self, marked: np.ndarray) -> np.ndarray:
        """The faces whose wide stencil spans a marked one. `marked[i]` follows cell i."""
        padded, reach = self._padded(marked), range(-self.radius, self.radius - 1)
        return np.logical_or.reduce(
            [padded[self._padding + k :][: self.axis.size + 1] for k in reach]
        )

    def _padded(self, marks: np.ndarray) -> np.ndarray:
        return np.pad(
            marks, ((self._padding,) * 2, (0, 0)), "wrap" if self.periodic else "constant"
        )
