"""A meshed task, for the engines that take long steps and pass through time more than once."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from ..arrays import Array, like, namespace, needs_gradient, to_numpy
from ..equation.barriers import beside_barriers
from ..equation.detail import Detail
from ..equation.rates import Rates
from ..equation.tables import Tables
from ..equation.thin import thin_layer_notes
from ..equation.timeline import INSTANT
from ..grid.cells import filled
from ..grid.resampling import widened
from ..solution import accuracy
from ..solution.bounds import Bounds
from ..stepping.refinement import DEFAULT_RTOL, Refined, Tolerance
from .allowed import Allowed
from .base import Outcome, Task, UnsuitedError
from .meshed import Meshed

_BUFFER = 8  # cells


class OnCells(accuracy.Smearing, Protocol):
    order: int


class Tabulated(Meshed):
    """`start` is the known values as sampled, and `averaged` what they stand for over each cell.

    `stretches` lists, for each stop, the smooth stretches of time since the last one. `moments`
    are a few times that stand for all.
    """

    time_nodes = 7
    sampler: Tables

    def __init__(self, task: Task) -> None:
        super().__init__(task, _BUFFER)
        problem, tables = task.problem, self.sampler
        edges = self.edges[[0, -1]] if problem.time_samples else self.edges
        self.stretches = [
            _stretches(edges, *pair) for pair in pairwise([0.0, *task.stops.tolist()])
        ]
        self.moments = [0.0]
        if not problem.steady:
            middles = [(a + b) / 2 for a, b in _stretches(edges, 0.0, problem.duration)]
            self.moments += [*middles[:: len(middles) // 16 + 1], problem.duration]
        if not np.isfinite(to_numpy(tables.diffusivity(0.0)).max()):
            raise UnsuitedError("sigma is too large to square.")
        self.has_barriers = (
            self.has_jump
            and not problem.sigma.is_constant
            and any(beside_barriers(to_numpy(tables.diffusivity(s))).any() for s in self.moments)
        )
        self._sealed: tuple[Array, Array] = (None, None)
        least = min(to_numpy(tables.diffusivity(s))[: problem.ndim].min() for s in self.moments)
        self.blurred = 2 * least * task.stops[task.stops > 0][0] >= 1  # over a cell, by each stop
        self.rings = self.has_jump and not self.blurred
        averages = self.detail.found and not self.has_barriers
        self.averaged = tables.on_cells(self.detail.means()) if averages else self.start
        self.bounds = Bounds(self.start, self.mesh, between_cells=True)
        if averages:  # a mean over a jump would pass for a smooth peak, and get room to grow
            self.bounds.include(Bounds(self.averaged, self.mesh, between_cells=False))
        self.allowed = Allowed(problem, self.mesh, self.bounds)
        if problem.conservative:  # so that the first frame holds the same mass as the others
            self.start = self.averaged
        if tables.blocked.any():
            free = like(~tables.blocked, self.start)
            self.start, self.averaged = free * self.start, free * self.averaged
        elif averages and self.blurred:
            self.averaged = tables.on_cells(self.detail.moments())
        self.known = filled(to_numpy(self.mesh.crop(self.averaged)), task.grid)

    def _sampler(self) -> Tables:
        return Tables(self.task.problem, self.mesh, self.task.template, self.task.shared)

    def _detail(self) -> Detail:
        return self.task.shared.get(("detail", self.sampler.key), super()._detail)

    @property
    def notes(self) -> list[str]:
        problem, tables = self.task.problem, self.sampler
        notes = [*super().notes, *thin_layer_notes(problem, self.task.grid)]
        if problem.conservative or problem.velocity.is_level or tables.blocked.any():
            return notes
        rates = (to_numpy(self.mesh.crop(at(0.0))) for at in (tables.drift, tables.diffusivity))
        return notes + accuracy.trap_note(next(rates), next(rates), problem.duration)

    def _detail_notes(self) -> list[str]:
        if self.blurred:
            return []
        kept = "only at the cell centres" if self.has_barriers else "as a mean over each cell"
        return self.detail.notes(f"It is kept {kept}, and sigma is too small to hide that.")

    def diffusivity(self, s: float) -> Array:
        """As the tables', but 0 beside a line on which σ is 0, lest a jump leak across."""
        values = self.sampler.diffusivity(s)
        if self.has_barriers and self._sealed[0] is not values:
            self._sealed = values, values * like(~beside_barriers(to_numpy(values)), values)
        return self._sealed[1] if self.has_barriers else values

    @property
    def needs_gradient(self) -> bool:
        tables = self.sampler
        return any(map(needs_gradient, (self.start, tables.drift(0.0), tables.diffusivity(0.0))))

    @cached_property
    def travel(self) -> float:
        """About how many cells the fastest path in the window crosses."""
        drifts = [to_numpy(self.mesh.crop(self.sampler.drift(s))) for s in self.moments]
        speeds = [max(drift.max(), -drift.min()) for drift in drifts]
        return float(sum(speeds)) / len(speeds) * self.task.problem.duration

    def tolerance(self, from_cells: int, cell_share: float) -> Tolerance:
        """By default it falls as the square of the spacing, on grids finer than `from_cells`."""
        rtol = DEFAULT_RTOL * min(1, from_cells / min(max(self.task.grid.shape), 1024)) ** 2
        rtol *= 4 if self.detail.found else 1  # averaging a jump costs more than that
        if self.averaged.itemsize == 4 or self.task.problem.time_samples:  # either costs more
            rtol = max(rtol, 1e-5)
        given = self.task.request.rtol
        return Tolerance(given or rtol, given is not None, self.known, cell_share)

    def fewest_steps(self, start: float, end: float, changing_only: bool = False) -> int:
        """Enough that paths cannot skip the same features at two step lengths, and so agree.

        If `changing_only`, features count only in coefficients that depend on time.
        """
        problem, tables, rate = self.task.problem, self.sampler, 0.0
        pairs = (problem.velocity, tables.drift), (problem.sigma, tables.diffusivity)
        for s in (0.0,) if problem.steady else (start, (start + end) / 2):
            for coefficient, table in pairs:
                if coefficient.depends_on_time if changing_only else not coefficient.is_constant:
                    rate = max(rate, _turning(to_numpy(table(s)), to_numpy(tables.drift(s))))
        if problem.time_samples:
            rate = max(rate, (problem.time_samples - 1) / 8 / problem.duration)
        least = 2 if end - start > problem.duration / 2 else 1
        # Powers of two let the solves of a sweep share their paths.
        return 2 ** round(math.log2(np.nan_to_num((end - start) * rate).clip(least, 2.0**60)))

    def limited(self, frames: Array) -> Array:
        """The frames within the bounds, with their sums kept. One at s = 0 stays as given."""
        stops = self.task.stops.tolist()
        limited = [self.limit(u) if s else u for s, u in zip(stops, frames, strict=True)]
        return namespace(frames).stack(limited)

    def limit(self, u: Array) -> Array:
        """For values on the mesh, or on its window."""
        # The limiter is no part of the equation, so at a jump it must not cut off the gradient.
        plain = u.detach() if self.rings and needs_gradient(u) else u
        if self.task.problem.extras:
            blocked = self.sampler.blocked
            blocked = blocked if blocked.shape == u.shape[1:] else self.mesh.crop(blocked)
            limited = self.allowed.limit(plain, blocked)
        else:
            limited = self.bounds.limit(plain)
        return limited if plain is u else limited.detach() + (u - plain)

    def last_coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        tables, s = self.sampler, self.task.problem.duration
        return tables.in_user_units(Rates(tables.drift(s), tables.diffusivity(s)))

    def outcome(self, engine: OnCells, result: Refined, steps: int, smeared: float) -> Outcome:
        """`smeared` is the most cells of travel that the engine's dissipation acts over."""
        frames, tables, duration = (
            self.limited(result.values),
            self.sampler,
            self.task.problem.duration,
        )
        integrals = accuracy.RateIntegrals(self.mesh, self.task.grid.shape, duration)
        ends = np.linspace(0, duration, len(self.moments) + 1)[1:].tolist()
        for s, end in zip(self.moments, ends, strict=True):
            integrals.extend(end, Rates(tables.drift(s), tables.diffusivity(s)))
        np.minimum(integrals.displacement, smeared, out=integrals.displacement)
        if self.task.grid.obstacles is not None:  # what fills an obstacle is no part of the answer
            integrals.displacement *= ~widened(self.task.grid.blocked, 1)
            integrals.diffusion *= ~self.task.grid.blocked
        answer = filled(to_numpy(frames[-1]), self.task.grid)
        smearing = accuracy.smearing_note(answer, integrals, engine)
        smearing = smearing or accuracy.erasure_note(self.known, integrals, engine)
        problem = self.task.problem  # what flows in with no noise at all is expected to be sharp
        expected = (
            self.has_jump or tables.has_detail or (problem.held and not integrals.diffusion.any())
        )
        if not (smearing or expected):
            smearing = accuracy.sharpening_note(
                answer, self.known, self.task.grid, problem.ndim or 2
            )
        return Outcome(
            frames,
            *self.last_coefficients(),
            scheme=engine.name,
            order=engine.order,
            steps=steps,
            notes=[*self.notes, *result.notes, *smearing],
            error=result.error,
            outermost=self.outermost if integrals.diffusion.any() else 0.0,
        )


def tabulated(task: Task) -> Tabulated:
    """An engine that gives up leaves this for the next."""
    if Tabulated not in task.kept:
        task.kept[Tabulated] = Tabulated(task)
    return task.kept[Tabulated]


def _stretches(edges: np.ndarray, start: float, end: float) -> list[tuple[float, float]]:
    cuts = [start, *edges[(edges > start) & (edges < end)].tolist(), end]
    return [(a, b) for a, b in pairwise(cuts) if b - a > INSTANT * edges[-1]]


def _turning(values: np.ndarray, drift: np.ndarray) -> float:
    """How fast (2, nx, ny) values change along paths, against how much they vary at all."""
    skip = max(1, min(values.shape[1:]) // 32)
    few = values[:, ::skip, ::skip]
    with np.errstate(over="ignore", invalid="ignore"):
        deviation = np.abs(few - few.mean((1, 2), keepdims=True)).mean((1, 2))
        across = np.abs(np.diff(values[:, :, ::skip], axis=1) * drift[0, 1:, ::skip]).mean((1, 2))
        along = np.abs(np.diff(values[:, ::skip], axis=2) * drift[1, ::skip, 1:]).mean((1, 2))
        return float(((across + along) / (deviation + 1e-3 * np.abs(few).mean() + 1e-300)).max())
