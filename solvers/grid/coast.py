"""What obstacles leave of a mesh's cells, to second order.

Where the surface holds a value, whole cells are kept, each with its distance to the surface along
the axes: Gibou et al., J. Comput. Phys. 176 (2002). Elsewhere cells are cut, and trade through
what is left of their faces: Papac, Gibou and Ratsch, J. Comput. Phys. 229 (2010).
"""

from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import part
from .cutting import FIRST, LAST, Lattice, with_fences
from .mesh import Axis, Coast, Mesh, Patches
from .obstacles import Obstacles, Region
from .sides import Held

_LENT = 1 / 8  # of the difference in volume across a face, so that no sliver is stiff
_NEAREST = 0.3  # over the root of the count of cells: the least gap, for the same reason


class _Cells(NamedTuple):
    volumes: np.ndarray
    faces: list[np.ndarray]
    links: list[tuple[int, int, np.ndarray]]  # axis, way, and each cell's gap to the surface or NaN


def with_coast(mesh: Mesh, t: float, whole: bool = False) -> Mesh:
    """With the obstacles as they stand at `t`. Unless all cells stay `whole`, they may be cut."""
    mesh = replace(mesh, grid=mesh.grid.at(t), coast=None)
    if (obstacles := mesh.grid.solid) is None:
        return mesh
    holders = _holders(mesh, t)
    uncut = (holders >= 0) | whole | obstacles.is_cellular
    cells = _whole_cells(mesh, obstacles) if uncut.any() else None
    if not (cells and uncut.all()):
        cut = _Cells(*Lattice.cut(obstacles, [axis.faces for axis in mesh.axes]).measures(), [])
        cells = _joined(mesh, cells, cut, uncut) if cells else cut
    free = cells.volumes > 0
    faces = [_between(mesh, cells.faces[axis], free, axis) for axis in mesh.dims]
    found = [_link_patches(mesh, *link, free & uncut) for link in cells.links]
    found.append(_cut_patches(mesh, cells.volumes, faces, free & ~uncut))
    patches = Patches(*(np.concatenate(each, -1) for each in zip(*found, strict=True)))
    volumes = _evened(mesh, cells.volumes, faces, ~uncut)
    return replace(mesh, coast=Coast(volumes, faces, patches, holders))


def _holders(mesh: Mesh, t: float) -> np.ndarray:
    """The last held part that reaches into each cell."""
    found = np.full(mesh.shape, -1)
    for index, (where, side) in enumerate(mesh.grid.surface.parts):
        if isinstance(side, Held):
            found[... if where is None else _reached(mesh, where, t)] = index
    return found


def _reached(mesh: Mesh, where: str, t: float) -> np.ndarray:
    """Whether a formula is true in or beside each cell, however narrowly."""
    region = Region(where, mesh.grid.windows).at(t)
    faces = [axis.faces for axis in mesh.axes]
    inside = with_fences(region, faces, region.hold(np.ix_(*faces)))
    corners = product((FIRST, LAST), repeat=mesh.ndim)
    return reduce(np.maximum, (inside[corner] for corner in corners))


def _whole_cells(mesh: Mesh, obstacles: Obstacles) -> _Cells:
    places = [_with_ends(axis, obstacles.is_cellular) for axis in mesh.axes]
    coordinates = list(map(Axis.coordinate, mesh.axes, places))
    if obstacles.is_cellular:
        lattice = Lattice(obstacles.hold(np.ix_(*coordinates)), [])
    else:
        lattice = Lattice.cut(obstacles, coordinates)
    inner, faces, links = [slice(1, -1)] * mesh.ndim, [], []
    for axis in range(mesh.ndim):
        lines = (*inner[:axis], slice(None), *inner[axis + 1 :])
        blocked, dim = lattice.blocked[lines], axis - mesh.ndim
        first, last = (blocked[part(dim, end)] for end in (FIRST, LAST))
        faces.append(~(first | last) * 1.0)
        length = mesh.row(np.diff(places[axis]), axis)
        share = lattice.crossings[axis][lines] if lattice.crossings else 0.5
        links.append((axis, -1, np.where(first, (1 - share) * length, np.nan)[part(dim, FIRST)]))
        links.append((axis, 1, np.where(last, share * length, np.nan)[part(dim, LAST)]))
    return _Cells(~lattice.blocked[tuple(inner)] * 1.0, faces, links)


def _with_ends(axis: Axis, is_cellular: bool) -> np.ndarray:
    """The places of the centres, between those of the sides or of the centres beyond them."""
    places = np.arange(-1, axis.size + 1) + 0.5
    return places if axis.wraps or is_cellular else places.clip(0, axis.size)


def _joined(mesh: Mesh, whole: _Cells, cut: _Cells, uncut: np.ndarray) -> _Cells:
    faces = [
        np.where(np.logical_or(*_beside(mesh, uncut, axis)), whole.faces[axis], cut.faces[axis])
        for axis in mesh.dims
    ]
    return _Cells(np.where(uncut, whole.volumes, cut.volumes), faces, whole.links)


def _beside(mesh: Mesh, values: np.ndarray, axis: int) -> list[np.ndarray]:
    """Those of the cells before and after each face."""
    mode = "wrap" if mesh.axes[axis].wraps else "clip"
    faces = np.arange(mesh.shape[axis] + 1)
    return [values.take(faces + k, axis, mode=mode) for k in (-1, 0)]  # type: ignore[call-overload]


def _between(mesh: Mesh, faces: np.ndarray, free: np.ndarray, axis: int) -> np.ndarray:
    """Only faces between free cells stay open. The two ends of a periodic axis are one face."""
    faces = faces * np.logical_and(*_beside(mesh, free, axis))
    if mesh.axes[axis].wraps:
        faces[part(axis, [0, -1])] = faces[part(axis, [0, -1])].min(axis, keepdims=True)
    return faces


def _link_patches(mesh: Mesh, axis: int, way: int, gaps: np.ndarray, kept: np.ndarray) -> Patches:
    cells = np.flatnonzero(kept & ~np.isnan(gaps))
    areas = way * np.eye(mesh.ndim)[axis, :, None] * np.ones(len(cells))
    found = _patches(mesh, cells, areas, gaps.ravel()[cells])
    return found._replace(gaps=found.gaps.clip(_NEAREST / max(mesh.shape) ** 0.5))


def _cut_patches(
    mesh: Mesh, volumes: np.ndarray, faces: list[np.ndarray], kept: np.ndarray
) -> Patches:
    """The surface closes each cut cell, which gives its area and place."""
    ends = np.array([[faces[k][part(k, end)] for end in (FIRST, LAST)] for k in mesh.dims])
    cells = np.flatnonzero(kept & (ends[:, 0] != ends[:, 1]).any(0))
    ends = ends.reshape(mesh.ndim, 2, -1)[..., cells]
    areas = ends[:, 0] - ends[:, 1]
    pyramid = mesh.ndim * volumes.ravel()[cells] - ends.sum((0, 1)) / 2
    return _patches(mesh, cells, areas, (pyramid / np.linalg.norm(areas, axis=0)).clip(-1, 1))


def _patches(mesh: Mesh, cells: np.ndarray, areas: np.ndarray, gaps: np.ndarray) -> Patches:
    """From the (axis, patches) areas that face each axis, with lengths in cells."""
    index, area = np.array(np.unravel_index(cells, mesh.shape)), np.linalg.norm(areas, axis=0)
    places = index + 0.5 + gaps * areas / area
    widths = [np.diff(axis.faces)[k] for axis, k in zip(mesh.axes, index, strict=True)]
    points = np.array(list(map(Axis.coordinate, mesh.axes, places)))
    return Patches(cells, areas / area, area, np.linalg.norm(areas / widths, axis=0), gaps, points)


def _evened(
    mesh: Mesh, volumes: np.ndarray, faces: list[np.ndarray], cut: np.ndarray
) -> np.ndarray:
    total = volumes
    for axis in mesh.dims:
        rises = np.diff(_beside(mesh, volumes, axis), axis=0)[0]
        lent = _LENT * faces[axis] * rises * np.logical_and(*_beside(mesh, cut, axis))
        total = total + np.diff(lent, axis=axis)
    return total
