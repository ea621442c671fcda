"""Sizes the margin of an open grid, to hold the paths that leave the window."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arguments import is_number, per_axis, require
from ..limits import MAX_VALUES
from .cells import Grid, sides
from .mesh import Mesh

MAX_AREA = 25  # a mesh has at most this many times the window's cells,
SMALL_MESH = 2**18  # or this many if that is more


@dataclass(frozen=True)
class Excursions:
    """Where trial paths went, in cells."""

    beyond: np.ndarray  # (axis, side, path): how far it got past that edge
    reach: np.ndarray  # the same, with slack for rarer paths
    blur: np.ndarray  # (path,): the least deviation that its noise gave it in any direction
    calm: np.ndarray  # (path,): it followed the flow alone
    lost: np.ndarray  # (path,): it ran away, and was not followed to the end
    places: np.ndarray  # (2, n): some that they visited outside the window, in the grid's units


def padded_mesh(grid: Grid, pad: Any) -> Mesh:
    """The mesh with a margin of the width `pad` beyond each open edge."""
    distances = per_axis(pad)
    valid = len(distances) == 2 and all(is_number(d) and d >= 0 for d in distances)
    require(valid, "pad", pad, "Give a distance of 0 or more, or one for each axis.")
    counts = [
        [math.ceil(min(distance / spacing, MAX_VALUES) - 1e-9) * (kind == "open") for kind in pair]
        for distance, spacing, pair in zip(distances, grid.spacing, sides(grid), strict=True)
    ]
    cells = math.prod(n + sum(pair) for n, pair in zip(grid.shape, counts, strict=True))
    remedy = f"It is a distance, and takes the grid past the limit of {MAX_VALUES:,} cells."
    require(cells <= MAX_VALUES, "pad", pad, remedy + " Lower it.")
    return Mesh.around(grid, [[np.ones(count) for count in pair] for pair in counts])


def open_mesh(grid: Grid, paths: Excursions, buffer: int) -> tuple[Mesh, list[str]]:
    """The mesh that holds the paths and `buffer` more cells; and a warning if it cannot."""
    most = min(max(MAX_AREA * math.prod(grid.shape), SMALL_MESH), MAX_VALUES // 2)
    margins = [
        [
            _gaps(paths, axis, side, grid.shape[axis], buffer, most // grid.shape[1 - axis])
            if sides(grid)[axis][side] == "open"
            else np.empty(0)
            for side in range(2)
        ]
        for axis in range(2)
    ]
    while math.prod((mesh := Mesh.around(grid, margins)).shape) > most:
        longest = max(len(gaps) for pair in margins for gaps in pair)
        margins = [[gaps[: int(0.95 * longest)] for gaps in pair] for pair in margins]

    widths = np.array([[gaps.sum() for gaps in pair] for pair in margins])[..., None]
    escaped = paths.lost | (paths.beyond > widths + 0.5).any(axis=(0, 1))
    notes = []
    if escaped.mean() > 0.002:
        notes.append(
            "Paths run too far or too fast for the open boundary's margin to hold them, so the "
            "answer may be wrong where they leave. Set the margin with pad=, shorten end_time, or "
            "choose another boundary."
        )
    farthest = paths.beyond.max(axis=2).clip(0) * np.array(grid.spacing)[:, None]
    box = np.array(grid.ranges) + farthest * [-1, 1]
    return replace(mesh, visited=tuple(map(tuple, box))), notes


def widening_mesh(grid: Grid, windows: float) -> Mesh:
    """The mesh with a margin of so many windows, in cells that widen steadily."""
    margins = []
    for cells, pair in zip(grid.shape, sides(grid), strict=True):
        gaps = _widening_gaps(windows * cells, cells)
        margins.append([gaps if kind == "open" else np.empty(0) for kind in pair])
    return Mesh.around(grid, margins)


def extended(mesh: Mesh, factor: float) -> Mesh:
    """With each margin's edge `factor` times as far from the window's middle."""

    def longer(gaps: np.ndarray, cells: int) -> np.ndarray:
        more = (factor - 1) * (gaps.sum() + cells / 2)
        return np.append(gaps, gaps[-1] * _widening_gaps(more / gaps[-1], cells))

    margins = [
        [longer(gaps, cells) if len(gaps) else gaps for gaps in (axis.before, axis.after)]
        for axis, cells in zip(mesh.axes, mesh.grid.shape, strict=True)
    ]
    return replace(Mesh.around(mesh.grid, margins), visited=mesh.visited)


def _widening_gaps(distance: float, cells: int) -> np.ndarray:
    growth = min(0.1, 14 / cells)
    count = math.ceil(math.log1p(distance * growth) / growth) + 3
    # The widening sets in smoothly, lest it be seen as a jump.
    return np.exp(growth * np.logaddexp(0, np.arange(count) - 4.0) * (np.arange(count) > 0))


def narrower(grid: Grid, first: Mesh, second: Mesh) -> Mesh:
    """The mesh with the narrower of the two margins on each side."""
    margins = [
        [min(a.before, b.before, key=np.sum), min(a.after, b.after, key=np.sum)]
        for a, b in zip(first.axes, second.axes, strict=True)
    ]
    return replace(Mesh.around(grid, margins), visited=first.visited)


def _gaps(
    paths: Excursions, axis: int, side: int, cells: int, buffer: int, most: int
) -> np.ndarray:
    """The widths of one margin's cells, outward.

    Detail much finer than a path's blur never arrives in the window. So cells widen, gradually,
    where every path that gets so far is well blurred, and more so where few do. Their widths stay
    in proportion to the window's, so that refining the grid refines the margin too.
    """
    growth = min(0.1, 16 / cells)
    wanted = 1.02 * paths.reach[axis, side]
    order = np.argsort(wanted)
    distances, farthest = wanted[order], max(wanted.max(), 0.0)
    least_blur = np.minimum.accumulate(paths.blur[order][::-1])[::-1]
    carried = paths.beyond[axis, side, paths.calm].max(initial=0.0)
    # An error of fourth order may grow as fast as the normal tail of the paths falls.
    rarity = np.exp(2.5 * ((distances - carried).clip(0) / (farthest - carried + 1)) ** 2).clip(
        1, 4
    )
    # Powers of two keep the mesh fixed under a small change of σ, as gradients assume.
    allowed = np.floor(np.log2((2 * growth * least_blur * rarity).clip(1))) * math.log(2)
    if allowed[-1] == 0:
        return np.ones(min(math.ceil(farthest) + buffer, most))
    logs, covered = [0.0] * 4, 4.0
    while covered < farthest and len(logs) < most:
        logs.append(min(logs[-1] + growth, allowed[np.searchsorted(distances, covered)]))
        covered += math.exp(logs[-1])
    ramp = np.hanning(12)
    logs += [logs[-1]] * (len(ramp) + buffer)
    gaps = np.exp(np.convolve(logs, ramp / ramp.sum())[: len(logs)])
    return gaps[: np.searchsorted(gaps.cumsum(), farthest) + 4]
