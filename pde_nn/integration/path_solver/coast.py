"""Obstacles as paths see them: how far each free cell is from a blocked one, along each axis."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from pde_nn.integration.path_solver.sieve import Sieve
from pde_nn.solvers import Grid, blocked_at, sides

_MOST_CELLS = 2**21  # that the chart adds, beyond open edges
_AHEAD = 8  # cells that are charted past the farthest path
_SOUNDINGS = 512  # along each axis, of what is too wide to chart


class _Chart(NamedTuple):
    """Tables with an entry for each cell, row after row."""

    blocked: Tensor
    clear: Tensor  # (axis, side, cells): how many free cells lie that way
    to_free: Tensor  # (axis, cells): how many cells away the nearest free one is


class Coast:
    """A chart of a plane grid's cells, for (2, n) places. Its outermost stand for all beyond."""

    def __init__(self, grid: Grid, rounding: float) -> None:
        self.grid, self.cell = grid, np.array(grid.spacing)[:, None]
        self._corner, self._shape = np.array(grid.ranges)[:, :1], np.array(grid.shape)[:, None]
        kinds = np.array(sides(grid), object)
        self._open, self._periodic = kinds == "open", kinds[:, 0] == "periodic"
        # Paths keep this far from a face, so that rounding never puts one behind it.
        self._berth = np.maximum(1e-9, 16 * rounding * np.abs(grid.ranges).max(1) / grid.spacing)
        self._draw(_AHEAD * self._open)

    def blocked(self, place: np.ndarray) -> np.ndarray:
        points = torch.tensor(place)
        return self._chart(points).blocked[self._find(points)[1]].numpy()

    def room(self, place: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """The nearest faces below and above along `axis`; infinite where none is."""
        cells, index = self._find(place)
        below, above = (each[index] for each in self._chart(place).clear[axis])
        return self._faces(cells[axis] - below, cells[axis] + above, axis)

    def freed(self, place: Tensor, sieve: Sieve) -> Tensor:
        """Blocked places moved to the nearest free cell: a flow is often singular on land."""
        chart, (cells, index) = self._chart(place), self._find(place)
        if not len(inland := sieve(chart.blocked[index])):
            return place
        place = place.clone()
        for axis, offset in enumerate(chart.to_free[:, index[inland]]):
            here, shore = place[axis, inland], cells[axis][inland] + offset
            ashore = here.clamp(*self._faces(shore, shore, axis))
            place[axis, inland] = torch.where(offset == 0, here, ashore)
        return place

    def cover(self, place: np.ndarray) -> bool:
        """Widens the chart to a box round `place`, since a formula goes on beyond an open edge.

        Returns whether the chart was wrong about anything that has come into it.
        """
        cells = (place[:, (np.abs(place) < 1e100).all(axis=0)] - self._corner) / self.cell
        past = [-cells.min(axis=1, initial=0), (cells - self._shape).max(axis=1, initial=0)]
        wanted = np.ceil(np.transpose(past) + _AHEAD) * self._open
        if (wanted <= self._margins).all():
            return False
        margins = np.where(wanted > self._margins, 2 * wanted, self._margins)
        while np.prod(self._shape[:, 0] + margins.sum(axis=1)) > _MOST_CELLS + self._shape.prod():
            margins = np.maximum(self._margins, margins.clip(max=_MOST_CELLS) * 3 // 4)
        believed = np.pad(self._blocked, (margins - self._margins).astype(int), "edge")
        if (margins > self._margins).any():
            self._draw(margins.astype(int))
        if (wanted > margins).any():
            self._refuse_uncharted(wanted)
        return bool((believed != self._blocked).any())

    def _refuse_uncharted(self, margins: np.ndarray) -> None:
        lines = np.linspace(-margins[:, 0], self._shape[:, 0] + margins[:, 1] - 1, _SOUNDINGS).T
        place = self._corner + self.cell * (np.reshape(np.meshgrid(*lines // 1), (2, -1)) + 0.5)
        if (missed := blocked_at(self.grid, *place) != self.blocked(place)).any():
            raise ValueError(
                f"Paths may meet obstacles as far off as {place[:, missed][:, 0].tolist()}, too "
                "many cells from the window to follow. Use wider cells, or close the open sides."
            )

    def _faces(self, first: Tensor, last: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """The two ends of a run of cells."""
        corner, width, berth = self.grid.ranges[axis][0], self.grid.spacing[axis], self._berth[axis]
        return corner + width * (first + berth), corner + width * (last + (1 - berth))

    def _find(self, place: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each place's cell, counted from the window's corner, and its index on the chart."""
        cells, indices = [], []
        for axis, (before, after) in enumerate(self._margins.tolist()):
            count, periodic = self.grid.shape[axis], self._periodic[axis]
            row = (place[axis] - self.grid.ranges[axis][0]).div_(self.grid.spacing[axis]).floor_()
            row.nan_to_num_().clamp_(*((-1e15, 1e15) if periodic else (-before, count + after - 1)))
            cells.append(row)
            indices.append(row.long() % count if periodic else row.long().add_(before))
        return cells, indices[1].add_(indices[0], alpha=self._blocked.shape[1])

    def _chart(self, like: Tensor) -> _Chart:
        if like.device not in self._copies:
            self._copies[like.device] = _Chart(*(table.to(like.device) for table in self._tables))
        return self._copies[like.device]

    def _draw(self, margins: np.ndarray) -> None:
        self._margins = margins
        x, y = (
            self._corner[axis] + self.cell[axis] * (np.arange(-before, count + after) + 0.5)
            for axis, (count, (before, after)) in enumerate(
                zip(self.grid.shape, margins, strict=True)
            )
        )
        self._blocked = blocked = blocked_at(self.grid, *np.meshgrid(x, y, indexing="ij"))
        along, across = self._periodic
        clear = np.array([_clear(blocked, along), [each.T for each in _clear(blocked.T, across)]])
        rim = _AHEAD * self._periodic
        wrapped = np.pad(blocked, np.transpose([rim, rim]), "wrap")
        nearest = distance_transform_edt(wrapped, return_distances=False, return_indices=True)
        offsets = (nearest - np.indices(wrapped.shape, np.int32))[:, rim[0] :, rim[1] :]
        tables = blocked, clear, offsets[:, : len(x), : len(y)]
        self._tables = [torch.tensor(table).flatten(-2) for table in tables]
        self._copies: dict[torch.device, _Chart] = {}


def _clear(blocked: np.ndarray, periodic: bool) -> list[np.ndarray]:
    """How many free cells lie before each one along the first axis, and how many after."""

    def before(cells: np.ndarray) -> np.ndarray:
        laps = np.vstack([cells, cells]) if periodic else cells
        index = np.arange(len(laps), dtype=np.float32)[:, None]
        last = np.maximum.accumulate(np.where(laps, index, -np.inf))
        return (index - last - 1).clip(0)[-len(cells) :]

    return [before(blocked), before(blocked[::-1])[::-1]]
