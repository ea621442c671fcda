"""Halves the time steps of a whole solve until its answers agree.

Comparing whole answers measures the error that the user gets: what happens in a margin counts as
far as it reaches the window, and early errors only as far as diffusion leaves them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, to_numpy

_BEST_RATE = 16  # the most that an error is trusted to fall when the steps are halved
_STALLED = 1.3  # differences that fall by less than this come from the cells, not the steps


@dataclass(frozen=True)
class Tolerance:
    """The error allowed in (stops, fields, nx, ny) values.

    That is `rtol` of each field's size, or a small share of the error that the cells cause, which
    shorter steps cannot remove. If `strict`, the latter serves only once errors stop falling.
    """

    rtol: float
    strict: bool
    known: np.ndarray  # (fields, nx, ny): the known values in the window
    travel: float  # about how many cells the flow carries them

    def allowed(self, values: np.ndarray, for_cells: bool) -> np.ndarray:
        """Bounds on the largest and on the mean error, (2, stops, fields)."""
        # The mean deviation, unlike the range, is not swollen by a spike that soon spreads out.
        deviation = np.abs(self.known - self.known.mean((1, 2), keepdims=True)).mean((1, 2))
        size = np.maximum(np.ptp(values, axis=(2, 3)), 3 * deviation)
        rounding = 1e-13 * np.abs(values[..., 0, 0]) + 1e-300
        bounds = np.array([self.rtol * size + rounding] * 2)
        for axis in (2, 3) if for_cells else ():
            if values.shape[axis] > 6:
                # A fifth-order scheme errs by a 60th of this for each cell that it travels.
                roughness = _norms(np.diff(values, 6, axis))
                bounds = np.maximum(bounds, roughness * (0.1 + min(self.travel, 20)) / 1200)
        return bounds


@dataclass(frozen=True)
class Refined:
    values: Array
    error: float  # an estimate of the largest, at the last stop
    notes: list[str]


def refined(
    solve: Callable[[int], Array], tolerance: Tolerance, levels: int, extrapolate: bool
) -> Refined:
    """Calls `solve(k)`, which takes k times the fewest steps, for k = 1, 2, 4, ...

    It stops after `levels` calls at most. With `extrapolate`, the error must be a series in the
    step's square wherever the problem is smooth.
    """
    row: list[Array] = []  # of Romberg's table
    earlier: list[np.ndarray] = []
    for level in range(max(levels, 2)):
        above, row = row, [solve(2**level)]
        for k, coarse in enumerate(above[: 2 * extrapolate], 1):
            row.append(row[-1] + (row[-1] - coarse) / (4**k - 1))
        if not above:
            continue
        # The plain answer and the extrapolated one, each against its own forerunner.
        columns = (0, -1) if extrapolate else (0,)
        changes = [_norms(to_numpy(row[k]) - to_numpy(above[k])) for k in columns]
        rates = [
            (earlier[k] / (change + 1e-300)).clip(0, _BEST_RATE + 1 if k else 4) if earlier else 2
            for k, change in enumerate(changes)
        ]
        errors = [c / np.maximum(rate - 1, 0.5) for c, rate in zip(changes, rates, strict=True)]
        stalled = bool(earlier) and changes[0][1].sum() * _STALLED > earlier[0][1].sum()
        for_cells = stalled or not tolerance.strict or level >= levels - 1
        allowed = tolerance.allowed(to_numpy(row[0]), for_cells)
        excess = [float((error / allowed).max()) for error in errors]
        best = int(np.argmin(excess))
        values, error = row[columns[best]], float(errors[best][0, -1].max())
        if not excess[best] > 1:
            return Refined(values, error, [])
        earlier = changes
    note = (
        f"The error of stepping in time is about {float(errors[best][0].max()):.1g}, which is "
        f"over rtol={tolerance.rtol:.1g} even with the most steps that are tried. Raise rtol, or "
        "smooth the coefficients."
    )
    return Refined(values, error, [note] if tolerance.strict or excess[best] > 10 else [])


def _norms(values: np.ndarray) -> np.ndarray:
    """The largest and the mean size over the last two axes, stacked."""
    size = np.abs(values)
    return np.array([size.max((-2, -1)), size.mean((-2, -1))])
