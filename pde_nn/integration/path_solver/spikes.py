"""What a spike that is too narrow for the paths to meet could add, from a coefficient's bounds."""

from itertools import product
from typing import Any

import numpy as np

from pde_nn.solvers import Coefficient, Interval

_HALVINGS = 40  # along each axis
_MOST_BOXES = 4096  # beyond twice as many as were given
_MOST_AXES = 3  # that a formula can name
_CROWDING = 3  # along each axis, how much denser paths are amid their box than on average


def unseen(coefficient: Coefficient, boxes: np.ndarray, t: np.ndarray, samples: int) -> np.ndarray:
    """What so many `samples` in each of the (end, axis, n) `boxes` may miss of its mean there.

    A box is halved until samples confirm what its bounds leave room for, beyond the values at its
    corners. What is found counts for its volume, but never for more than one sample's share: if it
    is larger than that, paths meet it, and it shows in their scatter.
    """
    (low, high), (_, ndim, count) = boxes, boxes.shape
    mass, height = np.zeros((2, coefficient.count, count))
    has_bounds = any(part.has_bounds and not part.is_level for part in coefficient.parts)
    if not has_bounds or coefficient.arrays or ndim > _MOST_AXES:
        return mass
    corners: list[Any] = [
        np.where(np.array(ends)[:, None], high, low) for ends in product((0, 1), repeat=ndim)
    ]
    seen = np.array([_bounds(coefficient, corner, corner, t)[0] for corner in corners])
    centre, usual = (seen.max(0) + seen.min(0)) / 2, 1.5 * np.ptp(seen, axis=0)
    usual += 1e-9 * np.abs(centre)
    owner, share = np.arange(count), float(_CROWDING**ndim)
    for halving in range(_HALVINGS * ndim):
        middle = (low + high) / 2
        possible, found = (
            np.abs(_bounds(coefficient, *ends, t[owner]) - centre[:, owner]).max(0)
            - usual[:, owner]
            for ends in ((low, high), (middle, middle))
        )
        matters = share * possible > (1e-6 * np.abs(centre) + 1e-4 * (usual + mass))[:, owner]
        left = (matters & (possible > 2 * found)).any(0)
        found = np.where((found > 0) & np.isfinite(found) & ~left, found, 0)
        np.add.at(mass.T, owner, share * found.T)
        np.maximum.at(height.T, owner, found.T)
        if not len(kept := np.flatnonzero(left)):
            break
        if 2 * len(kept) > _MOST_BOXES + 2 * count:  # a sample of the boxes stands for them all
            kept, share = np.random.default_rng(0).permutation(kept)[::2], 2 * share
        cut = (np.arange(ndim) == halving % ndim)[:, None]
        low, high, middle = low[:, kept], high[:, kept], middle[:, kept]
        low, high = (
            np.hstack([low, np.where(cut, middle, low)]),
            np.hstack([np.where(cut, middle, high), high]),
        )
        owner, share = np.tile(owner[kept], 2), share / 2
    return np.minimum(mass, height / samples)


def _bounds(
    coefficient: Coefficient, low: np.ndarray, high: np.ndarray, t: np.ndarray
) -> np.ndarray:
    """(end, components, n), or NaN for a function that takes no intervals."""
    with np.errstate(all="ignore"):
        found = coefficient.bounds(list(map(Interval, low, high)), Interval.of(t))
    rows = [(np.nan, np.nan) if each is None else (each.low, each.high) for each in found]
    return np.array([np.broadcast_arrays(*row, t)[:2] for row in rows]).swapaxes(0, 1)
