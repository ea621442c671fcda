"""The steady state of a problem on one mesh."""

import numpy as np

from ..arrays import Array, is_tensor, like, no_gradients, to_numpy
from ..equation.detail import Detail
from ..equation.reach import support
from ..equation.tables import Tables
from ..equation.transport import Problem
from ..grid.cells import sides
from ..grid.mesh import Mesh
from ..memo import Memo
from ..solution.bounds import Bounds
from ..stepping.differences import Differences
from ..stepping.stationary import Stationary
from .allowed import Allowed

_SMEARED = 0.03  # of the answer's range
_FEEDS = (
    "There is no steady state: the source adds more than ever leaves. Add decay=, or a held or "
    "outflow side that the flow can reach. Paths that leave too rarely for floating point, as over "
    "a high barrier, count as never leaving: raise sigma."
)
_SEVERAL = (
    "There is more than one steady state: some parts of the grid never, or almost never, exchange "
    "paths, so where it ends depends on where it starts. Raise sigma, add decay=, open a way "
    "between the parts, or use solve with a long end_time."
)
_LEVEL = (
    "There is more than one steady state: any constant can be added to it. Hold a side at a "
    "value, or add decay=. For where the paths settle, give density=."
)
_DRAINS = (
    "There is no steady state but zero: all the mass leaves or decays. Add a source= or a held "
    "side, or close the grid with reflecting walls."
)
_UNSTABLE = (
    "There is no steady state that solutions reach: the negative decay makes them grow without "
    "end. Make decay less negative."
)


class Settled:
    """`u` is (fields, nx, ny) on the mesh. A margin's far edge must already be `closed`."""

    def __init__(self, problem: Problem, mesh: Mesh, template: Array) -> None:
        self.problem, self.mesh, self.template = problem, mesh, template
        self.tables = tables = Tables(problem, mesh, template, Memo())
        where = tables.start_coordinates
        detail = Detail(problem.start, 0.0, where, tables.start_samples(), mesh.grid)
        self.start = tables.on_cells(detail.means())
        self._given, fields = tables.coefficients(0.0), len(self.start)
        problem.check_fields(fields, 0, mesh.grid)
        differences = Differences(
            mesh, tables.blocked, problem.conservative, problem.ndim or 2, compact=True
        )
        given, self._escape = self._given, self._escape_rates()
        if self._escape.any():
            given = given._replace(decay=self._escape + (0 if given.decay is None else given.decay))
        self._with_escape = given
        self._generator = generator = differences(given)
        self._operator = operator = generator.banded
        self._source, self._held = tables.source(0.0, fields), tables.held(0.0, fields)
        forcing = generator.forcing(self._source, self._held) + self._escape * self.start
        self._forcing = self._columns(forcing)
        self._system = Stationary(
            operator.matrix(), operator.packed(1 * ~tables.blocked).ravel() > 0
        )
        u = self._from_columns(self._solved(self._forcing))
        if is_tensor(u):
            packed = operator.packed(u)
            residual = operator.tensor_rate(packed) + operator.packed(forcing)
            u = operator.unpacked(self._system.attached(packed, residual))
        self.u = self._with_mass(u) if self._system.lasting else u

    def _escape_rates(self) -> Array:
        """Paths that drift over a margin's rim are gone for good, with the known value there."""
        rates = like(np.zeros((1, *self.mesh.shape)), self.start)
        for axis, pair in enumerate(() if self.problem.conservative else sides(self.mesh.grid)):
            lines, drift = (a.T if axis else a for a in (rates[0], self._given.drift[axis]))
            for kind, line, outward in zip(pair, (0, -1), (-1, 1), strict=True):
                if kind == "open":
                    lines[line] += (outward * drift[line]).clip(0, None)
        return rates * like(~self.tables.blocked, rates)

    def smearing_notes(self) -> list[str]:
        """A warning if the answer would change much under differences of fifth order."""
        given, problem = self._with_escape, self.problem
        if problem.ndim == 1 or not (abs(given.drift) > 2 * given.diffusivity).any():
            return []  # only a fast flow across the axes is smeared
        with no_gradients():
            wide = Differences(self.mesh, self.tables.blocked, problem.conservative, 2)(given)
        change = self._system.solve(wide.banded.matrix() @ self._columns(self.u) + self._forcing)
        if self._system.lasting:
            kept = self._system.kept[:, None]
            change -= kept * change.sum(0) / kept.sum()
        change, u = (self.mesh.crop(to_numpy(a)) for a in (self._from_columns(change), self.u))
        size = np.ptp(u, axis=(1, 2)) + 1e-6 * np.abs(u).max() + 1e-300
        if (share := np.quantile(np.abs(change) / size[:, None, None], 0.99)) < _SMEARED:
            return []
        return [
            f"The cells smear this steady state: it may be off by {share:.0%} of its range. Use a "
            "finer grid, or solve with a long end_time, which is of higher order."
        ]

    def window(self) -> Array:
        """The answer in the window, kept to the signs and the range that the equation allows."""
        u = self.mesh.crop(self.u)
        level = next(iter(self._held.values()), 0 * u[:, 0])[:, :1, None] + 0 * self.start
        allowed = Allowed(self.problem, self.mesh, Bounds(level, self.mesh, between_cells=False))
        if self._source is not None:
            allowed.meet_source(self._source)
        if self._given.decay is not None:
            allowed.meet_decay(self._given.decay)
        for values in self._held.values():
            allowed.meet_held(values)
        if self._escape.any():
            allowed.meet_held(self.start[:, self._escape[0] > 0])
        if self._system.lasting:
            allowed.meet_source(self.start)
        return allowed.limit(u, self.mesh.crop(self.tables.blocked))

    def _solved(self, forcing: np.ndarray) -> np.ndarray:
        system, fed = self._system, forcing.any(axis=0)
        if system.lasting > 1:
            raise ValueError(_SEVERAL)
        if system.lasting and not system.balanced(forcing).all():
            raise ValueError(_FEEDS)
        if system.lasting and not self.problem.conservative:
            raise ValueError(_LEVEL)
        if not system.lasting and self.problem.conservative and not fed.all():
            raise ValueError(_DRAINS)
        self._check_physical()
        if not system.lasting:
            return system.solve(forcing)
        kept = system.kept[:, None]
        if not fed.any():
            return kept + 0 * forcing
        volumes = self._columns(self._volumes()[None])
        return system.solve(forcing - kept * (volumes * forcing).sum(0) / (volumes * kept).sum())

    def _check_physical(self) -> None:
        """Refuses a state that only the differences have, or that nothing would settle to."""
        system, given = self._system, self._given
        if given.decay is not None and to_numpy(given.decay).min() < 0:
            lifetime = system.solve(1.0 * system.free[:, None])
            if lifetime.min() < -1e-3 * np.abs(lifetime).max():
                raise ValueError(_UNSTABLE)
        if not to_numpy(given.diffusivity).any() and given.decay is None:
            # Only the scheme's own smearing takes anything off a closed streamline.
            cells = sum(self.mesh.shape)
            speed = self._columns(abs(given.drift).sum(0)[None] * self._generator.free)
            if system.lasting or np.abs(system.solve(speed)).max() > 30 * cells:
                raise ValueError(_SEVERAL)

    def _with_mass(self, u: Array) -> Array:
        """With as much of the kept state as gives the starting mass."""
        volumes = like(self._volumes(), u)
        kept = self._from_columns(self._system.kept[:, None])
        if is_tensor(u):
            packed = self._operator.packed(kept)
            kept = self._operator.unpacked(
                self._system.attached(packed, self._operator.tensor_rate(packed))
            )
        start = self.start * (1 if self._has_finite_mass else like(self._inside(), u))
        missing = ((start - u) * volumes).sum((1, 2))[:, None, None]
        return u + missing * kept / (kept * volumes).sum()

    @property
    def _has_finite_mass(self) -> bool:
        """Whether the starting density has a finite mass. If not, that in the window counts."""
        return not self.mesh.stretched or support(self.problem, self.mesh.grid) is not None

    def _inside(self) -> np.ndarray:
        inside = np.zeros(self.mesh.shape)
        self.mesh.crop(inside)[...] = 1
        return inside

    def _volumes(self) -> np.ndarray:
        return np.outer(self.mesh.x.widths, self.mesh.y.widths) * ~self.tables.blocked

    def _columns(self, values: Array) -> np.ndarray:
        return self._operator.packed(to_numpy(values)).reshape(len(values), -1).T

    def _from_columns(self, columns: np.ndarray) -> Array:
        nx, _, ny = self._operator.weights.shape
        return self._operator.unpacked(like(columns.T.reshape(-1, nx, ny), self.template))
