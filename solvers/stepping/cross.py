"""Twice the mixed derivative ∂x∂y, as fluxes through faces, so that a wall stops it too."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..backends.banded import Offset
from .faces import Faces

_Line = dict[int, np.ndarray]  # weights by offset along one axis


def mixed_derivative(
    faces: Sequence[Faces], wide: Sequence[np.ndarray]
) -> dict[Offset, np.ndarray]:
    """Of fourth order where faces are `wide`, and of second elsewhere.

    Neither sees a wave as steeper than the second derivatives do, so a singular G stays stable.
    """
    shape = faces[0].axis.size, faces[1].axis.size
    weights: dict[Offset, np.ndarray] = defaultdict(lambda: np.zeros(shape))
    for axis in (0, 1):
        slopes = _slope(faces[1 - axis], wide[1 - axis])
        for k, outer in _divergence(faces[axis], wide[axis]).items():
            for m, inner in slopes.items():
                product = outer * np.roll(inner.T, -k, 0)
                weights[(m, k) if axis else (k, m)] += product.T if axis else product
    return {offset: values for offset, values in weights.items() if values.any()}


def _slope(faces: Faces, wide: np.ndarray) -> _Line:
    """The derivative at each centre; one-sided beside a wall."""
    before, here, after = (1.0 * faces.is_free(k)[:-1] for k in (-1, 0, 1))
    share = here / np.maximum(before + after, 1)
    extra = (wide[:-1] & wide[1:]) / 12
    return {
        -2: extra,
        -1: -before * share - 2 * extra,
        0: (before - after) * share,
        1: after * share + 2 * extra,
        2: -extra,
    }


def _divergence(faces: Faces, wide: np.ndarray) -> _Line:
    """The change of a flux over each cell. Of the walls, only a held edge lets one through."""
    left, right = 1.0 * faces.is_free(-1), 1.0 * faces.is_free(0)
    share = left * right / 2 + faces.at_edge(0, faces.held)
    extra = wide / 12
    at_face = {-2: -extra, -1: left * share + extra, 0: right * share + extra, 1: -extra}
    none = 0 * extra
    return {k: at_face.get(k - 1, none)[1:] - at_face.get(k, none)[:-1] for k in range(-2, 3)}
