"""What every method is given."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from ..arrays import Array, ahead, is_tensor, needs_gradient
from ..control.ladder import GROWTH, Ladder
from ..control.refine import PROMISE
from ..equation.problem import Problem
from ..grid import Grid
from ..grid.coast import with_coast
from ..grid.mesh import Mesh
from ..limits import MAX_MESH, MAX_VALUES
from ..operator.discretised import Discretised
from ..operator.exponential import Exponential, Operator
from ..operator.rates import Rates, Spectrum
from ..operator.thinned import Cone
from ..work import OverBudgetError, Work

Span = tuple[float, float]
_CUTTING = 150  # the work of finding a coast, for each cell
_PROBE = 2  # the highest rung on which a problem is looked over


class UnsuitedError(ValueError):
    """A method cannot solve this problem. Another may."""


@dataclass(frozen=True)
class Task:
    """The `tolerance` is a share of the answer's range."""

    problem: Problem
    ladder: Ladder
    template: Array  # an empty array of the kind to compute with
    tolerance: float
    work: Work

    @property
    def grid(self) -> Grid:
        return self.ladder.grid

    def on_rung(self, rung: int) -> Discretised:
        size = self.ladder.mesh(rung).size
        most = max(MAX_MESH, 8 * math.prod(self.grid.shape))
        if size > most or size * self.problem.start.count > MAX_VALUES:
            raise OverBudgetError
        return self.probe if rung == self.probe_rung else self._on_rung(rung)

    def _on_rung(self, rung: int) -> Discretised:
        ladder = self.ladder
        return self.on(ladder.mesh(rung), ladder.reach(rung).at if ladder.widens else None)

    def on(
        self, mesh: Mesh, cone: Cone | None = None, s: float = 0.0, whole: bool = False
    ) -> Discretised:
        """With the obstacles as they stand at `s`. They cut cells, unless those stay `whole`."""
        if self.grid.solid:
            self.work.spend(_CUTTING * (mesh.size + 10_000))
            mesh = with_coast(mesh, self.problem.time(s), whole)
        return Discretised(self.problem, mesh, self.template, self.tolerance, self.work, cone)

    def stretches(self) -> Iterator[list[Span]]:
        """For each stop, the smooth stretches of time since the last."""
        edges = self.ladder.edges
        for start, end in pairwise([0.0, *self.ladder.stops.tolist()]):
            yield list(pairwise([start, *edges[(edges > start) & (edges < end)].tolist(), end]))

    def steps(self, span: Span, rung: int) -> int:
        """How many follow the coefficients' changes. Each rung has more, to show their error."""
        problem, edges = self.problem, self.ladder.edges
        if problem.steady:
            return 1
        piece = np.diff(edges)[np.searchsorted(edges, sum(span) / 2).clip(1) - 1]
        each = np.clip(8 / (len(edges) - 1), 1, 4) / piece
        fewest = (span[1] - span[0]) * max(each, (problem.time_samples or 0) / 8 / problem.duration)
        # Past the grid's own cells, their fourth order need only keep up with the second in space.
        growth = GROWTH ** ((rung + min(rung, self.ladder.grid_rung)) / 2)
        return max(math.ceil(max(fewest * self.step_factor, 1) * growth - 1e-9), rung + 1)

    @property
    def step_factor(self) -> float:
        """A factor on the steps, lest their error alone drive the mesh to meet a small `rtol`."""
        return (PROMISE / self.tolerance) ** 0.2

    def exponential(self, operator: Operator, spectrum: Spectrum, rung: int) -> Exponential:
        """Its series is cut far below the error that is sought, and later on each rung."""
        tolerance = min(1e-7, 1e-3 * self.tolerance) * 0.1**rung
        return Exponential(operator, spectrum, tolerance, self.problem.duration, self.work)

    @property
    def probe_rung(self) -> int:
        return min(self.ladder.grid_rung, _PROBE)

    @cached_property
    def probe(self) -> Discretised:
        """The mesh on which the methods are chosen."""
        return self._on_rung(self.probe_rung)

    @cached_property
    def _spans(self) -> np.ndarray:
        """The edges of a few stretches of time that stand for all."""
        edges = self.ladder.edges
        if not self.problem.steady and len(edges) < 4:
            edges = np.union1d(edges, np.linspace(0, edges[-1], 4))
        return np.append(edges[: -1 : len(edges) // 32 + 1], edges[-1])

    @property
    def middles(self) -> list[float]:
        return ((self._spans[1:] + self._spans[:-1]) / 2).tolist()

    @cached_property
    def moments(self) -> list[tuple[float, Rates]]:
        """How long each of those lasts, and the rates on the probe in its middle."""
        return list(
            zip(np.diff(self._spans).tolist(), map(self.probe.rates, self.middles), strict=True)
        )

    @cached_property
    def strain(self) -> float:
        """By how many powers of e the flow in the window can part or turn paths, in all."""
        mesh, total = self.probe.mesh, 0.0
        for length, rates in self.moments:
            rises = (
                mesh.crop((ahead(drift, 1, k) - drift) * mesh.linked[k])
                for drift, k in product(rates.plain[0], mesh.dims)
            )
            slopes = np.reshape([np.abs(each).max() for each in rises], (mesh.ndim, -1))
            total += length * np.sqrt(slopes * slopes.T).max()
        return total

    @property
    def needs_gradient(self) -> bool:
        probe = self.probe
        if not is_tensor(self.template):
            return False
        given = (
            probe.sampled(each, self.problem.time(0.0), probe.mesh.centres)
            for each in self.problem.coefficients
        )
        return any(needs_gradient(value) for values in given for value in values)

    @property
    def has_bounds(self) -> bool:
        """Whether no coefficient can hide anything from a mesh that is coarser than the grid."""
        parts = (part for each in self.problem.coefficients for part in each.parts)
        return not self.grid.solid and all(part.has_bounds or part.is_level for part in parts)

    def refuse_other_terms(self, *taken: str) -> None:
        """For the methods that carry values, with no other terms than those `taken`."""
        problem = self.problem
        found = {
            "density=": problem.conservative,
            "source=": problem.source,
            "decay=": problem.decay,
            "obstacles": self.grid.obstacles is not None,
            "a diffusivity that varies": problem.is_fickian,
            "a Point": problem.impulses,
            "a Flux or a side with parts": not all(s.is_plain for s in problem.sides.values()),
        }
        if names := [name for name, present in found.items() if present and name not in taken]:
            raise UnsuitedError(f"It does not take {' or '.join(names)}.")
