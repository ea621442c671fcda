"""The terms of the equation that multiply u, on a mesh at one time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import sub
from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, needs_gradient, to_numpy
from ..grid.sides import Slot


class Spectrum(NamedTuple):
    """The fastest that an operator turns any wave that lasts, and damps any."""

    turning: float
    damping: float


@dataclass(frozen=True)
class Rates:
    """Σᵢ (driftᵢ ∂ᵢ + diffusivityᵢ ∂ᵢ²) + 2 Σᵢⱼ crossᵢⱼ ∂ᵢ∂ⱼ − decay, with lengths in cells.

    The arrays broadcast to the mesh. `skew` is the drift that diffusion has on widening cells.
    `averaged` says that some cells hold means, not samples, and `hides` that some held what no
    centre showed. In Fick's form, `halves` are the diffusivities from a centre to each face, by
    (axis, way). `sides` are the coefficients on those that multiply u.
    """

    drift: list[Array]
    diffusivity: list[Array]
    decay: Array
    cross: dict[tuple[int, int], Array] = field(default_factory=dict)
    skew: list[Array] | None = None
    averaged: bool = False
    hides: bool = False
    halves: dict[tuple[int, int], Array] = field(default_factory=dict)
    sides: dict[Slot, Array] = field(default_factory=dict)

    def toward(self, other: "Rates", share: float) -> "Rates":
        """On the straight line to `other`, perhaps a little past either end."""

        def between(first: Array, second: Array) -> Array:
            return first + share * (second - first)

        return Rates(
            list(map(between, self.drift, other.drift)),
            [each.clip(0, None) for each in map(between, self.diffusivity, other.diffusivity)],
            between(self.decay, other.decay),
            {
                k: between(self.cross.get(k, 0), other.cross.get(k, 0))
                for k in self.cross | other.cross
            },
            self.skew and other.skew and list(map(between, self.skew, other.skew)),
            halves={k: between(v, other.halves[k]).clip(0, None) for k, v in self.halves.items()},
            sides={k: between(v, other.sides[k]).clip(0, None) for k, v in self.sides.items()},
        )

    def equals(self, other: "Rates") -> bool:
        mine, theirs = (
            [*r.drift, *r.diffusivity, r.decay, *r.cross.values(), *r.sides.values()]
            for r in (self, other)
        )
        return (
            self.cross.keys() == other.cross.keys()
            and not any(map(needs_gradient, mine))
            and all(
                np.array_equal(to_numpy(a), to_numpy(b)) for a, b in zip(mine, theirs, strict=True)
            )
        )

    def only_drift(self) -> "Rates":
        nothing = nothing_like(self.decay)
        return Rates(self.flow, [nothing] * len(self.drift), nothing)

    def without_drift(self) -> "Rates":
        skew = self.skew or list(map(nothing_like, self.drift))
        return replace(self, drift=skew, skew=skew)

    @cached_property
    def flow(self) -> list[Array]:
        """The part of the drift that comes from F."""
        return list(map(sub, self.drift, self.skew)) if self.skew else self.drift

    def acts_along(self, axis: int) -> bool:
        pair = self.drift[axis], self.diffusivity[axis]
        return any(map(needs_gradient, pair)) or any(each[axis].any() for each in self.plain)

    @cached_property
    def plain(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The drift and the diffusivity in NumPy."""
        return list(map(to_numpy, self.drift)), list(map(to_numpy, self.diffusivity))

    @cached_property
    def speed(self) -> float:
        """The largest |drift|, summed over the axes."""
        return float(np.max(sum(map(np.abs, self.plain[0]))))

    @cached_property
    def stiffness(self) -> float:
        """The same for the diffusivity, with what else damps as it does."""
        others = [
            np.abs(to_numpy(each)) / 4
            for each in (self.decay, *self.cross.values(), *self.cross.values())
        ]
        return float(np.max(sum(self.plain[1]) + sum(others)))

    def spectrum(self, turns: list[float], drags: list[float], bends: list[float]) -> Spectrum:
        """Given the fastest that unit drift turns and damps, and unit diffusivity damps, by axis.

        Waves that are damped faster than they turn do not last. A singular G spares some.
        """
        turning, damping = np.zeros(()), sum(3 * np.abs(to_numpy(c)) for c in self.cross.values())
        with np.errstate(over="ignore", invalid="ignore"):
            flows = map(to_numpy, self.flow)
            for flow, drift, spread, turn, drag, bend in zip(
                flows, *self.plain, turns, drags, bends, strict=True
            ):
                speed = np.abs(flow)
                lasting = turn if self.cross else np.minimum(turn, speed / (2 * spread + 1e-300))
                turning = turning + speed * lasting
                damping = damping + drag * np.abs(drift) + bend * spread
        decay = to_numpy(self.decay)
        # Growth is taken in parts, as turning is.
        return Spectrum(
            float(turning.max() + max(0, -6 * decay.min())), float(np.max(damping + np.abs(decay)))
        )


def nothing_like(values: Array) -> Array:
    """A zero with as many axes, and no gradient."""
    return like(np.zeros((1,) * values.ndim), values)
