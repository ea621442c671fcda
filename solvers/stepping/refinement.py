"""Halves the time steps of a whole solve until its answers agree.

Comparing whole answers measures the error that the user gets: what happens in a margin counts as
far as it reaches the window, and early errors only as far as diffusion leaves them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from ..arrays import Array, to_numpy

DEFAULT_RTOL = 3e-6
_BLOCK = 8  # cells a side, over which errors are compared
_BEST_RATE = 16  # the most that an error is trusted to fall when the steps are halved
_STALLED = 1.3  # differences that fall by less than this come from the cells, not the steps
_GRAVE = 0.01  # of a field's size: an error that is warned of even if no rtol was given


@dataclass(frozen=True)
class Tolerance:
    """The error allowed in (stops, fields, nx, ny) values.

    That is `rtol` of each field's size, or a small share of the error that the cells cause nearby,
    which shorter steps cannot remove. If `strict`, the latter serves only once errors stop falling.
    """

    rtol: float
    strict: bool
    known: np.ndarray  # (fields, nx, ny): the known values in the window
    cell_share: float  # of the answer's sixth differences, which stand for the cells' error

    def size(self, values: np.ndarray) -> np.ndarray:
        size = np.maximum(np.ptp(values, axis=(2, 3), keepdims=True), self._least_size)
        return size + 1e-7 * np.abs(values[..., :1, :1]) + 1e-290

    def allowed(self, values: np.ndarray, for_cells: bool) -> np.ndarray:
        """Bounds on the `peaks` of the error."""
        bounds = self.rtol * self.size(values)
        if not (for_cells and self.cell_share):
            return bounds
        rough = np.zeros_like(values)
        for axis, inner in ((2, rough[:, :, 3:-3]), (3, rough[..., 3:-3])):
            if inner.size:
                inner += np.abs(np.diff(values, 6, axis))
        rough = peaks(rough)
        for lines in (rough.swapaxes(2, 3), rough):  # a neighbour's roughness counts too
            np.maximum(lines[..., 1:], lines[..., :-1], out=lines[..., 1:])
            np.maximum(lines[..., :-1], lines[..., 1:], out=lines[..., :-1])
        return bounds + self.cell_share * rough

    @cached_property
    def _least_size(self) -> np.ndarray:
        """The mean deviation, unlike the range, is not swollen by a spike that soon spreads out."""
        deviation = np.abs(self.known - self.known.mean((1, 2), keepdims=True))
        return 3 * deviation.mean((1, 2), keepdims=True)


class Passes(NamedTuple):
    """How many are made. If `hasty`, they end as soon as the most would plainly be too few."""

    fewest: int
    most: int
    hasty: bool = False


@dataclass(frozen=True)
class Refined:
    values: Array
    error: float  # an estimate of the largest, at the last stop
    notes: list[str]
    converged: bool


def refined(
    solve: Callable[[int], Array], tolerance: Tolerance, passes: Passes, extrapolate: bool
) -> Refined:
    """Calls `solve(k)`, which takes k times the fewest steps, for k = 1, 2, 4, ...

    With `extrapolate`, the error must be a series in the step's square if the problem is smooth.
    """
    row: list[Array] = [solve(1)]  # of Romberg's table
    earlier: list[np.ndarray] = []
    # The plain answer and the extrapolated one are each held against their own forerunner.
    columns = (0, -1) if extrapolate else (0,)
    for made in count(2):
        above, row = row, [solve(2 ** (made - 1))]
        for k, coarse in enumerate(above[: 2 * extrapolate], 1):
            row.append(row[-1] + (row[-1] - coarse) / (4**k - 1))
        changes = [peaks(np.abs(to_numpy(row[k]) - to_numpy(above[k]))) for k in columns]
        stalled = bool(earlier) and earlier[0].sum() < _STALLED * changes[0].sum()
        plain, last = to_numpy(row[0]), made >= passes.most
        allowed = tolerance.allowed(plain, last or stalled or not tolerance.strict)
        now, before = (np.array([(c / allowed).max() for c in each]) for each in (changes, earlier))
        rates = (before / (now + 1e-300)).clip(1.5, _BEST_RATE) if earlier else 2 + 0 * now
        best = int(np.argmin(now / (rates - 1)))
        excess = now[best] / (rates[best] - 1)
        hopeless = earlier and excess > min(2 * rates[best], 30) ** min(passes.most - made, 50)
        if made >= passes.fewest and (last or not excess > 1 or (passes.hasty and hopeless)):
            break
        earlier = changes
    error, notes = changes[best] / (rates[best] - 1), []
    grave = (error > 3 * allowed + _GRAVE * tolerance.size(plain)).any()
    if excess > 1 and (tolerance.strict or grave):
        remedy = "Raise rtol" if tolerance.strict else "Set rtol= for more steps, use a finer grid"
        notes.append(
            f"The steps in time leave an error of about {error.max():.1g}. {remedy}, or smooth "
            "the coefficients."
        )
    return Refined(row[columns[best]], float(error[-1].max()), notes, not excess > 1)


def peaks(values: np.ndarray) -> np.ndarray:
    """The largest value in each block of cells."""
    *rest, nx, ny = values.shape
    if nx % _BLOCK:
        values = np.pad(values, [(0, 0)] * len(rest) + [(0, -nx % _BLOCK), (0, 0)])
    rows = values.reshape(*rest, math.ceil(nx / _BLOCK), _BLOCK, ny).max(axis=-2)
    return np.maximum.reduceat(rows, np.arange(0, ny, _BLOCK), axis=-1)
