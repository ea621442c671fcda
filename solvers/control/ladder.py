"""The meshes that a solve climbs: each finer than the last, with a margin for rarer paths."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import is_number, per_axis, require
from ..arrays import to_numpy
from ..equation.problem import Problem
from ..equation.timeline import smooth_pieces
from ..grid.mesh import Axis, Margin, Mesh
from ..limits import MAX_VALUES
from ..operator.discretised import Discretised
from ..work import Work
from .reach import Reach, trial_paths

GROWTH = 1.5  # of the cells along an axis, from one rung to the next
_FIRST_CELLS = {1: 40, 2: 40, 3: 24}  # that the longest axis begins with, at least
_FEWEST_CELLS = 16  # and any other that has a side to fit
_BUFFER = 6  # cells past the farthest path
_BLURRED = 30  # e-foldings of width across a margin, for a blur as wide as the window
_NEGLIGIBLE = 1e-9  # of the mass in the fullest cell


class Ladder:
    """The `grid_rung` has the grid's own cells. `stops` are the times s of the answers."""

    def __init__(self, problem: Problem, stops: np.ndarray, pad: Any) -> None:
        assert problem.grid
        self.problem, self.grid, self.stops = problem, problem.grid, stops
        self.window, self.pad = problem.window, _checked_pad(pad, problem)
        self.is_open = np.array([[side.is_open for side in pair] for pair in self.grid.sides])
        if solid := self.grid.solid:
            for axis, end in np.argwhere(self.is_open).tolist():
                self.is_open[axis, end] = not solid.seal(axis, end)
        self.widens = pad is None and bool(self.is_open.any())  # whether margins follow the paths
        self._unfitted = np.array(self.is_open.all(1) & (pad is None))  # cells may pass the edges
        room = max(self.grid.shape) / _FIRST_CELLS[self.grid.ndim]
        room = (np.array(self.grid.shape) / _FEWEST_CELLS)[~self._unfitted].min(initial=room)
        self._nests = bool(self.grid.solid and self.grid.solid.is_cellular)
        self.grid_rung = 0 if self._nests else max(1, math.floor(math.log(room, GROWTH)))
        self._reaches: dict[int, Reach] = {}

    def fineness(self, rung: int) -> float:
        """Cells for each of the grid's, along an axis. Blocked cells need a whole number."""
        return math.ceil(GROWTH**rung) if self._nests else GROWTH ** (rung - self.grid_rung)

    def mesh(self, rung: int, buffer: int = _BUFFER) -> Mesh:
        return self.around(self.fineness(rung), self.reach(rung) if self.widens else None, buffer)

    def around(
        self, fineness: float, reach: Reach | None, buffer: int = _BUFFER, padded: bool = True
    ) -> Mesh:
        """With margins that hold a `reach`; or else those of the `pad`, if any."""
        axes = []
        for k, (window, sides) in enumerate(zip(self.grid.windows, self.grid.sides, strict=True)):
            # An even count stays even, so that what lies on the middle face stays on a face.
            step = 1 if self._nests else 2 - window.cells % 2
            cells, spacing = step * round(window.cells * fineness / step), window.spacing / fineness
            if cells and not self._unfitted[k]:
                spacing = window.length / cells
            cells = step * math.ceil(window.length / spacing / step - 1e-6)
            margins = [Margin(), Margin()]
            for end in np.flatnonzero(self.is_open[k]):
                if reach is not None:
                    beyond = (reach.ends[k, end] - window.edges[end]) * (2 * end - 1) / spacing
                    margins[end] = self._margin(k, beyond.clip(0), reach.blur[k], fineness, buffer)
                elif self.pad is not None and padded:
                    margins[end] = Margin(math.ceil(self.pad[k] / spacing - 1e-9))
            low = window.edges[0] - (cells * spacing - window.length) / 2
            axes.append(Axis(low, spacing, cells, sides, *margins))
        return Mesh(tuple(axes), self.grid)

    def reach(self, rung: int) -> Reach:
        """Only paths that run from the mass to the window count, so either way bounds them."""
        if rung not in self._reaches:
            found = trial_paths(self.problem, self.window, self.edges[::-1], self.stops, rung)
            if self.problem.conservative:
                ahead = trial_paths(self.problem, self._support, self.edges, self.edges[:-1], rung)
                found = found._replace(ends=found.ends.clip(*ahead.box.T[..., None, None]))
            self._reaches[rung] = found
        return self._reaches[rung]

    @cached_property
    def edges(self) -> np.ndarray:
        """The `smooth_pieces` of time wherever paths go. A pulse may send them to meet another."""
        edges, box = smooth_pieces(self.problem, [self.window]), self.window
        for _ in range(4 if self.is_open.any() and not self.problem.steady else 0):
            seen, box = (
                box,
                trial_paths(self.problem, self.window, edges[::-1], self.stops, 0).box,
            )
            earlier, edges = edges, smooth_pieces(self.problem, [self.window, box])
            if len(edges) == len(earlier) or (np.diff(box) <= 1.2 * np.diff(seen)).all():
                break
        return edges

    @cached_property
    def _support(self) -> np.ndarray:
        """A box round the window and all that releases mass."""
        problem = self.problem
        reach = trial_paths(problem, self.window, self.edges[::-1], self.stops, 2)
        mesh = self.around(self.fineness(0), reach)
        on = Discretised(problem, mesh, np.empty(0), 0.1, Work())
        found = on.projected(problem.start, [0.0], means=True)
        if problem.source:
            middles = (self.edges[1:] + self.edges[:-1]) / 2
            middles = middles[:: len(middles) // 64 + 1]
            found += [on.projected(problem.source, [s], means=True)[0] for s in middles]
        present, box = np.zeros(mesh.shape, bool), self.window.copy()
        for row in (row for each in found for row in np.abs(to_numpy(each.values)) * mesh.volumes):
            present |= row > _NEGLIGIBLE * row.max()
        for k, (axis, cells) in enumerate(zip(mesh.axes, np.nonzero(present), strict=True)):
            if len(cells):
                box[k] = (
                    min(box[k, 0], axis.faces[cells.min()]),
                    max(box[k, 1], axis.faces[cells.max() + 1]),
                )
        return box

    def _margin(
        self, axis: int, beyond: np.ndarray, blur: np.ndarray, fineness: float, buffer: int
    ) -> Margin:
        """Cells widen as far as the noise wipes out detail, or as a long way forces them to.

        Each measure is rounded, since gradients assume that a small change leaves the mesh alone.
        """
        window = self.grid.windows[axis]
        usual = max(window.cells, _FIRST_CELLS[self.grid.ndim])
        cells, distance = usual * fineness, _rounded_up(beyond.max(), 8)
        widths = np.maximum(_BLURRED * blur / (usual * window.spacing), 0.8)
        stretch = _rounded_up(((beyond + buffer) / widths).max(), 4)
        stretch = min(stretch, 2 * cells**2 / (cells + distance))
        return Margin.spanning(distance + buffer, max(stretch, cells / 7))


def _rounded_up(value: float, steps: int) -> float:
    """To one of so many `steps` between each two powers of 2."""
    return 2 ** (math.ceil(steps * math.log2(value)) / steps) if value > 1e-3 else 0.0


def _checked_pad(pad: Any, problem: Problem) -> np.ndarray | None:
    if pad is None:
        return None
    grid = problem.shown_grid
    require(
        grid is problem.grid, "pad", pad, "Leave it unset for a model with an added coordinate."
    )
    distances = per_axis(pad, grid.ndim)
    valid = len(distances) == grid.ndim and all(is_number(d) and d >= 0 for d in distances)
    require(valid, "pad", pad, "Give a distance of 0 or more, or one for each axis.")
    ends = np.array([sum(side.is_open for side in pair) for pair in grid.sides])
    cells = np.prod(grid.shape + ends * np.minimum(np.divide(distances, grid.spacing), MAX_VALUES))
    remedy = f"It is a distance, and takes the grid past the limit of {MAX_VALUES:,} cells."
    require(cells <= MAX_VALUES, "pad", pad, remedy + " Lower it.")
    return np.array(distances, float)
