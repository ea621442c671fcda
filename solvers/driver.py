"""`solve` and `steady_state`: they check the settings, and hand the problem to a job."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from .equation.transport import TransportEquation
from .grid import Grid
from .jobs import Job, Settings, SteadyJob, TimedJob
from .methods import DEFAULT_SCHEME
from .progress import Progress
from .solution import Solution


def solve(
    equation: TransportEquation,
    grid: Grid,
    scheme: str = DEFAULT_SCHEME,
    *,
    order: int | None = None,
    rtol: float | None = None,
    effort: float = 1.0,
    dt: float | None = None,
    unstable: bool = False,
    times: Sequence[float] | int | None = None,
    pad: float | tuple[float, ...] | None = None,
    estimate_error: bool = False,
    device: Any = None,
    dtype: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Solution:
    """Solve `equation`, as finely as it needs, and read the answer at the centres of `grid`.

    The error of a flat answer is held against a hundredth of its size, and that of one which has
    faded against 1e-5 of the known values. Pulses are found down to 1e-11 of the time.

    The explicit schemes take no `Flux` or parts, and only obstacles that reflect and stand still.
    Their order falls beside a side, and to two where strong diffusion takes steps of its own.

    Args:
        scheme: "auto" picks the fastest method that suits, and `Solution.scheme` says which:
            "characteristics", "spectral", "semi-lagrangian" or "unsplit". The explicit schemes
            run on the grid's own cells: "weno5" (fifth order, no ringing at jumps), "upwind"
            (first order), "central", "lax-wendroff" and "euler-central".
        order: that of "central": 2, 4, 6, 8 (the default), 10 or 12.
        rtol: the error allowed in a cell, as a share of the answer's range. By default it is at
            most 0.01, and far less if the answer is smooth. For an explicit scheme it bounds only
            the error of the steps.
        effort: multiplies the budget of work, after which the solver stops refining and warns.
        dt: the longest step of an explicit scheme; with "auto" it selects "weno5". By default a
            stable one is chosen, and an unstable one is refused.
        unstable: take a `dt` past the limit, with a warning, to watch the scheme blow up.
        times: the times t at which to keep snapshots, or how many evenly spaced ones.
        pad: the width of the margin beyond each open edge, in the grid's own units, or one for
            each axis. By default it is as wide as paths travel.
        estimate_error: set `Solution.error` for an explicit scheme too, by holding its answer
            against the default's.
        device: use the torch back end, which is differentiable. Tensor input does so too.
        dtype: that back end's precision, "float32" or "float64".
        threads: how many cores a large NumPy solve may use. By default all, or OMP_NUM_THREADS.
        progress: show a bar after a second (True) or never (False). By default, only a solve of
            over ten seconds is announced and shown.
    """
    settings = Settings(
        scheme,
        order,
        rtol,
        effort,
        dt,
        unstable,
        times,
        pad,
        estimate_error,
        device,
        dtype,
        threads,
    )
    return _run(TimedJob(equation, grid, settings), progress)


def steady_state(
    equation: TransportEquation,
    grid: Grid,
    *,
    rtol: float | None = None,
    effort: float = 1.0,
    pad: float | tuple[float, ...] | None = None,
    device: Any = None,
    dtype: Any = None,
) -> Solution:
    """The state that `equation` settles to, as accurate as `solve`'s answer. Its `t` is infinite.

    For `density=` with nothing entering or leaving, that is the stationary law, with the given
    density's mass. Otherwise the known values count only for paths that escape through an open
    side. If there is no steady state, or more than one, a ValueError says which.

    Args:
        rtol: as that of `solve`.
        effort: as that of `solve`.
        pad: the margin beyond each open edge. By default it is widened until the answer settles.
        device: as that of `solve`. On torch the answer is differentiable, though the
            factorisation runs on the CPU.
        dtype: as that of `solve`.
    """
    settings = Settings(rtol=rtol, effort=effort, pad=pad, device=device, dtype=dtype)
    return _run(SteadyJob(equation, grid, settings), None)


def _run(job: Job, progress: bool | None) -> Solution:
    with closing(Progress(progress)) as report:
        solution = job.run(report, job.settings.cores)
    for note in job.notes:
        warnings.warn(note, stacklevel=3)
    return solution
