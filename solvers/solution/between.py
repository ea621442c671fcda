"""Reads a solution between its snapshots, and measures what that costs."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..arguments import require
from ..arrays import Array, is_tensor, like, namespace, stacked, to_numpy
from ..grid.interpolation import lagrange_weights

_ALLOWED = 0.01  # of the range, as the solver promises


def read_in_time(solution: Any, read: Callable[[float], Array], t: Any) -> Array:
    """By cubics through what is `read` at the kept times. A parabola shows how far off they are."""
    kept, wanted = np.unique([*solution.times, solution.t]), to_numpy(t)
    read, rows, doubt = cache(read), [], 0.0
    require(wanted.ndim < 2 and wanted.size > 0, "t", t, "Give a time, or a list of them.")
    for given in (t if is_tensor(t) else wanted).reshape(-1):
        plain = float(to_numpy(given))
        slack = 1e-7 * kept[-1]  # for times that were rounded to float32
        remedy = (
            f"The snapshots run from {kept[0]:g} to {kept[-1]:g}. Solve with times= round it."
            if np.isfinite(kept[0])
            else "A steady state has no times."
        )
        require(
            np.isfinite(slack) and kept[0] - slack <= plain <= kept[-1] + slack, "t", plain, remedy
        )
        nearest = kept[np.argsort(np.abs(kept - plain), kind="stable")[:4]].tolist()
        if plain == nearest[0] and not is_tensor(given):
            nearest = nearest[:1]
        values = stacked(list(map(read, nearest)), solution.u)
        rows.append(_through(values, nearest, given))
        changes = values - values[0]  # so that a level answer has no doubt from rounding
        fine, rough = (
            _through(changes, each, given) for each in (nearest, nearest[:-1] or nearest)
        )
        doubt = max(doubt, float(np.abs(to_numpy(fine - rough)).max(initial=0)))
    spread = np.ptp(
        to_numpy(namespace(solution.u).concatenate([solution.snapshots, solution.u[None]]))
    )
    if doubt > _ALLOWED * spread > 0:
        warnings.warn(
            f"Between snapshots this far apart, u may be off by {doubt / spread:.0%} of its range "
            "or more. Solve with more times=, or with the very times that you read.",
            stacklevel=3,
        )
    return stacked(rows, solution.u) if wanted.ndim else rows[0]


def _through(values: Array, times: list[float], t: Any) -> Array:
    weights = lagrange_weights(t, times)
    return sum(like(weight, values) * row for weight, row in zip(weights, values, strict=False))
