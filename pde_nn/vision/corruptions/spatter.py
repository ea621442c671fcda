"""Splashes of water or mud. Water's shading follows OpenCV's 8-bit operations."""

import numpy as np
from scipy import ndimage

from pde_nn.vision.corruptions.batch import Batch, to_levels
from pde_nn.vision.corruptions.filters import correlate, smooth

_WATER = np.array([175, 238, 238]) / 255
_MUD = np.array([63, 42, 20]) / 255
_EMBOSS = np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])
_SOBEL = np.outer([1, 2, 1], [-1, 0, 1])
_BOX = np.full((3, 3), 1 / 9)
_FARTHEST = 20.0
# The lengths that OpenCV's chamfer distance gives to a straight, diagonal and knight's move.
_MOVES = np.array(
    [
        [np.inf, 2.1969, np.inf, 2.1969, np.inf],
        [2.1969, 1.4, 1, 1.4, 2.1969],
        [np.inf, 1, 0, 1, np.inf],
        [2.1969, 1.4, 1, 1.4, 2.1969],
        [np.inf, 2.1969, np.inf, 2.1969, np.inf],
    ]
)[None]


def spatter(
    batch: Batch,
    mean: float,
    deviation: float,
    sigma: float,
    threshold: float,
    strength: float,
    muddy: bool,
) -> np.ndarray:
    """`strength` is water's greatest opacity, or the blur of mud's outline."""
    depth = smooth(mean + deviation * batch.normal(*batch.frame.grid), sigma)
    wet = depth > threshold
    if muddy:
        cover = smooth(wet.astype(float), strength)
        cover = batch.fitted(np.where(cover < 0.8, 0, cover))
        return to_levels(batch.values * (1 - cover) + cover * batch.tint(_MUD))
    # As published, a depth above 1 wraps around.
    shine = _shine((depth * wet * 255).astype(int) % 256)
    return to_levels(batch.values + strength * batch.fitted(shine) * batch.tint(_WATER))


def _shine(depth: np.ndarray) -> np.ndarray:
    """The highlights, in [0, 1], of drops whose depth is given in grey levels."""
    distance = correlate(_distance_to(_edges(depth, 50, 150)), _BOX, "reflect")
    # The nudge keeps a mean of whole numbers from being truncated for its rounding error.
    relief = correlate(_equalised((distance + 1e-6).astype(int)), _EMBOSS, "reflect").clip(0, 255)
    shine = depth * np.rint(correlate(relief.astype(float), _BOX, "reflect"))
    return shine / shine.max((1, 2), keepdims=True).clip(min=1)


def _edges(levels: np.ndarray, weak: int, strong: int) -> np.ndarray:
    """Canny's edges, with the gradient's size taken as |dx| + |dy|."""
    dx, dy = (correlate(levels, kernel, "edge") for kernel in (_SOBEL, _SOBEL.T))
    size = np.abs(dx) + np.abs(dy)
    padded = np.pad(size, ((0, 0), (1, 1), (1, 1)))
    rows, columns = size.shape[1:]

    def at(down: int, right: int) -> np.ndarray:
        return padded[:, 1 + down : 1 + down + rows, 1 + right : 1 + right + columns]

    slope = np.tan(np.pi / 8)
    crest = np.select(
        [np.abs(dy) < slope * np.abs(dx), np.abs(dx) < slope * np.abs(dy), dx * dy >= 0],
        [
            (size > at(0, -1)) & (size >= at(0, 1)),
            (size > at(-1, 0)) & (size >= at(1, 0)),
            (size > at(-1, -1)) & (size > at(1, 1)),
        ],
        (size > at(-1, 1)) & (size > at(1, -1)),
    )
    neighbours = np.ones((1, 3, 3), bool)
    return ndimage.binary_propagation(crest & (size > strong), neighbours, crest & (size > weak))


def _distance_to(edges: np.ndarray) -> np.ndarray:
    distance = np.where(edges, 0, _FARTHEST)
    while True:
        shorter = ndimage.grey_erosion(
            distance,
            footprint=np.isfinite(_MOVES),
            structure=-_MOVES,
            mode="constant",
            cval=_FARTHEST,
        )
        if np.array_equal(shorter, distance):
            return distance
        distance = shorter


def _equalised(levels: np.ndarray) -> np.ndarray:
    result = levels.copy()
    for image in result:
        above_darkest = np.bincount(image.ravel()).cumsum() - (image == image.min()).sum()
        if above_darkest[-1]:
            image[:] = np.rint(above_darkest * (255 / above_darkest[-1]))[image]
    return result
