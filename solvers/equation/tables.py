"""The drift and the diffusivity on a mesh, for passes through time that each ask for them again."""

from collections.abc import Hashable

import numpy as np

from ..arrays import Array, like, namespace, to_numpy
from ..grid.mesh import Mesh
from ..grid.resampling import Resampling, lattice
from ..memo import Memo
from .coefficient import Coefficient
from .rates import Sampler
from .transport import Problem

_FEWEST_NODES = 24  # along each axis of the window
_TOLERANCE = 1e-4  # of a coefficient's largest value: a tenth of what time samples are held to


class Tables(Sampler):
    """Keeps what it evaluates. `shared` takes what does not depend on σ.

    Coefficients with time samples are costly, so they are also sampled only as finely in space
    as they need.
    """

    def __init__(self, problem: Problem, mesh: Mesh, template: Array, shared: Memo) -> None:
        super().__init__(problem, mesh, template)
        self._shared, self._own = shared, Memo()
        self.key: Hashable = tuple(axis.centres.tobytes() for axis in mesh.axes)
        self._lattices: dict[Coefficient, tuple[Array, Resampling | None]] = {}

    def drift(self, s: float) -> Array:
        s = s if self.problem.velocity.depends_on_time else 0.0
        return self._shared.get(("drift", self.key, _rounded(s)), lambda: Sampler.drift(self, s))

    def diffusivity(self, s: float) -> Array:
        s = s if self.problem.sigma.depends_on_time else 0.0
        return self._own.get(_rounded(s), lambda: Sampler.diffusivity(self, s))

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


def _thinned(along: np.ndarray, stride: int) -> np.ndarray:
    return along[
        np.linspace(0, len(along) - 1, -(-(len(along) - 1) // stride) + 1).round().astype(int)
    ]


def _rounded(s: float) -> float:
    """The same time, reached by two sums, may differ in its last digits."""
    return float(f"{s:.13g}")
