"""The compiled loops. Each is compiled when first used, and cached on disk.

Fields are flat arrays with ghost cells round them. Indices are unsigned, because Numba's check
for negative ones would stop the loops from being vectorised. Weights arrive as tuples, whose
length is part of their type: each order gets its own unrolled loop, and `None` removes a term.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, uint64

from .stencils import Weights, weno_face

Flat = np.ndarray
Index = np.uint64
# (fields, nx, ny, ghost cells, the length of a row)
Layout = tuple[int, int, int, int, int]
LINES = 32  # solved side by side by `implicit_sweep`


def _compiled(function: Callable[..., Any]) -> Any:
    options: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}
    options["no_cfunc_wrapper"] = True  # unused, and slow to compile
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # no folder to cache in can be written
        return njit(function, **options)


_face = njit(weno_face, fastmath={"contract"}, error_model="numpy", forceinline=True)


@njit(fastmath={"contract"}, forceinline=True)
def _odd(u: Flat, at: Index, step: Index, weights: Weights) -> float:
    total = weights[0] * (u[at + step] - u[at - step])
    for k in range(1, len(weights)):
        reach = uint64(k + 1) * step
        total += weights[k] * (u[at + reach] - u[at - reach])
    return total


@njit(fastmath={"contract"}, forceinline=True)
def _even(u: Flat, at: Index, step: Index, weights: Weights) -> float:
    total, centre = 0.0, 0.0
    for k in range(len(weights)):
        reach = uint64(k + 1) * step
        total += weights[k] * (u[at + reach] + u[at - reach])
        centre += 2 * weights[k]
    return total - centre * u[at]


@njit(fastmath={"contract"}, error_model="numpy", forceinline=True)
def _weno(u: Flat, at: Index, step: Index, drift: float, scale: float) -> float:
    """|drift| × how much u rises over one cell toward the side that values come from."""
    two, three = step + step, step + step + step
    p1, p2, p3 = u[at + step], u[at + two], u[at + three]
    m1, m2, m3 = u[at - step], u[at - two], u[at - three]
    ahead = drift > 0
    up1, up2, up3 = p1 if ahead else m1, p2 if ahead else m2, p3 if ahead else m3
    down1, down2 = m1 if ahead else p1, m2 if ahead else p2
    a, b, c = (up2 - up3) * scale, (up1 - up2) * scale, (u[at] - up1) * scale
    d, e = (down1 - u[at]) * scale, (down2 - down1) * scale
    return abs(drift) * (_face(a, b, c, d) - _face(b, c, d, e) - c)


@_compiled
def linear_stage(
    first: int, last: int, out: Flat, base: Flat, u: Flat, weight: float, drift: Flat,
    spread: Flat | None, layout: Layout, slope: Weights, damping: Weights | None,
    curvature: Weights,
) -> None:  # fmt: skip
    """out = base + weight·L(u), on the rows from `first` to `last`."""
    fields, nx, ny, ghosts, length = layout
    one, row, plane = uint64(1), uint64(length), uint64(nx * ny)
    for field in range(fields):
        for i in range(first, last):
            start = uint64((field * (nx + 2 * ghosts) + i + ghosts) * length + ghosts)
            for j in range(uint64(ny)):
                at, cell = start + j, uint64(i * ny) + j
                along_x, along_y = drift[cell], drift[plane + cell]
                rate = along_x * _odd(u, at, row, slope) + along_y * _odd(u, at, one, slope)
                if damping is not None:
                    rate += abs(along_x) * _even(u, at, row, damping)
                    rate += abs(along_y) * _even(u, at, one, damping)
                if spread is not None:
                    rate += spread[cell] * _even(u, at, row, curvature)
                    rate += spread[plane + cell] * _even(u, at, one, curvature)
                out[at] = base[at] + weight * rate


@_compiled
def weno_stage(
    first: int, last: int, out: Flat, base: Flat, u: Flat, weight: float, drift: Flat,
    spread: Flat | None, layout: Layout, ranges: Flat, curvature: Weights,
) -> None:  # fmt: skip
    """As `linear_stage`. `ranges` holds the size of each field."""
    fields, nx, ny, ghosts, length = layout
    one, row, plane = uint64(1), uint64(length), uint64(nx * ny)
    for i in range(first, last):
        for field in range(fields):
            size, scale = ranges[field], 1 / ranges[field]
            start = uint64((field * (nx + 2 * ghosts) + i + ghosts) * length + ghosts)
            for j in range(uint64(ny)):
                at, cell = start + j, uint64(i * ny) + j
                rate = _weno(u, at, row, drift[cell], scale)
                rate = size * (rate + _weno(u, at, one, drift[plane + cell], scale))
                if spread is not None:
                    rate += spread[cell] * _even(u, at, row, curvature)
                    rate += spread[plane + cell] * _even(u, at, one, curvature)
                out[at] = base[at] + weight * rate


@_compiled
def fill_ghosts(u: Flat, layout: Layout, sources: np.ndarray, rules: np.ndarray) -> None:
    """ghost = factor × u[source] + offset, with each axis's sources and (factor, offset)."""
    fields, nx, ny, ghosts, length = layout
    x_factor, x_offset, y_factor, y_offset = rules[0, 0], rules[0, 1], rules[1, 0], rules[1, 1]
    for field in range(fields):
        corner = (field * (nx + 2 * ghosts) + ghosts) * length + ghosts
        for k in range(2 * ghosts):
            to = uint64(corner + (k - ghosts if k < ghosts else nx + k - ghosts) * length)
            source = uint64(corner + sources[0, k] * length)
            for j in range(uint64(ny)):
                u[to + j] = x_factor * u[source + j] + x_offset
            to = uint64(corner + (k - ghosts if k < ghosts else ny + k - ghosts))
            source = uint64(corner + sources[1, k])
            for i in range(uint64(nx)):
                shift = i * uint64(length)
                u[to + shift] = y_factor * u[source + shift] + y_offset


@_compiled
def horner_steps(
    u: Flat, spare: Flat, result: Flat, weights: Flat, steps: int, drift: Flat,
    spread: Flat | None, layout: Layout, slope: Weights, damping: Weights | None,
    curvature: Weights, sources: np.ndarray, rules: np.ndarray,
) -> None:  # fmt: skip
    """Whole steps with an even number of stages. After each, `u` and `result` change places."""
    for _ in range(steps):
        source = u
        for k in range(len(weights)):
            out = result if k % 2 else spare
            linear_stage(
                np.int64(0), layout[1], out, u, source, weights[k], drift, spread, layout, slope,
                damping, curvature,
            )  # fmt: skip
            fill_ghosts(out, layout, sources, rules)
            source = out
        u, result = result, u


@_compiled
def mix_slots(first: int, last: int, out: Flat, slots: tuple[Flat, ...], weights: Weights) -> None:
    """out = Σ weight × slot, for weights that sum to 1. `out` may be one of the slots."""
    a, b, c, d = slots
    for at in range(uint64(first), uint64(last)):
        base = a[at]
        out[at] = base + (
            weights[1] * (b[at] - base) + weights[2] * (c[at] - base) + weights[3] * (d[at] - base)
        )


@_compiled
def implicit_sweep(
    first: int, last: int, u: np.ndarray, spread: np.ndarray, dt: float, bands: np.ndarray,
    sign: float, offset: float, gains: Flat, work: np.ndarray,
) -> None:  # fmt: skip
    """Diffuses the lines `first` to `last` of u[field, cell, line] along their cells, in place.

    Each solve finds w = u″ from a tridiagonal system (Thomas), and adds gain·dt·spread·w. A
    periodic line (sign 0) has two corner entries more (Sherman–Morrison). `work` has the shape
    (7, cells + 2, LINES), and its rows 0 and cells + 1 are ghosts.
    """
    n, theta = u.shape[1], gains[-1]
    amount, lower, upper, pivot = work[0], work[1], work[2], work[3]
    value, w, wrap = work[4], work[5], work[6]
    lines = work.shape[2]
    before, after = (n, 1) if sign == 0 else (1, n)
    image = 1.0 if sign == 0 else sign
    for block in range(first, last, lines):
        count, line = min(lines, last - block), uint64(block)
        for i in range(n):
            for j in range(count):
                amount[i + 1, j] = dt * spread[0, i, line + uint64(j)]
        for j in range(lines):
            amount[0, j], amount[n + 1, j] = amount[before, j], amount[after, j]
        for i in range(1, n + 1):
            m0, m1, k0, k1 = bands[0, i - 1], bands[1, i - 1], bands[2, i - 1], bands[3, i - 1]
            # An edge folds its neighbour's entry into the diagonal; a periodic one as if mirrored,
            # which `wrap` then corrects.
            fold0, fold1 = image * (i == 1), image * (i == n)
            keep0, keep1 = 1.0 * (i > 1), 1.0 * (i < n)
            for j in range(lines):
                below = m0 - theta * k0 * amount[i - 1, j]
                above = m1 - theta * k1 * amount[i + 1, j]
                middle = 1 - m0 - m1 + theta * (k0 + k1) * amount[i, j]
                middle += fold0 * (m0 - theta * k0 * amount[i, j])
                middle += fold1 * (m1 - theta * k1 * amount[i, j])
                inverse = 1 / (middle - keep0 * below * upper[i - 1, j])
                pivot[i, j] = inverse
                lower[i, j], upper[i, j] = keep0 * below * inverse, keep1 * above * inverse
        if sign == 0:
            for i in range(1, n + 1):
                push = 1.0 * (i == 1) - 1.0 * (i == n)
                for j in range(lines):
                    wrap[i, j] = push * pivot[i, j] - lower[i, j] * wrap[i - 1, j]
            for back in range(n):
                i = uint64(n - back)
                for j in range(lines):
                    wrap[i, j] -= upper[i, j] * wrap[i + uint64(1), j]
        for field in range(u.shape[0]):
            for i in range(n):
                for j in range(count):
                    value[i + 1, j] = u[field, i, line + uint64(j)]
            for gain in gains:
                for j in range(lines):
                    value[0, j] = image * value[before, j] + offset
                    value[n + 1, j] = image * value[after, j] + offset
                for i in range(1, n + 1):
                    k0, k1 = bands[2, i - 1], bands[3, i - 1]
                    for j in range(lines):
                        here = value[i, j]
                        bend = k0 * (value[i - 1, j] - here) + k1 * (value[i + 1, j] - here)
                        w[i, j] = bend * pivot[i, j] - lower[i, j] * w[i - 1, j]
                for back in range(n):
                    i = uint64(n - back)
                    for j in range(lines):
                        w[i, j] -= upper[i, j] * w[i + uint64(1), j]
                        value[i, j] += gain * amount[i, j] * w[i, j]
                if sign == 0:
                    for j in range(lines):
                        head = bands[0, 0] - theta * bands[2, 0] * amount[1, j]
                        tail = bands[0, 0] - theta * bands[2, 0] * amount[n, j]
                        value[0, j] = (tail * w[n, j] - head * w[1, j]) / (
                            1 + tail * wrap[n, j] - head * wrap[1, j]
                        )
                    for i in range(1, n + 1):
                        for j in range(lines):
                            value[i, j] -= gain * amount[i, j] * wrap[i, j] * value[0, j]
            for i in range(n):
                for j in range(count):
                    u[field, i, line + uint64(j)] = value[i + 1, j]
