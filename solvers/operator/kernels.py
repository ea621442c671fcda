"""The loops of the NumPy back end, to be called through `run_in_threads`.

Indices are unsigned, because Numba's check for negative ones would stop the loops from being
vectorised. Each kernel does the items from `first` to `last`, so that threads can share the work.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy import uint64

BLOCK = 512  # cells that stay in the cache together
GROUP = 6  # bands that one pass takes
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}


@cache
def compiled(kernel: Any) -> Callable[..., Any]:
    """`kernel` as machine code, which is cached on disk. A torch solve never loads Numba."""
    from numba import njit

    try:
        return njit(kernel, cache=True, **_OPTIONS)
    except RuntimeError:  # there is no folder that the cache can be written to
        return njit(kernel, **_OPTIONS)


def run_in_threads(kernel: Any, count: int, threads: int, *arguments: Any) -> None:
    """Runs a kernel over `count` items, a part on each thread."""
    own, *others = pairwise(count * k // threads for k in range(threads + 1))
    running = [
        _pool(threads, os.getpid()).submit(compiled(kernel), *part, *arguments) for part in others
    ]
    compiled(kernel)(*own, *arguments)
    for future in running:
        future.result()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked process needs its own."""
    return ThreadPoolExecutor(threads - 1)


def series_terms(
    first: int, last: int, tiles: np.ndarray, narrowing: int, pair: np.ndarray, rise: np.ndarray,
    total: np.ndarray, weights: np.ndarray, reads: np.ndarray, gain: np.ndarray,
    wraps: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray], parts: np.ndarray,
    shares: np.ndarray, coefficients: np.ndarray, scale: float,
) -> None:  # fmt: skip
    """Adds terms to a Chebyshev series, in some `tiles` of blocks. See `Banded.extend`.

    With each term, a tile loses `narrowing` blocks at both ends. The terms go to each of the `pair`
    in turn. Those have zeros before and after their cells, and `reads` says where a band begins.
    There is a column of `coefficients` for each (fields, cells) sum in the `total`.
    """
    fields, cells = rise.shape
    rate, padding = np.empty(BLOCK), (pair.shape[2] - cells) // 2
    pointers, wrapped, partners, wrap_weights = wraps
    for run in range(first * len(coefficients), last * len(coefficients)):
        tile, index = divmod(run, len(coefficients))
        term, spare = pair[index % 2], pair[1 - index % 2]
        for unrolled in range(
            tiles[tile, 0] + index * narrowing, tiles[tile, 1] - index * narrowing
        ):
            block = unrolled % (len(pointers) - 1)
            start, count = uint64(block * BLOCK), uint64(min(BLOCK, cells - block * BLOCK))
            own = start + uint64(padding)
            for field in range(fields):
                u = term[field]
                for j in range(count):
                    rate[j] = gain[start + j] * u[own + j]
                for k in range(len(parts)):
                    share, forcing = shares[index, k], parts[k, field % parts.shape[1]]
                    for j in range(count):
                        rate[j] += share * forcing[start + j]
                for band in range(0, len(reads), GROUP):
                    w, at = weights[band : band + GROUP], reads[band : band + GROUP]
                    a, b, c = start + at[0], start + at[1], start + at[2]
                    d, e, f = start + at[3], start + at[4], start + at[5]
                    for j in range(count):
                        here, cell = u[own + j], start + j
                        near = w[0, cell] * (u[a + j] - here) + w[1, cell] * (u[b + j] - here)
                        mid = w[2, cell] * (u[c + j] - here) + w[3, cell] * (u[d + j] - here)
                        far = w[4, cell] * (u[e + j] - here) + w[5, cell] * (u[f + j] - here)
                        rate[j] += near + mid + far
                for k in range(pointers[block], pointers[block + 1]):
                    change = u[partners[k] + padding] - u[wrapped[k] + padding]
                    rate[wrapped[k] - block * BLOCK] += wrap_weights[k] * change
                rises, out = rise[field], spare[field]
                for j in range(count):
                    rate[j] = rises[start + j] + scale * rate[j]
                    rises[start + j] = rate[j]
                for j in range(count):
                    rate[j] += u[own + j]
                    out[own + j] = rate[j]
                for k in range(len(total)):
                    coefficient, sums = coefficients[index, k], total[k, field]
                    for j in range(count):
                        sums[start + j] += coefficient * rate[j]


def interpolate(
    first: int, last: int, out: np.ndarray, values: np.ndarray, places: np.ndarray,
    strides: tuple[int, ...],
) -> None:  # fmt: skip
    """Flat (fields, cells) values at (axis, points) places, by quintics. Cell i is at place i."""
    ndim = len(strides)
    weights = np.empty((ndim, 6))
    for point in range(uint64(first), uint64(last)):
        corner = 0
        for axis in range(ndim):
            cell = int(places[axis, point])
            f = places[axis, point] - cell
            corner += (cell - 2) * strides[axis]
            left, middle, right = (f + 2) * (f + 1), f * (f - 1), (f - 2) * (f - 3)
            low, outer, high = middle * right / 120, left * right / 12, left * middle / 120
            weights[axis, 0], weights[axis, 1] = -(f + 1) * low, 5 * (f + 2) * low
            weights[axis, 2], weights[axis, 3] = (1 - f) * outer, f * outer
            weights[axis, 4], weights[axis, 5] = -5 * (f - 3) * high, (f - 2) * high
        for field in range(len(values)):
            value = 0.0
            for line in range(6 ** (ndim - 1)):
                at, weight, rest = corner, 1.0, line
                for axis in range(ndim - 1):
                    at += rest % 6 * strides[axis]
                    weight *= weights[axis, rest % 6]
                    rest //= 6
                along = 0.0
                for k in range(6):
                    along += weights[ndim - 1, k] * values[field, uint64(at + k)]
                value += weight * along
            out[field, point] = value
