"""Every corruption, with its constants at severities 1 to 5.

The constants are those with which Hendrycks and Dietterich (2019) made CIFAR-10-C and
Tiny-ImageNet-C: github.com/hendrycks/robustness.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pde_nn.vision.corruptions import blurs, colours, digital, frost, noises, spatter, weather
from pde_nn.vision.corruptions.batch import CIFAR_SIDE, Batch

Constants = Sequence[float | tuple[float, ...]]


@dataclass(frozen=True)
class Corruption:
    function: Callable[..., np.ndarray]
    cifar: Constants
    tiny: Constants

    def __call__(self, batch: Batch, severity: int) -> np.ndarray:
        chosen = (self.cifar if batch.frame.side == CIFAR_SIDE else self.tiny)[severity - 1]
        return self.function(batch, *(chosen if isinstance(chosen, tuple) else (chosen,)))


_ZOOMS = (1.06, 1.11, 1.15, 1.2, 1.25)
_FLAKES = (
    (0.1, 0.2, 1, 0.6, 8, 3),
    (0.1, 0.2, 1, 0.5, 10, 4),
    (0.15, 0.3, 1.75, 0.55, 10, 4),
    (0.25, 0.3, 2.25, 0.6, 12, 6),
    (0.3, 0.3, 1.25, 0.65, 14, 12),
)


def _snow(*kept: float) -> Constants:
    return [(*flakes, share) for flakes, share in zip(_FLAKES, kept, strict=True)]


# A corruption's place here is part of its seed, so new ones go at the end.
_ALL = (
    Corruption(
        noises.gaussian_noise, (0.04, 0.06, 0.08, 0.09, 0.1), (0.04, 0.08, 0.12, 0.15, 0.18)
    ),
    Corruption(noises.shot_noise, (500, 250, 100, 75, 50), (250, 100, 50, 30, 15)),
    Corruption(
        noises.impulse_noise, (0.01, 0.02, 0.03, 0.05, 0.07), (0.01, 0.02, 0.05, 0.08, 0.14)
    ),
    Corruption(
        blurs.defocus_blur,
        ((0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1)),
        ((0.5, 0.6), (1, 0.1), (1.5, 0.1), (2.5, 0.01), (3, 0.1)),
    ),
    Corruption(
        blurs.glass_blur,
        ((0.05, 1, 1), (0.25, 1, 1), (0.4, 1, 1), (0.25, 1, 2), (0.4, 1, 2)),
        ((0.1, 1, 1), (0.5, 1, 1), (0.6, 1, 2), (0.7, 2, 1), (0.9, 2, 2)),
    ),
    Corruption(
        blurs.motion_blur,
        ((6, 1), (6, 1.5), (6, 2), (8, 2), (9, 2.5)),
        ((10, 1), (10, 1.5), (10, 2), (10, 2.5), (12, 3)),
    ),
    Corruption(blurs.zoom_blur, _ZOOMS, _ZOOMS),
    Corruption(weather.snow, _snow(0.95, 0.9, 0.9, 0.85, 0.8), _snow(0.8, 0.8, 0.7, 0.65, 0.6)),
    Corruption(
        frost.frost,
        ((1, 0.2), (1, 0.3), (0.9, 0.4), (0.85, 0.4), (0.75, 0.45)),
        ((1, 0.3), (0.9, 0.4), (0.8, 0.45), (0.75, 0.5), (0.7, 0.55)),
    ),
    Corruption(
        weather.fog,
        ((0.2, 3), (0.5, 3), (0.75, 2.5), (1, 2), (1.5, 1.75)),
        ((0.4, 3), (0.7, 3), (1, 2.5), (1.5, 2), (2, 1.75)),
    ),
    Corruption(colours.brightness, (0.05, 0.1, 0.15, 0.2, 0.3), (0.1, 0.2, 0.3, 0.4, 0.5)),
    Corruption(colours.contrast, (0.75, 0.5, 0.4, 0.3, 0.15), (0.4, 0.3, 0.2, 0.1, 0.05)),
    Corruption(
        digital.elastic_transform,
        ((0, 0, 0.08), (0.05, 0.2, 0.07), (0.08, 0.06, 0.06), (0.1, 0.04, 0.05), (0.1, 0.03, 0.03)),
        ((0, 0, 0.08), (0.05, 0.3, 0.06), (0.1, 0.08, 0.06), (0.1, 0.03, 0.03), (0.16, 0.03, 0.02)),
    ),
    Corruption(digital.pixelate, (0.95, 0.9, 0.85, 0.75, 0.65), (0.9, 0.8, 0.7, 0.6, 0.5)),
    Corruption(digital.jpeg_compression, (80, 65, 58, 50, 40), (65, 58, 50, 40, 25)),
    Corruption(noises.speckle_noise, (0.06, 0.1, 0.12, 0.16, 0.2), (0.15, 0.2, 0.25, 0.3, 0.35)),
    Corruption(blurs.gaussian_blur, (0.4, 0.6, 0.7, 0.8, 1), (0.5, 0.75, 1, 1.25, 1.5)),
    Corruption(
        spatter.spatter,
        (
            (0.62, 0.1, 0.7, 0.7, 0.5, False),
            (0.65, 0.1, 0.8, 0.7, 0.5, False),
            (0.65, 0.3, 1, 0.69, 0.5, False),
            (0.65, 0.1, 0.7, 0.69, 0.6, True),
            (0.65, 0.1, 0.5, 0.68, 0.6, True),
        ),
        (
            (0.62, 0.1, 0.7, 0.7, 0.6, False),
            (0.65, 0.1, 0.8, 0.7, 0.6, False),
            (0.65, 0.3, 1, 0.69, 0.6, False),
            (0.65, 0.1, 0.7, 0.68, 0.6, True),
            (0.65, 0.1, 0.5, 0.67, 0.6, True),
        ),
    ),
    Corruption(
        colours.saturate,
        ((0.3, 0), (0.1, 0), (1.5, 0), (2, 0.1), (2.5, 0.2)),
        ((0.3, 0), (0.1, 0), (2, 0), (5, 0.1), (30, 0.2)),
    ),
)

CORRUPTIONS = {corruption.function.__name__: corruption for corruption in _ALL}
NAMES = tuple(CORRUPTIONS)
NOISES = NAMES[:3]
BENCHMARK = NAMES[:15]
EXTRAS = NAMES[15:]
SEVERITIES = (1, 2, 3, 4, 5)
