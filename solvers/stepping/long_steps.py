"""Steps that no stability limit shortens: values follow their paths, between steps of diffusion.

Each step reads the same backward as forward. Its error is then a series in the step's square,
which extrapolation can remove.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from ..arrays import Array, is_tensor, like, namespace, needs_gradient, to_numpy
from ..backends.base import Backend
from ..backends.feet import Flow
from ..backends.remap import GHOSTS, Padded
from ..equation.tables import Tables
from ..grid.interpolation import extended
from ..grid.mesh import Mesh
from ..memo import Memo
from .diffusion import SymmetricDiffusion

_BEND = 0.2  # of a path's velocity, within the longest steps


class LongStepper:
    def __init__(
        self, backend: Backend, tables: Tables, diffusivity: Callable[[float], Array],
        diffusion: SymmetricDiffusion, scales: np.ndarray, shared: Memo,
    ) -> None:  # fmt: skip
        self.backend, self.tables, self.diffusion, self.shared = backend, tables, diffusion, shared
        self.mesh, self.problem, self.diffusivity = tables.mesh, tables.problem, diffusivity
        self._padded: list[tuple[Array, Array]] = []  # the last step's drifts
        self._periodic = self.mesh.x.boundary == "periodic", self.mesh.y.boundary == "periodic"
        rounding = namespace(tables.template).finfo(tables.template.dtype).eps
        self._noise = like(1e3 * rounding * scales, tables.template)
        self._last: tuple[Array, bool] = (None, False)

    def steps(self, start: float, end: float, count: int, refinement: int) -> Iterator[float]:
        """Takes `count` equal steps. Yields the time after each."""
        times, dt = np.linspace(start, end, count + 1).tolist(), (end - start) / count
        self._diffuse(start, dt / 2)
        feet = None
        for before, after in pairwise(times):
            if before == start or self.problem.velocity.depends_on_time:
                feet = self._trace(before, after, _BEND / refinement)
            if feet is not None:
                u = self.backend.read()
                table = Padded(_with_images(u, self.mesh), self._periodic, self._noise)
                self.backend.write(self.backend.interpolate(table, feet).reshape(u.shape))
            self._diffuse(after, dt / 2 if after == end else dt)
            yield after

    def _trace(self, before: float, after: float, bend: float) -> Array:
        """None if nothing moves."""
        changing = self.problem.velocity.depends_on_time
        times = (after, (before + after) / 2, before) if changing else (0.0,)
        drifts = [self.tables.drift(s) for s in times]
        if not any(needs_gradient(drift) or drift.any() for drift in drifts):
            return None
        key = "feet", self.tables.key, times[0], f"{after - before:.12g}", bend
        return self.shared.get(key, lambda: self._feet(drifts, after - before, bend))

    def _feet(self, drifts: list[Array], dt: float, bend: float) -> Array:
        earlier = {id(drift): padded for drift, padded in self._padded}
        self._padded = [
            (d, earlier[id(d)] if id(d) in earlier else extended(d, self._periodic)) for d in drifts
        ]
        end, middle, start = [padded for _, padded in self._padded] * (3 // len(drifts))
        flow = Flow((end, middle, start), len(drifts) == 1, self._periodic, dt, bend)
        return _at_first_wall(self.backend.feet(flow), self.mesh)

    def _diffuse(self, s: float, dt: float) -> None:
        diffusivity = self.diffusivity(s)
        if self._last[0] is not diffusivity:
            self._last = diffusivity, needs_gradient(diffusivity) or bool(diffusivity.any())
        if self._last[1]:
            self.diffusion.step(diffusivity, dt)


def _at_first_wall(feet: Array, mesh: Mesh) -> Array:
    """Past a corner, a path takes the Dirichlet value of the wall that it met first."""
    if not all(axis.is_dirichlet for axis in mesh.axes) or mesh.x.boundary == mesh.y.boundary:
        return feet
    half, ends = np.array(mesh.shape)[:, None] / 2, to_numpy(feet)
    past = np.abs(ends + 0.5 - half) - half
    corner = np.flatnonzero((past > 0).all(axis=0))
    start, end = np.array(np.divmod(corner, mesh.y.size)), ends[:, corner]
    share = 1 - (past[:, corner] / np.abs(end - start)).max(axis=0)
    feet = feet + 0
    feet[:, corner] = like(start + share * (end - start), feet)
    return feet


def _with_images(u: Array, mesh: Mesh) -> Array:
    """`u` with its images beyond the edges. That in a Dirichlet edge meets the edge's value."""
    shape = len(u), mesh.x.size + 2 * GHOSTS, mesh.y.size + 2 * GHOSTS
    padded = u.new_zeros(shape) if is_tensor(u) else np.empty(shape)
    padded[:, GHOSTS:-GHOSTS, GHOSTS:-GHOSTS] = u
    for axis, lines in ((mesh.x, padded[..., GHOSTS:-GHOSTS]), (mesh.y, padded.swapaxes(1, 2))):
        # Slices, since an array of indices would be sent to a device at each step.
        sign, offset = axis.mirror
        first, last = lines[:, GHOSTS : 2 * GHOSTS], lines[:, -2 * GHOSTS : -GHOSTS]
        images = [namespace(u).flip(end, (1,)) for end in (first, last)] if sign else [last, first]
        lines[:, :GHOSTS], lines[:, -GHOSTS:] = (offset - i if sign < 0 else i for i in images)
    return padded
