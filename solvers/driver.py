"""`solve`: checks the settings, hands the problem to an engine, and gathers the answer."""

import os
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arguments import check_count, check_number, is_count, is_number, require
from .arrays import Array, is_tensor
from .engines import DEFAULT_SCHEME, make_engine
from .engines.base import Outcome, Report, Task
from .equation.transport import Problem, TransportEquation
from .grid import Grid
from .grid.cells import as_given, filled, plane
from .memo import Memo
from .progress import Progress
from .solution import Solution, accuracy
from .stepping.control import StepRequest


def solve(
    equation: TransportEquation,
    grid: Grid,
    scheme: str = DEFAULT_SCHEME,
    *,
    order: int | None = None,
    rtol: float | None = None,
    dt: float | None = None,
    unstable: bool = False,
    times: Sequence[float] | int | None = None,
    pad: float | tuple[float, float] | None = None,
    estimate_error: bool = False,
    device: Any = None,
    dtype: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Solution:
    """Solve `equation` on `grid`.

    Args:
        scheme: "auto" picks the fastest method that suits, and `Solution.scheme` says which:
            "characteristics", "spectral", "semi-lagrangian" or "unsplit". The explicit schemes
            are "weno5" (fifth order, no ringing at jumps), "upwind" (first order, monotone),
            "central", "lax-wendroff" and "euler-central".
        order: that of "central": 2, 4, 6, 8 (the default), 10 or 12.
        rtol: the error allowed to the steps in time, as a share of the answer's range. By default
            it is about 1e-5, or a small share of the error that the cells cause.
        dt: the longest step of an explicit scheme; with "auto" it selects "weno5". By default a
            stable one is chosen, and an unstable one is refused.
        unstable: take a `dt` past the limit, with a warning, to watch the scheme blow up.
        times: the times t at which to keep snapshots, or how many evenly spaced ones.
        pad: the width of the margin beyond each open edge, in the grid's own units, or one for
            each axis. By default it is as wide as paths travel.
        estimate_error: also solve on two coarser grids, and set `Solution.error`.
        device: use the torch back end, which is differentiable. Tensor input does so too.
        dtype: that back end's precision, "float32" or "float64".
        threads: how many cores a large NumPy solve may use. By default all, or OMP_NUM_THREADS.
        progress: show a bar after a second (True) or never (False). By default, only a solve of
            over ten seconds is announced and shown.
    """
    settings = Settings(
        scheme, order, rtol, dt, unstable, times, pad, estimate_error, device, dtype, threads
    )
    with closing(Progress(progress)) as report:
        job = Job(equation, grid, settings)
        solution = job.run(report, settings.cores)
    for note in job.notes:
        warnings.warn(note, stacklevel=2)
    return solution


@dataclass(frozen=True)
class Settings:
    scheme: str = DEFAULT_SCHEME
    order: int | None = None
    rtol: float | None = None
    dt: float | None = None
    unstable: bool = False
    times: Any = None
    pad: Any = None
    estimate_error: bool = False
    device: Any = None
    dtype: Any = None
    threads: int | None = None

    def __post_init__(self) -> None:
        valid = self.dt is None or (is_number(self.dt) and self.dt > 0)
        require(valid, "dt", self.dt, "Give a finite number above 0, or leave it unset.")
        if self.rtol is not None:
            check_number("rtol", self.rtol, 1e-12, 0.1)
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
        self.engine = make_engine(settings.scheme, settings.order, settings.dt, plane(grid))
        self.times = _snapshot_times(settings.times, self.problem)
        self.coarser = accuracy.coarser_grids(grid) if settings.estimate_error else {}
        self.template = choose_template(self.problem, grid, settings.device, settings.dtype)
        self.notes: list[str] = []

    def run(self, report: Report, threads: int, shared: Memo | None = None) -> Solution:
        problem, settings = self.problem, self.settings
        stops, order = np.unique([*problem.time(self.times), problem.duration], return_inverse=True)
        request = StepRequest(settings.dt, settings.rtol, settings.unstable)
        # Solves that shared tensors would share a graph, which can be run backward only once.
        shared = Memo() if shared is None or is_tensor(self.template) else shared
        task = Task(
            problem, plane(self.grid), stops, self.template, request, settings.pad, threads, report,
            shared,
        )  # fmt: skip
        outcome = self.engine.solve(task)
        self.notes = outcome.notes
        frames = outcome.frames if problem.start.has_field_axis else outcome.frames[:, 0]
        frames = as_given(frames, self.grid)
        return Solution(
            u=frames[-1],
            grid=self.grid,
            t=problem.time(problem.duration),
            times=self.times,
            snapshots=frames[order[:-1]],
            velocity=as_given(outcome.velocity[: self.grid.ndim], self.grid),
            sigma=as_given(outcome.sigma[: self.grid.ndim], self.grid),
            labels=problem.labels,
            form=problem.form,
            scheme=outcome.scheme,
            order=outcome.order,
            steps=outcome.steps,
            error=self._error(task, outcome) if self.coarser else None,
        )

    def _error(self, task: Task, outcome: Outcome) -> float:
        if not outcome.cells_matter:
            return outcome.error
        answers = {task.grid: filled(outcome.frames[-1], task.grid)}
        last = replace(task, stops=task.stops[-1:], report=lambda _: task.report(1.0))
        for coarseness, given in self.coarser.items():
            grid, request = (
                plane(given),
                replace(task.request, coarseness=coarseness, split=outcome.split),
            )
            coarse = self.engine.solve(replace(last, grid=grid, request=request))
            answers[grid] = filled(coarse.frames[-1], grid)
        order = min(
            outcome.order, 2 if outcome.split or task.problem.extras else 4
        )  # the lowest part's
        return accuracy.richardson_error(answers, order) + outcome.error


def choose_template(problem: Problem, grid: Grid, device: Any, dtype: Any) -> Array:
    """An empty array of the kind to compute with."""
    x, y = np.meshgrid(plane(grid).x, plane(grid).y, indexing="ij", copy=False)
    if device is None and not (found := problem.find_tensors(x, y)):
        if dtype in (None, float, np.float64, "float64"):
            return np.empty(0)
        remedy = 'NumPy solves in float64. For the torch back end, add device="cpu".'
        require(str(dtype).startswith("torch."), "dtype", dtype, remedy)
    from .backends.torch_backend import tensor_template

    if device is not None:
        found = problem.find_tensors(x, y, tensor_template(device, dtype, []))
    return tensor_template(device, dtype, found)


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
