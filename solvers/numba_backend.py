"""The NumPy back end: compiled kernels, with the rows of a large grid shared among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from . import kernels
from .mesh import Mesh
from .stencils import Scheme, Weights, implicit_bands, implicit_gains
from .stepping import Stage

# The least values that repay waking a thread.
_SHARE = {"weno5": 20_000, "central": 80_000, "upwind": 160_000}


class NumbaBackend:
    def __init__(
        self, start: np.ndarray, ranges: np.ndarray, mesh: Mesh, scheme: Scheme, threads: int
    ) -> None:
        self.mesh, self.scheme, self.ranges = mesh, scheme, ranges
        fields, nx, ny = start.shape
        ghosts = scheme.radius
        length = (ny + 2 * ghosts + 7) // 8 * 8
        length += 8 * (length % 64 == 0)  # rows a power of two apart fight over the same cache sets
        self.layout = (fields, nx, ny, ghosts, length)
        self.slots = [_aligned(fields * (nx + 2 * ghosts) * length, ghosts) for _ in range(4)]
        edges = [axis.ghosts(ghosts) for axis in mesh.axes]
        self.sources = np.array([edge[0] for edge in edges])
        self.rules = np.array([edge[1:] for edge in edges])
        self.stencil = (scheme.slope, scheme.damping, scheme.curvature)
        self.threads = max(1, min(threads, start.size // _SHARE[scheme.name], nx, ny))
        self.pool = ThreadPoolExecutor(self.threads - 1) if self.threads > 1 else None
        self._sweeps: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._cells()[...] = start
        self._fill(0)

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown()

    def read(self) -> np.ndarray:
        return self.mesh.crop(self._cells()).copy()

    def stage(self, stage: Stage, dt: float, drift: np.ndarray, spread: np.ndarray | None) -> None:
        slots = self.slots
        if stage.mix:
            # The sum goes to a buffer of its own where it can, or the loop is not vectorised.
            weights = (*stage.mix, 0.0, 0.0)[:4]
            inputs = tuple(slots[k if weights[k] else 0] for k in range(4))
            self._share(kernels.mix_slots, len(slots[0]), slots[stage.base], inputs, weights)
        self._stage(stage.out, stage.base, stage.source, stage.weight * dt, drift, spread)

    def horner(
        self, weights: Weights, steps: int, drift: np.ndarray, spread: np.ndarray | None
    ) -> bool:
        slots = self.slots
        if self.pool:
            for _ in range(steps):
                for k, weight in enumerate(weights):
                    self._stage(1 + k % 2, 0, k and 2 - k % 2, weight, drift, spread)
                slots[0], slots[2] = slots[2], slots[0]
            return True
        kernels.horner_steps(
            *slots[:3], np.array(weights), steps, _flat(drift), _flat(spread), self.layout,
            *self.stencil, self.sources, self.rules,
        )  # fmt: skip
        if steps % 2:
            slots[0], slots[2] = slots[2], slots[0]
        return True

    def diffuse(self, axis: int, spread: np.ndarray, dt: float) -> None:
        along = self.mesh.axes[axis]
        if axis not in self._sweeps:
            lines = min(kernels.LINES, self.mesh.shape[1 - axis])
            work = np.zeros((self.threads, 7, along.size + 2, lines))
            self._sweeps[axis] = implicit_bands(self.scheme, along.gaps), work
        bands, work = self._sweeps[axis]
        cells = self._cells().swapaxes(1, 2) if axis else self._cells()
        # A view that is contiguous in neither order, so that both axes share one compiled loop.
        spread = np.broadcast_to(spread.T if axis else spread, (2, *cells.shape[1:]))
        gains = np.array(implicit_gains(self.scheme))
        self._share(
            kernels.implicit_sweep, cells.shape[2], cells, spread, dt, bands, *along.mirror, gains,
            each=work,
        )  # fmt: skip
        self._fill(0)

    def _stage(self, out: int, base: int, source: int, weight: float, *rates: Any) -> None:
        weno = self.scheme.name == "weno5"
        self._share(
            kernels.weno_stage if weno else kernels.linear_stage, self.layout[1],
            self.slots[out], self.slots[base], self.slots[source], weight, *map(_flat, rates),
            self.layout, *((self.ranges, self.scheme.curvature) if weno else self.stencil),
        )  # fmt: skip
        self._fill(out)

    def _share(
        self, kernel: Callable[..., None], count: int, *arguments: Any, each: Any = None
    ) -> None:
        """Runs kernel(first, last, *arguments) over range(count), a part to each thread."""
        bounds = [count * k // self.threads for k in range(self.threads + 1)]
        own, *others = (
            (*part, *arguments, *(() if each is None else (each[k],)))
            for k, part in enumerate(pairwise(bounds))
        )
        running = [self.pool.submit(kernel, *part) for part in others] if self.pool else []
        kernel(*own)
        for future in running:
            future.result()

    def _fill(self, slot: int) -> None:
        kernels.fill_ghosts(self.slots[slot], self.layout, self.sources, self.rules)

    def _cells(self) -> np.ndarray:
        """A view of slot 0 without its ghosts."""
        fields, nx, ny, ghosts, length = self.layout
        padded = self.slots[0].reshape(fields, -1, length)
        return padded[:, ghosts : ghosts + nx, ghosts : ghosts + ny]


def _aligned(size: int, offset: int) -> np.ndarray:
    """Zeros whose item `offset` starts a cache line."""
    raw = np.zeros(size + 8)
    skip = -(raw.ctypes.data // 8 + offset) % 8
    return raw[skip : skip + size]


def _flat(array: np.ndarray | None) -> np.ndarray | None:
    return None if array is None else array.ravel()
