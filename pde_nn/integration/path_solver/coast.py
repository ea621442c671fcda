"""Obstacles as paths see them: how far each free cell is from a blocked one, along each axis."""

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from pde_nn.solvers import Grid, blocked_at

_MOST_CELLS = 2**21  # that the chart adds, beyond open sides
_AHEAD = 8  # cells that are charted past the farthest path


class Coast:
    """A chart of a grid's cells, for (axis, n) places. Its outermost stand for all beyond."""

    def __init__(self, grid: Grid, dtype: torch.dtype, starts: np.ndarray) -> None:
        self.grid, self._cell = grid, np.array(grid.spacing)[:, None]
        self._corner, self._shape = np.array(grid.ranges)[:, :1], np.array(grid.shape)[:, None]
        self._open = np.array([[side.is_open for side in pair] for pair in grid.sides])
        self._wraps = [pair[0].wraps for pair in grid.sides]
        # Paths keep this many cells from a face, so that rounding never puts one behind it.
        rounding = torch.finfo(dtype).eps * np.abs(grid.ranges).max(1)
        self._berth = np.maximum(1e-9, 16 * rounding / grid.spacing).tolist()
        self._draw(_AHEAD * self._open)
        self.cover(starts)

    def blocked(self, place: np.ndarray) -> np.ndarray:
        return self._blocked.ravel()[self._find(torch.tensor(place))[1].numpy()]

    def room(self, place: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """The nearest faces below and above along `axis`; infinite where none is."""
        cells, index = self._find(place)
        below, above = (each[index] for each in self._chart(place)[axis, :2])
        return self._faces(cells[axis] - below, cells[axis] + above, axis)

    def freed(self, place: Tensor) -> Tensor:
        """Blocked places moved to the nearest free cell: a flow is often singular on land."""
        (cells, index), rows = self._find(place), []
        for axis, offsets in enumerate(self._chart(place)[:, 2]):
            shore = cells[axis] + offsets[index]
            rows.append(place[axis].clamp(*self._faces(shore, shore, axis)))
            rows[axis] = rows[axis].where(shore != cells[axis], place[axis])
        return torch.stack(rows)

    def cover(self, place: np.ndarray) -> bool:
        """Widens the chart to a box round `place`, since a formula goes on beyond an open side.

        Returns whether the chart was wrong about anything that has come into it.
        """
        cells = (place - self._corner) / self._cell
        past = [-cells.min(1, initial=0), (cells - self._shape).max(1, initial=0)]
        wanted = np.ceil(np.transpose(past) + _AHEAD) * self._open
        if (wanted <= self._margins).all():
            return False
        margins = np.where(wanted > self._margins, 2 * wanted, self._margins)
        while np.prod(self._shape[:, 0] + margins.sum(1)) > _MOST_CELLS + self._blocked.size:
            margins = np.maximum(self._margins, margins.clip(max=_MOST_CELLS) * 3 // 4)
        believed = np.pad(self._blocked, (margins - self._margins).astype(int), "edge")
        if self._blocked.size < _MOST_CELLS + self._shape.prod():
            self._draw(margins.astype(int))
        else:
            believed = self._blocked
        if (wanted > self._margins).any():
            self._refuse_uncharted(wanted)
        return bool((believed != self._blocked).any())

    def _refuse_uncharted(self, margins: np.ndarray) -> None:
        low, high = -margins[:, :1], self._shape + margins[:, 1:]
        cells = np.random.default_rng(0).uniform(low, high, (len(low), _MOST_CELLS // 8)) // 1
        place = self._corner + self._cell * (cells + 0.5)
        if (missed := blocked_at(self.grid, list(place)) != self.blocked(place)).any():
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
        cells, index = [], torch.zeros_like(place[0], dtype=torch.long)
        for axis, (before, after) in enumerate(self._margins.tolist()):
            count, wraps = self.grid.shape[axis], self._wraps[axis]
            row = (place[axis] - self.grid.ranges[axis][0]).div_(self.grid.spacing[axis]).floor_()
            row.nan_to_num_().clamp_(*((-1e15, 1e15) if wraps else (-before, count + after - 1)))
            cells.append(row)
            index.mul_(self._blocked.shape[axis])
            index.add_(row.long() % count if wraps else row.long().add_(before))
        return cells, index

    def _chart(self, like: Tensor) -> Tensor:
        """(axis, 3, cells): the free cells below, those above, and the way to the nearest one."""
        if like.device not in self._charts:
            self._charts[like.device] = torch.tensor(self._tables, device=like.device).flatten(2)
        return self._charts[like.device]

    def _draw(self, margins: np.ndarray) -> None:
        counts = self._shape[:, 0] + margins.sum(1)
        cells = [
            np.arange(count) - before for count, before in zip(counts, margins[:, 0], strict=True)
        ]
        centres = [self._corner[k] + self._cell[k] * (row + 0.5) for k, row in enumerate(cells)]
        self._margins, self._blocked = margins, blocked_at(self.grid, np.ix_(*centres))
        rim = _AHEAD * np.array(self._wraps)
        wrapped = np.pad(self._blocked, np.transpose([rim, rim]), "wrap")
        nearest = distance_transform_edt(wrapped, return_distances=False, return_indices=True)
        offsets = (nearest - np.indices(wrapped.shape))[(..., *map(slice, rim, rim + counts))]
        tables = [[*self._clear(axis), offset] for axis, offset in enumerate(offsets)]
        self._tables = np.array(tables, np.float32)
        self._charts: dict[torch.device, Tensor] = {}

    def _clear(self, axis: int) -> list[np.ndarray]:
        """How many free cells lie before each one along an axis, and how many after."""

        def before(cells: np.ndarray) -> np.ndarray:
            laps = np.concatenate([cells] * (1 + self._wraps[axis]), -1)
            index = np.arange(laps.shape[-1], dtype=np.float32)
            last = np.maximum.accumulate(np.where(laps, index, -np.inf), -1)
            return (index - last - 1).clip(0)[..., -cells.shape[-1] :]

        rows = self._blocked.swapaxes(axis, -1)
        counts = before(rows), before(rows[..., ::-1])[..., ::-1]
        return [each.swapaxes(axis, -1) for each in counts]
