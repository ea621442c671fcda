"""Keeps second order beside an edge that holds a value."""

import math
from dataclasses import replace

import numpy as np

from ..arrays import to_numpy
from ..equation.rates import Rates
from ..grid.mesh import Mesh
from ..schemes.base import Scheme

_RESOLVED = 4  # |drift| / diffusivity, past which the cells cause more error than splitting
_GLANCING = 0.1  # of the largest speed, below which a flow hardly crosses an edge
_GRADED = 1 / 8  # of the time between two answers


def with_images(mesh: Mesh, rates: Rates, scheme: Scheme) -> Mesh:
    """`mesh`, with odd images for ghost cells where diffusion ties the solution to a held value.

    An image puts that value on the edge itself. Without enough diffusion the solution jumps
    there, and ghosts that simply hold the value are both right and stable.
    """
    axes = list(mesh.axes)
    for k, axis in enumerate(axes):
        if axis.is_dirichlet and axis.size >= scheme.stencil_radius:
            drift, spread = _beside_edges(rates, k, scheme.stencil_radius)
            axes[k] = replace(axis, imaged=bool((drift <= scheme.image_peclet * spread).all()))
    return replace(mesh, x=axes[0], y=axes[1])


def crosses_held_edge(mesh: Mesh, rates: Rates) -> bool:
    """Whether the drift and diffusion meet at a held edge, where splitting them loses order."""
    edges = (_beside_edges(rates, k, 1) for k, axis in enumerate(mesh.axes) if axis.is_dirichlet)
    least = _GLANCING * rates.speed
    return any(((least < drift) & (drift <= _RESOLVED * spread)).any() for drift, spread in edges)


def graded(longest: float, now: float, since: float, stop: float) -> tuple[float, float]:
    """(step, until when) for split steps at `now`, between answers at `since` and `stop`.

    Splitting leaves an error of first order in a thin layer at the edge, which soon fades. It
    matters just before an answer, and at the start, when the known values may jump to the held
    one. So steps shrink there, as the root of the time from either.
    """
    reach = _GRADED * (stop - since)
    levels = range(max(0, math.ceil(math.log2(reach / longest)) + 1))
    zones = [(reach / 4**k, longest / 2 ** (k + 1)) for k in reversed(levels)]
    for distance, step in zones if since == 0 else ():
        if now < distance:
            return step, distance
    until = stop
    for distance, step in zones:
        if now >= stop - distance:
            return step, until
        until = stop - distance
    return longest, until


def _beside_edges(rates: Rates, axis: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """|drift| and diffusivity across an axis's edges, in the `depth` cells next to either."""
    near = [*range(depth), *range(-depth, 0)]
    drift, spread = (
        a[1][:, near] if axis else a[0][near] for a in (rates.drift, rates.diffusivity)
    )
    return np.abs(to_numpy(drift)), to_numpy(spread)
