"""A finite-difference operator, written out for each back end."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..arrays import Array
from .jit import compiled
from .kernels import Flat, Rows, Weights, even_pass, slope_pass


class Terms(NamedTuple):
    """The coefficients that an explicit step applies, with lengths in cells."""

    drift: Array
    diffusivity: Array | None


@dataclass(frozen=True)
class Stencil:
    """Along each axis, with u₊ₖ the value k cells ahead and Δₖ = u₊ₖ − 2u + u₋ₖ, the operator

        drift · Σₖ slopeₖ (u₊ₖ − u₋ₖ) + Σₖ (|drift| · dissipationₖ + diffusivity · curvatureₖ) Δₖ.

    A nonlinear one overrides `departures` and both `apply` methods, and has the weights that it
    tends to on smooth data. They are given `scales`: about how much each field varies.
    """

    slope: Weights
    curvature: Weights
    dissipation: Weights | None

    is_linear: ClassVar[bool] = True
    # From this many values, torch computes a stage again for the gradient, in place of keeping its
    # temporaries. There are few here, and on a small grid a second pass would double the time.
    recompute_from: ClassVar[int] = 8192

    @classmethod
    @cache
    def centred(cls, radius: int, dissipation_radius: int | None) -> Self:
        """Central differences. Dissipation of the same radius makes them upwind, one order less."""
        slope, dissipation = _slope(radius), None
        if dissipation_radius:
            weights = enumerate(_slope(dissipation_radius), 1)
            dissipation = tuple(weight * k / dissipation_radius for k, weight in weights)
        return cls(slope, tuple(2 * weight / k for k, weight in enumerate(slope, 1)), dissipation)

    @property
    def radius(self) -> int:
        return len(self.dissipation or self.slope)

    @cached_property
    def symbol(self) -> tuple[np.ndarray, np.ndarray, float]:
        """How fast unit drift turns and damps each wave, and the most that unit diffusivity can."""
        angles = np.linspace(0, np.pi, 129)[:, None] * np.arange(1, self.radius + 1)
        turning = 2 * np.sin(angles[:, : len(self.slope)]) @ self.slope
        decay = 2 - 2 * np.cos(angles)
        damping = decay @ (self.dissipation or (0.0,) * self.radius)
        return turning, damping, float(decay[-1, : len(self.curvature)] @ self.curvature)

    def departures(self, rises: Array) -> Array:
        """How far a nonlinear one's face values lie above those of its weights.

        `rises` are the scaled differences of the cells upwind and downwind of each face, in that
        order along the first dimension.
        """
        raise NotImplementedError

    def apply_to_rows(self, rows: Rows, terms: Terms, scales: Flat) -> None:
        """For Numba: out = base + weight × the operator applied to u."""
        compiled(slope_pass)(*rows, terms.drift, self.slope, terms.diffusivity, self.curvature)
        if self.dissipation:
            compiled(even_pass)(*rows, terms.drift, self.dissipation)

    def apply_to_lines(self, padded: Array, terms: Terms, scales: Array) -> Array:
        """For torch: the operator along the last axis, which has ghost cells at both ends."""
        drift, diffusivity = terms
        u = shifts(padded, self.radius)
        rate = drift * sum(w * (u[k] - u[-k]) for k, w in enumerate(self.slope, 1))
        if self.dissipation:
            rate = rate + abs(drift) * even_part(u, self.dissipation)
        return rate if diffusivity is None else rate + diffusivity * even_part(u, self.curvature)


def shifts(padded: Array, radius: int) -> dict[int, Array]:
    """Views of a tensor's cells, moved by up to `radius` along the last axis."""
    cells = padded.shape[-1] - 2 * radius
    return {k: padded.narrow(-1, radius + k, cells) for k in range(-radius, radius + 1)}


def even_part(u: dict[int, Array], weights: Weights) -> Array:
    twice = 2 * u[0]
    return sum(w * (u[k] + u[-k] - twice) for k, w in enumerate(weights, 1))


def _slope(radius: int) -> Weights:
    middle = math.comb(2 * radius, radius)
    return tuple(
        (-1) ** (k + 1) * math.comb(2 * radius, radius + k) / (k * middle)
        for k in range(1, radius + 1)
    )
