"""The whole equation at one time, at the nodes of two global bases."""

from collections.abc import Sequence

import numpy as np

from ..backends.banded import Forcing, Series
from ..grid.bases import Basis
from .exponential import Spectrum, lasting_turn


class Collocation:
    """The operator Σᵢ driftᵢ ∂ᵢ + diffusivityᵢ ∂ᵢ², with lengths in cells."""

    def __init__(self, bases: Sequence[Basis], drift: np.ndarray, diffusivity: np.ndarray) -> None:
        x, y = bases
        self._across = x.derivatives.reshape(-1, drift.shape[1])
        self._along = np.ascontiguousarray(y.derivatives.swapaxes(1, 2))
        self._weights = np.array([drift[0], diffusivity[0], drift[1], diffusivity[1]])
        self.spectrum = Spectrum(
            float(np.max(sum(map(lasting_turn, (x.turning, y.turning), abs(drift), diffusivity)))),
            float((x.damping * diffusivity[0] + y.damping * diffusivity[1]).max()),
        )

    def extend(
        self, series: Series, coefficients: Sequence[float], scale: float, forcing: Forcing | None
    ) -> Series:
        weights, slopes = scale * self._weights, np.empty_like(self._weights)
        by_x, by_y = slopes[:2].reshape(len(self._across), -1), slopes[2:]
        for term, rise, total in zip(*series, strict=True):
            for coefficient in coefficients:
                np.matmul(self._across, term, out=by_x)
                np.matmul(term, self._along, out=by_y)
                rise += np.einsum("kij,kij->ij", weights, slopes)
                term += rise
                total += coefficient * term
        return series
