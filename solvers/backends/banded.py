"""An operator that weighs each cell's neighbours by weights of its own, for each back end."""

from collections.abc import Sequence

import numpy as np
from numpy import uint64

from ..arrays import Array, is_tensor, namespace, needs_gradient
from .jit import compiled

Offset = tuple[int, int]
Series = tuple[Array, Array, Array]  # a Chebyshev series: its last term, that one's rise, its sum


class Banded:
    """(L u)[i, j] = constant[i, j] + Σ weights[a, b][i, j] × (u[i + a, j + b] − u[i, j]).

    Indices wrap round, so a weight that would reach past any other edge must be 0. The weight at
    (0, 0) multiplies u[i, j] itself.
    """

    def __init__(self, weights: dict[Offset, Array], constant: Array) -> None:
        self.offsets, self.constant = np.array(list(weights)), constant
        self.weights = namespace(constant).stack(list(weights.values()), 1)

    def extend(self, series: Series, coefficients: Sequence[float], scale: float) -> Series:
        """Adds a term for each coefficient, with the rise growing by scale × L(term)."""
        if not is_tensor(self.constant):
            term, rise, total = series
            rule = self.weights, self.offsets, self.constant, np.array(coefficients), scale
            return compiled(_extend)(term, np.empty_like(term), rise, total, *rule), rise, total
        if any(map(needs_gradient, (*series, self.weights, self.constant))):
            from torch.utils.checkpoint import checkpoint

            return checkpoint(
                self._extend_tensors, *series, coefficients, scale,
                use_reentrant=False, preserve_rng_state=False,
            )  # fmt: skip
        return self._extend_tensors(*series, coefficients, scale)

    def _extend_tensors(
        self, term: Array, rise: Array, total: Array, coefficients: Sequence[float], scale: float
    ) -> Series:
        torch, (nx, _, ny) = namespace(term), self.weights.shape
        a, b = torch.as_tensor(self.offsets.T[..., None], device=term.device)
        rows = (torch.arange(nx, device=term.device)[:, None, None] + a) % nx
        cells = (rows * ny + (torch.arange(ny, device=term.device) + b) % ny).flatten()
        others = (a != 0) | (b != 0)
        for coefficient in coefficients:
            near = term.flatten(1).index_select(1, cells).unflatten(1, self.weights.shape)
            rate = (self.weights * (near - others * term[:, :, None])).sum(2) + self.constant
            rise = torch.add(rise, rate, alpha=scale)
            term = term + rise
            total = torch.add(total, term, alpha=coefficient)
        return term, rise, total


def _extend(
    term: np.ndarray, spare: np.ndarray, rise: np.ndarray, total: np.ndarray, weights: np.ndarray,
    offsets: np.ndarray, constant: np.ndarray, coefficients: np.ndarray, scale: float,
) -> np.ndarray:  # fmt: skip
    """Works in place, and returns whichever of `term` and `spare` holds the last term."""
    fields, nx, ny = term.shape
    rate, count = np.empty(ny), uint64(ny)
    for coefficient in coefficients:
        for i in range(nx):
            for field in range(fields):
                for j in range(count):
                    rate[j] = constant[i, j]
                for k in range(len(offsets)):
                    row, shift = (i + offsets[k, 0]) % nx, uint64(offsets[k, 1] % ny)
                    own, wrap = 1.0 * (offsets[k, 0] != 0 or offsets[k, 1] != 0), count - shift
                    for j in range(wrap):
                        change = term[field, row, j + shift] - own * term[field, i, j]
                        rate[j] += weights[i, k, j] * change
                    for j in range(shift):
                        change = term[field, row, j] - own * term[field, i, j + wrap]
                        rate[j + wrap] += weights[i, k, j + wrap] * change
                for j in range(count):
                    risen = rise[field, i, j] + scale * rate[j]
                    rise[field, i, j] = risen
                    spare[field, i, j] = term[field, i, j] + risen
                for j in range(count):
                    total[field, i, j] += coefficient * spare[field, i, j]
        term, spare = spare, term
    return term
