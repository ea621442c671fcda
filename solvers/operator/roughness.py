"""Finds where samples on a mesh do not tell what a coefficient does between them."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from ..arrays import Array, ahead, needs_gradient, to_numpy
from ..equation.coefficient import Coefficient
from ..grid.mesh import Mesh
from ..intervals import Interval

FAINT = 1e-3  # of a coefficient's scale: a smaller jump is left to refinement
HIDDEN = 0.05  # and so is a lower spike


class Survey:
    """Some coefficients at one time: their components' `samples` at the centres, and bounds.

    Its `mesh` has just one cell along each axis on which they are all level.
    """

    def __init__(
        self, given: Sequence[Coefficient], t: float, mesh: Mesh, samples: Sequence[Array]
    ) -> None:
        self.given, self.t, self.samples = given, t, samples
        self.plain, boxes = [to_numpy(each) for each in samples], cell_boxes(mesh)
        self.bounds = [bound for each in given for bound in each.bounds(boxes, t)]
        shapes = (each.shape for each in (*self.plain, *self.bounds, mesh.free) if each is not None)
        self.mesh = mesh
        for axis in np.flatnonzero(np.equal(np.broadcast_shapes(*shapes), 1)).tolist():
            self.mesh = self.mesh.layer(axis, 0)

    @cached_property
    def scales(self) -> np.ndarray:
        return np.array([scale_of(each, self.mesh) for each in self.plain])

    def repeats(self, other: "Survey") -> bool:
        mine, theirs = (
            [
                *each.plain,
                *(
                    end
                    for bound in each.bounds
                    if bound is not None
                    for end in (bound.low, bound.high)
                ),
            ]
            for each in (self, other)
        )
        same = len(mine) == len(theirs) and all(map(np.array_equal, mine, theirs))
        return same and not any(map(needs_gradient, self.samples))

    def roughness(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells in which samples break off; and in scales, how far bounds reach past them."""
        mesh = self.mesh
        broken, excess = np.zeros((1,) * mesh.ndim, bool), np.zeros((1,) * mesh.ndim)
        for values, bound, scale in zip(self.plain, self.bounds, self.scales.tolist(), strict=True):
            broken = broken | broken_cells(values, mesh, scale)
            if bound is not None:
                reach = np.maximum(bound.high - values, values - bound.low)
                if (reach > HIDDEN * scale).any():
                    with np.errstate(over="ignore"):
                        beyond = (reach - leeway(values, mesh, scale)) / (scale + 1e-300)
                    excess = np.fmax(excess, beyond)
        return broken, excess


def breaks(values: np.ndarray, mesh: Mesh, axis: int, least: np.ndarray | float) -> np.ndarray:
    """Whether the values break off on the way from each cell to the next, by more than `least`.

    A third difference is as large as the first ones at a jump, and far smaller in a smooth field.
    """
    linked, rises = mesh.linked[axis], ahead(values, 1, axis) - values
    before, after = ahead(rises, -1, axis), ahead(rises, 1, axis)
    third = np.abs(before - 2 * rises + after)
    found = (third > least) & linked & ahead(linked, -1, axis) & ahead(linked, 1, axis)
    if not found.any():
        return np.zeros((1,) * mesh.ndim, bool)
    return found & (third > 0.9 * reduce(np.maximum, map(np.abs, (before, rises, after))))


def broken_cells(values: np.ndarray, mesh: Mesh, scale: float) -> np.ndarray:
    found = np.zeros((1,) * mesh.ndim, bool)
    for axis in (axis for axis in mesh.dims if values.shape[axis] > 1):
        gaps = breaks(values, mesh, axis, FAINT * scale)
        gaps = gaps | ahead(gaps, -1, axis)
        for other in (other for other in mesh.dims if other != axis):  # parabolas reach diagonally
            gaps = gaps | ahead(gaps, -1, other) | ahead(gaps, 1, other)
        found = found | gaps
    return found


def leeway(values: np.ndarray, mesh: Mesh, scale: float) -> np.ndarray:
    """How far a smooth field can stray within a cell from its sample there, with room to spare."""
    total = np.full((1,) * mesh.ndim, HIDDEN * scale)
    for axis in (axis for axis in mesh.dims if values.shape[axis] > 1):
        rises = np.abs(ahead(values, 1, axis) - values) * mesh.linked[axis]
        total = total + 1.5 * np.maximum(rises, ahead(rises, -1, axis))
    return total


def cell_boxes(mesh: Mesh) -> list[Interval]:
    """Each a hair inside its faces, since a jump on a face is in neither cell."""
    boxes = []
    for axis in mesh.dims:
        faces = mesh.axes[axis].faces
        hair = 1e-7 * np.diff(faces)
        boxes.append(Interval(mesh.row(faces[:-1] + hair, axis), mesh.row(faces[1:] - hair, axis)))
    return boxes


def scale_of(values: np.ndarray, mesh: Mesh) -> float:
    """How much they vary in the window. Those in a margin may be far larger."""
    low, high = values.min(), values.max()
    return max(np.ptp(mesh.crop(values)), FAINT * (high - low), 1e-5 * max(high, -low))
