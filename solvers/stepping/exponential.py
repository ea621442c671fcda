"""The exact step of a steady linear equation, as a Chebyshev series in its operator.

Its cost grows as the speed, and as the root of the stiffness.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array, largest, namespace
from ..backends.banded import Series

# Radians in a part of a step, by the bytes in a number. Terms that cancel grow as e to half of it.
_MOST_TURN = {8: 24.0, 4: 8.0}
_CHUNK = 6  # terms between looks at their size


class Spectrum(NamedTuple):
    """The fastest that an operator turns any wave, and damps any."""

    turning: float
    damping: float

    def terms(self, dt: float) -> float:
        """About how many a step needs."""
        parts = max(1.0, dt * self.turning / _MOST_TURN[8])
        return 1.5 * dt * self.turning + math.sqrt(13 * parts * dt * self.damping) + 6 * parts


class Operator(Protocol):
    def extend(self, series: Series, coefficients: Sequence[float], scale: float) -> Series:
        """Adds a term for each coefficient, with the rise growing by scale × L(term)."""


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

    def part(self, u: Array, size: Array, report: Callable[[float], None]) -> Array:
        """(fields, nx, ny) values of (fields, 1, 1) sizes, one part later.

        They are NaN if some wave grows unchecked.
        """
        xp, coefficients = namespace(u), self._series
        series = u + 0, xp.zeros_like(u), coefficients[0] / 2 * u
        series = self.operator.extend(series, coefficients[1:2], self._scale / 2)
        for first in range(2, len(coefficients), self._chunk):
            chunk = coefficients[first : first + self._chunk]
            series = self.operator.extend(series, chunk, self._scale)
            if chunk[-1] < self._least:
                last = chunk[-1] * largest(abs(series[0] - u) / size)
                if last < self._least:
                    # The terms left out are taken as u, which keeps a constant and the mass.
                    return series[2] + math.fsum(coefficients[first + self._chunk :]) * u
                if not last < 1e9:
                    break
            report(min(first / self._terms, 1.0))
        return u * math.nan
