"""AugMix and AutoAugment: which operations each image gets, and how they are combined."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from torch import Tensor

from pde_nn.solvers import check_count

from .batches import (
    check_images,
    check_switch,
    draw_integers,
    draw_uniform,
    from_levels,
    send,
    to_levels,
)
from .chains import SKIP, Menu
from .operations import AUGMIX, AUTOAUGMENT, MAGNITUDES, SIGNS, Convention, describe, describe_level

AUGMIX_OPERATIONS = (
    *("shear_x", "shear_y", "translate_x", "translate_y", "rotate"),
    *("posterize", "solarize", "autocontrast", "equalize"),
)
# These resemble test corruptions, so AugMix's authors leave them out.
ENHANCEMENTS = ("brightness", "color", "contrast", "sharpness")
LONGEST_CHAIN = 3
LEVELS = 256  # evenly spaced, in place of a continuum

# From Cubuk et al. (2019). Each row is two of (operation, probability, magnitude).
CIFAR_POLICY = (
    (("invert", 0.1, 0), ("contrast", 0.2, 6)),
    (("rotate", 0.7, 2), ("translate_x", 0.3, 9)),
    (("sharpness", 0.8, 1), ("sharpness", 0.9, 3)),
    (("shear_y", 0.5, 8), ("translate_y", 0.7, 9)),
    (("autocontrast", 0.5, 0), ("equalize", 0.9, 0)),
    (("shear_y", 0.2, 7), ("posterize", 0.3, 7)),
    (("color", 0.4, 3), ("brightness", 0.6, 7)),
    (("sharpness", 0.3, 9), ("brightness", 0.7, 9)),
    (("equalize", 0.6, 0), ("equalize", 0.5, 0)),
    (("contrast", 0.6, 7), ("sharpness", 0.6, 5)),
    (("color", 0.7, 7), ("translate_x", 0.5, 8)),
    (("equalize", 0.3, 0), ("autocontrast", 0.4, 0)),
    (("translate_y", 0.4, 3), ("sharpness", 0.2, 6)),
    (("brightness", 0.9, 6), ("color", 0.2, 8)),
    (("solarize", 0.5, 2), ("invert", 0.0, 0)),
    (("equalize", 0.2, 0), ("autocontrast", 0.6, 0)),
    (("equalize", 0.2, 0), ("equalize", 0.6, 0)),
    (("color", 0.9, 9), ("equalize", 0.6, 0)),
    (("autocontrast", 0.8, 0), ("solarize", 0.2, 8)),
    (("brightness", 0.1, 3), ("color", 0.7, 0)),
    (("solarize", 0.4, 5), ("autocontrast", 0.9, 0)),
    (("translate_y", 0.9, 9), ("translate_y", 0.7, 9)),
    (("autocontrast", 0.9, 0), ("solarize", 0.8, 3)),
    (("equalize", 0.8, 0), ("invert", 0.1, 0)),
    (("translate_y", 0.7, 9), ("autocontrast", 0.9, 0)),
)
_POLICY_ENTRIES = tuple((name, magnitude) for row in CIFAR_POLICY for name, _, magnitude in row)
_POLICY_CHANCES = np.array([chance for row in CIFAR_POLICY for _, chance, _ in row])


@dataclass(frozen=True)
class AugMix:
    """Mixes each image with `width` chains of one to three operations (Hendrycks et al. 2020).

    Magnitudes are uniform on 0 … severity − 1, of 0 … 9. `all_operations` adds brightness, color,
    contrast and sharpness. `pde+paper` has severity 10, width 10 and all operations.
    """

    severity: int = 3
    width: int = 3
    all_operations: bool = False

    def __post_init__(self) -> None:
        for name, most in (("severity", MAGNITUDES), ("width", 100)):
            object.__setattr__(self, name, check_count(name, getattr(self, name), most=most))
        check_switch("all_operations", self.all_operations)

    def __call__(self, images: Tensor) -> Tensor:
        check_images(images)
        count, _, height, width = images.shape
        names = AUGMIX_OPERATIONS + (ENHANCEMENTS if self.all_operations else ())
        menu = self._menu(names, height, width)
        choices = draw_integers(len(menu.parameters), LONGEST_CHAIN, self.width, count)
        last = draw_integers(LONGEST_CHAIN, self.width, count)
        choices[np.arange(LONGEST_CHAIN)[:, None, None] > last] = SKIP
        weights = send(_draw_weights(self.width, count), images.device)[..., None, None, None]

        levels = to_levels(images)
        chains = menu.run(levels, choices)
        mix = weights[0] * levels
        for weight, chain in zip(weights[1:], chains, strict=True):
            mix.addcmul_(weight, chain)
        return from_levels(mix.floor_(), images)

    def _menu(self, names: tuple[str, ...], height: int, width: int) -> Menu:
        return _menu(tuple(product(names, range(self.severity))), AUGMIX, height, width)


@dataclass(frozen=True)
class OriginalAugMix(AugMix):
    """AugMix with its authors' levels, uniform from 0.1 to `severity`, not torchvision's."""

    def _menu(self, names: tuple[str, ...], height: int, width: int) -> Menu:
        return _menu_of_levels(names, self.severity, height, width)


@dataclass(frozen=True)
class AutoAugment:
    """Gives each image one of the 25 pairs of operations in AutoAugment's CIFAR-10 policy."""

    def __call__(self, images: Tensor) -> Tensor:
        check_images(images)
        count, _, height, width = images.shape
        entries = 2 * draw_integers(len(CIFAR_POLICY), count) + np.arange(2)[:, None]
        choices = len(SIGNS) * entries + draw_integers(len(SIGNS), 2, count)
        choices[draw_uniform(2, count) >= _POLICY_CHANCES[entries]] = SKIP
        menu = _menu(_POLICY_ENTRIES, AUTOAUGMENT, height, width)
        return from_levels(menu.run(to_levels(images), choices[:, None])[0], images)


@lru_cache(maxsize=32)
def _menu(
    entries: tuple[tuple[str, int], ...], convention: Convention, height: int, width: int
) -> Menu:
    """Each (operation, magnitude) in turn, once with each sign."""
    return Menu(
        [describe(*entry, sign, convention, height, width) for entry in entries for sign in SIGNS]
    )


@lru_cache(maxsize=32)
def _menu_of_levels(names: tuple[str, ...], severity: int, height: int, width: int) -> Menu:
    levels = 0.1 + (severity - 0.1) * (np.arange(LEVELS) + 0.5) / LEVELS
    entries = product(names, levels.tolist(), SIGNS)
    return Menu([describe_level(name, level, sign, height, width) for name, level, sign in entries])


def _draw_weights(chains: int, count: int) -> np.ndarray:
    """(1 + chains, count): a uniform weight for the original, and the rest shared at random."""
    draws = draw_uniform(chains, count)
    original, cuts = draws[:1], np.sort(draws[1:], axis=0)
    # The gaps between sorted uniform draws are Dirichlet(1, …, 1).
    shares = np.diff(cuts, axis=0, prepend=np.float32(0), append=np.float32(1))
    return np.concatenate([original, (1 - original) * shares])
