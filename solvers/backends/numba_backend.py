"""The NumPy back end: compiled kernels, with the rows of a large grid shared among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from ..arrays import Array
from ..grid.mesh import Mesh
from . import kernels, remap, tridiagonal
from .base import Backend, Implicit, Slots
from .feet import Flow, feet_pass
from .jit import compiled
from .kernels import Weights
from .stencil import Stencil, Terms


class NumbaBackend(Backend):
    def __init__(
        self, start: np.ndarray, scales: np.ndarray, mesh: Mesh, ghosts: int, threads: int
    ) -> None:
        self.mesh, self.scales = mesh, scales
        fields, nx, ny = start.shape
        length = (ny + 2 * ghosts + 7) // 8 * 8
        length += 8 * (length % 64 == 0)  # rows a power of two apart fight over the same cache sets
        self.layout = (fields, nx, ny, ghosts, length)
        self.slots = [_aligned(fields * (nx + 2 * ghosts) * length, ghosts) for _ in range(4)]
        edges = [axis.ghosts(ghosts) for axis in mesh.axes]
        self.sources = np.array([edge[0] for edge in edges])
        self.rules = np.array([edge[1:] for edge in edges])
        self.threads = max(1, min(threads, nx, ny))
        self.pool = ThreadPoolExecutor(self.threads - 1) if self.threads > 1 else None
        self.write(start)

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown()

    def read(self) -> np.ndarray:
        fields, nx, ny, ghosts, length = self.layout
        padded = self.slots[0].reshape(fields, -1, length)
        return padded[:, ghosts : ghosts + nx, ghosts : ghosts + ny]

    def write(self, values: np.ndarray) -> None:
        self.read()[...] = values
        self._fill(0)

    def stage(self, slots: Slots, weight: float, stencil: Stencil, terms: Terms) -> None:
        out, base, u = self.slots[slots.out], self.slots[slots.base], self.slots[slots.source]
        rest, flat = (out, base, u, weight, self.layout), _flat(terms)
        self._share(
            lambda first, last: stencil.apply_to_rows((first, last, *rest), flat, self.scales),
            self.layout[1],
        )
        self._fill(slots.out)

    def mix(self, weights: Weights) -> None:
        u, out, *others = self.slots
        self._share(compiled(kernels.mix_pass), len(u), out, u, *others, weights)

    def horner(self, weights: Weights, steps: int, stencil: Stencil, terms: Terms) -> None:
        if self.pool:
            super().horner(weights, steps, stencil, terms)
            return
        compiled(kernels.horner_steps)(
            *self.slots[:3], np.array(weights), steps, *_flat(terms), self.layout,
            stencil.slope, stencil.dissipation, stencil.curvature, self.sources, self.rules,
        )  # fmt: skip
        if steps % 2:
            self.slots[0], self.slots[2] = self.slots[2], self.slots[0]

    def diffuse(
        self, axis: int, diffusivity: np.ndarray, dt: float, bands: np.ndarray, rule: Implicit
    ) -> None:
        cells = self.read().swapaxes(1, 2) if axis else self.read()
        # A view that is contiguous in neither order, so that both axes share one compiled loop.
        diffusivity = np.broadcast_to(diffusivity.T if axis else diffusivity, (2, *cells.shape[1:]))
        system = (cells, diffusivity, dt, bands, *self.mesh.axes[axis].mirror, rule.theta)
        self._share(
            compiled(tridiagonal.implicit_pass), cells.shape[2], *system, np.array(rule.gains)
        )
        self._fill(0)

    def relax(
        self, slots: Slots, share: float, diffusivity: np.ndarray, dt: float, bands: list[Array]
    ) -> None:
        out, base, u = self.slots[slots.out], self.slots[slots.base], self.slots[slots.source]
        step = (out, base, u, share, diffusivity.ravel(), dt, self.layout, *bands)
        self._share(compiled(kernels.relax_pass), self.layout[1], *step)
        self._fill(slots.out)

    def interpolate(self, table: remap.Padded, places: np.ndarray) -> np.ndarray:
        out = np.empty((len(table.values), count := places.shape[1]))
        self._share(compiled(remap.remap_pass), count, out, *table, places)
        return out

    def feet(self, flow: Flow) -> np.ndarray:
        feet = np.empty((2, *self.mesh.shape))
        self._share(compiled(feet_pass), self.layout[1], feet, *flow.drifts, *flow[1:])
        return feet.reshape(2, -1)

    def _share(self, task: Callable[..., None], count: int, *rest: object) -> None:
        """Runs task(first, last, *rest) over range(count), a part on each thread."""
        if self.pool is None:
            task(0, count, *rest)
            return
        own, *others = pairwise(count * k // self.threads for k in range(self.threads + 1))
        running = [self.pool.submit(task, *part, *rest) for part in others]
        task(*own, *rest)
        for future in running:
            future.result()

    def _fill(self, slot: int) -> None:
        compiled(kernels.fill_ghosts)(self.slots[slot], self.layout, self.sources, self.rules)


def _flat(terms: Terms) -> Terms:
    drift, diffusivity = terms
    return Terms(drift.ravel(), None if diffusivity is None else diffusivity.ravel())


def _aligned(size: int, offset: int) -> np.ndarray:
    """Zeros whose item `offset` starts a cache line."""
    raw = np.zeros(size + 8)
    skip = -(raw.ctypes.data // 8 + offset) % 8
    return raw[skip : skip + size]
