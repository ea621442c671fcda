"""Checks a labelled field against the grid and the times for which it is needed."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..formula import AXES
from ..grid import Grid
from ..grid.cells import nearest_free
from ..grid.labelled import Labelled
from ..grid.nodes import Nodes
from .shapes import Scope

_FASTEST = 0.01  # degrees a second, which is a kilometre a second


class Places(NamedTuple):
    """The lattice on which a coefficient is needed. `blocked` is None without obstacles."""

    coordinates: list[np.ndarray]
    blocked: np.ndarray | None

    def are(self, axes: Sequence[Nodes], grid: Grid) -> bool:
        """Whether they, and the nodes of `axes`, are just the grid's cells."""
        return all(
            len(nodes.at) == len(along) == window.cells
            and np.abs(nodes.at - along).max() < 1e-4 * window.spacing
            for nodes, along, window in zip(axes, self.coordinates, grid.windows, strict=True)
        )


def needed_frames(name: str, field: Labelled, scope: Scope) -> tuple[slice, np.ndarray]:
    """Which of a field's frames the equation reaches, and their times."""
    count = field.array.shape[0]
    times = np.linspace(0, scope.duration, count) if field.times is None else field.times
    if count == 1:
        return slice(None), times
    start, end = (0.0, scope.duration) if scope.instant is None else (scope.instant,) * 2
    slack, dated = 1e-6 * (end or times[1] - times[0]), field.origin is not None
    if times[0] > start + slack or times[-1] < end - slack:
        needed = f"from {start:g} to {end:g}" if end > start else f"at {end:g}"
        raise ValueError(
            f"{name} does not cover the time span: its times run from {times[0]:g} to "
            f"{times[-1]:g}{' seconds after its first date' * dated}, but it is needed {needed}. "
            "Change end_time, shift its times with .assign_coords, or pick one with .isel."
        )
    first = max(int(np.searchsorted(times, start + slack, "right")) - 1, 0)
    frames = slice(first, max(int(np.searchsorted(times, end - slack)), first) + 1)
    return frames, times[frames]


def warn_of_units(name: str, field: Labelled, values: np.ndarray, scope: Scope) -> None:
    """With dates, t is in seconds, which the other numbers may not have reckoned with."""
    if field.origin is None or field.times is None or field.axes is None:
        return
    if scope.instant is None and scope.duration < 0.01 * field.times[1]:
        warnings.warn(
            f"{name} has dates, so t counts seconds, and end_time={scope.duration:g} is a sliver "
            f"of the {field.times[1]:g} between its first two. For another unit, give it numbers "
            "as times, with .assign_coords.",
            stacklevel=2,
        )
    elif name == "velocity" and field.axes[0].cycle == 360 and (abs(values) > _FASTEST).any():
        warnings.warn(
            f"velocity reaches {np.nanmax(abs(values)):g}, which with longitudes and dates means "
            "degrees a second. Nothing converts units: divide m/s by the metres in a degree.",
            stacklevel=2,
        )


def without_gaps(
    name: str, values: np.ndarray, axes: Sequence[Nodes], places: Places
) -> np.ndarray:
    """(times, components, ...) values with the nearest known one in each gap that no cell needs.

    A coast may differ from the obstacles' by a node, since each has its own resolution.
    """
    from scipy.ndimage import map_coordinates, maximum_filter

    gaps = ~np.isfinite(values).all((0, 1))
    lattice = list(zip(axes, places.coordinates, strict=True))
    positions = np.meshgrid(*(nodes.position(along) for nodes, along in lattice), indexing="ij")
    share = map_coordinates(gaps.astype(float), positions, order=1, mode="grid-wrap")
    if places.blocked is None:
        wrong = share > 1e-3
    else:
        cells = [
            np.ptp(each) / max(len(along) - 1, 1)
            for each, along in zip(positions, places.coordinates, strict=True)
        ]
        sizes = [2 * int(np.ceil(1 / max(cell, 1e-3))) + 1 for cell in cells]
        on_coast = maximum_filter(places.blocked, sizes) & (share < 1 - 1e-3)
        wrong = gaps[np.ix_(*(nodes.nearest(along) for nodes, along in lattice))]
        wrong &= ~places.blocked & ~on_coast
    if wrong.any():
        first = zip(AXES, places.coordinates, np.argwhere(wrong)[0], strict=False)
        where = ", ".join(f"{axis}={along[k]:g}" for axis, along, k in first)
        raise ValueError(
            f"{name} is nan (NaN) or infinite near {where}, where the grid has no obstacle. Give "
            "the grid obstacles=field.isnull(), or fill the gaps, as .fillna(0) does. NetCDF's "
            "fill value counts as NaN, and .where(field < 1e36) makes it one."
        )
    nearest: Any = (..., *nearest_free(gaps))
    return np.where(np.isfinite(values), values, values[nearest])
