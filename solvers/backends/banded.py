"""An operator that weighs each cell's neighbours by weights of its own, for each back end."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from ..arrays import Array, is_tensor, like, namespace, to_numpy
from .jit import compiled

Offset = tuple[int, int]
Series = tuple[Array, Array, Array]  # a Chebyshev series: its last term, that one's rise, its sum


class Forcing(NamedTuple):
    """What each term's rate gains besides L(term): a weighted sum of fixed parts."""

    parts: Array  # (parts, 1 or fields, nx, ny)
    weights: np.ndarray  # (terms, parts)


class Banded:
    """(L u)[i, j] = Σ weights[a, b][i, j] × (u[i + a, j + b] − u[i, j]).

    Indices wrap round, so a weight that would reach past any other edge must be 0. The weight at
    (0, 0) multiplies u[i, j] itself. It acts on `packed` values: of a strip that stands for a line,
    only one row is worked on.
    """

    def __init__(self, weights: dict[Offset, Array], ndim: int) -> None:
        self.ndim, self._across = ndim, weights[0, 0].shape[1]
        self.offsets = np.array([offset if ndim == 2 else offset[::-1] for offset in weights])
        self.weights = namespace(weights[0, 0]).stack([*map(self.packed, weights.values())], 1)

    def packed(self, values: Array) -> Array:
        return values if self.ndim == 2 else values[..., 0][..., None, :] + 0

    def unpacked(self, values: Array) -> Array:
        if self.ndim == 2:
            return values
        return namespace(values).stack([values[..., 0, :]] * self._across, -1)

    def extend(
        self, series: Series, coefficients: Sequence[float], scale: float, forcing: Forcing | None
    ) -> Series:
        """Adds a term for each coefficient, with the rise growing by scale × its rate."""
        if not is_tensor(self.weights):
            term, rise, total = map(np.ascontiguousarray, series)
            parts, shares = forcing or (np.empty((0, 1, 1, 1)), np.empty((0, 0)))
            rule = self.weights, self.offsets, parts, shares, np.array(coefficients), scale
            compiled(_extend)(term, spare := np.empty_like(term), rise, total, *rule)
            return spare if len(coefficients) % 2 else term, rise, total
        from .recompute import recomputed

        pushes = forcing or ((), ())
        return recomputed(self._extend_tensors, *series, self.weights, *pushes, coefficients, scale)

    def rate(self, u: Array) -> Array:
        """L u, on either back end."""
        if is_tensor(u):
            return self.tensor_rate(u)
        return self.extend((u, np.zeros(u.shape), np.zeros(u.shape)), [0.0], 1.0, None)[1]

    def diagonal(self) -> np.ndarray:
        """The weight that each cell gives itself, all told."""
        signs = np.where(self.offsets.any(axis=1, keepdims=True), -1, 1)
        return (signs * to_numpy(self.weights)).sum(axis=1)

    def tensor_rate(self, u: Array) -> Array:
        """L u, differentiably."""
        return self._weighed(u, self.weights)

    def _weighed(self, u: Array, weights: Array) -> Array:
        cells, others = self._neighbours
        near = u.flatten(1).index_select(1, cells).unflatten(1, weights.shape)
        return (weights * (near - others * u[:, :, None])).sum(2)

    def matrix(self) -> Any:
        """L as a SciPy sparse matrix, over the cells in C order."""
        from scipy.sparse import csr_matrix

        weights, (nx, count, ny) = to_numpy(self.weights).copy(), self.weights.shape
        (own,) = np.flatnonzero(~self.offsets.any(axis=1))
        weights[:, own] -= np.delete(weights, own, 1).sum(axis=1)
        entries = (each.swapaxes(1, 2).ravel() for each in (weights, self._cells()))
        matrix = csr_matrix((*entries, count * np.arange(nx * ny + 1)), (nx * ny, nx * ny))
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix

    def _cells(self) -> np.ndarray:
        """The flat index of the cell that each weight multiplies."""
        (nx, _, ny), (a, b) = self.weights.shape, self.offsets.T[..., None]
        return (np.arange(nx)[:, None, None] + a) % nx * ny + (np.arange(ny) + b) % ny

    @cached_property
    def _neighbours(self) -> tuple[Array, Array]:
        torch = namespace(self.weights)
        cells = torch.as_tensor(self._cells().ravel(), device=self.weights.device)
        return cells, like(self.offsets.any(axis=1, keepdims=True), self.weights)

    def _extend_tensors(
        self, term: Array, rise: Array, total: Array, weights: Array, parts: Array, shares: Array,
        coefficients: Sequence[float], scale: float,
    ) -> Series:  # fmt: skip
        torch = namespace(term)
        for index, coefficient in enumerate(coefficients):
            rate = self._weighed(term, weights)
            for part, share in zip(parts, shares[index] if len(parts) else (), strict=True):
                rate = torch.add(rate, part, alpha=float(share))
            rise = torch.add(rise, rate, alpha=scale)
            term = term + rise
            total = torch.add(total, term, alpha=coefficient)
        return term, rise, total


def _extend(
    term: np.ndarray, spare: np.ndarray, rise: np.ndarray, total: np.ndarray, weights: np.ndarray,
    offsets: np.ndarray, parts: np.ndarray, shares: np.ndarray, coefficients: np.ndarray,
    scale: float,
) -> None:  # fmt: skip
    """Works in place. Each new term takes the place of `spare`, and the old one becomes that."""
    fields, nx, ny = term.shape
    rate, count = np.empty(ny), uint64(ny)
    for index, coefficient in enumerate(coefficients):
        for i in range(nx):
            for field in range(fields):
                for j in range(count):
                    rate[j] = 0.0
                for k in range(len(parts)):
                    share, forced = shares[index, k], field % parts.shape[1]
                    for j in range(count):
                        rate[j] += share * parts[k, forced, i, j]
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
