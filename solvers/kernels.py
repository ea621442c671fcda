"""The compiled explicit loops. Each is compiled when first used, and cached on disk.

Fields are flat arrays with ghost cells round them. Indices are unsigned, because Numba's check
for negative ones would stop the loops from being vectorised. Weights arrive as tuples, whose
length is part of their type, so each order gets its own unrolled loop. A pass covers the rows from
`first` to `last`. Terms that read the same cells share one, which saves a quarter of their time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy import uint64

from .stencils import Weights, weno_face

Flat = np.ndarray
# (fields, nx, ny, ghost cells, the length of a row)
Layout = tuple[int, int, int, int, int]

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # unused, and slow to compile
}


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # there is no folder that the cache can be written to
        return njit(function, **_OPTIONS)


def _inlined(function: Callable[..., Any]) -> Any:
    options = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return njit(function, **options)


_weno_face = _inlined(weno_face)


@_inlined
def _row_start(layout: Layout, field: int, i: int) -> uint64:
    _, nx, _, ghosts, length = layout
    return uint64((field * (nx + 2 * ghosts) + i + ghosts) * length + ghosts)


@compiled
def slope_pass(
    first: int, last: int, out: Flat, base: Flat, u: Flat, weight: float, drift: Flat,
    layout: Layout, slope: Weights, spread: Flat | None, curvature: Weights,
) -> None:  # fmt: skip
    """out = base + weight × (drift·∇u + any diffusion), by central differences."""
    fields, nx, ny, _, length = layout
    plane, centre = uint64(nx * ny), 0.0
    for k in range(len(curvature)):
        centre -= 2 * curvature[k]
    for field in range(fields):
        for i in range(first, last):
            start, cells = _row_start(layout, field, i), uint64(i * ny)
            for j in range(uint64(ny)):
                at, along_x, along_y = start + j, -0.0, -0.0
                bend_x = bend_y = centre * u[at]
                for k in range(len(slope)):
                    across, along = uint64((k + 1) * length), uint64(k + 1)
                    along_x += slope[k] * (u[at + across] - u[at - across])
                    along_y += slope[k] * (u[at + along] - u[at - along])
                    if spread is not None:
                        bend_x += curvature[k] * (u[at + across] + u[at - across])
                        bend_y += curvature[k] * (u[at + along] + u[at - along])
                rate = drift[cells + j] * along_x + drift[plane + cells + j] * along_y
                if spread is not None:
                    rate += spread[cells + j] * bend_x + spread[plane + cells + j] * bend_y
                out[at] = base[at] + weight * rate


@compiled
def even_pass(
    first: int, last: int, out: Flat, u: Flat, weight: float, rates: Flat, layout: Layout,
    weights: Weights,
) -> None:  # fmt: skip
    """Adds weight × |rates| × a symmetric stencil: damping, or WENO's diffusion."""
    fields, nx, ny, _, length = layout
    plane, centre = uint64(nx * ny), 0.0
    for k in range(len(weights)):
        centre -= 2 * weights[k]
    for field in range(fields):
        for i in range(first, last):
            start, cells = _row_start(layout, field, i), uint64(i * ny)
            for j in range(uint64(ny)):
                at = start + j
                along_x = along_y = centre * u[at]
                for k in range(len(weights)):
                    across, along = uint64((k + 1) * length), uint64(k + 1)
                    along_x += weights[k] * (u[at + across] + u[at - across])
                    along_y += weights[k] * (u[at + along] + u[at - along])
                rate = abs(rates[cells + j]) * along_x + abs(rates[plane + cells + j]) * along_y
                out[at] += weight * rate


@_inlined
def _face(u: Flat, at: uint64, step: uint64, ahead: bool, size: float) -> float:
    """u on the face between `at` and the next cell, if values come from `ahead` or from behind."""
    two, scale = step + step, 1 / size
    m2, m1, here = u[at - two], u[at - step], u[at]
    p1, p2, p3 = u[at + step], u[at + two], u[at + two + step]
    a, b, c, d, e = (p3, p2, p1, here, m1) if ahead else (m2, m1, here, p1, p2)
    rise = _weno_face((b - a) * scale, (c - b) * scale, (d - c) * scale, (e - d) * scale, False)
    return c + size * rise


@compiled
def weno_pass(
    first: int, last: int, out: Flat, base: Flat, u: Flat, weight: float, drift: Flat,
    layout: Layout, sizes: Flat, faces: Flat,
) -> None:  # fmt: skip
    """The drift's part, by WENO. `sizes` holds each field's range; `faces` has room for 3·ny + 1.

    A cell takes both its faces from the side that its own drift names. It computes the far one,
    and borrows the near one from its neighbour, unless the drift turns between them.
    """
    fields, nx, ny, _, length = layout
    count = uint64(ny)
    for field in range(fields):
        size = sizes[field]
        for i in range(first, last):
            start = _row_start(layout, field, i)
            for j in range(count):
                out[start + j] = base[start + j]
            for axis in range(2):
                cells = uint64((axis * nx + i) * ny)
                step = uint64(1 if axis else length)
                far = uint64(2 * ny + 1 if axis else i % 2 * ny)
                near = uint64(2 * ny if axis else (1 - i % 2) * ny)
                # The first `alone` cells have no neighbour to borrow from.
                alone = uint64(1 if axis else ny * (i == first))
                neighbours = cells - uint64(1 if axis else ny)
                for j in range(count):
                    faces[far + j] = _face(u, start + j, step, drift[cells + j] > 0, size)
                turns = 0
                for j in range(alone, count):
                    turned = (drift[cells + j] > 0) != (drift[neighbours + j] > 0)
                    rate = weight * drift[cells + j] * (faces[far + j] - faces[near + j])
                    out[start + j] += 0.0 if turned else rate
                    turns += turned
                for j in range(count if turns else alone):
                    ahead = drift[cells + j] > 0
                    if j < alone or ahead != (drift[neighbours + j] > 0):
                        own = _face(u, start + j - step, step, ahead, size)
                        out[start + j] += weight * drift[cells + j] * (faces[far + j] - own)


@compiled
def fill_ghosts(u: Flat, layout: Layout, sources: np.ndarray, rules: np.ndarray) -> None:
    """ghost = factor × u[source] + offset, with each axis's sources and (factor, offset)."""
    fields, nx, ny, ghosts, length = layout
    x_factor, x_offset, y_factor, y_offset = rules[0, 0], rules[0, 1], rules[1, 0], rules[1, 1]
    for field in range(fields):
        corner = (field * (nx + 2 * ghosts) + ghosts) * length + ghosts
        for k in range(2 * ghosts):
            to = uint64(corner + (k - ghosts + nx * (k >= ghosts)) * length)
            source = uint64(corner + sources[0, k] * length)
            for j in range(uint64(ny)):
                u[to + j] = x_factor * u[source + j] + x_offset
            to = uint64(corner + k - ghosts + ny * (k >= ghosts))
            source = uint64(corner + sources[1, k])
            for i in range(uint64(nx)):
                shift = i * uint64(length)
                u[to + shift] = y_factor * u[source + shift] + y_offset


@compiled
def horner_steps(
    u: Flat, spare: Flat, result: Flat, weights: Flat, steps: int, drift: Flat,
    spread: Flat | None, layout: Layout, slope: Weights, damping: Weights | None,
    curvature: Weights, sources: np.ndarray, rules: np.ndarray,
) -> None:  # fmt: skip
    """Whole steps with an even number of stages. After each, `u` and `result` change places."""
    first, last = np.int64(0), layout[1]
    for _ in range(steps):
        source = u
        for k in range(len(weights)):
            out = result if k % 2 else spare
            slope_pass(
                first, last, out, u, source, weights[k], drift, layout, slope, spread, curvature
            )
            if damping is not None:
                even_pass(first, last, out, source, weights[k], drift, layout, damping)
            fill_ghosts(out, layout, sources, rules)
            source = out
        u, result = result, u


@compiled
def mix_pass(first: int, last: int, out: Flat, a: Flat, b: Flat, c: Flat, mix: Weights) -> None:
    """out = mix·(a, out, b, c), over the items from `first` to `last`. The weights sum to 1."""
    for at in range(uint64(first), uint64(last)):
        base = a[at]
        changes = mix[1] * (out[at] - base) + mix[2] * (b[at] - base) + mix[3] * (c[at] - base)
        out[at] = base + changes


@compiled
def relax_pass(
    first: int, last: int, out: Flat, base: Flat, u: Flat, share: float, spread: Flat, dt: float,
    layout: Layout, across: np.ndarray, along: np.ndarray,
) -> None:  # fmt: skip
    """Moves `base` by `share` toward u after an Euler step of diffusion on uneven cells."""
    fields, nx, ny, _, length = layout
    one, row, plane = uint64(1), uint64(length), uint64(nx * ny)
    for field in range(fields):
        for i in range(first, last):
            start, cells = _row_start(layout, field, i), uint64(i * ny)
            lower, upper = across[0, i], across[1, i]
            for j in range(uint64(ny)):
                at = start + j
                here = u[at]
                along_x = lower * (u[at - row] - here) + upper * (u[at + row] - here)
                along_y = along[0, j] * (u[at - one] - here) + along[1, j] * (u[at + one] - here)
                rate = spread[cells + j] * along_x + spread[plane + cells + j] * along_y
                out[at] = base[at] + share * (here - base[at] + dt * rate)
