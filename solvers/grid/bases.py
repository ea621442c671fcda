"""Global bases along one axis: waves on a periodic one, and polynomials between walls.

Lengths are in cells, from the axis's lower edge. A function is kept as its values at the nodes.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .resampling import dense, polynomial_rule

_TAIL = 0.85  # of the modes lie below those that show how well a function is resolved


class Basis(NamedTuple):
    derivatives: np.ndarray  # (2, n, n): the first and the second
    from_cells: np.ndarray  # (n, cells): the least-squares fit to values at the cell centres
    to_cells: np.ndarray  # (cells, n)
    tail: np.ndarray  # (n, n): keeps only the highest modes
    turning: float  # the fastest that a unit drift turns a wave
    damping: float  # the fastest that a unit diffusivity damps one


@lru_cache(32)
def waves(size: int, cells: int) -> Basis:
    """Sines and cosines. An odd count has no wave that lacks a slope at the nodes."""
    size |= 1
    k = 2 * np.pi / cells * np.arange(size // 2 + 1)

    def matrix(symbol: np.ndarray, to: np.ndarray, given: np.ndarray) -> np.ndarray:
        weights = symbol * np.where(k > 0, 2, 1) / len(given)
        return ((np.exp(1j * np.outer(to, k)) * weights) @ np.exp(-1j * np.outer(k, given))).real

    nodes, centres, ones = np.arange(size) * cells / size, np.arange(cells) + 0.5, np.ones_like(k)
    return Basis(
        derivatives=np.array([matrix(1j * k, nodes, nodes), matrix(-(k**2), nodes, nodes)]),
        from_cells=matrix(np.heaviside(cells / 2 - np.arange(len(k)), 0.5), nodes, centres),
        to_cells=matrix(ones, centres, nodes),
        tail=matrix(1.0 * (k >= min(_TAIL * k[-1], k[-2])), nodes, nodes),
        turning=float(k[-1]),
        damping=float(k[-1] ** 2),
    )


@lru_cache(32)
def polynomials(size: int, cells: int) -> Basis:
    """Legendre's, at the Gauss–Lobatto nodes. The second derivative has no flux at the walls."""
    legendre, degree, half = np.polynomial.legendre, np.arange(size), cells / 2
    nodes = np.array([-1, *legendre.Legendre.basis(size - 1).deriv().roots().real, 1])
    modes = legendre.legvander(nodes, size - 1)
    to_modes, weights = np.linalg.inv(modes), 2 / (size * (size - 1) * modes[:, -1] ** 2)
    slope = modes[:, -1:] / modes[:, -1] / (nodes[:, None] - nodes + np.eye(size))
    slope -= np.diag(slope.sum(axis=1))
    bend = -(slope.T * weights) @ slope / weights[:, None]
    # The values between the centres are those of local polynomials, integrated cell by cell.
    inner, inner_weights = legendre.leggauss(4 + math.ceil(size / math.sqrt(cells)))
    points = (np.arange(cells)[:, None] + (inner + 1) / 2).ravel()
    cardinal = legendre.legvander(points / half - 1, size - 1) @ to_modes
    cardinal *= np.tile(inner_weights, cells)[:, None] / cells
    between = dense(*polynomial_rule(np.arange(cells) + 0.5, points, 6))
    from_cells = cardinal.T @ between
    high = degree >= min(_TAIL * size, size - 2)
    return Basis(
        derivatives=np.array([slope / half, bend / half**2]),
        from_cells=from_cells / from_cells.sum(axis=1, keepdims=True),
        to_cells=legendre.legvander((np.arange(cells) + 0.5) / half - 1, size - 1) @ to_modes,
        tail=modes[:, high] @ to_modes[high],
        turning=size / half,
        damping=float(np.abs(np.linalg.eigvals(bend)).max() / half**2),
    )
