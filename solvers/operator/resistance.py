"""Fick's form in rough cells: across layers, resistances add up."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Coordinates, like, namespace, to_numpy
from ..equation.terms import Sigma
from ..intervals import Interval
from .cubature import Cubature

_LEAST = 1e-12  # of the largest diffusivity: a smaller one lets nothing through


class Resistivity:
    """1/D along each axis. Watched as a coefficient is, it shows layers that barely conduct."""

    def __init__(self, given: Sigma, samples: Sequence[Array]) -> None:
        self.given, self.depends_on_time = given, given.depends_on_time
        self._least = _LEAST * max(to_numpy(each).max() for each in samples) + 1e-30

    def of(self, components: Sequence[Any]) -> list[Any]:
        diagonal = components[:: (self.given.ndim or 0) + 1 if self.given.is_matrix else 1]
        return [None if each is None else 1 / each.clip(self._least, None) for each in diagonal]

    def components(self, point: Coordinates, t: float) -> list[Array]:
        return self.of(self.given.components(point, t))

    def bounds(self, box: Sequence[Interval], t: Any) -> list[Any]:
        return self.of(self.given.bounds(box, t))


def half_cell(cubature: Cubature, samples: Array, diffusivity: Array, axis: int, way: int) -> Array:
    """That from each rough cell's centre to one face, from its values at the cubature's points.

    It is the harmonic mean across layers, and the plain one along them. At a slant, a layer adds
    its conductance or its resistance to that of the bulk, which the centres' `samples` show.
    """
    inside = like(1 + way * np.sign(cubature.offsets[axis]), diffusivity)
    unit = float(to_numpy(diffusivity).max()) or 1.0
    values = (diffusivity / unit).clip(_LEAST, None)
    plain, resistance = cubature.means(namespace(values).stack([values, 1 / values]), inside)
    bulk = (cubature.median_around(samples) / unit).clip(_LEAST, None)
    across = like(cubature.across[axis], values)
    return unit * (across * bulk + (1 - across) * plain) / (1 - across + across * bulk * resistance)


def in_series(first: Array, second: Array) -> Array:
    """The harmonic mean."""
    total = first + second
    return 2 * first * (second / namespace(total).where(total > 0, total, 1.0))
