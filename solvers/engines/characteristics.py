"""Without noise, the answer at a point is the known value at the end of its one path."""

import math

import numpy as np

from ..arrays import like, needs_gradient
from ..equation.coefficient import Coefficient
from ..equation.detail import Detail
from ..equation.paths import confined, survey
from ..equation.timeline import smooth_pieces
from ..grid import Grid
from ..grid.resampling import Resampling, lattice, widened
from ..limits import MAX_STEPS, MAX_VALUES
from ..stepping.refinement import DEFAULT_RTOL
from .base import Engine, Outcome, Task, UnsuitedError
from .tracing import Tracer

_NODES = 18  # along each axis of the first lattice of paths
_ORDER = 8  # of the interpolation between them
_TIME_NODES = 7


class Characteristics(Engine):
    """Exact at the cell centres, jumps included. Where paths end smoothly, few are followed."""

    name, order = "characteristics", 5

    def solve(self, task: Task) -> Outcome:
        problem, grid = task.problem, task.grid
        _check_suited(task)
        first, last = problem.time(0.0), problem.time(problem.duration)
        known = _on_grid(problem.start, grid, first)
        problem.check_fields(len(known), len(task.stops) - 1, grid)
        velocity = _on_grid(problem.velocity, grid, last)
        if problem.steady or "open" not in grid.boundary:
            edges = smooth_pieces(problem, grid, nodes=_TIME_NODES)
        else:
            edges = survey(problem, grid, task.stops, _TIME_NODES)[0]
        flows = [velocity]
        if not problem.steady:
            flows += [_on_grid(problem.velocity, grid, t) for t in (first, (first + last) / 2)]
        speed = (np.abs(flows).max(axis=(0, 2, 3)) / grid.spacing).max()
        if not speed * problem.duration < MAX_STEPS:
            raise UnsuitedError("The flow is too fast for the limit on steps.")
        cells = max(grid.shape)
        rtol = task.request.rtol or DEFAULT_RTOL * min(1, 64 / cells)
        nodes = _fewest_nodes(np.concatenate(flows), grid)
        done = [0.0]
        tracer = Tracer(
            problem, grid, edges, tolerance=rtol / _steepness(known),
            stride=math.inf if problem.velocity.is_constant else 4 * cells / nodes,
            shortest=min(0.25 / (speed + 1e-300), 1e-3 * problem.duration),
            tick=lambda: task.report(done[0]),
        )  # fmt: skip
        frames = []
        for index, stop in enumerate(task.stops.tolist()):
            done[0] = index / len(task.stops)
            frames.append(
                _values(task, tracer, _feet(tracer, grid, stop, nodes)) if stop else known
            )
        detail = Detail(problem.start, first, (grid.x, grid.y), known, grid)
        return Outcome(
            like(np.array(frames), task.template),
            velocity,
            np.zeros_like(velocity),
            scheme=self.name,
            order=self.order,
            steps=tracer.steps,
            notes=detail.notes("The answer is right at the cell centres, but misses it between."),
            error=rtol * float(np.ptp(frames[-1], axis=(1, 2)).max()),
            cells_matter=False,
        )


def _check_suited(task: Task) -> None:
    problem, origin = task.problem, np.zeros(1)
    sigma = problem.sigma.components(origin, origin, 0.0) if problem.sigma.is_constant else [1]
    if any(needs_gradient(each) or each != 0 for each in sigma):
        raise UnsuitedError("sigma is not 0.")
    if any(each.arrays or each.measured for each in problem.coefficients) or problem.time_samples:
        raise UnsuitedError("Arrays and time samples are not known between their points.")
    if task.pad is not None:
        raise UnsuitedError("pad= sets a margin, and paths have none.")


def _on_grid(coefficient: Coefficient, grid: Grid, t: float) -> np.ndarray:
    x, y = lattice((grid.x, grid.y))
    components = coefficient.components(x, y, t)
    if any(map(needs_gradient, components)):
        raise UnsuitedError(f"{coefficient.name} needs a gradient.")
    if len(components) * x.size > MAX_VALUES:
        raise UnsuitedError("There are too many values.")
    values = coefficient.stacked(components, x.shape)
    coefficient.refuse(values, ~np.isfinite(values), x, y, t)
    if not coefficient.is_pointwise(x, y, t, values):
        raise UnsuitedError(f"{coefficient.name} can be asked for only on the grid.")
    return values


def _steepness(known: np.ndarray) -> float:
    """The share of their range by which the values change over a cell, but for at jumps."""
    size = np.ptp(known, axis=(1, 2)) + 1e-300
    rises = [np.abs(np.diff(known, axis=axis)) for axis in (1, 2)]
    steepest = max((np.minimum(r.max((1, 2)), 30 * r.mean((1, 2))) / size).max() for r in rises)
    return max(float(steepest), 5 / max(known.shape[1:]))


def _nodes(grid: Grid, count: int) -> list[np.ndarray]:
    """Closer toward the ends, where interpolation is one-sided."""
    even = np.linspace(-1, 1, count)
    share = (1 + np.sin(0.9 * even) / math.sin(0.9)) / 2
    return [c if len(c) <= count else c[0] + (c[-1] - c[0]) * share for c in (grid.x, grid.y)]


def _fewest_nodes(flows: np.ndarray, grid: Grid) -> int:
    """A lattice that no feature of the flow falls through."""
    count, cells = _NODES, max(grid.shape)
    allowed = 1e-3 * np.abs(flows).max()
    while count < cells / 2:
        indices = [np.unique(np.linspace(0, n - 1, count).round().astype(int)) for n in grid.shape]
        between = Resampling.between(
            [1.0 * i for i in indices], [np.arange(n) for n in grid.shape], 6
        )
        if np.abs(between(flows[:, indices[0]][:, :, indices[1]]) - flows).max() <= allowed:
            break
        count *= 2
    return count


def _feet(tracer: Tracer, grid: Grid, stop: float, count: int) -> np.ndarray:
    """The ends of the paths from every centre, (2, nx, ny).

    They are interpolated from a lattice, where paths from the middles of its cells bear that out.
    """
    centres = [grid.x, grid.y]
    feet, doubtful = np.empty((2, *grid.shape)), np.ones(grid.shape, bool)
    while 3 * min(count, grid.shape[0]) * min(count, grid.shape[1]) < doubtful.sum():
        nodes = _nodes(grid, count)
        middles = [(along[1:] + along[:-1]) / 2 for along in nodes]
        points = [np.array(lattice(each)) for each in (nodes, middles)]
        ends = tracer(np.hstack([each.reshape(2, -1) for each in points]), stop)
        stopped = np.logical_or(*tracer.absorbed(ends))
        split = points[0][0].size
        at_nodes, at_middles = (
            e.reshape(p.shape) for e, p in zip(np.hsplit(ends, [split]), points, strict=True)
        )
        miss = np.abs(Resampling.between(nodes, middles, _ORDER)(at_nodes) - at_middles)
        wrong = (miss * tracer.per_cell[..., None]).max(axis=0) > 2 * tracer.tolerance
        wrong = widened(wrong | stopped[split:].reshape(wrong.shape), 1)
        i, j = (
            (np.searchsorted(a, b) - 1).clip(0, len(a) - 2)
            for a, b in zip(nodes, centres, strict=True)
        )
        feet, before = Resampling.between(nodes, centres, _ORDER)(at_nodes), doubtful.mean()
        doubtful = wrong[i][:, j]
        if 0.8 * before < doubtful.mean() < 0.9:
            break  # what is left is not smooth at any spacing
        count *= 2
    if doubtful.any():
        feet[:, doubtful] = tracer(np.array([along[doubtful] for along in lattice(centres)]), stop)
    return feet


def _values(task: Task, tracer: Tracer, feet: np.ndarray) -> np.ndarray:
    problem, grid, feet = task.problem, task.grid, feet.reshape(2, -1)
    x, y = confined(feet, tracer.ranges, grid.boundary)
    values = problem.start.sample(x, y, problem.time(0.0))
    for absorbed, kind in zip(tracer.absorbed(feet), grid.boundary, strict=True):
        if not isinstance(kind, str):
            values[:, absorbed] = kind
    if not np.isfinite(values).all():
        raise UnsuitedError(f"{problem.start.name} is not finite where some paths end.")
    return values.reshape(-1, *grid.shape)
