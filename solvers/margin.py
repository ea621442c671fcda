"""Sizes the margin of an open grid, by following a cloud of paths out of the window."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from .arrays import to_numpy
from .checks import MAX_VALUES, is_number, per_axis, require
from .equation import Problem
from .grid import Grid
from .mesh import Mesh

MAX_AREA = 25  # a mesh has at most this many times the window's cells,
SMALL_MESH = 2**18  # or this many if that is more
MAX_SPEEDUP = 16  # paths are followed until they move this much faster than any in the window
_FARTHEST = 1e6  # windows
# A thousand paths see three deviations. Louder noise and some slack stand in for the tail.
_LOUDNESS, _TAIL = 1.3, 1.5


@dataclass(frozen=True)
class _Reach:
    """In cells. `beyond[axis, side, path]` is how far a path got past an edge."""

    beyond: np.ndarray
    blur: np.ndarray  # (axis, path): the deviation of the noise that it gathered
    lost: np.ndarray  # (path,): it ran away, and was not followed to the end


def padded_mesh(grid: Grid, pad: Any) -> Mesh:
    """The mesh with the margin that the user asked for."""
    distances = per_axis(pad)
    valid = len(distances) == 2 and all(is_number(d) and d >= 0 for d in distances)
    require(valid, "pad", pad, "Give a distance of 0 or more, or one for each axis.")
    counts = [
        math.ceil(min(distance / spacing, MAX_VALUES) - 1e-9) if kind == "open" else 0
        for distance, spacing, kind in zip(distances, grid.spacing, grid.boundary, strict=True)
    ]
    cells = math.prod(n + 2 * count for n, count in zip(grid.shape, counts, strict=True))
    remedy = f"It is a distance, and takes the grid past the limit of {MAX_VALUES:,} cells."
    require(cells <= MAX_VALUES, "pad", pad, remedy + " Lower it.")
    return _with_margins(grid, [[np.ones(count)] * 2 for count in counts])


def open_mesh(
    problem: Problem, grid: Grid, guard: int, edges: np.ndarray, stops: np.ndarray
) -> tuple[Mesh, list[str]]:
    """The mesh whose margin holds the paths, and warnings where that cannot be done.

    `edges` are the times between which the coefficients are smooth, `stops` those of the answers.
    """
    reach = _follow_paths(problem, grid, edges, stops)
    wanted = 1.02 * reach.beyond + _TAIL * reach.blur[:, None]
    most = min(max(MAX_AREA * math.prod(grid.shape), SMALL_MESH), MAX_VALUES // 2)
    blur = reach.blur.min(axis=0)  # the flow may turn detail along one axis onto the other
    margins = [
        [
            _gaps(wanted[axis, side], blur, grid.shape[axis], guard, most // grid.shape[1 - axis])
            if grid.boundary[axis] == "open"
            else np.empty(0)
            for side in range(2)
        ]
        for axis in range(2)
    ]
    while math.prod((mesh := _with_margins(grid, margins)).shape) > most:
        longest = max(len(gaps) for pair in margins for gaps in pair)
        margins = [[gaps[: int(0.95 * longest)] for gaps in pair] for pair in margins]

    is_open = np.array([kind == "open" for kind in grid.boundary])[:, None, None]
    widths = np.array([[gaps.sum() for gaps in pair] for pair in margins])[..., None]
    escaped = reach.lost | (is_open & (reach.beyond > widths + 0.5)).any(axis=(0, 1))
    notes = array_notes(problem, (is_open & (reach.beyond > 0.5)).any(axis=2))
    if escaped.mean() > 0.002:
        notes.append(
            "Paths run too far or too fast for the open boundary's margin to hold them, so the "
            "answer may be wrong where they leave. Set the margin with pad=, shorten end_time, or "
            "choose another boundary."
        )
    farthest = reach.beyond.max(axis=2).clip(0) * np.array(grid.spacing)[:, None]
    box = np.array(grid.ranges) + farthest * [-1, 1]
    return replace(mesh, reached=tuple(map(tuple, box))), notes


def _with_margins(grid: Grid, margins: list[list[np.ndarray]]) -> Mesh:
    x, y = (
        replace(axis, before=before, after=after)
        for axis, (before, after) in zip(Mesh.bare(grid).axes, margins, strict=True)
    )
    return Mesh(x, y)


def _gaps(wanted: np.ndarray, blur: np.ndarray, cells: int, guard: int, most: int) -> np.ndarray:
    """The widths of one margin's cells, outward.

    Detail much finer than a path's blur never arrives in the window. So cells widen, gradually,
    where every path that gets so far is well blurred. Their widths stay in proportion to the
    window's, so that refining the grid refines the margin too.
    """
    growth = min(0.1, 16 / cells)
    order = np.argsort(wanted)
    distances = wanted[order]
    least_blur = np.minimum.accumulate(blur[order][::-1])[::-1]
    # Powers of two keep the mesh fixed under a small change of σ, as gradients assume.
    allowed = np.floor(np.log2((2 * growth * least_blur).clip(1))) * math.log(2)
    reach = max(distances[-1], 0.0)
    if allowed[-1] == 0:
        return np.ones(min(math.ceil(reach) + guard, most))
    logs, covered = [0.0] * 4, 4.0
    while covered < reach and len(logs) < most:
        logs.append(min(logs[-1] + growth, allowed[np.searchsorted(distances, covered)]))
        covered += math.exp(logs[-1])
    ramp = np.hanning(12)
    logs += [logs[-1]] * (len(ramp) + guard)
    gaps = np.exp(np.convolve(logs, ramp / ramp.sum())[: len(logs)])
    return gaps[: np.searchsorted(gaps.cumsum(), reach) + 4]


@cache
def _cloud() -> np.ndarray:
    """Starting points in the unit square: its corners, its edges and, more thinly, its inside."""
    along, low, high = np.linspace(0, 1, 256), np.zeros(256), np.ones(256)
    inside = np.stack(np.meshgrid(*[(np.arange(16) + 0.5) / 16] * 2)).reshape(2, -1)
    return np.hstack([[along, low], [along, high], [low, along], [high, along], inside])


def _follow_paths(problem: Problem, grid: Grid, edges: np.ndarray, stops: np.ndarray) -> _Reach:
    """Positions are in windows, from the lower left corner; s runs from each stop down to 0."""
    rng = np.random.default_rng(0)
    corner = np.array(grid.ranges)[:, :1]
    size = np.diff(grid.ranges)
    place, starts = _cloud(), np.full(_cloud().shape[1], problem.duration)
    if len(earlier := stops[(stops > 0) & (stops < problem.duration)]):
        place = np.hstack([place, place])
        starts = np.concatenate([starts, np.resize(earlier, len(starts))])

    def confined(points: np.ndarray) -> np.ndarray:
        return np.array(
            [
                row if kind == "open" else row % 1 if kind == "periodic" else row.clip(0, 1)
                for row, kind in zip(points, grid.boundary, strict=True)
            ]
        )

    def sample(coefficient: Any, points: np.ndarray, s: float) -> np.ndarray:
        if problem.time_samples:
            s = edges[np.abs(edges - s).argmin()]
        x, y = corner + size * confined(points)
        values = coefficient.sample(x, y, problem.time(s)) / size
        return np.where(np.isfinite(values), values, 0.0)  # reported when the mesh is evaluated

    def drift(points: np.ndarray, s: float) -> np.ndarray:
        return problem.sign * sample(problem.velocity, points, s)

    low, high, variance = place.copy(), place.copy(), np.zeros_like(place)
    lost = np.zeros(len(starts), bool)
    s, usual = problem.duration, 1 / problem.duration
    while s > 0 and not lost.all():
        k1 = drift(place, s)
        speed, distance = np.abs(k1).max(axis=0), np.abs(place - 0.5).max(axis=0)
        usual = speed[distance <= 0.5].max(initial=usual)
        if not problem.steady:
            usual = max(usual, np.abs(drift(_cloud()[:, ::16], s)).max())
        lost |= (speed > MAX_SPEEDUP * usual) | (distance > _FARTHEST)
        # A path may cross a tenth of the window in a step, or more when it is far away.
        pace = (speed / (0.5 + distance))[~lost].max(initial=0.0)
        longest = problem.duration / np.clip(10 * pace * problem.duration, 32, 1000)
        end = max(s - longest, edges[edges < s][-1])
        end = end if end > 1e-12 * problem.duration else 0.0
        dt = np.where(lost, 0.0, (starts - end).clip(0, s - end))
        k2 = drift(place + dt / 2 * k1, (s + end) / 2)
        k3 = drift(place + dt / 2 * k2, (s + end) / 2)
        k4 = drift(place + dt * k3, end)
        noise = np.abs(sample(problem.sigma, place, (s + end) / 2)).clip(0, 1e100) * np.sqrt(dt)
        move = dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        move += _LOUDNESS * noise * rng.standard_normal(place.shape)
        place = confined((place + move).clip(-2 * _FARTHEST, 2 * _FARTHEST))
        variance += noise**2
        low, high, s = np.minimum(low, place), np.maximum(high, place), end
    cells = np.array(grid.shape)[:, None]
    blur = np.sqrt(variance).clip(0, _FARTHEST) * cells
    return _Reach(np.stack([-low * cells, (high - 1) * cells], axis=1), blur, lost)


def array_notes(problem: Problem, crossed: np.ndarray) -> list[str]:
    """An array says nothing past the window. That matters unless it is level along the edge.

    `crossed[axis, side]` says whether paths leave through that open edge.
    """
    notes = []
    for coefficient in problem.coefficients:
        for values in map(to_numpy, coefficient.arrays):
            rims = [values[:, :2], values[:, -2:], values[:, :, :2], values[:, :, -2:]]
            tolerance = 2e-3 * np.ptp(values, axis=(1, 2))
            uneven = [(np.ptp(rim, axis=(1, 2)) > tolerance).any() for rim in rims]
            if (crossed.ravel() & uneven).any():
                notes.append(
                    f"{coefficient.name} is an array, and paths leave through an open edge along "
                    "which it varies. Its edge values stand in for what lies beyond, so the answer "
                    "near there is a guess. Give a formula or a function, or another boundary."
                )
                break
    return notes
