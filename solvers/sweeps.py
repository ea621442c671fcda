"""One equation under several σ."""

import math
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .arguments import is_number, require
from .driver import Job, Settings
from .engines.base import Report
from .equation import TransportEquation
from .grid import Grid
from .measures import Smoothness
from .memo import Memo
from .progress import Progress
from .solution import Solution
from .steady import steady_state

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SIGMAS = 100
_OF_STEADY = ("pad", "device", "dtype")
_SIDE_BY_SIDE = 2**24  # cells in memory at once; larger solves each use every core instead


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
        sigmas: a list of anything that can be a σ, or a dict that names each.
        steady: find each `steady_state` instead, one after another.
        progress: as that of `solve`.
        **options: those of `solve`, or of `steady_state`.
    """
    remedy = f"Give a list of 1 to {MAX_SIGMAS} values, such as [0, 0.01, 0.1]."
    require(np.iterable(sigmas) and not isinstance(sigmas, str), "sigmas", sigmas, remedy)
    values = tuple(sigmas.values() if isinstance(sigmas, Mapping) else sigmas)
    require(1 <= len(values) <= MAX_SIGMAS, "sigmas", sigmas, remedy)
    names = tuple(
        map(str, sigmas) if isinstance(sigmas, Mapping) else (_name(v, grid) for v in values)
    )
    known = _OF_STEADY if steady else [each.name for each in fields(Settings)]
    if unknown := sorted(options.keys() - known):
        raise TypeError(
            f"{'A steady ' * steady}sweep has no option {unknown[0]!r}. Choose from: "
            f"{', '.join(known)}."
        )
    equations = [replace(equation, sigma=sigma) for sigma in values]
    if steady:
        with closing(Progress(progress)) as report:
            return Sweep(tuple(_settle(equations, names, grid, options, report)), values, names)
    settings = Settings(**options)
    jobs = [Job(each, grid, settings) for each in equations]
    with closing(Progress(progress)) as report:
        solutions = _run(jobs, settings.cores, report)
    notes: dict[str, list[str]] = {}
    for name, job in zip(names, jobs, strict=True):
        for note in job.notes:
            notes.setdefault(note, []).append(name)
    for note, concerned in notes.items():
        warnings.warn(f"With {', '.join(concerned)}: {note}", stacklevel=2)
    return Sweep(tuple(solutions), values, names)


def _settle(
    equations: Sequence[TransportEquation],
    names: Sequence[str],
    grid: Grid,
    options: dict[str, Any],
    report: Report,
) -> Iterator[Solution]:
    for done, (equation, name) in enumerate(zip(equations, names, strict=True), 1):
        try:
            yield steady_state(equation, grid, **options)
        except ValueError as error:  # one σ may have a steady state where another has none
            raise ValueError(f"With {name}: {error}") from error
        report(done / len(names))


def _run(jobs: list[Job], cores: int, report: Report) -> list[Solution]:
    done = [0.0] * len(jobs)
    stopped, lock = threading.Event(), threading.Lock()

    def advance(index: int, share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        with lock:
            done[index] = share
            report(sum(done) / len(done))

    workers = min(cores, len(jobs), _SIDE_BY_SIDE // math.prod(jobs[0].grid.shape))
    shared = Memo()
    runs = [partial(job.run, partial(advance, k), cores, shared) for k, job in enumerate(jobs)]
    # torch has threads of its own, and keeps its gradient mode for each thread.
    if workers < 2 or not all(isinstance(job.template, np.ndarray) for job in jobs):
        return [run() for run in runs]
    with ThreadPoolExecutor(workers) as pool:
        try:
            # A large solve is threaded too, so that the last to finish still fills the machine.
            futures = [pool.submit(run) for run in runs]
            while (state := wait(futures, 0.2, FIRST_EXCEPTION)).not_done:
                for future in state.done:
                    future.result()
            return [future.result() for future in futures]
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)


def _written(sigma: Any) -> str | None:
    """A number, or a pair or matrix of them."""
    if not isinstance(sigma, tuple | list) or len(sigma) > 2:
        return f"{sigma:g}" if is_number(sigma) else None
    parts = [part for part in map(_written, sigma) if part]
    return f"({', '.join(parts)})" if len(parts) == len(sigma) else None


def _name(sigma: Any, grid: Grid) -> str:
    if text := sigma if isinstance(sigma, str) else _written(sigma):
        return f"σ = {text}"
    return "σ(x)" if isinstance(grid, Grid) and grid.ndim == 1 else "σ(x, y)"
