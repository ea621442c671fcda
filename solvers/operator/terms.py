"""From the components of F and G on a mesh to its rates."""

import math
from collections.abc import Sequence
from itertools import product
from operator import add
from typing import Any, NamedTuple

from ..arrays import Array, like, namespace, needs_gradient, to_numpy
from ..equation.problem import Problem
from ..grid.mesh import Mesh
from .cubature import Cubature
from .rates import Rates
from .resistance import half_cell


class Terms(NamedTuple):
    """In the window's cells: F by (axis,), D by (axis, axis), and its halves by (axis, way)."""

    whole: dict[tuple[int, ...], Array]
    halves: dict[tuple[int, int], Array]


def in_cells(problem: Problem, mesh: Mesh, components: Sequence[Array]) -> Terms:
    ndim, spacing = mesh.ndim, [axis.spacing for axis in mesh.axes]
    sign = 1 if problem.conservative else problem.sign  # the transpose turns it round
    terms: Any = {(i,): components[i] * (sign / spacing[i]) for i in range(ndim)}
    covariance = problem.sigma.covariance(components[ndim : ndim + problem.sigma.count]).items()
    whole = terms | {(i, j): each / (2 * spacing[i] * spacing[j]) for (i, j), each in covariance}
    ways = product(range(ndim if problem.is_fickian else 0), (-1, 1))
    return Terms(whole, {(i, way): whole[i, i] for i, way in ways})


def averaged(problem: Problem, mesh: Mesh, terms: Terms, cubature: Cubature) -> Terms:
    """Weighs each part of a rough cell by the time that paths take to cross it.

    Across layers, that makes the harmonic mean of D; and of F, if the drift rules throughout.
    Elsewhere it keeps ∫F/D, which decides how many paths pass.
    """
    fine, xp, speed = in_cells(problem, mesh, cubature.values), namespace(cubature.values), 0.0
    for i, share in enumerate(cubature.across[:, cubature.owner]):
        drift, spread = fine.whole[i,], fine.whole[i, i]
        slowest = xp.maximum(cubature.least(drift), cubature.least(-drift)).clip(0, None)
        moving = slowest + 2 * cubature.least(spread)
        rules = xp.where(moving > 0, slowest, 1.0) / xp.where(moving > 0, moving, 1.0)
        speed = speed + like(share, drift) * (rules * abs(drift) + 2 * spread)
    speed = speed / (float(to_numpy(speed).max()) or 1.0)
    means = cubature.means(xp.stack(list(fine.whole.values())), 1 / (speed + 1e-9))
    whole = {
        k: cubature.replaced(terms.whole[k], m) for k, m in zip(fine.whole, means, strict=True)
    }
    halves = {
        key: cubature.replaced(samples, half_cell(cubature, samples, fine.halves[key], *key))
        for key, samples in terms.halves.items()
    }
    return Terms(whole | {(i, i): (halves[i, -1] + halves[i, 1]) / 2 for i, _ in halves}, halves)


def as_rates(mesh: Mesh, terms: Terms, decay: Array) -> Rates:
    """On cells that widen in the margins, and are cut at the coast."""
    axes, free = range(mesh.ndim), like(mesh.free, decay)
    widths = [like(mesh.row(mesh.axes[i].widths, i), decay) for i in axes]

    def placed(values: Array, *along: int) -> Array:
        return mesh.from_offshore(values) * (free / math.prod(widths[i] for i in along))

    whole = {key: placed(each, *key) for key, each in terms.whole.items()}
    halves = {(i, way): placed(each, i, i) for (i, way), each in terms.halves.items()}
    flow, diffusivity = [whole.pop((i,)) for i in axes], [whole.pop((i, i)) for i in axes]
    cross: Any = {k: c for k, c in whole.items() if needs_gradient(c) or to_numpy(c).any()}
    if not any(axis.widening.any() for axis in mesh.axes):
        return Rates(flow, diffusivity, decay * free, cross, halves=halves)
    # A second derivative in lengths has a part in the slope against the index.
    growth = [like(mesh.row(mesh.axes[i].widening, i), decay) / widths[i] for i in axes]
    skew = [(1 if halves else -1) * diffusivity[i] * growth[i] for i in axes]
    for (i, j), each in cross.items() if halves else ():
        skew[i], skew[j] = skew[i] + each * growth[j], skew[j] + each * growth[i]
    return Rates(list(map(add, flow, skew)), diffusivity, decay * free, cross, skew, halves=halves)
