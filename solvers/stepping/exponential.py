"""The exact step of a steady linear equation, as a Chebyshev series in its operator.

Its cost grows as the speed, and as the root of the stiffness.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array, largest, like, namespace
from ..backends.banded import Forcing, Series

# Radians in a part of a step, by the bytes in a number. Terms that cancel grow as e to half of it.
_MOST_TURN = {8: 24.0, 4: 8.0}
_CHUNK = 6  # terms between looks at their size
FORCING_TIMES = 0.5 + np.array([-1, -((3 / 7) ** 0.5), 0, (3 / 7) ** 0.5, 1]) / 2  # Lobatto's


class Spectrum(NamedTuple):
    """The fastest that an operator turns any wave that lasts, and damps any."""

    turning: float
    damping: float

    def terms(self, dt: float) -> float:
        """About how many a step needs."""
        parts = max(1.0, dt * self.turning / _MOST_TURN[8])
        return 1.5 * dt * self.turning + math.sqrt(13 * parts * dt * self.damping) + 6 * parts


def lasting_turn(fastest: float, speed: np.ndarray, diffusivity: np.ndarray) -> np.ndarray:
    """Each cell's turning along one axis, given the wavenumber that turns `fastest`.

    Waves that are damped faster than they turn make no terms grow, so they do not count.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        return speed * np.minimum(fastest, speed / (2 * diffusivity + 1e-300))


class Operator(Protocol):
    def extend(
        self, series: Series, coefficients: Sequence[float], scale: float, forcing: Forcing | None
    ) -> Series:
        """Adds a term for each coefficient, with the rise growing by scale × its rate."""


def polynomial_through(values: list[Array], dt: float) -> Array:
    """The derivatives at 0 of one value, or of those at the FORCING_TIMES of a step."""
    stack = namespace(values[0]).stack(values)
    if len(values) == 1:
        return stack
    scales = [[math.factorial(k) / dt**k] for k in range(len(values))]
    weights = scales * np.linalg.inv(np.vander(FORCING_TIMES, increasing=True))
    # Differences from the first keep rounding out of the derivatives of a steady value.
    derivatives = like(weights, stack) @ (stack - stack[0]).reshape(len(stack), -1)
    return namespace(stack).concatenate([stack[:1], derivatives.reshape(stack.shape)[1:]])


class Exponential:
    """exp(dt L), in `parts` equal parts, each within `tolerance` of the values' size."""

    def __init__(
        self, operator: Operator, spectrum: Spectrum, dt: float, tolerance: float, itemsize: int = 8
    ) -> None:
        from scipy.special import ive

        self.operator = operator
        self.parts = max(1, math.ceil(dt * spectrum.turning / _MOST_TURN[itemsize]))
        dt /= self.parts
        # The spectrum is mapped from about [−2·radius, 0] to [−1, 1].
        radius = max(0.51 * spectrum.damping, spectrum.turning / 3, 0.1 / dt)
        self._scale, self._terms = 2 / radius, spectrum.terms(dt)
        self._series = (2 * ive(np.arange(int(3 * self._terms) + 40), radius * dt)).tolist()
        self._chunk = max(_CHUNK, len(self._series) // 150)
        # Later terms fall slowly where diffusion is stiff, so what is left is many of the last.
        self._least = tolerance / self.parts / (1 + math.sqrt(radius * dt) / 4)

    def part(
        self, u: Array, size: Array, report: Callable[[float], None],
        forcing: tuple[Array, float] | None = None,
    ) -> Array:  # fmt: skip
        """(fields, nx, ny) values of (fields, 1, 1) sizes, one part later; NaN if a wave grows.

        `forcing` is the derivatives in time of a rate, and how long ago they held.
        """
        xp, coefficients = namespace(u), self._series
        shares = None if forcing is None else self._shares(len(forcing[0]), forcing[1])

        def pushes(first: int, count: int) -> Forcing | None:
            if forcing is None or shares is None:
                return None
            return Forcing(forcing[0], shares[first - 1 : first - 1 + count])

        series = u + 0, xp.zeros_like(u), coefficients[0] / 2 * u
        series = self.operator.extend(series, coefficients[1:2], self._scale / 2, pushes(1, 1))
        for first in range(2, len(coefficients), self._chunk):
            chunk = coefficients[first : first + self._chunk]
            series = self.operator.extend(series, chunk, self._scale, pushes(first, len(chunk)))
            if chunk[-1] < self._least:
                last = chunk[-1] * largest(abs(series[0] - u) / size)
                if last < self._least:
                    # The terms left out are taken as u, which keeps a constant and the mass.
                    return series[2] + math.fsum(coefficients[first + self._chunk :]) * u
                if not last < 1e9:
                    break
            report(min(first / self._terms, 1.0))
        return u * math.nan

    def _shares(self, count: int, elapsed: float) -> np.ndarray:
        """What each term makes of the powers tᵏ/k!, which obey a linear equation of their own."""
        powers = [elapsed**k / math.factorial(k) for k in range(count)]
        square, derivative = np.arange(len(self._series)) ** 2.0, np.ones(len(self._series))
        shares = np.zeros((len(self._series), count))
        for k in range(count):  # Taylor's series of each Chebyshev polynomial about 1
            shares[:, k:] += derivative[:, None] * powers[: count - k]
            derivative = derivative * (square - k * k) / (2 * k + 1) * self._scale / (2 * k + 2)
        return shares
