"""Fifth-order WENO-Z differences, with RK4."""

from functools import cache
from typing import Any

import numpy as np

from ...arrays import Array, ahead, detached, is_tensor, like, namespace
from ...grid.mesh import Mesh
from ...operator.differences import FIFTH_ORDER, runs
from ...operator.generator import Generator
from .base import Scheme

_LEAST = 1e-10  # roughness, so that level ground has weights


class Weno5(Scheme):
    name, order = "weno5", 5
    differences = FIFTH_ORDER
    safety = 0.6  # under a cell a step: longer ones are stable, but leave a tail behind a front
    limited = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._kept: tuple[Generator, list[tuple]] | None = None

    def rate(self, u: Array, generator: Generator, mesh: Mesh, of_mass: bool) -> Array:
        """That of linear upwind differences, and what WENO's values on the faces add to it."""
        xp, rate = namespace(u), generator.banded(u)
        scale = (xp.amax(detached(u), 1) - xp.amin(detached(u), 1)).clip(1e-30, None)[:, None]
        scale = 2 ** xp.round(xp.log2(scale))  # fixed under a small change, as gradients assume
        values, faces = (u / scale).reshape(-1, *mesh.shape), self._faces(generator, mesh, of_mass)
        if not faces:
            return rate
        upwind = []
        for axis, from_ahead, *_ in faces:
            rises = ahead(values, 1, axis) - values
            near = {k: ahead(rises, k, axis) for k in range(-2, 3)}
            upwind.append([xp.where(from_ahead, near[-k], near[k]) for k in (-2, -1, 0, 1)])
        departure = _departure if is_tensor(u) else _compiled_departure()
        departures, added = departure(*map(xp.stack, zip(*upwind, strict=True))), 0 * values
        for (axis, _, on_faces, in_cells), each in zip(faces, departures, strict=True):
            flux = on_faces * each
            added = added + in_cells * (flux - ahead(flux, -1, axis))
        return rate + added.reshape(u.shape) * scale

    def _faces(self, generator: Generator, mesh: Mesh, of_mass: bool) -> list[tuple]:
        """For each axis: which way each face looks, and the factors of fluxes and their changes."""
        if self._kept is None or self._kept[0] is not generator:
            found = []
            for axis in filter(generator.rates.acts_along, mesh.dims):
                drift = generator.rates.drift[axis]
                across = (drift + ahead(drift, 1, axis)) / 2 * (-1 if of_mass else 1)
                clear = like(ahead(runs(generator.smooth[axis], 5, axis), -2, axis), drift)
                signed = clear * (1 - 2 * (across > 0))
                found.append(
                    (axis, across > 0, *((signed * across, 1.0) if of_mass else (signed, drift)))
                )
            self._kept = generator, found
        return self._kept[1]


def _departure(a: Array, b: Array, c: Array, d: Array) -> Array:
    """How far WENO-Z's value on a cell's downwind face lies above the linear one.

    a to d are the differences of five cells in a row, from upwind to downwind, scaled so that the
    field's range is about 1. Borges et al., J. Comput. Phys. 227 (2008), with the power 2.
    """
    before, here, after = b - a, c - b, d - c
    left = before**2 * (13 / 3) + (before + 2 * b) ** 2 + _LEAST
    middle = here**2 * (13 / 3) + (b + c) ** 2 + _LEAST
    right = after**2 * (13 / 3) + (after - 2 * c) ** 2 + _LEAST
    contrast = left - right
    left = 1 + (contrast / left) ** 2
    middle = 1 + (contrast / middle) ** 2
    right = 1 + (contrast / right) ** 2
    total = left + 6 * middle + 3 * right
    return (
        (here - before) * (0.1 - left / total) + (after - here) * (0.15 - 1.5 * right / total)
    ) / 3


@cache
def _compiled_departure() -> np.ufunc:
    from numba import vectorize

    return vectorize(_departure)
