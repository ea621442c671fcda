"""Lays a mass that lies at a point on the cells round it."""

import math
from functools import reduce

import numpy as np

from ..arrays import Array, like, namespace, summed_by, to_numpy
from ..grid.interpolation import lagrange_weights
from ..grid.mesh import Axis, Mesh


def laid(mesh: Mesh, places: Array, masses: Array, sharp: bool) -> Array:
    """The density of `masses` at (points, axis) `places`.

    Cubic weights keep a point's first three moments. Straight ones are never negative, and serve
    if it must stay `sharp`, or lies beside an obstacle.
    """
    cells, weights = _weights(mesh, places, masses, 2 if sharp else 4)
    if mesh.coast:
        room = mesh.shares.ravel()
        near, straight = _weights(mesh, places, masses, 2)
        straight = straight * like(room[near], weights)
        straight = straight / straight.sum(0).clip(1e-30, None)
        is_clear = like((room[cells] == 1).all(0), weights)
        cells = np.vstack([cells, near])
        weights = namespace(weights).vstack([weights * is_clear, straight * (1 - is_clear)])
    found = summed_by(cells.ravel(), (weights * masses).reshape(1, -1), mesh.size)
    sizes = mesh.volumes * math.prod(axis.spacing for axis in mesh.axes)
    return found.reshape(mesh.shape) / like(sizes * np.where(mesh.free, mesh.shares, 1), found)


def _weights(mesh: Mesh, places: Array, template: Array, order: int) -> tuple[np.ndarray, Array]:
    """The flat indices of the cells round each point, and its shares, as (cells, points)."""

    def joined(first: tuple, second: tuple) -> tuple:
        (cells, weights, size), (more, further, count) = first, second
        pair = cells[:, None] * count + more, weights[:, None] * further
        return *(each.reshape(-1, len(places)) for each in pair), size * count

    rules = (_along(axis, places[:, k], template, order) for k, axis in enumerate(mesh.axes))
    return reduce(joined, rules)[:2]


def _along(axis: Axis, place: Array, template: Array, order: int) -> tuple[np.ndarray, Array, int]:
    plain, size = to_numpy(place), axis.size
    if axis.wraps:
        first = np.floor(axis.place(plain) - 0.5).astype(np.intp) - order // 2 + 1
    else:
        first = (axis.centres.searchsorted(plain) - order // 2).clip(0, size - order)
    cells = first + np.arange(order)[:, None]
    nodes = (axis.coordinate(cells + 0.5) - plain) / axis.spacing
    place = like(place, template)
    offset = (place - like(plain, place)) / axis.spacing  # nothing but its gradient
    if order == 2:
        offset = offset + like(np.clip(0, *nodes), place)
    weights = namespace(place).stack(lagrange_weights(offset, list(like(nodes, place))))
    is_on = axis.wraps | (axis.faces[0] - axis.spacing < plain) & (
        plain < axis.faces[-1] + axis.spacing
    )
    return cells % size, weights * like(is_on, place), size
