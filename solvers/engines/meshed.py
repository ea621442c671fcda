"""A task laid out on the cells of its grid, and of a margin beyond each open edge."""

import numpy as np

from ..arrays import Array, is_tensor, to_numpy
from ..backends.base import Backend
from ..backends.numba_backend import NumbaBackend
from ..equation.paths import array_notes, trial_paths
from ..equation.rates import Sampler
from ..equation.timeline import smooth_pieces
from ..grid.margin import open_mesh, padded_mesh
from .base import Task


class Meshed:
    """The mesh, the coefficients and known values on it, and the `edges` that cut time.

    An open margin ends in `buffer` cells that no path visits.
    """

    def __init__(self, task: Task, buffer: int) -> None:
        self.task, problem, grid = task, task.problem, task.grid
        self.edges = smooth_pieces(problem, grid)
        self._notes: list[str] = []
        if task.pad is not None or "open" not in grid.boundary:
            self.mesh = padded_mesh(grid, 0 if task.pad is None else task.pad)
        else:
            paths = trial_paths(problem, grid, self.edges, task.stops)
            self.mesh, notes = open_mesh(grid, paths, buffer)
            self._notes = array_notes(problem, (paths.beyond > 0.5).any(axis=2)) + notes
        self.sampler = Sampler(problem, self.mesh, task.template)
        self.start = self.sampler.start()
        problem.check_fields(len(self.start), len(task.stops) - 1, grid)

    @property
    def notes(self) -> list[str]:
        return [*self._notes, *self.sampler.notes.values()]

    def backend(self, scales: np.ndarray, ghosts: int, values_per_thread: int) -> Backend:
        """A back end that holds the known values."""
        if not is_tensor(self.start):
            threads = min(self.task.threads, self.start.size // values_per_thread)
            return NumbaBackend(self.start, scales, self.mesh, ghosts, threads)
        from ..backends.torch_backend import TorchBackend

        return TorchBackend(self.start, scales, self.mesh, ghosts)

    def frame(self, backend: Backend) -> Array:
        """The window's values, which later steps leave alone."""
        window = self.mesh.crop(backend.read())
        return window.contiguous() if is_tensor(window) else window.copy()

    def check_finite(self, values: Array) -> None:
        if not np.isfinite(to_numpy(values)).all():
            raise FloatingPointError(
                f"The solution overflowed. Scale the {self.task.problem.start.name} values down, "
                'or use scheme="weno5" in float64.'
            )
