"""Every scheme's weights and limits, written once for both back ends.

Along each axis, in units of cells, a linear scheme is

    drift · Σₖ slopeₖ (u₊ₖ − u₋ₖ) + Σₖ (|drift| · dampingₖ + spread · curvatureₖ)(u₊ₖ − 2u + u₋ₖ).

WENO keeps the last term, and takes its slope from `weno_face`.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from .arrays import Array
from .checks import is_count, require
from .mesh import Axis

SCHEMES = ("weno5", "upwind", "central")
Weights = tuple[float, ...]


@dataclass(frozen=True)
class Scheme:
    name: str
    order: int
    slope: Weights
    curvature: Weights
    damping: Weights | None  # for WENO, that of the linear scheme it becomes on smooth data
    guard: int  # cells over which the disturbance from an open margin's far edge dies away
    caution: float  # the share of the stability limit that a step takes by default

    @property
    def radius(self) -> int:
        return len(self.damping or self.slope)

    @cached_property
    def _symbol(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Over all wavenumbers, how fast unit drift turns and damps; and unit spread's most."""
        angles = np.linspace(0, np.pi, 129)[:, None] * np.arange(1, self.radius + 1)
        turning = 2 * np.sin(angles[:, : len(self.slope)]) @ self.slope
        decay = 2 - 2 * np.cos(angles)
        damping = decay @ (self.damping or (0.0,) * self.radius)
        return turning, damping, float(decay[-1, : len(self.curvature)] @ self.curvature)

    def step_limit(self, speed: float, stiffness: float) -> float:
        """The longest stable explicit step, given the largest drift and spread over both axes."""
        if self.name == "upwind":
            rate = speed + 2 * stiffness  # keeps every weight of an Euler step positive
        else:
            turning, damping, diffusing = self._symbol
            extent = float(np.hypot(speed * turning, speed * damping + stiffness * diffusing).max())
            # RK4 is stable in the left half-disc of radius 2.6, and to 2.82 on the imaginary axis.
            rate = extent / (2.6 if self.damping or stiffness else 2.82)
        return 1 / rate if rate else math.inf


def make_scheme(name: str, order: int | None, periodic: bool) -> Scheme:
    known = isinstance(name, str) and name in SCHEMES
    require(known, "scheme", name, f"Choose from: {', '.join(SCHEMES)}.")
    if order is not None:
        valid = is_count(order) and order in range(2, 13, 2)
        own = {"weno5": 5, "upwind": 1}.get(name)
        # The central scheme's default passes with any scheme, so that one call can try all three.
        valid = valid if own is None else order in (own, 8)
        require(valid, "order", order, 'With scheme="central", give 2, 4, 6, 8, 10 or 12.')
    return _scheme(name, int(order or 8), periodic)


@cache
def _scheme(name: str, order: int, periodic: bool) -> Scheme:
    if name == "upwind":
        return Scheme(name, 1, _slope(1), _curvature(1), _damping(1), guard=4, caution=1.0)
    if name == "weno5":
        # Under a cell a step: longer steps are stable, but leave a tail behind a steep front.
        return Scheme(name, 5, _slope(3), _curvature(3), _damping(3), guard=16, caution=0.6)
    radius = order // 2
    # An edge reflects sawtooth waves, which a central scheme would carry for ever. Damping of a
    # higher order than the scheme's own removes them and keeps that order.
    damping = None if periodic else _damping(radius + 1)
    return Scheme(
        name, order, _slope(radius), _curvature(radius), damping, 8 + 5 * radius, caution=0.99
    )


def _slope(radius: int) -> Weights:
    middle = math.comb(2 * radius, radius)
    return tuple(
        (-1) ** (k + 1) * math.comb(2 * radius, radius + k) / (k * middle)
        for k in range(1, radius + 1)
    )


def _curvature(radius: int) -> Weights:
    return tuple(2 * weight / k for k, weight in enumerate(_slope(radius), 1))


def _damping(radius: int) -> Weights:
    """What turns the central slope of this radius into the upwind one of one order less."""
    return tuple(weight * k / radius for k, weight in enumerate(_slope(radius), 1))


def weno_face(a: Array, b: Array, c: Array, d: Array, rescale: bool) -> Array:
    """How far the value on a cell's downwind face lies above the cell's own, by WENO-Z.

    a to d are the differences of five cells in a row, from upwind to downwind, with the cell in
    the middle, scaled so that the field's range is about 1. Borges et al., J. Comput. Phys. 227
    (2008), with the power 2. Plain arithmetic, so that Numba compiles it and tensors pass through.
    """
    left_bend, middle_bend, right_bend = b - a, c - b, d - c
    left_slope, middle_slope, right_slope = left_bend + 2 * b, b + c, right_bend - 2 * c
    left = left_bend * left_bend * (13 / 3) + (left_slope * left_slope + 1e-10)
    middle = middle_bend * middle_bend * (13 / 3) + (middle_slope * middle_slope + 1e-10)
    right = right_bend * right_bend * (13 / 3) + (right_slope * right_slope + 1e-10)
    if rescale:  # changes nothing, but keeps the sixth powers below within float32's range
        total = left + middle + right
        left, middle, right = left / total, middle / total, right / total
    contrast = (left - right) * (left - right)
    left, middle, right = left * left, middle * middle, right * right
    # Each weight is ideal × (1 + contrast / roughness), over a common denominator.
    left, middle, right = (
        (left + contrast) * (middle * right),
        6 * (middle + contrast) * (left * right),
        3 * (right + contrast) * (left * middle),
    )
    total = left * (5 * b - 2 * a) + middle * (b + 2 * c) + right * (4 * c - d)
    return total / (6 * (left + middle + right))


def implicit_gains(scheme: Scheme) -> Weights:
    """An L-stable step of diffusion, as solves that each add gain × amount × the implicit u″.

    The last gain is also each solve's implicit weight. Upwind takes backward Euler, which is
    monotone; the others take the two-stage SDIRK method of order 2.
    """
    return (1.0,) if scheme.name == "upwind" else (math.sqrt(0.5), 1 - math.sqrt(0.5))


def three_point(axis: Axis) -> np.ndarray:
    """Rows (k₋, k₊) of u″ = k₋(u₋ − u) + k₊(u₊ − u), on the axis's uneven cells."""
    before, after = axis.gaps[:-1], axis.gaps[1:]
    return 2 / (np.array([before, after]) * (before + after))


def relaxing_bands(axis: Axis) -> np.ndarray:
    """`three_point` for ghost cells that carry a held value, which lies only half a cell away."""
    bands = three_point(axis)
    if axis.is_held:
        bands[0, 0] *= 2
        bands[1, -1] *= 2
    return bands


def implicit_bands(scheme: Scheme, axis: Axis) -> np.ndarray:
    """Rows (m₋, m₊, k₋, k₊), where m₋u″₋ + (1 − m₋ − m₊)u″ + m₊u″₊ equals the three-point sum.

    This is Numerov's formula, of fourth order. Upwind keeps m = 0, which is monotone.
    """
    before, after = axis.gaps[:-1], axis.gaps[1:]
    skew, bands = before**2 - after**2, three_point(axis)
    share = 0.0 if scheme.name == "upwind" else 1 / 12
    return np.vstack([share * bands * (before * after + np.array([skew, -skew])), bands])
