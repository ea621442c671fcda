"""The cells that a solve works on: the grid's window, and a margin beyond each open edge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from .cells import Grid
from .edges import Side, sides_of
from .interpolation import lagrange_weights

Margins = Sequence[Sequence[np.ndarray]]  # the gaps before and after the window, for each axis
_MOST_SAMPLES = 2048  # along an axis, before wide cells are sampled less finely


@dataclass(frozen=True)
class Axis:
    """One direction of a mesh. `before` and `after` are the margins' gaps, outward, in cells."""

    window_centres: np.ndarray
    spacing: float
    boundary: Any  # a Boundary
    before: np.ndarray
    after: np.ndarray
    imaged: bool = False  # whether a Dirichlet edge's ghosts are odd images, or just hold its value

    @property
    def window(self) -> slice:
        return slice(len(self.before), len(self.before) + len(self.window_centres))

    @property
    def size(self) -> int:
        return self.window.stop + len(self.after)

    @property
    def is_dirichlet(self) -> bool:
        """Whether both edges hold the same number."""
        return isinstance(self.boundary, float)

    @property
    def sides(self) -> tuple[Side, Side]:
        return sides_of(self.boundary)

    @cached_property
    def centres(self) -> np.ndarray:
        inner = self.window_centres
        below = inner[0] - self.spacing * self.before.cumsum()[::-1]
        return np.concatenate([below, inner, inner[-1] + self.spacing * self.after.cumsum()])

    @cached_property
    def gaps(self) -> np.ndarray:
        """The distances between neighbouring centres in cells, with one more at each end."""
        inner = np.concatenate(
            [self.before[::-1], np.ones(len(self.window_centres) - 1), self.after]
        )
        return np.concatenate([inner[:1], inner, inner[-1:]])

    @cached_property
    def stretched(self) -> bool:
        return bool(self.gaps.max() > 1)

    @cached_property
    def widths(self) -> np.ndarray:
        """The slope of position against index, to sixth order."""
        if not self.stretched:
            return np.full(self.size, self.spacing)
        weights = np.array([1, -8, 37, 37, -8, 1]) / 60
        return self.spacing * np.convolve(np.pad(self.gaps, 2, "edge"), weights, "valid")

    def ghosts(self, radius: int) -> tuple[np.ndarray, float, float]:
        """(sources, factor, offset): a cell beyond the edge is factor × u[source] + offset.

        `sources` lists the `radius` cells before the first, then those after the last.
        """
        n = self.size
        index = np.concatenate([np.arange(-radius, 0), np.arange(n, n + radius)])
        if self.boundary == "periodic":
            return index % n, 1.0, 0.0
        if self.boundary == "reflecting" or self.imaged:
            return np.minimum(index % (2 * n), (-1 - index) % (2 * n)), *self.mirror
        rule = (0.0, float(self.boundary)) if self.is_dirichlet else (1.0, 0.0)
        return index.clip(0, n - 1), *rule

    def padded_indices(self, radius: int) -> np.ndarray:
        """Each cell's index, between those of the sources of `radius` ghosts at either end."""
        return np.insert(self.ghosts(radius)[0], radius, np.arange(self.size))

    @property
    def mirror(self) -> tuple[float, float]:
        """(sign, offset) of the image across an edge, for diffusion. Sign 0 means periodic."""
        if not self.is_dirichlet:
            return float(self.boundary != "periodic"), 0.0
        return -1.0, 2 * self.boundary

    @cached_property
    def sampling(self) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
        """Where to sample the starting values, and (indices, weights) for each run of cells.

        One sample in a wide cell would alias fine detail into a false mean. Such a cell takes an
        average that is exact for cubics instead.
        """
        wanted = 2 ** np.floor(np.log2(self.widths / self.spacing * 1.5)).clip(0, 4)
        while wanted.sum() > max(_MOST_SAMPLES, self.size):
            wanted = wanted.clip(1, wanted.max() / 2)
        runs = []
        for cells in np.split(np.arange(self.size), np.flatnonzero(np.diff(wanted)) + 1):
            count = wanted[cells[0]]
            offsets = np.arange(1 - 2 * count, 2 * count) / count if count > 1 else np.zeros(1)
            cubic = lagrange_weights(np.abs(offsets) % 1 + 1, 4)
            weights = np.where(np.abs(offsets) < 1, cubic[1], cubic[0]) / count
            runs.append((cells[:, None] + offsets, weights))
        places = np.unique(np.concatenate([run.ravel() for run, _ in runs]))
        centres = np.pad(self.centres, 4, "reflect", reflect_type="odd")
        first = np.floor(places).astype(np.intp) - 1
        cubic = lagrange_weights(places - first, 4)
        points = sum(weight * centres[first + 4 + k] for k, weight in enumerate(cubic))
        return np.asarray(points), [(np.searchsorted(places, run), w) for run, w in runs]


@dataclass(frozen=True)
class Mesh:
    x: Axis
    y: Axis
    grid: Grid
    # The box that paths visit, as a range for each axis. Values beyond it do not matter.
    visited: tuple[tuple[float, float], ...] = ((-math.inf, math.inf),) * 2

    @classmethod
    def around(cls, grid: Grid, margins: Margins) -> "Mesh":
        x, y = map(Axis, (grid.x, grid.y), grid.spacing, grid.boundary, *zip(*margins, strict=True))
        return cls(x, y, grid)

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return self.x, self.y

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.size, self.y.size

    @property
    def stretched(self) -> bool:
        return self.x.stretched or self.y.stretched

    def closed(self, kind: str) -> "Mesh":
        """With that kind of edge at the far side of each margin."""
        pairs = [tuple(kind if side == "open" else side for side in a.sides) for a in self.axes]
        x, y = (
            replace(axis, boundary=pair) if "open" in axis.sides else axis
            for axis, pair in zip(self.axes, pairs, strict=True)
        )
        return replace(self, x=x, y=y)

    def crop(self, values: Array) -> Array:
        return values[..., self.x.window, self.y.window]
