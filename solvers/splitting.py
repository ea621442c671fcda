"""Stiff diffusion, as a step of its own between steps of the drift."""

import math
from typing import TYPE_CHECKING

import numpy as np

from .arrays import Array, largest, namespace, to_numpy
from .mesh import Mesh
from .stencils import Scheme

if TYPE_CHECKING:
    from .stepping import Backend

MAX_STAGES = 2000
_SHARP = 0.25  # dt·|∇σ|², past which the two axes cannot be taken one after the other
_SETTLED = 1000  # dt·spread / cells², which shrinks a line's longest wave some thousandfold
_ROUNDED = 0.03  # dt·spread·ε, past which rounding can cost over 1e-4 of the range


class Diffuser:
    """Solves implicitly along each axis in turn, at a cost that does not depend on σ.

    That goes wrong where σ changes much within one step's diffusion length, as at a jump. Both
    axes are then taken together, in stabilised explicit stages whose number grows as σ.
    """

    def __init__(self, backend: "Backend", mesh: Mesh, scheme: Scheme) -> None:
        self.backend, self.mesh = backend, mesh
        self.monotone = scheme.name == "upwind"
        self.notes: dict[str, str] = {}
        self._axes = [0, 1]
        self._measured: tuple[Array, float] = (None, 0.0)

    def step(self, spread: Array, dt: float) -> None:
        stages = 0 if self.monotone else self._stages(spread, dt)
        if stages > MAX_STAGES:
            self.notes["sharp"] = (
                "sigma is so large and so sharp that the answer is rough near its jumps. Smooth "
                "sigma, or lower dt."
            )
        elif stages:
            return self._legendre(spread, dt, stages)
        for axis in self._axes:
            self.backend.diffuse(axis, spread[axis], self._useful(dt, spread[axis], axis))
        return self._axes.reverse()  # alternating the order cancels its first-order error

    def _useful(self, dt: float, spread: Array, axis: int) -> float:
        """`dt`, or less if every line is level by then. Going on would only magnify rounding."""
        settled = _SETTLED * self.mesh.axes[axis].size ** 2
        most = largest(spread)
        if most * dt > settled and (least := spread.min().item()) * dt > settled:
            dt = settled / least
        if most * dt * namespace(spread).finfo(spread.dtype).eps > _ROUNDED:
            self.notes["rounded"] = (
                f"sigma is so large that rounding in {spread.dtype} may spoil the answer. Lower "
                "sigma where it is largest, or solve in float64 with a lower dt."
            )
        return dt

    def _stages(self, spread: Array, dt: float) -> int:
        """How many explicit stages the step needs, or 0 if σ is smooth enough to do without."""
        if self._measured[0] is not spread:
            x, y = to_numpy(spread)
            along_x, along_y = (axis.gaps[1:-1] for axis in self.mesh.axes)
            # The axes interfere through each one's σ changing along the other.
            slope = max((_steepest(x.T) / along_y).max(), (_steepest(y) / along_x).max())
            self._measured = spread, 2 * float(slope) ** 2
        if self._measured[1] * dt <= _SHARP:
            return 0
        stiffness = largest(spread[0] + spread[1])
        return max(2, math.ceil((math.sqrt(9 + 36 * stiffness * dt) - 1) / 2))

    def _legendre(self, spread: Array, dt: float, stages: int) -> None:
        """RKL2: Meyer, Balsara and Aslam, J. Comput. Phys. 257 (2014).

        For a linear operator M it is u + b·(Pₛ(1 + wM) − 1)u, with Legendre's recurrence for Pₛ.
        """
        size = stages**2 + stages - 2
        older, old = 0, 0
        for j in range(1, stages + 1):
            out = 1 + j % 3
            self.backend.relax(out, older, old, 2 - 1 / j, spread, 4 * dt / size)
            older, old = old, out
        self.backend.relax(0, 0, old, size / (2 * size + 4), spread, 0.0)


def _steepest(spread: np.ndarray) -> np.ndarray:
    """The largest change of √spread between each row and the next."""
    change = np.diff(np.sqrt(spread), axis=0)
    return np.abs(change, out=change).max(axis=1)
