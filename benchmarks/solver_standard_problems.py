"""The field's own tests of advection. In each, the initial values come back to where they began."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, hypot, pi, sin
from scipy.integrate import quad


@dataclass(frozen=True)
class Test:
    """The velocity is `pace(t) * pattern(x, y)`, and the pace may change sign halfway."""

    name: str
    grids: tuple[int, ...]
    pattern: Callable
    pace: Callable | None
    initial: Callable
    end_time: float
    boundary: str = "reflecting"
    window: tuple[float, float] = (0, 1)

    def spacing(self, n):
        return (self.window[1] - self.window[0]) / n

    def centres(self, n):
        axis = self.window[0] + (np.arange(n) + 0.5) * self.spacing(n)
        return np.meshgrid(axis, axis, indexing="ij")

    def on_cells(self, n):
        return 1.0 * self.initial(*self.centres(n))

    def legs(self):
        """For how long the pattern acts at unit pace: forward, and then backward."""
        if self.pace is None:
            return [self.end_time]
        half = self.end_time / 2
        return [quad(self.pace, start, start + half)[0] for start in (0, half)]


def slotted_disc(x, y):
    # At 100² the slot's sides would pass through cell centres, and rounding would decide them.
    x = x - 0.5 - 1e-4
    return (hypot(x, y - 0.75) < 0.15) & ((abs(x) > 0.025) | (y > 0.85))


def swirled_disc(period):
    """LeVeque's flow (1996, SIAM J. Numer. Anal. 33), on Rider and Kothe's disc (1998)."""
    return Test(
        f"LeVeque's swirl, T = {period}",
        (100, 200),
        lambda x, y: (sin(pi * x) ** 2 * sin(2 * pi * y), -(sin(pi * y) ** 2) * sin(2 * pi * x)),
        lambda t: cos(pi * t / period),
        lambda x, y: hypot(x - 0.5, y - 0.75) < 0.15,
        period,
    )


TESTS = {
    # Zalesak (1979, J. Comput. Phys. 31), scaled to the unit square: one turn.
    "zalesak": Test(
        "Zalesak's disc",
        (100, 200),
        lambda x, y: (2 * pi * (0.5 - y), 2 * pi * (x - 0.5)),
        None,
        slotted_disc,
        1,
        "open",
    ),
    "leveque-short": swirled_disc(1.5),
    "leveque-long": swirled_disc(8),
    # Basilisk's src/test/advection.c.
    "basilisk": Test(
        "Basilisk's vortex",
        (64, 128, 256),
        lambda x, y: (-cos(pi * x) * sin(pi * y), sin(pi * x) * cos(pi * y)),
        lambda t: 1.5 * sin(2 * pi * t / 5),
        lambda x, y: exp(-100 * ((x + 0.2) ** 2 + (y + 0.236338) ** 2)),
        5,
        window=(-0.5, 0.5),
    ),
}
