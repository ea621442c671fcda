"""One solve, from checked settings to a `Solution` and its warnings."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .arguments import check_count, check_name, check_number, is_count, is_number, require
from .arrays import Array, is_tensor, like, stacked, tensor_template, to_numpy
from .control.answer import Answer, Frame
from .control.ladder import Ladder
from .control.refine import PROMISE, Comparison, Goal, refined, shortfall
from .equation.problem import Problem
from .equation.transport import TransportEquation, posed
from .grid.cells import Grid, lattice
from .grid.sides import Absorbed
from .limits import MAX_VALUES, MAX_WORK
from .methods import DEFAULT_SCHEME, SCHEME_NAMES, SCHEMES, solved
from .methods.explicit import Explicit
from .methods.steady import Steady
from .methods.task import Task
from .solution import Solution
from .work import OverBudgetError, Report, Work

BUDGET = 2e10  # of work, at an effort of 1; or this much for each of the grid's cells:
_BUDGET_A_CELL = 5e4
_TENSOR_SHARE = 0.1  # of the budget, since a unit takes that much longer on tensors


@dataclass(frozen=True)
class Settings:
    scheme: str = DEFAULT_SCHEME
    order: int | None = None
    rtol: float | None = None
    effort: float = 1.0
    dt: float | None = None
    unstable: bool = False
    times: Any = None
    pad: Any = None
    estimate_error: bool = False
    device: Any = None
    dtype: Any = None
    threads: int | None = None

    def __post_init__(self) -> None:
        check_name("scheme", self.scheme, SCHEME_NAMES)
        check_number("effort", self.effort, strict=True)
        valid = self.dt is None or (is_number(self.dt) and self.dt > 0)
        require(valid, "dt", self.dt, "Give a finite number above 0, or leave it unset.")
        if self.dt and self.scheme not in (DEFAULT_SCHEME, *SCHEMES):
            raise ValueError(
                f'scheme="{self.scheme}" chooses its own steps. '
                f"Give rtol= in place of dt={self.dt:g}."
            )
        if self.rtol is not None:
            check_number("rtol", self.rtol, 1e-12, 1)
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


class _Found(NamedTuple):
    frames: list[Array]  # (fields, ...), at each stop
    scheme: str
    order: int
    steps: int
    error: float | None
    mass: Array = None  # of the known values, as the method took them
    read: Sequence[Frame] = ()  # as the method read them


class Job:
    """Making one checks the input, so that a sweep refuses before it starts."""

    def __init__(self, equation: TransportEquation, grid: Grid, settings: Settings) -> None:
        self.problem = problem = posed(equation, grid)
        self.grid, self.settings, self.notes = grid, settings, list[str]()
        self.template = _template(problem, settings.device, settings.dtype)
        self.times = _snapshot_times(settings.times, problem, grid)
        stops = np.unique([*problem.time(self.times), problem.duration])
        self.ladder = Ladder(problem, stops[stops > 0], settings.pad)
        budget = max(BUDGET, _BUDGET_A_CELL * math.prod(grid.shape)) * settings.effort
        self.goal = Goal.of(
            settings.rtol, budget * (_TENSOR_SHARE if is_tensor(self.template) else 1)
        )

    def run(self, report: Report, threads: int) -> Solution:
        tolerance = min(self.goal.allowed, PROMISE)
        task = Task(self.problem, self.ladder, self.template, tolerance, Work(report, threads))
        try:
            return self._solution(task, self._solve(task))
        except OverBudgetError:
            raise ValueError(
                f"This solve is past the limit of {MAX_WORK:.0e} units of work, or of "
                f"{MAX_VALUES:,} values: the flow is too fast or sigma too large. Use fewer cells "
                "or fields, a shorter end_time, or steady_state for the long run."
            ) from None

    def _solve(self, task: Task) -> _Found:
        raise NotImplementedError

    def _finished(self, method: Any, comparison: Comparison) -> _Found:
        frames, error = comparison.finished(self.goal)
        self.notes += shortfall(comparison, self.goal)
        answer = comparison.answer
        return _Found(
            frames, method.name, method.order, answer.steps, error, answer.mass, answer.frames
        )

    def _solution(self, task: Task, found: _Found, t: float | None = None) -> Solution:
        problem, grid, stops = self.problem, self.grid, self.problem.time(self.times).tolist()
        by_stop = dict(zip(self.ladder.stops.tolist(), found.frames, strict=True))
        ashore = found.read[-1].ashore if found.read else None
        if 0 in stops:
            by_stop[0] = self._known_values(task, found.mass if ashore is None else None)
        shape = (problem.start.count,) * problem.start.has_field_axis + grid.shape
        frames = stacked([by_stop[s] for s in (*stops, problem.duration)], self.template).reshape(
            -1, *shape
        )
        point, last = lattice(problem.read_at()), problem.time(problem.duration)
        velocity = problem.velocity.sample(point, last)
        sigma = np.array(problem.sigma.deviations(problem.sigma.sample(point, last)))
        return Solution(
            u=frames[-1],
            grid=grid.at(last),
            t=last if t is None else t,
            times=self.times,
            snapshots=frames[:-1],
            velocity=np.nan_to_num(problem.shown(velocity[: grid.ndim]), posinf=0, neginf=0),
            sigma=np.nan_to_num(problem.shown(sigma[: grid.ndim]), posinf=0),
            labels=problem.labels,
            form=problem.form,
            scheme=found.scheme,
            order=found.order,
            steps=found.steps,
            error=found.error,
            absorbed=self._absorbed(found.read),
            coastal_mass=0.0
            if ashore is None
            else like(ashore, self.template).reshape(shape[: -grid.ndim]),
        )

    def _absorbed(self, frames: Sequence[Frame]) -> Absorbed:
        """At each of the times; or at the end, if none were asked for."""
        found, stops = Absorbed(), self.problem.time(self.times)
        for side in frames[-1].absorbed if frames else ():
            masses = [0 * frames[0].absorbed[side], *(each.absorbed[side] for each in frames)]
            rows = stacked(masses, self.template)
            rows = rows if self.problem.start.has_field_axis else rows[:, 0]
            found[side] = rows[self.ladder.stops.searchsorted(stops, "right") if len(stops) else -1]
        return found

    def _known_values(self, task: Task, mass: Array) -> Array:
        """At the centres; but a density has the mass that the later frames keep."""
        problem, on = self.problem, task.on(self.ladder.around(1, None, padded=False), whole=True)
        free = like(~self.grid.at(problem.time(0.0)).blocked, self.template)
        if not (problem.conservative or problem.start.impulses):
            point = lattice(problem.read_at())
            values = on.sampled(problem.start, problem.time(0.0), point)
            return problem.shown(stacked(values, self.template, np.broadcast(*point).shape)) * free
        values = on.projected(problem.start, [0.0], means=True)[0].values
        values = stacked(list(values), self.template, self.grid.shape) * free
        if not problem.conservative:
            return values
        values = values.clip(0, None)
        if mass is None or self.ladder.is_open.any():
            return values
        total = values.reshape(len(values), -1).sum(1)
        return (values.swapaxes(0, -1) * (mass / (total + (total == 0)))).swapaxes(0, -1)


class TimedJob(Job):
    def __init__(self, equation: TransportEquation, grid: Grid, settings: Settings) -> None:
        super().__init__(equation, grid, settings)
        # Only explicit schemes take a `dt`, so "auto" with one is the best of those.
        self._is_explicit = settings.scheme in SCHEMES or bool(settings.dt)
        self._scheme = SCHEMES.get(settings.scheme, SCHEMES["weno5"])(
            settings.order, self.ladder.grid
        )

    def _solve(self, task: Task) -> _Found:
        found = (
            self._explicit(task)
            if self._is_explicit
            else self._finished(*solved(self.settings.scheme, task, self.goal))
        )
        if self.ladder.widens:
            self.notes += self.problem.guesses(self.ladder.reach(0).box)
        return found

    def _explicit(self, task: Task) -> _Found:
        settings, scheme, notes = self.settings, self._scheme, list[str]()

        @cache
        def run(rung: int) -> Answer:
            one = Explicit(scheme, task, settings.dt, settings.unstable, 2**rung)
            frames, state = [Frame(each, np.zeros(each.shape)) for each in one.frames()], one.state
            notes[:] = one.notes
            return Answer(
                frames, 2**rung, True, True, one.steps, state.size, state.level, mass=state.mass()
            )

        answer = run(0)
        if settings.rtol and not notes:
            comparison = refined(run, self.goal, task.work, self.grid)
            answer, self.notes = comparison.answer, shortfall(comparison, self.goal)
        self.notes += notes
        frames = [frame.centres for frame in answer.frames]
        error = self._error_of(frames[-1], task) if settings.estimate_error else None
        return _Found(frames, scheme.name, scheme.order, answer.steps, error, answer.mass)

    def _error_of(self, u: Array, task: Task) -> float:
        """Its largest difference from the default's answer, refined if that is in doubt."""
        goal = Goal.of(None, self.goal.budget)
        for _ in range(2):
            comparison = solved(DEFAULT_SCHEME, task, goal)[1]
            frames, doubt = comparison.finished(goal)
            miss = float(np.abs(to_numpy(u - frames[-1])).max())
            if not miss < 3 * doubt:
                break
            goal = Goal.of(max(miss / 3 / comparison.scale.max(), 1e-11), self.goal.budget / 100)
        return miss + doubt


class SteadyJob(Job):
    def __init__(self, equation: TransportEquation, grid: Grid, settings: Settings) -> None:
        super().__init__(equation, grid, settings)
        if not self.problem.steady:
            raise ValueError(
                f"{self.problem.changing[0].name} depends on time, so there is no steady state. "
                "Leave t out of it, or use solve."
            )

    def _solve(self, task: Task) -> _Found:
        if is_tensor(self.template):  # whether a state lasts is too fine a question for float32
            task = replace(task, template=self.template.cpu().double())
        method = Steady(task)
        if method.reach is not None:
            self.notes += self.problem.guesses(method.reach.box)
        return self._finished(method, refined(method, self.goal, task.work, self.grid))

    def _solution(self, task: Task, found: _Found, t: float | None = None) -> Solution:
        return super()._solution(task, found, math.inf)


def _template(problem: Problem, device: Any, dtype: Any) -> Array:
    """An empty array of the kind to compute with."""
    cells = lattice(problem.read_at())
    if device is None and not (found := problem.prepare(cells)):
        if dtype in (None, float, np.float64, "float64"):
            return np.empty(0)
        remedy = 'NumPy solves in float64. For the torch back end, add device="cpu".'
        require(str(dtype).startswith("torch."), "dtype", dtype, remedy)
    if device is not None:
        found = problem.prepare(cells, tensor_template(device, dtype, []))
    return tensor_template(device, dtype, found)


def _snapshot_times(times: Any, problem: Problem, grid: Grid) -> np.ndarray:
    remedy = f"Give a list of times from 0 to {problem.duration:g}, or a count from 2 to 10,000."
    if is_count(times):
        require(2 <= times <= 10_000, "times", times, remedy)
        values = problem.time(np.linspace(0, problem.duration, times)).tolist()
    else:
        values = [] if times is None else np.atleast_1d(times).tolist()
    valid = all(is_number(t) and 0 <= t <= problem.duration * (1 + 1e-12) for t in values)
    require(valid and len(values) <= 10_000, "times", times, remedy)
    if (size := problem.start.count * max(len(values), 2) * math.prod(grid.shape)) > 2 * MAX_VALUES:
        raise ValueError(
            f"The fields and their snapshots would hold {size:,} values, past the limit of "
            f"{2 * MAX_VALUES:,}. Ask for fewer times, or use fewer cells."
        )
    return np.array(values, dtype=np.float64).clip(0, problem.duration)
