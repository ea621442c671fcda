"""Ready-made problems, for the command line and for demonstrations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Preset:
    velocity: Any
    terminal: Any
    sigmas: dict[str, Any]
    window: tuple[float, float] = (-1.0, 1.0)
    boundary: str = "open"


def _random_waves(seed: int, most: int, peak: float) -> Callable[..., np.ndarray]:
    """A smooth random function on the periodic unit square, within about ±`peak`.

    It is a formula's worth of waves, so that every grid samples the same function.
    """
    k = np.arange(-most, most + 1)
    parts = np.random.default_rng(seed).standard_normal((2, len(k), len(k)))
    radius = np.hypot(k[:, None], k)
    amplitudes = (parts[0] + 1j * parts[1]) * ((radius > 0) & (radius <= most))
    amplitudes /= np.sqrt((np.abs(amplitudes) ** 2).sum() / 2)

    def waves(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        total = np.zeros(np.shape(x), complex)
        turn_x, turn_y = np.exp(2j * np.pi * x), np.exp(2j * np.pi * y)
        for row in amplitudes:  # Horner's rule in both directions
            total = total * turn_x + np.polyval(row, turn_y)
        return peak * np.tanh(0.8 * (total / (turn_x * turn_y) ** most).real)

    return waves


def _constants(*sigmas: float) -> dict[str, Any]:
    return {f"σ = {sigma:g}": sigma for sigma in sigmas}


def _random_field() -> Preset:
    """After EnResNet (Wang et al., 2019) and PDE+: rough values in [−1, 1], on a random flow."""
    adaptive = "0.01 + 0.09 * exp(-4 * (cos(pi*x)^2 + cos(pi*y)^2)^2)"
    return Preset(
        velocity=(_random_waves(1, 2, 0.15), _random_waves(2, 2, 0.15)),
        terminal=_random_waves(0, 7, 1.0),
        sigmas={**_constants(0, 0.01, 0.1), "adaptive σ": adaptive},
        window=(0.0, 1.0),
        boundary="periodic",
    )


PRESETS: dict[str, Callable[[], Preset]] = {
    # Zalesak's slotted disc, through a quarter turn.
    "rotation": lambda: Preset(
        "-pi/2 * y, pi/2 * x",
        "hypot(x - 0.45, y) < 0.35 and (abs(y) > 0.07 or x > 0.6)",
        _constants(0, 0.03, 0.1),
    ),
    "shear": lambda: Preset("y, 0", "sin(2*pi*x) * sin(2*pi*y) > 0", _constants(0, 0.03, 0.1)),
    # The single vortex of Bell, Colella and Glaz.
    "vortex": lambda: Preset(
        "2 * sin(pi*x)^2 * sin(2*pi*y), -2 * sin(2*pi*x) * sin(pi*y)^2",
        "hypot(x - 0.5, y - 0.75) < 0.15",
        _constants(0, 0.02, 0.06),
        window=(0.0, 1.0),
        boundary="reflecting",
    ),
    "random": _random_field,
}
