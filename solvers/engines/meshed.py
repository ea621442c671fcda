"""A task laid out on the cells of its grid, and of a margin beyond each open edge."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from ..arrays import Array, is_tensor, to_numpy
from ..backends.base import Backend
from ..backends.numba_backend import NumbaBackend
from ..equation.barriers import beside_barriers
from ..equation.detail import Detail
from ..equation.paths import array_notes, survey
from ..equation.rates import Sampler
from ..equation.reach import spread_of_mass, support
from ..equation.timeline import smooth_pieces
from ..grid.cells import is_open
from ..grid.margin import extended, narrower, open_mesh, padded_mesh
from .base import Task


class Meshed:
    """The mesh, the coefficients and known values on it, and the `edges` that cut time.

    An open margin ends in `buffer` cells that no path visits.
    """

    time_nodes: ClassVar[int] = 3  # that a step sees of each piece of time

    def __init__(self, task: Task, buffer: int) -> None:
        self.task, problem, grid = task, task.problem, task.grid
        self._notes: list[str] = []
        if is_open(grid) and (task.pad is None or not problem.steady):
            self.edges, paths = survey(problem, grid, task.stops, self.time_nodes)
        else:
            self.edges = smooth_pieces(problem, grid, nodes=self.time_nodes)
        box = support(problem, grid) if problem.conservative and is_open(grid) else None
        if task.pad is not None or not is_open(grid):
            self.mesh = padded_mesh(grid, 0 if task.pad is None else task.pad)
        else:
            self.mesh, notes = open_mesh(grid, paths, buffer)
            if box is not None:
                # Only paths that run from the mass to the window count, so either way bounds them.
                ahead = spread_of_mass(problem, grid, box, self.time_nodes)
                mesh, more = open_mesh(grid, ahead, buffer)
                if notes:
                    self.mesh, notes, paths = mesh, more, ahead
                elif not more:
                    self.mesh = narrower(grid, self.mesh, mesh)
            if task.widening > 1:
                self.mesh = extended(self.mesh, task.widening)
            self._notes = (
                array_notes(problem, (paths.beyond > 0.5).any(axis=2), self.mesh.visited) + notes
            )
        if box is not None:  # no mass lies beyond, to come in
            self.mesh = self.mesh.closed("outflow")
        self.sampler = self._sampler()
        self.detail = self._detail()
        self.start = self.sampler.on_cells(self.detail.samples)
        problem.check_fields(len(self.start), len(task.stops) - 1, grid)

    def _sampler(self) -> Sampler:
        return Sampler(self.task.problem, self.mesh, self.task.template)

    def _detail(self) -> Detail:
        problem, sampler = self.task.problem, self.sampler
        where = sampler.start_coordinates
        return Detail(
            problem.start, problem.time(0.0), where, sampler.start_samples(), self.task.grid
        )

    @property
    def notes(self) -> list[str]:
        return [*self._notes, *self.sampler.notes.values(), *self._detail_notes()]

    @property
    def outermost(self) -> float:
        """The largest known value on the rim of a margin that trial paths sized; 0 if modest."""
        task = self.task
        if task.pad is not None or task.problem.conservative or not is_open(task.grid):
            return 0.0
        values = to_numpy(self.start)
        farthest = max(np.abs(rim).max() for rim in (values[:, [0, -1]], values[:, :, [0, -1]]))
        return float(farthest) if farthest > 2 * np.abs(self.mesh.crop(values)).max() else 0.0

    def _detail_notes(self) -> list[str]:
        notes = self.detail.notes('This scheme misses it; scheme="auto" averages it.')
        if self.has_jump and beside_barriers(to_numpy(self.sampler.diffusivity(0.0))).any():
            notes.append(
                "sigma falls to zero along a line, and this scheme lets a jump in the known "
                'values leak across it. Use scheme="auto".'
            )
        return notes

    @cached_property
    def has_jump(self) -> bool:
        """Whether the known values change by much of their range from one cell to the next."""
        if not self.task.problem.start.arrays:
            return self.detail.found
        values = to_numpy(self.start)
        least = 0.2 * np.ptp(values, axis=(1, 2), keepdims=True) + 1e-9 * abs(values[:, :1, :1])
        return any((np.abs(np.diff(values, 3, axis)) > least).any() for axis in (1, 2))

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
                'shorten end_time, or use scheme="auto" in float64.'
            )
