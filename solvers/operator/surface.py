"""What the obstacles' surface does to the generator in the cells beside it."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Array, like, namespace, summed_by
from ..grid.boundary import OBSTACLES
from ..grid.cells import blocked_at
from ..grid.mesh import Mesh, Patches
from .cubature import Cubature
from .differences import fitted_rate, transfer
from .rates import Rates


class SurfaceCells:
    """An `Approach` whose arrays have an entry for each patch."""

    name = OBSTACLES

    def __init__(self, mesh: Mesh, patches: Patches, rates: Rates) -> None:
        self.mesh, self.patches, self.side = mesh, patches, mesh.grid.surface
        self._rates, self._template = rates, rates.decay

    @property
    def drained(self) -> Array:
        return self._own(self.patches.areas) * self._outward.clip(0, None)

    @cached_property
    def reaching(self) -> Array:
        return self._fitted(self._outward)

    @property
    def returning(self) -> Array:
        return self._fitted(-self._outward)

    def through(self, exchange: Array) -> tuple[Array, Array]:
        patches = self.patches
        speed = exchange * self._own(patches.exposures / patches.areas)
        found = transfer(self._outward, self._spread, self._own(patches.gaps), speed)
        return found[0] * self._own(patches.exposures), found[1] * self._own(patches.exposures)

    def laid(self, rates: Array) -> Array:
        """Summed over each cell's patches. Any axes before those of a mesh are kept."""
        lead, cells = rates.shape[: max(rates.ndim - self.mesh.ndim, 0)], self.patches.cells
        rows = (rates + self._own(0 * cells)).reshape(math.prod(lead), len(cells))
        return summed_by(cells, rows, self.mesh.size).reshape(*lead, *self.mesh.shape)

    @cached_property
    def _outward(self) -> Array:
        return self._along(self._rates.drift, self.patches.normals)

    @cached_property
    def _spread(self) -> Array:
        return self._along(self._rates.diffusivity, self.patches.normals**2)

    def _fitted(self, drift: Array) -> Array:
        """A cut cell's centre may lie behind the surface, where parts of two kinds meet."""
        gaps = np.where(self.patches.gaps > 0, self.patches.gaps, 0.5)
        return self._own(self.patches.areas) * fitted_rate(drift, self._spread / self._own(gaps))

    def _along(self, fields: list[Array], weights: np.ndarray) -> Array:
        index = np.unravel_index(self.patches.cells, self.mesh.shape)
        whole = (namespace(each).broadcast_to(each, self.mesh.shape) for each in fields)
        return sum(each[index] * self._own(w) for each, w in zip(whole, weights, strict=True))

    def _own(self, values: np.ndarray) -> Array:
        return like(values, self._template)


def cells_behind(mesh: Mesh, patches: Patches) -> tuple[np.ndarray, ...]:
    """The indices of those in which the patches' points lie, just inside the obstacle."""
    return tuple(
        axis.faces[1:-1].searchsorted(x + 1e-3 * axis.spacing * inward)
        for axis, x, inward in zip(mesh.axes, patches.points, patches.normals, strict=True)
    )


def behind_patches(cubature: Cubature, patches: Patches, samples: Array) -> Array:
    """(fields, ..., patches) samples. In a rough cell, the mean behind the surface replaces one."""
    if not len(cubature.cells):
        return samples
    mesh, rows = cubature.mesh, np.full(cubature.mesh.size, -1)
    rows[cubature.cells] = np.arange(len(cubature.cells))
    rows = rows[np.ravel_multi_index(cells_behind(mesh, patches), mesh.shape)]
    weights = like(blocked_at(mesh.grid, cubature.points) + 1e-9, samples)
    means = cubature.means(cubature.values, weights)[:, rows].reshape(samples.shape)
    return namespace(samples).where(like(rows, samples) >= 0, means, samples)
