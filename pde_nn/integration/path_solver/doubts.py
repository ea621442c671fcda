"""Warns where weights make the standard error itself uncertain."""

import numpy as np

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.tally import Tally

_DRAINED = 0.02  # of the paths from a point
_SCANS = 256


class Doubts:
    """What the last walk from each of the (2, n) `starts` showed."""

    def __init__(self, medium: Medium, starts: np.ndarray) -> None:
        self.medium, self.starts = medium, starts
        self._lopsided, self._drained = np.zeros((2, starts.shape[1]), bool)

    def record(self, points: np.ndarray, tally: Tally) -> None:
        self._lopsided[points] = tally.lopsided.any(axis=0)
        self._drained[points] = (tally.drained > _DRAINED).any(axis=0)

    def notes(self) -> list[str]:
        notes = []
        if self._lopsided.any():
            notes.append(
                f"At {self._named(self._lopsided)}, the answer rests on rare paths of great "
                "weight, so its error may be far above the standard error. Use more paths, a "
                "shorter end_time, or solve."
            )
        if self._drained.any() and self._may_release():
            notes.append(
                f"At {self._named(self._drained)}, the flow comes from a wall, and far outruns the "
                "noise there. Mass that was pressed against a wall earlier may be missed. If "
                "there is any, use solve."
            )
        return notes

    def _may_release(self) -> bool:
        """Whether a wall that the flow leaves here and now can be met elsewhere, or earlier."""
        medium, velocity = self.medium, self.medium.problem.velocity
        if not velocity.depends_on_time and medium.ndim == 1:
            return False
        if medium.coast:
            return True
        return not velocity.is_constant and any(
            kind == "reflecting" and self._is_pressed(axis, side)
            for axis, pair in enumerate(medium.sides)
            for side, kind in enumerate(pair)
        )

    def _is_pressed(self, axis: int, side: int) -> bool:
        """Whether the flow ever runs into that side, within a window's width of the window."""
        medium, velocity = self.medium, self.medium.problem.velocity
        low, high = medium.ranges[1 - axis]
        wall = np.tile(np.linspace(2 * low - high, 2 * high - low, _SCANS), (2, 1))
        wall[axis] = medium.ranges[axis][side]
        times = np.linspace(0, medium.problem.duration, _SCANS if velocity.depends_on_time else 1)
        flow = (2 * side - 1) * np.array([medium.look(velocity, wall, s)[axis] for s in times])
        return bool(flow.max() > 1e-9 * np.abs(flow).max())

    def _named(self, chosen: np.ndarray) -> str:
        first = self.starts[: self.medium.ndim, chosen][:, 0].round(6).tolist()
        return f"the point {first}" + f" and {chosen.sum() - 1} more" * bool(chosen.sum() > 1)
