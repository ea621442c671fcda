"""The exact step of a steady linear equation, as a Chebyshev series in its operator.

Its cost grows as the speed, and as the root of the stiffness.
"""

import math
from functools import cached_property
from typing import Protocol

import numpy as np

from ..arrays import Array, detached, like, namespace, to_numpy
from ..work import Work
from .banded import Banded, Forcing, Series
from .rates import Spectrum
from .separable import Separable

# Radians in a part of a step, by the bytes in a number. Terms that cancel grow as e to half of it.
_MOST_TURN = {8: 24.0, 4: 8.0}
_LONGEST_RUN = 3e7  # of work between chances to report progress or be interrupted
_OVERHEAD = 3e4  # the work that a call into NumPy's side costs
_MOST_HALVINGS = 4


class Operator(Protocol):
    @property
    def work(self) -> float: ...

    def extend(
        self, series: Series, coefficients: np.ndarray, scale: float, forcing: Forcing | None,
        threads: int,
    ) -> Series:  # fmt: skip
        """Adds a term for each row of coefficients, with the rise growing by scale × its rate."""


def terms_needed(spectrum: Spectrum, dt: float) -> float:
    """About how many a step needs."""
    parts = max(1.0, dt * spectrum.turning / _MOST_TURN[8])
    return 1.5 * dt * spectrum.turning + math.sqrt(16 * parts * dt * spectrum.damping) + 6 * parts


class Exponential:
    """exp(dt L). Over a whole `duration`, it is within `tolerance` of each field's size."""

    def __init__(
        self, operator: Operator, spectrum: Spectrum, tolerance: float, duration: float, work: Work
    ) -> None:
        self.operator, self.spectrum, self.work = operator, spectrum, work
        self._pace = tolerance / duration

    @cached_property
    def _separable(self) -> Separable | None:
        return Separable.of(self.operator) if isinstance(self.operator, Banded) else None

    def __call__(self, u: Array, dt: float, forcing: Array = None, repeats: int = 1) -> Array:
        """(fields, cells) values `dt` later. `forcing` is the derivatives in time of a rate.

        `repeats` is about how many such steps will be taken.
        """
        return self.step(u, dt, forcing, repeats, integrates=False)[0]

    def step(
        self, u: Array, dt: float, forcing: Array, repeats: int, integrates: bool
    ) -> tuple[Array, Array]:
        """The same, and if it `integrates`, the values' integral over the step."""
        by_series = terms_needed(self.spectrum, dt) * (self.operator.work + 100) * len(u)
        is_fed = forcing is not None
        if self._separable and (not is_fed or (len(forcing) == 1 and not integrates)):
            separable, norm = self._separable, sum(self.spectrum)
            making, taking = separable.work(dt, norm, len(u), integrates or is_fed)
            if making / repeats + taking < by_series:
                self.work.spend(making + taking + _OVERHEAD)
                fed = separable.integral(forcing[0], dt, norm) if is_fed else 0
                return separable(u, dt) + fed, separable.integral(
                    u, dt, norm
                ) if integrates else None
        self.work.expect(by_series * repeats / 2)
        parts = max(1, math.ceil(dt * self.spectrum.turning / _MOST_TURN[u.itemsize]))
        done, halvings = 0, 0
        integral: Array = 0.0
        while done < parts:
            sums = self._part(u, dt / parts, forcing, done * dt / parts, integrates)
            if sums is not None:
                u, done = sums[0], done + 1
                integral = integral + sums[1] if integrates else None
            elif (halvings := halvings + 1) <= _MOST_HALVINGS:  # waves turn faster than was thought
                parts, done = 2 * parts, 2 * done
            else:
                raise FloatingPointError(
                    "The solution overflowed. Scale the known values down, or shorten end_time."
                )
        return u, integral

    def _part(self, u: Array, dt: float, forcing: Array, elapsed: float, integrates: bool) -> Array:
        """The values, and perhaps their integral. None if the terms grow, which spoils a sum."""
        from scipy.special import ive

        # The spectrum is mapped from about [−2·radius, 0] to [−1, 1].
        radius = max(0.51 * self.spectrum.damping, self.spectrum.turning / 3, 0.1 / dt)
        count = int(3 * terms_needed(self.spectrum, dt)) + 60
        coefficients, scale = 2 * ive(np.arange(count), radius * dt), 2 / radius
        left = _tails(coefficients)
        table = np.stack([coefficients, scale * (_tails(left) - left)][: 1 + integrates], 1)
        shares = None if forcing is None else _shares(count, len(forcing), scale, elapsed)
        xp, work = namespace(u), (self.operator.work + 100) * len(u)
        rounding, start = xp.finfo(u.dtype).eps, _sizes(u)
        tolerance = self._pace * dt
        series = u + 0, xp.zeros_like(u), like(table[0, :, None, None] / 2, u) * u
        first, wanted = 1, 2
        while first < count - 1:
            last = min(wanted, count - 1, first + 1 + int(_LONGEST_RUN / work))
            pushes = None if shares is None else Forcing(forcing, shares[first - 1 : last - 1])
            rule = table[first:last], scale / (1 + (first == 1)), pushes
            series = self.operator.extend(series, *rule, self.work.threads)
            self.work.spend((last - first) * work + _OVERHEAD)
            first, growth = last, 1.0
            if first > 2:
                size, change = _sizes(series[2][0]), _sizes(series[0] - u)
                growth = (change / (size + rounding / tolerance * start + 1e-300)).max()
                if not (change * coefficients[first] <= (size + start) / rounding**0.7).all():
                    return None
                if left[first] * growth <= tolerance:
                    # The terms left out are taken as u, which keeps a constant and the mass.
                    return series[2] + like(table[first:].sum(0)[:, None, None], u) * u
            wanted = max(int(np.searchsorted(-left, -tolerance / growth)), first) + 2 + first // 12
        return None


def _tails(values: np.ndarray) -> np.ndarray:
    """The sum from each one on."""
    return values[::-1].cumsum()[::-1]


def _sizes(values: Array) -> np.ndarray:
    return to_numpy(namespace(values).amax(abs(detached(values)), 1))


def _shares(terms: int, count: int, scale: float, elapsed: float) -> np.ndarray:
    """What each term makes of the powers tᵏ/k!, which obey a linear equation of their own."""
    powers = [elapsed**k / math.factorial(k) for k in range(count)]
    square, derivative, shares = np.arange(terms) ** 2.0, np.ones(terms), np.zeros((terms, count))
    for k in range(count):  # Taylor's series of each Chebyshev polynomial about 1
        shares[:, k:] += derivative[:, None] * powers[: count - k]
        derivative = derivative * (square - k * k) / (2 * k + 1) * scale / (2 * k + 2)
    return shares
