"""What lies on either side of each face between the cells of one axis."""

from functools import cached_property

import numpy as np

from ..grid.mesh import Axis

DEPTH = 4  # free cells on each side of a face that takes a wide stencil


class Faces:
    """Arrays run along their first axis, and face f lies between the cells f − 1 and f.

    `free` marks the cells outside obstacles. Its second axis has length 1 if all lines are alike.
    """

    def __init__(self, axis: Axis, free: np.ndarray) -> None:
        self.axis, self.free, self.periodic = axis, free, axis.boundary == "periodic"
        self.held = [not isinstance(kind, str) for kind in axis.sides]
        self._padded = np.pad(
            free, ((DEPTH, DEPTH), (0, 0)), "wrap" if self.periodic else "constant"
        )

    def cells(self, offset: int) -> np.ndarray:
        """For each face f, the index of cell f + offset, or of the nearest that there is."""
        index = np.arange(self.axis.size + 1) + offset
        return index % self.axis.size if self.periodic else index.clip(0, self.axis.size - 1)

    def is_free(self, offset: int) -> np.ndarray:
        """For each face f, whether cell f + offset is there, and outside obstacles."""
        return self._padded[DEPTH + offset :][: self.axis.size + 1]

    def at_edge(self, offset: int, sides: list[bool]) -> np.ndarray:
        """For each face f, whether face f + offset is an edge that `sides` (low, high) picks."""
        index = np.arange(self.axis.size + 1)[:, None] + offset
        return ((index == 0) & sides[0]) | ((index == self.axis.size) & sides[1])

    @cached_property
    def clear(self) -> np.ndarray:
        """The faces that are far from every wall."""
        return np.logical_and.reduce([self.is_free(k) for k in range(-DEPTH, DEPTH)])

    def near(self, marked: np.ndarray) -> np.ndarray:
        """The faces whose wide stencil spans a marked one. `marked[i]` follows cell i."""
        padded = np.pad(marked, ((DEPTH, DEPTH), (0, 0)), "wrap" if self.periodic else "constant")
        reach = range(1, 2 * DEPTH - 2)
        return np.logical_or.reduce([padded[k:][: self.axis.size + 1] for k in reach])
