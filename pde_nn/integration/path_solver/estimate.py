"""`feynman_kac`: checks the request, and refines the steps until their bias is small."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pde_nn.integration.path_solver.bias import BiasModel
from pde_nn.integration.path_solver.coast import Coast
from pde_nn.integration.path_solver.doubts import Doubts
from pde_nn.integration.path_solver.medium import Medium, widest_template
from pde_nn.integration.path_solver.survey import (
    MAX_CHOSEN_STEPS,
    STRIDE,
    Survey,
    subdivided,
    survey,
    trial_starts,
)
from pde_nn.integration.path_solver.tally import Sampler
from pde_nn.integration.path_solver.walker import Noise, Shadowing
from pde_nn.solvers import (
    Grid,
    Problem,
    TransportEquation,
    array_notes,
    check_count,
    checked_points,
    plane,
    point_shape,
    to_numpy,
)

MAX_WORK = 10**11  # points × paths × steps


@dataclass(frozen=True, eq=False)
class PathEstimate:
    """`value` and its `standard_error`, each (n,) or (n, fields), from paths of `steps` steps.

    The error counts both the sampling and the step's bias. Where some points needed more steps
    than others, `steps` is the most.
    """

    value: np.ndarray
    standard_error: np.ndarray
    paths: int
    steps: int


def feynman_kac(
    equation: TransportEquation,
    points: Any,
    paths: int = 10_000,
    steps: int | None = None,
    seed: int | None = None,
    grid: Grid | None = None,
    device: str | torch.device | None = None,
) -> PathEstimate:
    """Estimate the answer at (n, 2) `points` as E[o(h₁)], where dh = F dt + G dW and h₀ = point.

    On the way, decay weighs a path down and a source adds to its worth. For `initial=` and
    `density=`, paths run back in time. A density needs F and G without jumps.

    Where mass is pressed hard against a wall, a few heavy paths decide a density, which can be far
    too low; a warning says so. Far out in a tail, where no path finds mass, the value and its error
    are both 0. Obstacles can take several hundred steps.

    Args:
        points: on a line, (n,) or (n, 1). Without a grid, two bare numbers are one point of the
            plane, if the equation can hold there. A point in an obstacle gives 0.
        paths: how many start from each point.
        steps: equal time steps along a path. By default they are refined until their bias is
            under the sampling error. Either way, the bias is measured and counted in the error.
        seed: fixes the noise, on a given device. By default it comes from torch's generator.
        grid: gives the edges, the obstacles, and the cells of array coefficients. Without it,
            the whole line or plane.
        device: where the paths live; by default the CPU. Torch functions get their tensors there.
            Formulas, arrays and NumPy functions are still evaluated on the CPU.
    """
    points = to_numpy(points)
    problem = _posed(equation, grid, points.shape)
    starts = checked_points(points, grid, ("periodic", "open"), problem.ndim).T
    paths = check_count("paths", paths, least=2)
    steps = None if steps is None else check_count("steps", steps, most=10**6)
    if not starts.size:
        raise ValueError("points is empty. Give at least one (x, y).")
    template, generator = widest_template(device), None
    if seed is not None:
        seed = check_count("seed", seed, 0, 2**63 - 1)
        generator = torch.Generator(template.device).manual_seed(seed)
    free = _is_free(starts, grid)
    trials = trial_starts(starts[:, free] if free.any() else starts, paths)
    medium = Medium(problem, grid, template, trials)
    value, error = np.zeros((2, medium.fields, len(free)))
    if free.any():
        sampler = Sampler(medium, Noise(template, generator))
        value[:, free], error[:, free], steps = _estimated(sampler, starts[:, free], paths, steps)
    fields = [medium.fields] if problem.start.has_field_axis else []
    shape = (*point_shape(points, medium.ndim), *fields)
    return PathEstimate(value.T.reshape(shape), error.T.reshape(shape), paths, steps or 0)


def _posed(equation: TransportEquation, grid: Grid | None, shape: tuple[int, ...]) -> Problem:
    """Without a grid, the points' shape tells a line from a plane."""
    if grid is not None or (len(shape) > 1 and shape[-1] != 1):
        return Problem(equation, grid, 2)
    if shape == (2,):  # one point of the plane, unless the equation is a line's
        try:
            return Problem(equation, None, 2)
        except (TypeError, ValueError):
            return Problem(equation, None, 1)
    try:
        return Problem(equation, None, 1)
    except (TypeError, ValueError) as error:
        if not isinstance(equation, TransportEquation):
            raise
        raise ValueError(
            f"points has shape {shape}, as on a line. For a plane give (n, 2): one (x, y) to a "
            f"row. {error}"
        ) from None


def _is_free(starts: np.ndarray, grid: Grid | None) -> np.ndarray:
    """Whether each point is outside the obstacles."""
    if grid is None or grid.obstacles is None:
        return np.ones(starts.shape[1], bool)
    coast = Coast(plane(grid), rounding=0.0)
    coast.cover(starts)
    return ~coast.blocked(starts)


def _estimated(
    sampler: Sampler, starts: np.ndarray, paths: int, steps: int | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Value, error and steps, from points that are in no obstacle."""
    medium, noise, problem = sampler.medium, sampler.noise, sampler.medium.problem
    trials = medium.probes
    # Only the points are held to this, as a grid's window is: σ = x/2 may change sign far away.
    (x, y), t = starts, problem.time(problem.duration)
    sigma = problem.sigma.sample(x, y, t)
    problem.sigma.refuse(sigma, sigma < -1e-12, x, y, t)
    try:
        plan = survey(medium, noise, trials, paths)
    except (FloatingPointError, ValueError):
        if steps is None:
            raise
        plan = survey(medium, noise, trials, paths, least=steps)  # stiff, and the user knew it
    doubts = Doubts(medium, starts)
    if steps is None:
        value, error, steps = _refined(sampler, plan, starts, paths, doubts)
    else:
        value, error = _in_equal_steps(sampler, plan, starts, paths, steps, doubts)
    for note in (*array_notes(problem, sampler.crossed, sampler.reached), *doubts.notes()):
        warnings.warn(note, stacklevel=3)
    return value, error, steps


def _refined(
    sampler: Sampler, plan: Survey, starts: np.ndarray, paths: int, doubts: Doubts
) -> tuple[np.ndarray, np.ndarray, int]:
    """Value, error and steps. Points whose bias shows are walked again, in shorter steps."""
    medium, model = sampler.medium, BiasModel.of(sampler.medium, plan)
    walks = paths if medium.noisy else 2
    long_times = plan.long_times
    if model.extrapolates:  # which holds only once the long steps have no other bias to speak of
        shares = -np.diff(long_times) / medium.problem.duration
        density = min(max(32, plan.needed), MAX_CHOSEN_STEPS / STRIDE / 2)
        long_times = subdivided(long_times, np.ceil(shares * density - 1e-6).clip(1).astype(int))
    _check_work(starts.shape[1] * walks * STRIDE * (len(long_times) - 1))
    if plan.needed > MAX_CHOSEN_STEPS:
        warnings.warn(
            f"The coefficients change too fast for {MAX_CHOSEN_STEPS} steps, so the bias may "
            f"exceed the standard error. Pass steps={plan.needed:.0f} or more.",
            stacklevel=4,
        )
    data = medium.look(medium.problem.start, starts, 0.0)
    value, error, pending = np.zeros_like(data), np.zeros_like(data), np.arange(starts.shape[1])
    while True:
        steps = len(times := subdivided(long_times, STRIDE)) - 1
        shadowing = Shadowing(long_times, model.share, model.erratic)
        tally = sampler.tally(starts[:, pending], walks, times, shadowing)
        doubts.record(pending, tally)
        value[:, pending], sampling = model.corrected(tally)
        error[:, pending] = np.hypot(sampling, model.left(tally))
        # Without noise there is no sampling error to get under.
        size = np.abs(np.hstack([data, value])).max(axis=1, keepdims=True)
        allowed = np.maximum(model.allowed * sampling, size * min(1e-3, 5 / paths) + 1e-300)
        excess = model.left(tally, deviations=2.5 if medium.noisy else 1.0) / allowed
        # Long steps that went astray measure nothing, and would spoil a correction.
        wild = sampling > 4 * np.sqrt(tally.variance / walks) + allowed
        excess = np.where(wild | (tally.lost > 0.01), np.maximum(excess, 2), excess).max(axis=0)
        pending = pending[excess > 1]
        most = min(MAX_CHOSEN_STEPS, MAX_WORK // max(1, len(pending) * walks)) // steps
        if not len(pending) or most < 2:
            return value, error, steps
        wanted = min(float(np.median(excess[excess > 1])), 1e6) ** (1 / model.order)
        long_times = subdivided(long_times, min(math.ceil(1.2 * wanted), 16, most))


def _in_equal_steps(
    sampler: Sampler, plan: Survey, starts: np.ndarray, paths: int, steps: int, doubts: Doubts
) -> tuple[np.ndarray, np.ndarray]:
    """The plain mean in the steps asked for, and an error that counts all of their bias."""
    model = BiasModel.of(sampler.medium, plan)
    walks = paths if sampler.medium.noisy else 2
    _check_work(starts.shape[1] * walks * steps)
    times = np.linspace(sampler.medium.problem.duration, 0, steps + 1)
    planned = STRIDE * (len(plan.long_times) - 1)
    if steps >= planned and not plan.has_pulses:
        shadowing = Shadowing(np.append(times[:-1:STRIDE], 0), model.share, model.erratic)
        tally = sampler.tally(starts, walks, times, shadowing)
        bias = model.bias(tally, model.per_gap())
    else:  # still longer steps would tell nothing, so these are held against shorter ones
        ratio = max(2 if model.order > 1 else STRIDE, math.ceil(planned / steps))
        finer = np.union1d(subdivided(times, ratio), plan.long_times if plan.has_pulses else [])
        tally = sampler.tally(starts, walks, times)
        shadowing = Shadowing(times, 1.0, model.erratic, halves=False)
        per_gap = 1 + model.per_gap(ratio)
        for checks in sorted({min(walks, max(16, round(walks * model.share))), walks}):
            audit = sampler.tally(starts, checks, finer[::-1], shadowing)
            blur = per_gap**2 * audit.gap_variance.mean(axis=1) / checks
            if (blur <= (tally.variance / walks + audit.gap**2 / 9).mean(axis=1)).all():
                break
        bias = model.bias(audit, per_gap)
    doubts.record(np.arange(starts.shape[1]), tally)
    return tally.mean, np.hypot(np.sqrt(tally.variance / walks), bias)


def _check_work(work: int) -> None:
    if work > MAX_WORK:
        raise ValueError(
            f"points × paths × steps is {work:.2g}, past the limit of {MAX_WORK:.0g}. Use fewer, "
            "or solve on a grid."
        )
