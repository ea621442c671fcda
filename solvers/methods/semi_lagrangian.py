"""A fast path for flows with little noise: long steps along paths, with diffusion between them.

A pass reads the same backward as forward, so its error is a series in the step's square. Two passes
remove the first term.
"""

import math
from itertools import pairwise, product

import numpy as np

from ..arrays import Array, is_tensor, like, namespace, part
from ..control.answer import Answer
from ..grid.boundary import side_place
from ..grid.interpolation import lagrange_weights
from ..grid.sides import Held
from ..operator.exponential import Exponential, terms_needed
from ..operator.generator import Generators, spectrum_of
from ..operator.kernels import interpolate, run_in_threads
from ..operator.rates import Spectrum
from ..operator.separable import FLOPS
from ..operator.thinned import stride_for
from .state import State
from .task import Span, Task, UnsuitedError

_GHOSTS = 3
_BEND = 0.3  # radians that a path turns through in a step of RK4, on the first rung
_INTERPOLATION = 2  # the work of one value at one place, for each row of cells that it reads
_MATRICES = 1.5e7  # about the work of making those of separable axes, for each step
_POINTS_A_THREAD = 10_000


class SemiLagrangian:
    name, order = "semi-lagrangian", 4

    def __init__(self, task: Task) -> None:
        task.refuse_other_terms()
        if not all(each.is_constant for each in task.problem.on_sides.values()):
            raise UnsuitedError("It needs held sides to be numbers.")
        self.task = task

    def __call__(self, rung: int) -> Answer:
        task, state = self.task, State(self.task.on_rung(rung))
        stepper, frames, steps = _Stepper(task, state, rung), [], 0
        coarse = fine = state.start
        for stretches in task.stretches():
            for span in stretches:
                steps += 2 * (count := self._steps(span, rung))
                task.work.expect(count * _INTERPOLATION * 6**task.grid.ndim * coarse.shape[1] / 2)
                fine, coarse = stepper(fine, span, 2 * count), stepper(coarse, span, count)
            frames.append(state.frame(fine + (fine - coarse) / 3))
        return state.answer(frames, task, rung, steps)

    def work_a_cell(self) -> float:
        """About what it would take on the grid's own cells."""
        task, ndim, total = self.task, self.task.grid.ndim, 0.0
        finer, reading = 1 / task.ladder.fineness(task.probe_rung), _INTERPOLATION * 6 ** (ndim - 1)
        for length, rates in task.moments:
            steps = 3 * self._steps((0, length), task.ladder.grid_rung)
            damping = finer**2 * spectrum_of(rates.without_drift()).damping
            traced = max(task.strain / _BEND * length / task.problem.duration * 3 / steps, 1) * (
                2 if task.probe.is_steady else steps
            )
            terms = terms_needed(Spectrum(0, damping), 2 * length / steps)
            if task.problem.sigma.is_level:  # the axes are then separable
                shape = finer * np.array(task.probe.mesh.shape)
                terms = min(terms, shape.sum() / FLOPS + _MATRICES / shape.prod())
            total += steps * (terms + reading)
            tracing = 4 * traced * (reading + 60 * (not task.probe.is_steady))
            total += tracing / (stride_for(task.grid.shape) ** ndim if task.probe.thinned else 1)
        return total

    def _steps(self, span: Span, rung: int) -> int:
        task, share = self.task, (span[1] - span[0]) / self.task.problem.duration
        whole = rung + max(1, math.ceil(task.strain / 2 * 1.25**rung))
        return max(
            math.ceil(whole * share * task.step_factor), math.ceil(task.steps(span, rung) / 2)
        )


class _Stepper:
    """Takes packed values. A place is in cells from the first centre."""

    def __init__(self, task: Task, state: State, rung: int) -> None:
        self.rung = rung
        self.task, self.state, self.on, self.mesh = task, state, state.on, state.mesh
        self._generators = Generators(self.mesh, False, task.template)
        self._diffusion: tuple[Exponential, Array] | None = None
        self._given = state.given([0.0], 0.0)
        self._held = {side_place(k.side): values[0] for k, values in self._given.sides.items()}
        self._feet: dict[float, Array] = {}

    def __call__(self, u: Array, span: Span, count: int) -> Array:
        times = np.linspace(*span, count + 1)
        halves = pairwise([span[0], *((times[1:] + times[:-1]) / 2).tolist(), span[1]])
        u = self._diffused(u, *next(halves), 2 * count)
        for step, half in zip(pairwise(times.tolist()), halves, strict=True):
            images = self._padded(u.reshape(-1, *self.mesh.shape), self._held)
            u = self._diffused(self._interpolated(images, self._traced(*step)), *half, 2)
        return u

    def _diffused(self, u: Array, start: float, end: float, repeats: int) -> Array:
        changes = self.task.problem.sigma.depends_on_time
        if self._diffusion is None or changes:
            generator = self._generators(self.on.rates((start + end) / 2).without_drift())
            exponential = self.task.exponential(generator.banded, generator.spectrum, self.rung)
            self._diffusion = exponential, self.state.forcing(generator, self._given)
        exponential, forcing = self._diffusion
        return exponential(u, end - start, forcing, 1 if changes else repeats)

    def _traced(self, start: float, end: float) -> Array:
        """Where the paths that reach the centres at `end` were at `start`, by RK4."""
        task, key = self.task, float(f"{end - start:.12g}")
        if key in self._feet:
            return self._feet[key]
        bends = task.strain * key / task.problem.duration / _BEND
        count, nodes = max(1, math.ceil(bends * 1.2**self.rung)), self.on.thinned
        shape, dt = nodes.shape if nodes else self.mesh.shape, key / count
        place = origin = like(np.indices(shape).reshape(len(shape), -1), task.template)
        # A coefficient may jump in time just where two steps meet.
        times = iter(np.linspace(end - 1e-6 * key, start + 1e-6 * key, 2 * count + 1).tolist())
        table = None

        def next_table() -> Array:
            if table is not None and self.on.is_steady:
                return table
            return self._padded(self.on.flow(next(times)), None)

        table = next_table()
        for _ in range(count):
            k1, table = self._interpolated(table, place), next_table()
            k2 = self._interpolated(table, place + dt / 2 * k1)
            k3, table = self._interpolated(table, place + dt / 2 * k2), next_table()
            k4 = self._interpolated(table, place + dt * k3)
            place = place + dt / 6 * (k1 + 2 * (k2 + k3) + k4)
        if nodes:
            moves = (place - origin) * like(nodes.strides[:, None], place)
            place = nodes.on_mesh(moves.reshape(-1, *shape)) + like(
                np.indices(self.mesh.shape), place
            )
            place = place.reshape(len(shape), -1)
        if self.on.is_steady:
            self._feet[key] = place
        return place

    def _padded(self, values: Array, held: dict[tuple[int, int], Array] | None) -> Array:
        """With images beyond the sides: odd about a `held` value, or even. Without any, it is a
        drift, which goes straight on.
        """
        for axis in self.mesh.dims:
            own, cells = self.mesh.axes[axis], values.shape[axis]
            ghosts = []
            for end, index in enumerate((np.arange(-_GHOSTS, 0), cells + np.arange(_GHOSTS))):
                mirrored = np.minimum(index % (2 * cells), (-1 - index) % (2 * cells))
                image = values[part(axis, index % cells if own.wraps else mirrored)]
                if held is None and not own.wraps:
                    image = (
                        3 * values[part(axis, [-end])] - values[part(axis, [1 - 3 * end])] - image
                    )
                elif held is not None and isinstance(own.sides[end], Held):
                    image = 2 * held[axis % self.mesh.ndim, end] - image
                ghosts.append(image)
            values = namespace(values).concatenate([ghosts[0], values, ghosts[1]], axis)
        return values

    def _interpolated(self, padded: Array, places: Array) -> Array:
        """By quintics. A place beyond a side stands for that on the side."""
        xp, work = namespace(padded), self.task.work
        work.spend(
            _INTERPOLATION * 6 ** (self.mesh.ndim - 1) * places.shape[1] * (1 + len(padded)) / 2
        )
        sizes = [n - 2 * _GHOSTS for n in padded.shape[1:]]
        inside = xp.stack([
            (row + 0.5) % size if axis.wraps else (row + 0.5).clip(0, size)
            for row, axis, size in zip(places, self.mesh.axes, sizes, strict=True)
        ]) + (_GHOSTS - 0.5)  # fmt: skip
        flat = padded.reshape(len(padded), -1)
        strides = np.cumprod([1, *padded.shape[:1:-1]])[::-1].tolist()
        if is_tensor(padded):
            from ..operator.recompute import recomputed

            return recomputed(_gathered, flat, inside, strides)
        out, count = np.empty((len(flat), inside.shape[1])), inside.shape[1]
        threads = max(1, min(work.threads, count // _POINTS_A_THREAD))
        run_in_threads(interpolate, count, threads, out, flat, inside, tuple(strides))
        return out


def _gathered(values: Array, places: Array, strides: list[int]) -> Array:
    """`kernels.interpolate` for tensors."""
    first, nodes = places.detach().floor(), range(-2, 4)
    weights = [
        dict(zip(nodes, lagrange_weights(row, nodes), strict=True)) for row in places - first
    ]
    corner = sum(row.long() * stride for row, stride in zip(first, strides, strict=True))
    total = 0.0
    for steps in product(nodes, repeat=len(strides)):
        weight = math.prod(each[k] for each, k in zip(weights, steps, strict=True))
        total = total + weight * values.index_select(1, corner + int(np.dot(steps, strides)))
    return total
