"""The NumPy back end: compiled kernels, with the rows of a large grid shared among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from . import kernels, tridiagonal
from .mesh import Mesh
from .stencils import Scheme, Weights, implicit_bands, implicit_gains, relaxing_bands
from .stepping import Stage

# The fewest values that repay waking a thread.
_SHARE = {"weno5": 25_000, "central": 80_000, "upwind": 120_000}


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
        self.threads = max(1, min(threads, start.size // _SHARE[scheme.name], nx, ny))
        self.pool = ThreadPoolExecutor(self.threads - 1) if self.threads > 1 else None
        self.faces = np.zeros((self.threads, 3 * ny + 16))
        self._lines: dict[int, tuple[np.ndarray, list[np.ndarray]]] = {}
        self._cells()[...] = start
        self._fill(0)

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown()

    def read(self) -> np.ndarray:
        return self.mesh.crop(self._cells()).copy()

    def stage(self, stage: Stage, dt: float, drift: np.ndarray, spread: np.ndarray | None) -> None:
        scheme, layout, weight = self.scheme, self.layout, stage.weight * dt
        out, base, u = (self.slots[k] for k in stage[:3])
        drift, spread = drift.ravel(), None if spread is None else spread.ravel()

        def rows(thread: int, first: int, last: int) -> None:
            head = (first, last, out, base, u, weight, drift, layout)
            if scheme.name == "weno5":
                kernels.weno_pass(*head, self.ranges, self.faces[thread])
                if spread is not None:
                    kernels.even_pass(first, last, out, u, weight, spread, layout, scheme.curvature)
            else:
                kernels.slope_pass(*head, scheme.slope, spread, scheme.curvature)
                if scheme.damping:
                    kernels.even_pass(first, last, out, u, weight, drift, layout, scheme.damping)

        self._share(rows, layout[1])
        self._fill(stage.out)

    def mix(self, weights: Weights) -> None:
        u, out, *others = self.slots
        self._share(lambda _, *part: kernels.mix_pass(*part, out, u, *others, weights), len(u))

    def horner(
        self, weights: Weights, steps: int, drift: np.ndarray, spread: np.ndarray | None
    ) -> bool:
        slots, scheme = self.slots, self.scheme
        if self.pool:
            for _ in range(steps):
                for k, weight in enumerate(weights):
                    self.stage(Stage(1 + k % 2, 0, k and 2 - k % 2, weight, 0), 1.0, drift, spread)
                slots[0], slots[2] = slots[2], slots[0]
            return True
        kernels.horner_steps(
            *slots[:3], np.array(weights), steps, drift.ravel(),
            None if spread is None else spread.ravel(), self.layout, scheme.slope, scheme.damping,
            scheme.curvature, self.sources, self.rules,
        )  # fmt: skip
        if steps % 2:
            slots[0], slots[2] = slots[2], slots[0]
        return True

    def diffuse(self, axis: int, spread: np.ndarray, dt: float) -> None:
        along = self.mesh.axes[axis]
        if axis not in self._lines:
            work = [tridiagonal.work_array(along.size) for _ in range(self.threads)]
            self._lines[axis] = implicit_bands(self.scheme, along), work
        bands, work = self._lines[axis]
        cells = self._cells().swapaxes(1, 2) if axis else self._cells()
        # A view that is contiguous in neither order, so that both axes share one compiled loop.
        spread = np.broadcast_to(spread.T if axis else spread, (2, *cells.shape[1:]))
        system = (cells, spread, dt, bands, *along.mirror, np.array(implicit_gains(self.scheme)))
        self._share(
            lambda thread, *part: tridiagonal.implicit_pass(*part, *system, work[thread]),
            cells.shape[2],
        )
        self._fill(0)

    def relax(
        self, out: int, base: int, source: int, share: float, spread: np.ndarray, dt: float
    ) -> None:
        slots = [self.slots[k] for k in (out, base, source)]
        step = (*slots, share, spread.ravel(), dt, self.layout, *self._relaxing_bands)
        self._share(lambda _, *part: kernels.relax_pass(*part, *step), self.layout[1])
        self._fill(out)

    @cached_property
    def _relaxing_bands(self) -> list[np.ndarray]:
        return [relaxing_bands(axis) for axis in self.mesh.axes]

    def _share(self, task: Callable[[int, int, int], None], count: int) -> None:
        """Runs task(thread, first, last) over range(count), a part on each thread."""
        if self.pool is None:
            task(0, 0, count)
            return
        n = self.threads
        parts = [(k, count * k // n, count * (k + 1) // n) for k in range(n)]
        running = [self.pool.submit(task, *part) for part in parts[1:]]
        task(*parts[0])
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
