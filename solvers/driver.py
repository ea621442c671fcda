"""`solve`: checks the settings, picks the mesh and the back end, and gathers the answer."""

import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arguments import check_count, is_count, is_number, require
from .arrays import Array, is_tensor, namespace, to_numpy
from .backends.base import Backend
from .backends.numba_backend import NumbaBackend
from .equation.paths import array_notes, trial_paths
from .equation.rates import Sampler
from .equation.timeline import smooth_pieces
from .equation.transport import Problem, TransportEquation
from .grid import Grid
from .grid.margin import open_mesh, padded_mesh
from .grid.mesh import Mesh
from .limits import MAX_VALUES
from .schemes import DEFAULT_SCHEME, make_scheme
from .solution import Solution, accuracy
from .solution.bounds import Bounds
from .stepping.control import StepControl, StepRequest
from .stepping.stepper import TimeStepper

Report = Callable[[float], None]


def solve(
    equation: TransportEquation,
    grid: Grid,
    scheme: str = DEFAULT_SCHEME,
    *,
    order: int | None = None,
    dt: float | None = None,
    times: Sequence[float] | int | None = None,
    pad: float | tuple[float, float] | None = None,
    estimate_error: bool = False,
    device: Any = None,
    dtype: Any = None,
    threads: int | None = None,
    progress: bool = False,
) -> Solution:
    """Solve `equation` on `grid`.

    Args:
        scheme: "weno5" (the default: fifth order, no ringing at jumps), "upwind" (first order,
            monotone) or "central" (the fastest for smooth data).
        order: that of "central": 2, 4, 6, 8 (the default), 10 or 12.
        dt: the longest time step. By default a stable one is chosen; an unstable one is refused.
        times: the times t at which to keep snapshots, or how many evenly spaced ones.
        pad: the width of the margin beyond each open edge, in the grid's own units, or one for
            each axis. By default it is as wide as paths travel.
        estimate_error: also solve on two coarser grids, and set `Solution.error`.
        device: use the torch back end, which is differentiable. Tensor input does so too.
        dtype: that back end's precision, "float32" or "float64".
        threads: how many cores a large NumPy solve may use. By default all, or OMP_NUM_THREADS.
        progress: show a progress bar if the solve takes over a second.
    """
    settings = Settings(scheme, order, dt, times, pad, estimate_error, device, dtype, threads)
    with progress_bar(progress) as report:
        job = Job(equation, grid, settings)
        solution = job.run(report, settings.cores)
    for note in job.notes:
        warnings.warn(note, stacklevel=2)
    return solution


@dataclass(frozen=True)
class Settings:
    scheme: str = DEFAULT_SCHEME
    order: int | None = None
    dt: float | None = None
    times: Any = None
    pad: Any = None
    estimate_error: bool = False
    device: Any = None
    dtype: Any = None
    threads: int | None = None

    def __post_init__(self) -> None:
        valid = self.dt is None or (is_number(self.dt) and self.dt > 0)
        require(valid, "dt", self.dt, "Give a finite number above 0, or leave it unset.")
        if self.threads is not None:
            check_count("threads", self.threads)

    @property
    def cores(self) -> int:
        if self.threads:
            return int(self.threads)
        affinity = getattr(os, "sched_getaffinity", None)
        available = len(affinity(0)) if affinity else os.cpu_count() or 1
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return min(available, int(limit) or available) if limit.isdecimal() else available


class Job:
    """One solve. Making it checks the input, so that a sweep refuses before it starts."""

    def __init__(self, equation: TransportEquation, grid: Grid, settings: Settings) -> None:
        if not isinstance(grid, Grid):
            raise TypeError(f"grid must be a Grid, such as Grid((-1, 1), (-1, 1), 128): {grid!r}.")
        self.grid, self.settings = grid, settings
        self.problem = Problem(equation, grid)
        self.scheme = make_scheme(settings.scheme, settings.order, grid)
        self.times = _snapshot_times(settings.times, self.problem)
        self.coarser = accuracy.coarser_grids(grid) if settings.estimate_error else {}
        self.template = self._choose_template()
        self.edges = smooth_pieces(self.problem, grid)
        self.notes: list[str] = []

    def run(self, report: Report, threads: int) -> Solution:
        request = StepRequest(self.settings.dt)
        solution, self.notes, split = self._solve(self.grid, self.times, request, report, threads)
        if not self.coarser:
            return solution
        solutions = [solution]
        for coarseness, grid in self.coarser.items():
            request = StepRequest(self.settings.dt, coarseness, split)
            rough, *_ = self._solve(grid, self.times[:0], request, lambda _: report(1.0), threads)
            solutions.append(rough)
        order = min(self.scheme.order, 2 if split else 4)  # that of the time steps
        return replace(solution, error=accuracy.richardson_error(solutions, order))

    def _choose_template(self) -> Array:
        """An empty array of the kind to compute with."""
        device, dtype = self.settings.device, self.settings.dtype
        x, y = np.meshgrid(self.grid.x, self.grid.y, indexing="ij", copy=False)
        if device is None and not (found := self.problem.find_tensors(x, y)):
            if dtype in (None, float, np.float64, "float64"):
                return np.empty(0)
            remedy = 'NumPy solves in float64. For the torch back end, add device="cpu".'
            require(str(dtype).startswith("torch."), "dtype", dtype, remedy)
        from .backends.torch_backend import tensor_template

        if device is not None:
            found = self.problem.find_tensors(x, y, tensor_template(device, dtype, []))
        return tensor_template(device, dtype, found)

    def _mesh(self, grid: Grid, stops: np.ndarray) -> tuple[Mesh, list[str]]:
        if self.settings.pad is not None or "open" not in grid.boundary:
            return padded_mesh(grid, 0 if self.settings.pad is None else self.settings.pad), []
        paths = trial_paths(self.problem, grid, self.edges, stops)
        mesh, notes = open_mesh(grid, paths, self.scheme.buffer_cells)
        return mesh, array_notes(self.problem, (paths.beyond > 0.5).any(axis=2)) + notes

    def _backend(self, start: Array, scales: np.ndarray, mesh: Mesh, threads: int) -> Backend:
        if not is_tensor(start):
            threads = min(threads, start.size // self.scheme.values_per_thread)
            return NumbaBackend(start, scales, mesh, self.scheme.stencil_radius, threads)
        from .backends.torch_backend import TorchBackend

        return TorchBackend(start, scales, mesh, self.scheme.stencil_radius)

    def _solve(
        self, grid: Grid, times: np.ndarray, request: StepRequest, report: Report, threads: int
    ) -> tuple[Solution, list[str], bool]:
        """The solution, its warnings, and whether diffusion was split from the drift."""
        problem, scheme = self.problem, self.scheme
        stops, order = np.unique([*problem.time(times), problem.duration], return_inverse=True)
        mesh, notes = self._mesh(grid, stops)
        sampler = Sampler(problem, mesh, self.template)
        start = sampler.start()
        _check_fields(len(start), problem.labels, len(times) * math.prod(grid.shape))
        bounds = Bounds(start, mesh, between_cells=scheme.clipped)
        control = StepControl(scheme, mesh, len(start), problem.duration, request)
        integrals, frames = accuracy.RateIntegrals(mesh, grid.shape, problem.duration), []
        with closing(self._backend(start, bounds.scales, mesh, threads)) as backend:
            stepper = TimeStepper(backend, sampler, control, report)
            start = to_numpy(mesh.crop(start)).copy()  # lets the margin's share go
            for stop in stops.tolist():
                for s in stepper.advance(stop, self.edges):
                    integrals.extend(s, stepper.rates)
                window = mesh.crop(backend.read())
                frames.append(window.contiguous() if is_tensor(window) else window.copy())
        answer = to_numpy(frames[-1])
        if not np.isfinite(answer).all():
            raise FloatingPointError(
                f"The solution overflowed. Scale the {problem.start.name} values down, or use "
                'scheme="weno5" in float64.'
            )
        notes += [*sampler.notes.values(), *stepper.diffusion.notes.values()]
        smearing = accuracy.smearing_note(answer, integrals, scheme)
        notes += smearing or accuracy.erasure_note(start, integrals, scheme)
        notes += accuracy.ringing_note(bounds.excess(answer), scheme)
        if scheme.clipped:
            frames = [bounds.clip(frame) for frame in frames]
        if not problem.start.has_field_axis:
            frames = [frame[0] for frame in frames]
        u, snapshots = frames[-1], [frames[k] for k in order[:-1]]
        velocity, sigma = sampler.in_user_units(stepper.rates)
        solution = Solution(
            u=u,
            grid=grid,
            t=problem.time(problem.duration),
            times=times,
            snapshots=namespace(u).stack(snapshots) if snapshots else u[None][:0],
            velocity=velocity,
            sigma=sigma,
            labels=problem.labels,
            scheme=scheme.name,
            order=scheme.order,
            steps=control.taken,
        )
        return solution, notes, stepper.has_split


@contextmanager
def progress_bar(shown: bool) -> Iterator[Report]:
    """Yields a function that takes the share of the work that is done."""
    if not shown:
        yield lambda done: None
        return
    from tqdm import tqdm

    layout = "solving {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1000, delay=1, leave=False, bar_format=layout) as bar:
        yield lambda done: bar.update(int(1000 * done) - bar.n)


def _snapshot_times(times: Any, problem: Problem) -> np.ndarray:
    if times is None:
        return np.empty(0)
    remedy = f"Give a list of times from 0 to {problem.duration:g}, or a count from 2 to 10,000."
    if is_count(times):
        require(2 <= times <= 10_000, "times", times, remedy)
        return problem.time(np.linspace(0, problem.duration, times))
    values = np.atleast_1d(times).tolist()
    valid = all(is_number(t) and 0 <= t <= problem.duration * (1 + 1e-12) for t in values)
    require(valid and len(values) <= 10_000, "times", times, remedy)
    return np.array(values, dtype=np.float64).clip(0, problem.duration)


def _check_fields(fields: int, labels: Sequence[str] | None, snapshot_cells: int) -> None:
    remedy = f"Give one name for each of the {fields} field(s)."
    require(labels is None or len(labels) == fields, "labels", labels, remedy)
    if fields * snapshot_cells > 2 * MAX_VALUES:
        raise ValueError(
            f"The snapshots would hold {fields * snapshot_cells:,} values, past the limit of "
            f"{2 * MAX_VALUES:,}. Ask for fewer times, or use fewer cells."
        )
