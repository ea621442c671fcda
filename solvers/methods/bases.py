"""Global bases along one axis: waves on a periodic one, and polynomials between walls.

Lengths are in cells, from the axis's lower edge. A function is kept as its values at the nodes.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..grid.resampling import polynomial_rule


class Basis(NamedTuple):
    derivatives: np.ndarray  # (2, n, n): the first and the second
    from_cells: np.ndarray  # (n, cells): the least-squares fit to values at the cell centres
    to_places: Callable[[np.ndarray], np.ndarray]  # gives the matrix that reads it there
    turning: float  # the fastest that a unit drift turns a wave
    damping: float  # the fastest that a unit diffusivity damps one


@lru_cache(32)
def waves(size: int, cells: int) -> Basis:
    """Sines and cosines. An odd count has no wave that lacks a slope at the nodes."""
    size |= 1
    k, nodes = 2 * np.pi / cells * np.arange(size // 2 + 1), np.arange(size) * cells / size

    def matrix(to: np.ndarray, given: np.ndarray, symbol: np.ndarray | float = 1.0) -> np.ndarray:
        weights = symbol * np.where(k > 0, 2, 1) / len(given)
        return ((np.exp(1j * np.outer(to, k)) * weights) @ np.exp(-1j * np.outer(k, given))).real

    return Basis(
        derivatives=np.array([matrix(nodes, nodes, 1j * k), matrix(nodes, nodes, -(k**2))]),
        from_cells=matrix(nodes, np.arange(cells) + 0.5),
        to_places=lambda places: matrix(places, nodes),
        turning=float(k[-1]),
        damping=float(k[-1] ** 2),
    )


@lru_cache(32)
def polynomials(size: int, cells: int) -> Basis:
    """Legendre's, at the Gauss–Lobatto nodes. The second derivative has no flux at the walls."""
    legendre, half = np.polynomial.legendre, cells / 2
    nodes = np.array([-1, *legendre.Legendre.basis(size - 1).deriv().roots().real, 1])
    modes = legendre.legvander(nodes, size - 1)
    to_modes, weights = np.linalg.inv(modes), 2 / (size * (size - 1) * modes[:, -1] ** 2)
    slope = modes[:, -1:] / modes[:, -1] / (nodes[:, None] - nodes + np.eye(size))
    slope -= np.diag(slope.sum(axis=1))
    bend = -(slope.T * weights) @ slope / weights[:, None]

    def to_places(places: np.ndarray) -> np.ndarray:
        return legendre.legvander(places / half - 1, size - 1) @ to_modes

    # The values between the centres are those of local polynomials, integrated cell by cell.
    inner, inner_weights = legendre.leggauss(4 + math.ceil(size / math.sqrt(cells)))
    places = (np.arange(cells)[:, None] + (inner + 1) / 2).ravel()
    cardinal = to_places(places) * np.tile(inner_weights, cells)[:, None]
    fit = np.zeros((cells, size))
    for used, shares in zip(*polynomial_rule(places, cells, 6), strict=True):
        np.add.at(fit, used, shares[:, None] * cardinal)
    return Basis(
        derivatives=np.array([slope / half, bend / half**2]),
        from_cells=(fit / fit.sum(axis=0)).T,
        to_places=to_places,
        turning=size / half,
        damping=float(np.abs(np.linalg.eigvals(bend)).max() / half**2),
    )
