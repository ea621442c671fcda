"""A problem's coefficients on one mesh: checked, and integrated over each cell that needs it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from ..arrays import Array, Coordinates, like, namespace, slimmed, stacked, to_numpy
from ..equation.coefficient import Coefficient
from ..equation.point import Impulse
from ..equation.problem import Problem
from ..equation.terms import Known
from ..grid.boundary import OBSTACLES, side_place
from ..grid.cells import blocked_at, filled
from ..grid.mesh import Mesh
from ..grid.resampling import remapped
from ..grid.sides import Slot
from ..work import Work
from .cubature import Cubature
from .impulses import laid
from .rates import Rates
from .resistance import Resistivity
from .roughness import Survey
from .surface import behind_patches, cells_behind
from .terms import as_rates, averaged, in_cells
from .thinned import Cone, Thinned

_SAMPLING, _BOUNDING, _OVERHEAD = 10, 40, 4000  # work for each cell, and cells for each call
_COSTLY = 200  # the work of a point, for a coefficient with time samples


class Projection(NamedTuple):
    """(fields, ...) values for the mesh's cells, and the extremes of what they stand for."""

    values: Array
    low: np.ndarray
    high: np.ndarray


def _of_samples(samples: list[Array], template: Array, shape: tuple[int, ...] = ()) -> Projection:
    values = stacked(samples, template, shape)
    rows = to_numpy(values).reshape(len(samples), math.prod(values.shape[1:]))
    return Projection(values, rows.min(1, initial=np.inf), rows.max(1, initial=-np.inf))


class Discretised:
    """Arrays are like `template`. The cubature errs by a small part of `tolerance`."""

    def __init__(
        self, problem: Problem, mesh: Mesh, template: Array, tolerance: float, work: Work,
        cone: Cone | None = None,
    ) -> None:  # fmt: skip
        self.problem, self.mesh, self.template, self.tolerance = problem, mesh, template, tolerance
        self.work, self._last = work, cast(Rates | None, None)
        self.thinned = Thinned(problem, mesh, self._costly, cone) if problem.time_samples else None
        self._samples: dict[Coefficient, list[Array]] = {}
        self._cubatures: dict[Coefficient, Cubature] = {}

    @cached_property
    def start(self) -> Projection:
        return self.projected(self.problem.start, [0.0])[0]

    @property
    def is_steady(self) -> bool:
        """Whether the rates are. The forcing may still change."""
        problem = self.problem
        terms = problem.velocity, problem.sigma, problem.decay, *problem.side_rates.values()
        return not any(each and each.depends_on_time for each in terms)

    def rates(self, s: float) -> Rates:
        """The very same object, for as long as they stay the same."""
        if self._last is None or not self.is_steady:
            found = self._rates(s)
            self._last = self._last if self._last and found.equals(self._last) else found
        return self._last

    def flow(self, s: float) -> Array:
        """(axis, ...) the drift that comes from F, in cells; or in nodes, if those are thinned."""
        if not (nodes := self.thinned):
            return stacked(self.rates(s).flow, self.template, self.mesh.shape)
        lengths = [
            self.mesh.row(axis.coordinate(at + 0.01) - axis.coordinate(at - 0.01), k) * 50 * stride
            for k, axis, at, stride in zip(
                self.mesh.dims, self.mesh.axes, nodes.places, nodes.strides, strict=True
            )
        ]
        drift = self.problem.sign * nodes.at(self.problem.velocity, s)
        return drift / stacked(lengths, self.template, tuple(nodes.shape))

    def projected(
        self,
        given: Coefficient,
        times: Sequence[float],
        mesh: Mesh | None = None,
        means: bool = False,
    ) -> list[Projection]:
        """At the `times` s of one step. A rough cell keeps its moments, or else has its mean."""
        mesh, ts = mesh or self.mesh, [self.problem.time(s) for s in times]
        found = self._projected(given, ts, mesh, means)
        for row, impulse in given.impulses.items() if isinstance(given, Known) else ():
            found = [
                self._with_impulse(*pair, row, impulse, means)
                for pair in zip(found, ts, strict=True)
            ]
        return found

    def on_side(self, slot: Slot, times: Sequence[float], means: bool = False) -> list[Projection]:
        """For the cells along a side of the grid, or for the patches of the obstacles."""
        given, mesh = self.problem.on_sides[slot], self.mesh
        if slot.side != OBSTACLES:
            return self.projected(given, times, mesh.layer(*side_place(slot.side)), means)
        # To search the surface again in each step would cost several times the solve.
        is_searched = not (given.is_level or given.depends_on_time)
        is_searched = is_searched and all(part.has_bounds for part in given.parts)
        return [self._on_patches(given, self.problem.time(s), is_searched) for s in times]

    def _on_patches(self, given: Coefficient, t: float, is_searched: bool) -> Projection:
        assert self.mesh.coast
        patches = self.mesh.coast.patches
        point = [self.mesh.row(each, -1) for each in patches.points]
        values = stacked(self.sampled(given, t, point), self.template, point[0].shape)
        if is_searched:
            values = behind_patches(self._behind_coast(given, t), patches, values)
        return _of_samples(list(values), self.template, point[0].shape)

    def _behind_coast(self, given: Coefficient, t: float) -> Cubature:
        assert self.mesh.coast
        whole, behind = replace(self.mesh, coast=None), np.zeros(self.mesh.shape, bool)
        behind[cells_behind(whole, self.mesh.coast.patches)] = True
        xp, samples = namespace(self.template), given.components(whole.centres, t)
        samples = [slimmed(xp.nan_to_num(like(each, self.template), 0, 0, 0)) for each in samples]
        return self._cubature([given], t, whole, samples, behind)

    def _with_impulse(
        self, found: Projection, t: float, row: int, impulse: Impulse, sharp: bool
    ) -> Projection:
        masses = self.sampled(impulse.mass, t, np.mean(self.mesh.grid.ranges, 1)[:, None])
        rows = list(found.values)
        rows[row] = laid(
            self.mesh, impulse.places, stacked(masses, self.template).reshape(-1), sharp
        )
        peak, (low, high) = np.abs(to_numpy(rows[row])).max(), map(np.copy, found[1:])
        signs = np.array([to_numpy(each).item() for each in masses])
        low[row], high[row] = -peak * (signs < 0).any(), peak * (signs > 0).any()
        return Projection(stacked(rows, self.template), low, high)

    def _projected(
        self, given: Coefficient, ts: Sequence[float], mesh: Mesh, means: bool
    ) -> list[Projection]:
        if (first := given.on_cells(ts[0])) is None:
            found = [self._integrated(given, ts[0], mesh, means)]
            smooth = given.is_level or not len(self._cubatures[given].cells)
            return found + [self._integrated(given, t, mesh, means, smooth) for t in ts[1:]]
        tables = stacked([first, *map(given.on_cells, ts[1:])], self.template)
        plain = to_numpy(tables).reshape(*tables.shape[:2], -1)
        values = self._remapped(filled(tables, mesh.grid), is_mass=not given.carried)
        return list(map(Projection, values, plain.min(2), plain.max(2)))

    def hides(self, given: Coefficient, s: float) -> bool:
        """Whether some cell holds a spike that no centre shows."""
        t = self.problem.time(s)
        return self._cubature(
            [given], t, self.mesh, self.sampled(given, t, self.mesh.centres)
        ).hides

    def sampled(self, given: Coefficient, t: float, point: Coordinates) -> list[Array]:
        """Refuses a bad value in the window. Beyond it, that at the nearest edge replaces one."""
        values = [like(each, self.template) for each in given.components(point, t)]
        self.work.spend(_SAMPLING * (_OVERHEAD + max(math.prod(each.shape) for each in values)))
        values = [slimmed(each.reshape(*each.shape or (1,) * len(point))) for each in values]
        for k, plain in enumerate(map(to_numpy, values)):
            if not (wrong := given.faults(plain)).any():
                continue
            grid, xp = self.mesh.grid, namespace(self.template)
            inside = math.prod(
                (low < x) & (x < high) for x, (low, high) in zip(point, grid.ranges, strict=True)
            )
            free = ~blocked_at(grid, point)
            given.refuse(plain, wrong & free & (inside > 0), point, t)
            if (missing := ~np.isfinite(plain) & free).any():
                self.problem.meet_undefined(
                    given, np.array(np.broadcast_arrays(*point))[:, missing]
                )
            for limits in np.array([grid.ranges, [w.centres[[0, -1]] for w in grid.windows]]):
                nearest = [x.clip(*ends) for x, ends in zip(point, limits, strict=True)]
                edge = like(given.components(nearest, t)[k], self.template) * like(free, values[k])
                values[k] = xp.where(xp.isfinite(values[k]), values[k], edge)
            values[k] = xp.nan_to_num(values[k], 0, 0, 0)
        given.check(values)
        return values

    def _cubature(
        self,
        given: Sequence[Coefficient],
        t: float,
        mesh: Mesh,
        samples: list[Array],
        within: Any = True,
    ) -> Cubature:
        """The very same object, for as long as the coefficients stay the same."""
        self.work.spend(_BOUNDING * (_OVERHEAD + max(math.prod(each.shape) for each in samples)))
        survey, earlier = Survey(given, t, mesh, samples), self._cubatures.get(given[0])
        if earlier is None or not survey.repeats(earlier.survey):
            self._cubatures[given[0]] = Cubature(survey, self.tolerance, earlier, within)
            self.work.spend(self._cubatures[given[0]].work)
        return self._cubatures[given[0]]

    def _rates(self, s: float) -> Rates:
        problem, mesh, t = self.problem, self.mesh, self.problem.time(s)
        given: list[Any] = [problem.velocity, problem.sigma]
        samples, cubature = [value for each in given for value in self._at(each, s)], None
        with np.errstate(over="ignore", invalid="ignore"):  # an endless rate is refused as work
            if not self.thinned and not all(self._is_resolved(each, t) for each in given):
                if problem.is_fickian:
                    given.append(Resistivity(problem.sigma, samples[mesh.ndim :]))
                    samples += given[-1].of(samples[mesh.ndim :])
                cubature = self._cubature(given, t, mesh, samples)
            terms = in_cells(problem, mesh, samples)
            if cubature is not None and len(cubature.cells):
                terms = cubature.derived("rates", lambda: averaged(problem, mesh, terms, cubature))
            decay = like(np.zeros((1,) * mesh.ndim), self.template)
            if problem.decay:
                decay = self._integrated(problem.decay, t, mesh, means=True).values[0]
            rates = as_rates(mesh, terms, decay)
        sides = {k: self.on_side(k, [s], means=True)[0].values[0] for k in problem.side_rates}
        is_rough = cubature is not None and len(cubature.cells) > 0
        return replace(
            rates, sides=sides, averaged=is_rough, hides=bool(cubature and cubature.hides)
        )

    def _is_resolved(self, given: Coefficient, t: float) -> bool:
        """Whether samples tell all: an array holds nothing that is finer than its own cells."""
        spacings = np.divide([axis.spacing for axis in self.mesh.axes], self.mesh.grid.spacing)
        return given.is_level or (spacings.max() < 1.001 and given.on_cells(t) is not None)

    def _at(self, given: Coefficient, s: float) -> list[Array]:
        if given.depends_on_time and self.thinned:
            return list(self.thinned.on_mesh(self.thinned.at(given, s)))
        if given.depends_on_time or given not in self._samples:
            self._samples[given] = self.sampled(given, self.problem.time(s), self.mesh.centres)
        return self._samples[given]

    def _costly(self, given: Coefficient, t: float, point: Coordinates) -> Array:
        self.work.spend(_COSTLY * np.broadcast(*point).size)
        return stacked(self.sampled(given, t, point), self.template)

    def _integrated(
        self, given: Coefficient, t: float, mesh: Mesh, means: bool, smooth: bool = False
    ) -> Projection:
        samples = self.sampled(given, t, mesh.centres)
        _, low, high = plain = _of_samples(samples, self.template)
        cubature = None if given.is_level or smooth else self._cubature([given], t, mesh, samples)
        if cubature is None or not len(cubature.cells):
            return plain
        if means:
            rows = map(cubature.replaced, samples, cubature.means(cubature.values))
            values = stacked(list(rows), self.template)
        else:
            whole = stacked(samples, self.template, cubature.mesh.shape)
            values = cubature.derived("moments", lambda: cubature.with_moments(whole))
        found = to_numpy(cubature.values)
        return Projection(values, np.minimum(low, found.min(1)), np.maximum(high, found.max(1)))

    def _remapped(self, values: Array, is_mass: bool) -> Array:
        """From the grid's cells to the mesh's."""
        for axis in self.mesh.dims:
            own, window = self.mesh.axes[axis], self.mesh.grid.windows[axis]
            if not (own.size == own.cells == window.cells):
                faces = (own.faces - window.edges[0]) / window.spacing
                values = remapped(values, axis, faces, own.wraps, is_mass)
        return values
