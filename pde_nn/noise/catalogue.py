"""Kinds of noise, from what a user gives and from what a run stores."""

from typing import Any

from pde_nn.noise import kinds
from pde_nn.noise.base import Noise
from pde_nn.solvers import check_name, check_number

KINDS: tuple[type[Noise], ...] = (kinds.NoNoise, kinds.ConstantNoise, kinds.LearnedNoise)
NO_NOISE = kinds.NoNoise()


def as_noise(sigma: Noise | float | None) -> Noise:
    """`None` is learned, 0 is none, and another number is constant."""
    if isinstance(sigma, Noise):
        return sigma
    if sigma is None:
        return kinds.LearnedNoise()
    size = check_number("sigma", sigma)
    return kinds.ConstantNoise(size) if size else NO_NOISE


def read_noise(description: Any) -> Noise:
    if not isinstance(description, dict):
        return as_noise(description)
    known, settings = {kind.__name__: kind for kind in KINDS}, dict(description)
    return known[check_name("kind of noise", settings.pop("kind"), known)](**settings)
