"""One equation under several σ."""

import math
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .arguments import is_number, require
from .equation import TransportEquation
from .formula import AXES
from .grid import Grid
from .jobs import Job, Settings, SteadyJob, TimedJob
from .measures import Smoothness
from .progress import Progress
from .solution import Solution
from .work import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SIGMAS = 100
_OF_STEADY = ("rtol", "effort", "pad", "device", "dtype")
_SIDE_BY_SIDE = 2**21  # cells in memory at once; larger solves each use every core instead


@dataclass(frozen=True, eq=False)
class Sweep(Sequence[Solution]):
    """What `sweep` returns: a sequence of solutions, with each one's σ and name."""

    solutions: tuple[Solution, ...] = field(repr=False)
    sigmas: tuple[Any, ...] = field(repr=False)
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.solutions)

    def __getitem__(self, index: Any) -> Any:
        return self.solutions[index]

    def smoothness(self) -> list[Smoothness]:
        """The measures of each solution."""
        return [solution.smoothness() for solution in self]

    def to_xarray(self) -> Any:
        """As `Solution.to_xarray`, along a first dimension `sigma`.

        Its coordinate holds the numbers; or else the names, which are numbered if they repeat.
        """
        from .solution.export import along_sigma

        names = self.names
        if len(set(names)) < len(names):
            names = tuple(f"{k}: {name}" for k, name in enumerate(names))
        marks = self.sigmas if all(map(is_number, self.sigmas)) else names
        return along_sigma([solution.to_xarray() for solution in self], marks)

    def plot(self, kind: str = "field", *, ax: Any = None, **options: Any) -> "Figure":
        """Draw all on one scale, side by side or as curves on one panel; as `Solution.plot`.

        The further kind "smoothness" draws the largest gradient and total variation against σ.
        """
        from .plots.figures import plot_solutions

        return plot_solutions(self.solutions, self.names, kind, ax, **options)


def sweep(
    equation: TransportEquation,
    grid: Grid,
    sigmas: Iterable[Any] | Mapping[str, Any],
    *,
    steady: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> Sweep:
    """Solve `equation` once for each σ, in place of its own, sharing the work among the cores.

    Args:
        sigmas: a list of anything that can be a σ, or a dict that names each. If the equation has a
            `diffusivity`, each takes the place of that.
        steady: find each `steady_state` instead.
        progress: as that of `solve`.
        **options: those of `solve`, or of `steady_state`.
    """
    remedy = f"Give a list of 1 to {MAX_SIGMAS} values, such as [0, 0.01, 0.1]."
    require(np.iterable(sigmas) and not isinstance(sigmas, str), "sigmas", sigmas, remedy)
    values = tuple(sigmas.values() if isinstance(sigmas, Mapping) else sigmas)
    require(1 <= len(values) <= MAX_SIGMAS, "sigmas", sigmas, remedy)
    is_fickian = getattr(equation, "diffusivity", None) is not None
    noise, symbol = ("diffusivity", "D") if is_fickian else ("sigma", "σ")
    names = tuple(
        map(str, sigmas)
        if isinstance(sigmas, Mapping)
        else (_name(symbol, v, grid) for v in values)
    )
    known = _OF_STEADY if steady else [each.name for each in fields(Settings)]
    if unknown := sorted(options.keys() - known):
        raise TypeError(
            f"{'A steady ' * steady}sweep has no option {unknown[0]!r}. Choose from: "
            f"{', '.join(known)}."
        )
    settings, kind, jobs = Settings(**options), SteadyJob if steady else TimedJob, list[Job]()
    for sigma, name in zip(values, names, strict=True):
        with _about(name):
            terms: dict[str, Any] = {noise: sigma}
            jobs.append(kind(replace(equation, **terms), grid, settings))
    with closing(Progress(progress)) as report:
        solutions = _run(jobs, names, settings.cores, report)
    notes: dict[str, list[str]] = {}
    for name, job in zip(names, jobs, strict=True):
        for note in job.notes:
            notes.setdefault(note, []).append(name)
    for note, concerned in notes.items():
        warnings.warn(f"With {', '.join(concerned)}: {note}", stacklevel=2)
    return Sweep(tuple(solutions), values, names)


@contextmanager
def _about(name: str) -> Iterator[None]:
    """One σ may be refused where another is not."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"With {name}: {error}") from error


def _run(jobs: list[Job], names: Sequence[str], cores: int, report: Report) -> list[Solution]:
    done = [0.0] * len(jobs)
    stopped, lock = threading.Event(), threading.Lock()

    def advance(index: int, share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        with lock:
            done[index] = share
            report(sum(done) / len(done))

    workers = min(cores, len(jobs), _SIDE_BY_SIDE // math.prod(jobs[0].grid.shape))

    def run(index: int, threads: int) -> Solution:
        with _about(names[index]):
            return jobs[index].run(partial(advance, index), threads)

    # torch has threads of its own, and keeps its gradient mode for each thread.
    if workers < 2 or not all(isinstance(job.template, np.ndarray) for job in jobs):
        return [run(index, cores) for index in range(len(jobs))]
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(run, index, cores // workers) for index in range(len(jobs))]
            while (state := wait(futures, 0.2, FIRST_EXCEPTION)).not_done:
                for future in state.done:
                    future.result()
            return [future.result() for future in futures]
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)


def _written(sigma: Any) -> str | None:
    """A number, or a list or matrix of them."""
    if not isinstance(sigma, tuple | list) or len(sigma) > 3:
        return f"{sigma:g}" if is_number(sigma) else None
    parts = [part for part in map(_written, sigma) if part]
    return f"({', '.join(parts)})" if len(parts) == len(sigma) else None


def _name(symbol: str, sigma: Any, grid: Grid) -> str:
    if text := sigma if isinstance(sigma, str) else _written(sigma):
        return f"{symbol} = {text}"
    return f"{symbol}({', '.join(AXES[: getattr(grid, 'ndim', 2)])})"
