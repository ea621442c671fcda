"""Interpolation through 6 × 6 cells that makes no new extreme at a jump, for each back end.

A value is held within those of the four cells round it. Each of them leaves room for a smooth
peak: a quarter of the bend that three cells in a row agree on, which a jump never has.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy import uint64

from ..arrays import Array, namespace
from ..grid.interpolation import envelope
from .jit import inlined

GHOSTS = 3


class Padded(NamedTuple):
    """(fields, nx, ny) values with GHOSTS more cells on every side."""

    values: Array
    periodic: tuple[bool, bool]  # a place beyond any other edge stands for that on the edge
    noise: Array  # for each field, an overshoot that is only rounding


@inlined
def quintic_weights(f: Array) -> tuple[Array, ...]:
    """Those of the cells −2 to 3, at the place f between cells 0 and 1."""
    a, b, d, e, g = f + 2, f + 1, f - 1, f - 2, f - 3
    ab, fd, eg = a * b, f * d, e * g
    outer, low, high = ab * eg * (1 / 12), fd * eg * (1 / 120), ab * fd * (1 / 120)
    return -b * low, 5 * a * low, -d * outer, f * outer, -5 * g * high, e * high


@inlined
def located(place: float, cells: int, periodic: bool) -> tuple[uint64, float]:
    """The first of the six padded cells, and the place within the middle two."""
    if not -0.5 <= place <= cells - 0.5:
        if periodic:
            place -= cells * np.floor((place + 0.5) / cells)
        place = min(place, cells - 0.5) if place > -0.5 else -0.5
    first = uint64(place + 1)
    return first, place + 1 - first


@inlined
def _agreed_bend(u: np.ndarray, at: uint64, step: uint64) -> float:
    middle = u[at - step] - 2 * u[at] + u[at + step]
    before = u[at - step - step] - 2 * u[at - step] + u[at]
    after = u[at] - 2 * u[at + step] + u[at + step + step]
    return max(min(before, middle, after), 0.0) + min(max(before, middle, after), 0.0)


@inlined
def _farthest(u: np.ndarray, corner: uint64, row: uint64, sign: float) -> float:
    """The largest of sign × u that the four cells allow."""
    one, top = uint64(1), -np.inf
    for at in (corner, corner + one, corner + row, corner + row + one):
        room = min(sign * _agreed_bend(u, at, row), 0.0) + min(sign * _agreed_bend(u, at, one), 0.0)
        top = max(top, sign * u[at] - room / 4)
    return top


def remap_pass(
    first: int, last: int, out: np.ndarray, values: np.ndarray, periodic: tuple[bool, bool],
    noise: np.ndarray, places: np.ndarray,
) -> None:  # fmt: skip
    fields, nx, ny = values.shape[0], values.shape[1] - 2 * GHOSTS, values.shape[2] - 2 * GHOSTS
    u, row, one = values.ravel(), uint64(values.shape[2]), uint64(1)
    plane = uint64(values.shape[1]) * row
    for point in range(uint64(first), uint64(last)):
        i, across = located(places[0, point], nx, periodic[0])
        j, along = located(places[1, point], ny, periodic[1])
        x_weights, y_weights = quintic_weights(across), quintic_weights(along)
        for field in range(uint64(fields)):
            start, value = field * plane + i * row + j, -0.0
            for a in range(6):
                at, line = start + uint64(a) * row, -0.0
                for b in range(6):
                    line += y_weights[b] * u[at + uint64(b)]
                value += x_weights[a] * line
            corner = start + uint64(2) * (row + one)
            p, q, r, s = u[corner], u[corner + one], u[corner + row], u[corner + row + one]
            if value - noise[field] > max(max(p, q), max(r, s)):
                top = _farthest(u, corner, row, 1.0)
                value = top if value - noise[field] > top else value
            elif value + noise[field] < min(min(p, q), min(r, s)):
                bottom = -_farthest(u, corner, row, -1.0)
                value = bottom if value + noise[field] < bottom else value
            out[field, point] = value


def tensor_located(
    places: Array, values: Array, periodic: tuple[bool, bool]
) -> tuple[list[Array], list[Array]]:
    """As `located`, for each axis."""
    firsts, shares = [], []
    for place, size, wraps in zip(places, values.shape[1:], periodic, strict=True):
        cells = size - 2 * GHOSTS
        place = (place + 0.5) % cells - 0.5 if wraps else place.clip(-0.5, cells - 0.5)
        first = (place.detach() + 1).floor().nan_to_num()
        firsts.append(first.long())
        shares.append(place + 1 - first)
    return firsts, shares


def gathered(values: Array, firsts: list[Array], weights: list[Array]) -> Array:
    """The weighted sums of a tensor over the squares of cells that begin at `firsts`."""
    offsets, row = namespace(values).arange(len(weights[0]), device=values.device), values.shape[2]
    cells = (firsts[0] * row + firsts[1]) + (offsets[:, None] * row + offsets)[..., None]
    near = values.flatten(1).index_select(1, cells.flatten()).unflatten(1, cells.shape)
    return ((near * weights[1]).sum(2) * weights[0]).sum(1)


def remap_tensor(values: Array, periodic: tuple[bool, bool], noise: Array, places: Array) -> Array:
    torch = namespace(values)
    (i, j), shares = tensor_located(places, values, periodic)
    value = gathered(values, [i, j], [torch.stack(quintic_weights(share)) for share in shares])

    def of_corners(bound: Array, pick: Array) -> Array:
        bound = reduce(
            pick, (bound[:, :-1, :-1], bound[:, 1:, :-1], bound[:, :-1, 1:], bound[:, 1:, 1:])
        )
        return bound.flatten(1).index_select(1, i * bound.shape[2] + j)

    low, high = map(of_corners, envelope(values), (torch.minimum, torch.maximum))
    held = torch.minimum(torch.maximum(value, low), high)
    return torch.where(abs(value - held) > noise[:, None], held, value)
