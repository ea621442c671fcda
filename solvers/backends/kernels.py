"""The explicit loops of the NumPy back end, to be called through `jit.compiled`.

Fields are flat arrays with ghost cells round them. Indices are unsigned, because Numba's check
for negative ones would stop the loops from being vectorised. Weights arrive as tuples, whose
length is part of their type, so each order gets its own unrolled loop. A pass covers the rows from
`first` to `last`. Terms that read the same cells share one, which saves a quarter of their time.
"""

import numpy as np
from numpy import uint64

from .jit import inlined

Flat = np.ndarray
Weights = tuple[float, ...]
# (fields, nx, ny, ghost cells, the length of a row)
Layout = tuple[int, int, int, int, int]
# How a stage's arguments begin: (first, last, out, base, u, weight, layout)
Rows = tuple[int, int, Flat, Flat, Flat, float, Layout]


@inlined
def row_start(layout: Layout, field: int, i: int) -> uint64:
    _, nx, _, ghosts, length = layout
    return uint64((field * (nx + 2 * ghosts) + i + ghosts) * length + ghosts)


@inlined
def slope_pass(
    first: int, last: int, out: Flat, base: Flat, u: Flat, weight: float, layout: Layout,
    drift: Flat, slope: Weights, diffusivity: Flat | None, curvature: Weights,
) -> None:  # fmt: skip
    """out = base + weight × (drift·∇u + any diffusion), by central differences."""
    fields, nx, ny, _, length = layout
    plane, centre = uint64(nx * ny), 0.0
    for k in range(len(curvature)):
        centre -= 2 * curvature[k]
    for field in range(fields):
        for i in range(first, last):
            start, cells = row_start(layout, field, i), uint64(i * ny)
            for j in range(uint64(ny)):
                at, along_x, along_y = start + j, -0.0, -0.0
                bend_x = bend_y = centre * u[at]
                for k in range(len(slope)):
                    across, along = uint64((k + 1) * length), uint64(k + 1)
                    along_x += slope[k] * (u[at + across] - u[at - across])
                    along_y += slope[k] * (u[at + along] - u[at - along])
                    if diffusivity is not None:
                        bend_x += curvature[k] * (u[at + across] + u[at - across])
                        bend_y += curvature[k] * (u[at + along] + u[at - along])
                x, y = cells + j, plane + cells + j
                rate = drift[x] * along_x + drift[y] * along_y
                if diffusivity is not None:
                    rate += diffusivity[x] * bend_x + diffusivity[y] * bend_y
                out[at] = base[at] + weight * rate


@inlined
def even_pass(
    first: int, last: int, out: Flat, _base: Flat, u: Flat, weight: float, layout: Layout,
    rates: Flat, weights: Weights,
) -> None:  # fmt: skip
    """Adds weight × |rates| × a symmetric stencil: dissipation, or diffusion."""
    fields, nx, ny, _, length = layout
    plane, centre = uint64(nx * ny), 0.0
    for k in range(len(weights)):
        centre -= 2 * weights[k]
    for field in range(fields):
        for i in range(first, last):
            start, cells = row_start(layout, field, i), uint64(i * ny)
            for j in range(uint64(ny)):
                at = start + j
                along_x = along_y = centre * u[at]
                for k in range(len(weights)):
                    across, along = uint64((k + 1) * length), uint64(k + 1)
                    along_x += weights[k] * (u[at + across] + u[at - across])
                    along_y += weights[k] * (u[at + along] + u[at - along])
                rate = abs(rates[cells + j]) * along_x + abs(rates[plane + cells + j]) * along_y
                out[at] += weight * rate


@inlined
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


def horner_steps(
    u: Flat, spare: Flat, result: Flat, weights: Flat, steps: int, drift: Flat,
    diffusivity: Flat | None, layout: Layout, slope: Weights, dissipation: Weights | None,
    curvature: Weights, sources: np.ndarray, rules: np.ndarray,
) -> None:  # fmt: skip
    """Whole steps with an even number of stages. After each, `u` and `result` change places."""
    for _ in range(steps):
        source = u
        for k in range(len(weights)):
            out = result if k % 2 else spare
            rows = (0, layout[1], out, u, source, weights[k], layout)
            slope_pass(*rows, drift, slope, diffusivity, curvature)
            if dissipation is not None:
                even_pass(*rows, drift, dissipation)
            fill_ghosts(out, layout, sources, rules)
            source = out
        u, result = result, u


def mix_pass(first: int, last: int, out: Flat, a: Flat, b: Flat, c: Flat, mix: Weights) -> None:
    """out = mix·(a, out, b, c), over the items from `first` to `last`. The weights sum to 1."""
    for at in range(uint64(first), uint64(last)):
        base = a[at]
        changes = mix[1] * (out[at] - base) + mix[2] * (b[at] - base) + mix[3] * (c[at] - base)
        out[at] = base + changes


def relax_pass(
    first: int, last: int, out: Flat, base: Flat, u: Flat, share: float, diffusivity: Flat,
    dt: float, layout: Layout, across: np.ndarray, along: np.ndarray,
) -> None:  # fmt: skip
    """Moves `base` by `share` toward u after an Euler step of diffusion on uneven cells."""
    fields, nx, ny, _, length = layout
    one, row, plane = uint64(1), uint64(length), uint64(nx * ny)
    for field in range(fields):
        for i in range(first, last):
            start, cells = row_start(layout, field, i), uint64(i * ny)
            lower, upper = across[0, i], across[1, i]
            for j in range(uint64(ny)):
                at = start + j
                here = u[at]
                along_x = lower * (u[at - row] - here) + upper * (u[at + row] - here)
                along_y = along[0, j] * (u[at - one] - here) + along[1, j] * (u[at + one] - here)
                rate = diffusivity[cells + j] * along_x + diffusivity[plane + cells + j] * along_y
                out[at] = base[at] + share * (here - base[at] + dt * rate)
