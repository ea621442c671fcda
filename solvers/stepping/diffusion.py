"""Stiff diffusion, as a step of its own between steps of the drift."""

import math
from functools import cache, cached_property

import numpy as np

from ..arrays import Array, largest, like, namespace, to_numpy
from ..backends.base import Backend, Implicit, Slots
from ..grid.mesh import Axis, Mesh

MAX_STAGES = 2000
SHARP = 0.25  # dt·|∇σ|², past which the two axes cannot be taken one after the other
_SETTLED = 1000  # dt·diffusivity / cells², which shrinks a line's longest wave some thousandfold
_ROUNDED = 0.03  # dt·diffusivity·ε, past which rounding can cost over 1e-4 of the range


class SplitDiffusion:
    """Solves implicitly along each axis in turn, at a cost that does not depend on σ.

    That goes wrong where σ changes much within one step's diffusion length, as at a jump. Both
    axes are then taken together, in stabilised explicit stages whose number grows as σ.
    """

    def __init__(self, backend: Backend, mesh: Mesh, template: Array, monotone: bool) -> None:
        self.backend, self.mesh, self.template, self.monotone = backend, mesh, template, monotone
        self._rule = implicit_rule(1 if monotone else 2)
        self._pending: Array | None = None  # ∫ diffusivity ds that has yet to be applied
        self.notes: dict[str, str] = {}
        self._axes = [0, 1]
        self._measured: tuple[Array, float] = (None, 0.0)
        self._largest: tuple[Array, list[float]] = (None, [])
        self._three_point = monotone

    def begin(self, diffusivities: list[Array], dt: float) -> None:
        """Takes the first half of a step, from the diffusivity at its start, middle and end.

        The second half waits, to be joined to the next step's first.
        """
        first, middle, last = diffusivities
        # The two halves make Simpson's rule. Adding in place spares large temporaries.
        amount, rest, shared = first * (dt / 6), last * (dt / 6), middle * (dt / 3)
        amount += shared
        rest += shared
        if self._pending is not None:
            amount += self._pending
        self.step(amount, 1.0)
        self._pending = rest

    def finish(self) -> None:
        if self._pending is not None:
            self.step(self._pending, 1.0)
            self._pending = None

    def step(self, diffusivity: Array, dt: float) -> None:
        sharp = not self.monotone and self.steepness(diffusivity) * dt > SHARP
        if not (sharp and self._in_stages(diffusivity, dt)):
            for axis in self._axes:
                self._along(axis, diffusivity, dt)
            self._axes.reverse()  # alternating the order cancels its first-order error

    def steepness(self, diffusivity: Array) -> float:
        """The largest |∇σ|². The axes interfere through each one's σ changing along the other."""
        if self._measured[0] is not diffusivity:
            x, y = to_numpy(diffusivity)
            slope = max(_steepest(x.T, self.mesh.y), _steepest(y, self.mesh.x))
            self._measured = diffusivity, 2 * slope**2
        return self._measured[1]

    def _along(self, axis: int, diffusivity: Array, dt: float) -> None:
        useful = self._useful(dt, diffusivity, axis)
        self.backend.diffuse(axis, diffusivity[axis], useful, self._bands[axis], self._rule)

    def _in_stages(self, diffusivity: Array, dt: float) -> bool:
        """Takes both axes together, unless that needs too many stages."""
        x, y = (like(_three_point(axis).mean(axis=0), diffusivity) for axis in self.mesh.axes)
        stiffness = largest(diffusivity[0] * x[:, None] + diffusivity[1] * y)
        stages = max(2, math.ceil((math.sqrt(9 + 36 * stiffness * dt) - 1) / 2))
        if stages > MAX_STAGES:
            self.notes["sharp"] = (
                "sigma is so large and so sharp that the answer is rough near its jumps. Smooth "
                "sigma, or lower dt."
            )
            return False
        self._legendre(diffusivity, dt, stages)
        return True

    @cached_property
    def _bands(self) -> list[Array]:
        return [
            like(_implicit_bands(axis, self._three_point), self.template) for axis in self.mesh.axes
        ]

    @cached_property
    def _stage_bands(self) -> list[Array]:
        return [like(_explicit_bands(axis), self.template) for axis in self.mesh.axes]

    def _useful(self, dt: float, diffusivity: Array, axis: int) -> float:
        """`dt`, or less if every line is level by then. Going on would only magnify rounding."""
        settled = _SETTLED * self.mesh.axes[axis].size ** 2
        if self._largest[0] is not diffusivity:
            self._largest = diffusivity, [largest(each) for each in diffusivity]
        most = self._largest[1][axis]
        if most * dt > settled and (least := diffusivity[axis].min().item()) * dt > settled:
            dt = settled / least
        if most * dt * namespace(diffusivity).finfo(diffusivity.dtype).eps > _ROUNDED:
            self.notes["rounded"] = (
                f"sigma is so large that rounding in {diffusivity.dtype} may spoil the answer. "
                "Lower sigma where it is largest, or solve in float64 with a lower dt."
            )
        return dt

    def _legendre(self, diffusivity: Array, dt: float, stages: int) -> None:
        """RKL2: Meyer, Balsara and Aslam, J. Comput. Phys. 257 (2014).

        For a linear operator M it is u + b·(Pₛ(1 + wM) − 1)u, with Legendre's recurrence for Pₛ.
        """
        size = stages**2 + stages - 2
        older, old, bands = 0, 0, self._stage_bands
        for j in range(1, stages + 1):
            out = 1 + j % 3
            self.backend.relax(Slots(out, older, old), 2 - 1 / j, diffusivity, 4 * dt / size, bands)
            older, old = old, out
        self.backend.relax(Slots(0, 0, old), size / (2 * size + 4), diffusivity, 0.0, bands)


class SymmetricDiffusion(SplitDiffusion):
    """Steps of fourth order along each axis, in an order that reads the same backward.

    If σ is `uniform` the axes commute. With `local`, u″ comes from a cell's two neighbours alone,
    so nothing passes a cell with no σ.
    """

    def __init__(
        self, backend: Backend, mesh: Mesh, template: Array, uniform: bool, local: bool
    ) -> None:
        super().__init__(backend, mesh, template, monotone=False)
        self._rule, self._three_point = implicit_rule(4), local
        self._parts = [(0, 1.0), (1, 1.0)] if uniform else [(1, 0.5), (0, 1.0), (1, 0.5)]

    def steepness(self, diffusivity: Array) -> float:
        """Noise along one axis alone has nothing to interfere with."""
        return super().steepness(diffusivity) if all(each.any() for each in diffusivity) else 0.0

    def step(self, diffusivity: Array, dt: float) -> None:
        for axis, share in self._parts:
            self._along(axis, diffusivity, share * dt)


@cache
def implicit_rule(order: int) -> Implicit:
    """The restricted Padé approximant to the exponential: `order` solves with one matrix.

    Nørsett, BIT 14 (1974). With 1/θ a root of the Laguerre polynomial, it damps the stiffest waves
    wholly. The root taken is the most accurate that damps every wave.
    """
    laguerre = [np.polynomial.Laguerre.basis(k) for k in range(order + 1)]
    root = laguerre[-1].roots()[order // 2]
    # With w the backward Euler step, it is 1 + Σ (Lₖ − Lₖ₋₁)(1 − w)ᵏ, and change k is (w − 1)wᵏ⁻¹.
    series = np.polynomial.Polynomial(-np.diff([each(root) for each in laguerre]))
    gains = series(np.polynomial.Polynomial([1, -1])).coef
    return Implicit(1 / float(root), tuple(map(float, gains.real)))


def _steepest(diffusivity: np.ndarray, axis: Axis) -> float:
    """The largest slope of √diffusivity from a row to the next, round the seam too."""
    root = np.sqrt(diffusivity)
    change = np.diff(root, axis=0)
    inside = (np.abs(change, out=change).max(axis=1) / axis.gaps[1:-1]).max()
    seam = np.abs(root[0] - root[-1]).max() if axis.boundary == "periodic" else 0.0
    return float(max(inside, seam))


def _three_point(axis: Axis) -> np.ndarray:
    """Rows (k₋, k₊) of u″ = k₋(u₋ − u) + k₊(u₊ − u), on the axis's uneven cells."""
    before, after = axis.gaps[:-1], axis.gaps[1:]
    return 2 / (np.array([before, after]) * (before + after))


def _explicit_bands(axis: Axis) -> np.ndarray:
    """For ghost cells that carry a Dirichlet value, which lies only half a cell away."""
    bands = _three_point(axis)
    if axis.is_dirichlet and not axis.imaged:  # an image is a whole cell away
        bands[[0, 1], [0, -1]] *= 2
    return bands


def _implicit_bands(axis: Axis, monotone: bool) -> np.ndarray:
    """Rows (m₋, m₊, k₋, k₊), where m₋u″₋ + (1 − m₋ − m₊)u″ + m₊u″₊ equals the three-point sum.

    This is Numerov's formula, of fourth order. Only m = 0 is monotone.
    """
    before, after = axis.gaps[:-1], axis.gaps[1:]
    skew, bands = before**2 - after**2, _three_point(axis)
    share = 0.0 if monotone else 1 / 12
    return np.vstack([share * bands * (before * after + np.array([skew, -skew])), bands])
