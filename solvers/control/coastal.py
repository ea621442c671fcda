"""Reads an answer near obstacles, where a polynomial would reach across the coast."""

import math

import numpy as np

from ..arrays import Array, along, like
from ..grid.mesh import Mesh

_REACH = 3  # cells, of the polynomials that read elsewhere


def read_at_coast(values: Array, found: Array, mesh: Mesh, places: list[np.ndarray]) -> Array:
    """What was `found` on the lattice of `places`; but near the coast, from one free cell."""
    assert mesh.coast
    index = np.nonzero(_near(mesh, places, [_REACH] * mesh.ndim))
    points = np.array([each[k] for each, k in zip(places, index, strict=True)])
    inside = points.astype(np.intp).clip(0, np.array(mesh.shape)[:, None] - 1)
    cells = np.array([each[tuple(inside)] for each in mesh.coast.nearest_free])
    own = total = values[:, *cells]
    for axis, offset in enumerate((points - cells - 0.5).clip(-1.5, 1.5)):
        step, shape = np.eye(mesh.ndim, dtype=np.intp)[axis, :, None], np.array(mesh.shape)[:, None]
        before, after = (tuple((cells + way * step) % shape) for way in (-1, 1))
        back, on = mesh.linked[axis][before], mesh.linked[axis][tuple(cells)]
        for way, other, is_linked in ((-1, before, back), (1, after, on)):
            weight = np.where(back & on, offset * (offset + way) / 2, way * offset * is_linked)
            total = total + like(weight, own) * (values[:, *other] - own)
    found = found + 0
    found[:, *index] = total
    return found


def coastal_cells(mesh: Mesh, places: list[np.ndarray]) -> np.ndarray:
    """Marks the grid's cells, with centres at the `places`, of which any part is near the coast."""
    widths = np.divide(mesh.grid.spacing, [axis.spacing for axis in mesh.axes])
    return _near(mesh, places, [_REACH + math.ceil(width / 2) for width in widths])


def mirrored_inland(values: np.ndarray, offshore: np.ndarray, axis: int) -> np.ndarray:
    """(fields, ...) values, with their mirror image along an axis beyond each coast."""
    count = offshore.shape[axis]
    index = along(np.arange(count), axis, offshore.ndim)
    before = np.maximum.accumulate(np.where(offshore, index, -count), axis)
    after = np.flip(
        np.minimum.accumulate(np.flip(np.where(offshore, index, 2 * count), axis), axis), axis
    )
    image = np.where(index - before <= after - index, 2 * before + 1, 2 * after - 1) - index
    image = np.where(offshore, index, image.clip(0, count - 1))
    return np.take_along_axis(values * offshore, image[None], axis)


def _near(mesh: Mesh, places: list[np.ndarray], reach: list[int]) -> np.ndarray:
    from scipy.ndimage import maximum_filter

    assert mesh.coast
    shore = np.zeros(mesh.shape, bool)
    shore.flat[mesh.coast.patches.cells] = True
    modes = ["wrap" if axis.wraps else "nearest" for axis in mesh.axes]
    near = maximum_filter(shore, [2 * each + 1 for each in reach], mode=modes)
    nearest = (p.astype(np.intp).clip(0, n - 1) for p, n in zip(places, mesh.shape, strict=True))
    return near[np.ix_(*nearest)]
