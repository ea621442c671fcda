"""The drift and the diffusivity on a mesh, for passes through time that each ask for them again."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, to_numpy
from ..grid.mesh import Mesh
from ..grid.resampling import Resampling, lattice
from ..memo import Memo
from .coefficient import Coefficient
from .detail import Detail
from .rates import Sampler
from .transport import Problem

_FEWEST_NODES = 24  # along each axis of the window
_TOLERANCE = 1e-4  # of a coefficient's largest value: a tenth of what time samples are held to


class Coefficients(NamedTuple):
    """∂u/∂s = drift·∇u + Σᵢ diffusivityᵢ ∂ᵢ²u + 2 cross ∂x∂y u − decay u, with lengths in cells."""

    drift: Array
    diffusivity: Array
    cross: Array = None
    decay: Array = None


class Tables(Sampler):
    """Keeps what it evaluates. `shared` takes what does not depend on σ.

    Coefficients with time samples are costly, so they are also sampled only as finely in space
    as they need.
    """

    def __init__(self, problem: Problem, mesh: Mesh, template: Array, shared: Memo) -> None:
        super().__init__(problem, mesh, template)
        self._shared, self._own = shared, Memo()
        self.key: Hashable = tuple(axis.centres.tobytes() for axis in mesh.axes)
        self.has_detail = False  # whether a source or decay was seen to jump
        self._lattices: dict[Coefficient, tuple[Array, Resampling | None]] = {}

    def drift(self, s: float) -> Array:
        s = s if self.problem.velocity.depends_on_time else 0.0
        return self._shared.get(("drift", self.key, _rounded(s)), lambda: Sampler.drift(self, s))

    def diffusivity(self, s: float) -> Array:
        s = s if self.problem.sigma.depends_on_time else 0.0
        return self._own.get(_rounded(s), lambda: Sampler.diffusivity(self, s))

    def coefficients(self, s: float) -> Coefficients:
        problem, cross, decay = self.problem, None, None
        if problem.sigma.is_matrix:
            scale = 0.5 / (self.mesh.x.spacing * self.mesh.y.spacing)
            cross = self._kept(
                problem.covariance,
                s,
                lambda t: scale * self._evaluate(problem.covariance, t, *self._points),
            )
        if (given := problem.decay) is not None:
            decay = self._kept(given, s, lambda t: self._means(given, t))
        return Coefficients(self.drift(s), self.diffusivity(s), cross, decay)

    def source(self, s: float, fields: int) -> Array:
        if (given := self.problem.source) is None:
            return None
        return _for_fields(given, self._kept(given, s, lambda t: self._means(given, t)), fields)

    def held(self, s: float, fields: int) -> dict[tuple[int, int], Array]:
        """The values along each held side, (1 or fields, cells), by (axis, side)."""
        found = {}
        for (axis, side), given in self.problem.held.items():
            x, y = (each.take([-side], axis) for each in self._points)
            values = self._kept(
                given, s, partial(self._on_side, given, x, y, self.blocked.take([-side], axis))
            )
            found[axis, side] = _for_fields(given, values.reshape(len(values), -1), fields)
        return found

    def _on_side(
        self, given: Coefficient, x: np.ndarray, y: np.ndarray, blocked: np.ndarray, t: float
    ) -> Array:
        xp, parts = namespace(self.template), given.components(x, y, t)
        values = xp.stack([xp.broadcast_to(like(each, self.template), x.shape) for each in parts])
        given.refuse(to_numpy(values), ~np.isfinite(to_numpy(values)) & ~blocked, x, y, t)
        return xp.nan_to_num(values)

    def _kept(self, coefficient: Coefficient, s: float, at: Callable[[float], Array]) -> Array:
        s = s if coefficient.depends_on_time else 0.0
        return self._own.get((coefficient, _rounded(s)), lambda: at(self.problem.time(s)))

    def _means(self, coefficient: Coefficient, t: float) -> Array:
        """Over each cell where it jumps or is narrow, so that a small source keeps its strength."""
        where = self.start_coordinates
        samples = self._evaluate(coefficient, t, *lattice(where))
        detail = Detail(coefficient, t, where, samples, self.grid)
        self.has_detail |= detail.found
        return self.on_cells(detail.means())

    def _at(self, coefficient: Coefficient, s: float) -> Array:
        if not (coefficient.depends_on_time and self.problem.time_samples):
            return super()._at(coefficient, s)
        if coefficient not in self._lattices:
            self._lattices[coefficient] = self._sampled(coefficient)
        samples, resampling = self._lattices[coefficient]
        if samples is None:
            return super()._at(coefficient, s)
        first, weights = self.problem.between_samples(s)
        values = sum(weight * samples[first + k] for k, weight in enumerate(weights))
        return resampling(values) if resampling else values

    def _sampled(self, coefficient: Coefficient) -> tuple[Array, Resampling | None]:
        """All its time samples on the coarsest lattice that serves, if they fit in memory."""
        times = self.problem.time(
            np.linspace(0, self.problem.duration, self.problem.time_samples or 2)
        )
        centres = [axis.centres for axis in self.mesh.axes]
        stride = min(len(axis.window_centres) for axis in self.mesh.axes) // _FEWEST_NODES
        while True:
            nodes = [_thinned(along, max(stride, 1)) for along in centres]
            if len(times) * len(nodes[0]) * len(nodes[1]) > 2**24:
                return None, None
            probes = [(along[:-1:2] + along[1::2]) / 2 for along in nodes]
            to_probes, samples = Resampling.between(nodes, probes, 8), []
            for t in times.tolist():
                samples.append(self._evaluate(coefficient, t, *lattice(nodes)))
                if stride > 1:
                    plain, seen = to_numpy(samples[-1]), coefficient.sample(*lattice(probes), t)
                    if (
                        not np.abs(to_probes(plain) - seen).max()
                        <= _TOLERANCE * np.abs(plain).max()
                    ):
                        break
            else:
                stack = namespace(self.template).stack(samples)
                return like(stack, self.template), Resampling.between(
                    nodes, centres, 8
                ) if stride > 1 else None
            stride = 2 * stride // 3


def _for_fields(coefficient: Coefficient, values: Array, fields: int) -> Array:
    if len(values) not in (1, fields):
        raise ValueError(
            f"{coefficient.name} has {len(values)} components, but there are {fields} field(s). "
            "Give one for all, or one for each."
        )
    return values


def _thinned(along: np.ndarray, stride: int) -> np.ndarray:
    return along[
        np.linspace(0, len(along) - 1, -(-(len(along) - 1) // stride) + 1).round().astype(int)
    ]


def _rounded(s: float) -> float:
    """The same time, reached by two sums, may differ in its last digits."""
    return float(f"{s:.13g}")
