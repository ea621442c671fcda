"""Applies a stencil on a mesh, with a compiled kernel for arrays and with gathers for tensors."""

import math
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, is_tensor, namespace, to_numpy
from .kernels import BLOCK, GROUP, run_in_threads, series_terms
from .stencil import Offset

Series = tuple[Array, Array, Array]  # a Chebyshev series: its last term, that one's rise, its sums
_CELLS_A_TILE = 50_000  # whose weights stay in the cache, and which repay waking a thread
_RECOMPUTED = 16  # terms on tensors, between the states that a gradient keeps


class Forcing(NamedTuple):
    """What each term's rate gains besides L(term): a weighted sum of fixed parts."""

    parts: Array  # (parts, 1 or fields, cells)
    weights: np.ndarray  # (terms, parts)


class Banded:
    """(L u)[i] = gain[i] × u[i] + Σ weights[k][i] × (u[i + k] − u[i]), on (fields, cells) values.

    Indices wrap round, so a weight that would reach past any other side must be 0.
    """

    def __init__(self, weights: dict[Offset, Array], gain: Array, shape: tuple[int, ...]) -> None:
        self.bands, self.gains, self.shape, self.cells = weights, gain, shape, math.prod(shape)
        idle = -len(weights) % GROUP if weights else GROUP
        self.offsets = (*weights, *[(0,) * len(shape)] * idle)

    @cached_property
    def weights(self) -> Array:
        """(offsets, cells)"""
        xp, idle = namespace(self.gains), [0 * self.gains] * (len(self.offsets) - len(self.bands))
        rows = [xp.broadcast_to(each, self.shape) for each in (*self.bands.values(), *idle)]
        return xp.stack(rows).reshape(len(rows), -1)

    @cached_property
    def gain(self) -> Array:
        return namespace(self.gains).broadcast_to(self.gains, self.shape).reshape(-1) + 0

    @property
    def work(self) -> float:
        """Of one term on one field, in terms of twelve bands on one cell."""
        uncached = len(self.shape) if self.cells > 2 * _CELLS_A_TILE else 1
        return self.cells * (len(self.offsets) + 6) / 18 * max(1, 0.75 * uncached)

    def extend(
        self, series: Series, coefficients: np.ndarray, scale: float, forcing: Forcing | None,
        threads: int = 1,
    ) -> Series:  # fmt: skip
        """Adds a term for each row of coefficients, with the rise growing by scale × its rate."""
        if is_tensor(self.gains):
            from .recompute import recomputed

            for first in range(0, len(coefficients), _RECOMPUTED):
                run = slice(first, first + _RECOMPUTED)
                pushes = (forcing.parts, forcing.weights[run]) if forcing else ((), ())
                given = self.weights, self.gain, *pushes, coefficients[run], scale
                series = recomputed(self._extend_tensors, *series, *given)
            return series
        (padding, reach, *rule), (term, rise, total) = self._for_kernel, series
        pair = np.zeros((2, len(term), self.cells + 2 * padding))
        pair[0, :, padding:-padding] = term
        parts, shares = forcing or (np.empty((0, 1, 1)), np.empty((len(coefficients), 0)))
        # Each tile takes several terms while it is in the cache, over ever fewer of its cells.
        # The seams between the tiles then catch up.
        count = (
            -(-self.cells // _CELLS_A_TILE // threads) * threads
            if self.cells > _CELLS_A_TILE
            else 1
        )
        edges = np.linspace(0, -(-self.cells // BLOCK), count + 1).astype(int)
        at_once = (
            len(coefficients) if count == 1 else int(np.diff(edges).min()) // (4 * reach) * 2 or 1
        )
        tiles, seams = np.c_[edges[:-1], edges[1:]], np.c_[edges[1:], edges[1:]]
        passes = [(tiles, 0)] if count == 1 else [(tiles, reach), (seams, -reach)]
        for first in range(0, len(coefficients), at_once):
            some = coefficients[first : first + at_once]
            rest = *rule, parts, shares[first : first + at_once], some, scale
            for where in passes:
                run_in_threads(
                    series_terms, count, min(threads, count), *where, pair, rise, total, *rest
                )
            if len(some) % 2:
                pair[0] = pair[1]
        return pair[0, :, padding:-padding], rise, total

    def __call__(self, u: Array) -> Array:
        if is_tensor(u):
            return self._weighed(u, self.weights, self.gain)
        series = u, np.zeros(u.shape), np.zeros((0, *u.shape))
        return self.extend(series, np.zeros((1, 0)), 1.0, None)[1]

    def matrix(self) -> Any:
        """L as a SciPy sparse matrix, over the cells in C order."""
        from scipy.sparse import csr_matrix, diags

        weights, partners = to_numpy(self.weights), _partners(self.shape, self.offsets)
        rows = len(weights) * np.arange(self.cells + 1)
        matrix = csr_matrix((weights.T.ravel(), partners.T.ravel(), rows), (self.cells,) * 2)
        return matrix + diags(to_numpy(self.gain) - weights.sum(0))

    def in_differences(self) -> Any:
        """L as a SciPy operator that weighs differences. It and its transpose lose no slow rate."""
        from scipy.sparse import csc_matrix, diags
        from scipy.sparse.linalg import aslinearoperator

        ahead = tuple({max(k, tuple(-n for n in k)) for k in self.bands})
        bands = dict(zip(self.offsets, to_numpy(self.weights), strict=True))
        ends, weights, none = [np.empty((0, 2), np.intp)], [np.empty((0, 2))], np.zeros(self.cells)
        for offset, partners in zip(ahead, _partners(self.shape, ahead), strict=True):
            back = bands.get(tuple(-n for n in offset), none)[partners]
            ends.append(np.c_[np.arange(self.cells), partners])
            weights.append(np.c_[bands.get(offset, none), -back])
        cells = np.concatenate(ends).ravel()
        layout = cells, np.arange(0, len(cells) + 1, 2)
        outer, inner = (
            aslinearoperator(csc_matrix((each, *layout), (self.cells, len(cells) // 2)))
            for each in (np.concatenate(weights).ravel(), np.tile([-1.0, 1.0], len(cells) // 2))
        )
        return outer @ inner.T + aslinearoperator(diags(to_numpy(self.gain)))

    @cached_property
    def _for_kernel(self) -> tuple[Any, ...]:
        """The kernel reads at fixed distances, so weights that wrap round are listed apart."""
        distances, bands, cells, partners = _layout(self.shape, self.offsets)
        wrapping = self.weights[bands, cells]
        weights = self.weights.copy() if wrapping.any() else self.weights
        weights[bands, cells], used = 0, wrapping != 0
        pointers = np.searchsorted(cells[used], np.arange(0, self.cells + BLOCK, BLOCK))
        padding = max(int(np.abs(distances).max()), 1)
        wraps = pointers, cells[used], partners[used], wrapping[used]
        apart = np.abs(partners[used] - cells[used])
        reach = np.minimum(apart, self.cells - apart).max(initial=padding) // BLOCK + 2
        return (
            padding,
            int(reach),
            weights,
            (distances + padding).astype(np.uint64),
            self.gain,
            wraps,
        )

    @cached_property
    def _neighbours(self) -> Array:
        partners = _partners(self.shape, self.offsets).ravel()
        return namespace(self.gain).as_tensor(partners, device=self.gain.device)

    def _weighed(self, u: Array, weights: Array, gain: Array) -> Array:
        near = u.index_select(1, self._neighbours).unflatten(1, weights.shape)
        return (weights * (near - u[:, None])).sum(1).addcmul(gain, u)

    def _extend_tensors(
        self, term: Array, rise: Array, total: Array, weights: Array, gain: Array, parts: Array,
        shares: Array, coefficients: np.ndarray, scale: float,
    ) -> Series:  # fmt: skip
        sums = list(total)
        for index, row in enumerate(coefficients.tolist()):
            rate = self._weighed(term, weights, gain)
            for part, share in zip(parts, shares[index] if len(parts) else (), strict=True):
                rate = rate.add(part, alpha=float(share))
            rise = rise.add(rate, alpha=scale)
            term = term + rise
            sums = [each.add(term, alpha=k) for each, k in zip(sums, row, strict=True)]
        return term, rise, namespace(term).stack(sums)


def _partners(shape: tuple[int, ...], offsets: tuple[Offset, ...]) -> np.ndarray:
    """(bands, cells): the flat index of the cell that each weight multiplies."""
    index, axes = np.arange(math.prod(shape)).reshape(shape), range(len(shape))
    return np.array([np.roll(index, np.negative(k), axes).ravel() for k in offsets])


@lru_cache(16)
def _layout(shape: tuple[int, ...], offsets: tuple[Offset, ...]) -> tuple[np.ndarray, ...]:
    """Each band's distance in memory; and the band, cell and partner of each that wraps round."""
    distances = np.array(offsets) @ np.cumprod([1, *shape[:0:-1]])[::-1]
    reach, rim = np.abs(offsets).max(0), np.ones(shape, bool)
    rim[tuple(slice(k, max(n - k, 0)) for k, n in zip(reach, shape, strict=True))] = False
    cells = np.flatnonzero(rim)
    places = np.array(np.unravel_index(cells, shape))[..., None] + np.transpose(offsets)[:, None]
    partners = np.ravel_multi_index(tuple(places), shape, mode="wrap")
    rows, bands = np.nonzero(partners != cells[:, None] + distances)
    return distances, bands, cells[rows], partners[rows, bands]
