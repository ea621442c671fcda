"""What each named operation means at each magnitude: a kernel and its parameters."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from . import kernels
from .kernels import Kernel

MAGNITUDES = 10
SIGNS = (-1, 1)


class Step(NamedTuple):
    kernel: Kernel
    parameters: tuple[float, ...] = ()


@dataclass(frozen=True)
class Convention:
    """Where AugMix and AutoAugment differ in what they mean by the same name."""

    longest_shift: float  # as a share of the image's side
    most_bits: int
    warp: Kernel


AUGMIX = Convention(1 / 3, 4, kernels.warp_bilinear)
AUTOAUGMENT = Convention(150 / 331, 8, kernels.warp_nearest)


def describe(
    name: str, magnitude: float, sign: int, convention: Convention, height: int, width: int
) -> Step | None:
    """The step for a magnitude from 0 to 9 and a sign of ±1, or None if it changes nothing."""
    strength = magnitude / (MAGNITUDES - 1)
    signed = sign * strength
    match name:
        case "autocontrast" | "equalize":
            return Step(getattr(kernels, name))
        case "invert":
            return Step(kernels.solarize, (0,))
        case "solarize":
            return Step(kernels.solarize, (255 - 255 * magnitude // (MAGNITUDES - 1),))
        case "posterize":
            bits = convention.most_bits - round(4 * strength)
            return Step(kernels.posterize, (256 - 2 ** (8 - bits),))
        case "brightness" | "color" | "contrast" | "sharpness":
            step = Step(getattr(kernels, name), (1 + 0.9 * signed,))
        case "translate_x":
            step = Step(kernels.translate, (0, _shift(width, signed, convention)))
        case "translate_y":
            step = Step(kernels.translate, (_shift(height, signed, convention), 0))
        # The matrices act on [−1, 1]², so slopes carry the aspect ratio, and a shear about the
        # top-left corner has an offset equal to its slope.
        case "shear_x":
            slope = 0.3 * signed * height / width
            step = Step(convention.warp, (1, slope, slope, 0, 1, 0))
        case "shear_y":
            slope = 0.3 * signed * width / height
            step = Step(convention.warp, (1, 0, 0, slope, 1, slope))
        case "rotate":
            angle = math.radians(30 * signed)
            cos, sin = math.cos(angle), math.sin(angle)
            matrix = (cos, -sin * height / width, 0, sin * width / height, cos, 0)
            step = Step(convention.warp, matrix)
        case _:
            raise ValueError(f"Unknown operation {name!r}.")
    return step if magnitude else None


def describe_level(name: str, level: float, sign: int, height: int, width: int) -> Step | None:
    """The step that AugMix's authors make of a level from 0 to 10."""
    match name:
        case "posterize":
            return Step(kernels.posterize, (256 - 2 ** (4 + int(0.4 * level)),))
        case "solarize":
            return Step(kernels.solarize, (256 - int(25.6 * level),))
        case "brightness" | "color" | "contrast" | "sharpness":
            return Step(getattr(kernels, name), (0.1 + 0.18 * level,))
        case "rotate":
            level = int(3 * level) / 3  # whole degrees
    return describe(name, (MAGNITUDES - 1) * level / 10, sign, AUGMIX, height, width)


def _shift(side: int, share: float, convention: Convention) -> int:
    # The nudge keeps a whole number of pixels whole, whatever the rounding of the product.
    return int(side * share * convention.longest_shift * (1 + 1e-12))
