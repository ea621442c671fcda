"""A fast path for smooth answers on a closed grid, which need only a few global modes."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..arrays import like, to_numpy
from ..control.answer import Answer, Frame, by_field, largest_of_each
from ..grid.mesh import Axis, Mesh
from ..grid.sides import Held
from ..operator.banded import Forcing, Series
from ..operator.rates import Rates
from ..work import OverBudgetError
from . import bases
from .state import State, survival
from .task import Task, UnsuitedError
from .unsplit import frozen_steps

_FEWEST, _MOST, _GROWTH = 16, 192, 1.35  # modes along an axis
_CELLS_A_MODE = 4  # on which the coefficients are integrated
_MOST_CELLS = 2048  # along an axis, since each basis is a dense matrix over them


class Spectral:
    name, order = "spectral", 6

    def __init__(self, task: Task) -> None:
        task.refuse_other_terms()
        held = {
            side.value if isinstance(side.value, float) else None
            for pair in task.grid.sides
            for side in pair
            if isinstance(side, Held)
        }
        if (
            task.ladder.is_open.any()
            or len(held) > 1
            or None in held
            or max(task.grid.shape) > _MOST_CELLS
        ):
            raise UnsuitedError(
                f"It needs closed edges with one number as any held value, and at most "
                f"{_MOST_CELLS} cells along an axis."
            )
        if task.problem.sigma.is_matrix or task.needs_gradient:
            raise UnsuitedError("It takes no matrix G, and gives no gradients.")
        self.task, self._held = task, next(iter(held), None)

    def __call__(self, rung: int) -> Answer:
        task, modes = self.task, round(_FEWEST * _GROWTH**rung)
        if modes > _MOST:
            raise OverBudgetError
        mesh = self._mesh(modes)
        task.work.spend(40 * mesh.size + 1e6)
        state = State(on := task.on(mesh))
        basis = [(bases.waves if a.wraps else bases.polynomials)(modes, a.cells) for a in mesh.axes]
        reading = [
            b.to_places(a.place(x))
            for b, a, x in zip(basis, mesh.axes, task.problem.read_at(), strict=True)
        ]

        known = to_numpy(on.start.values) + np.zeros(mesh.shape)
        level = by_field(state.level if self._held is None else self._held, known)
        nodal = _applied([each.from_cells for each in basis], known - level)
        missed = (
            known
            - level
            - _applied(
                [
                    b.to_places(np.arange(a.cells) + 0.5)
                    for b, a in zip(basis, mesh.axes, strict=True)
                ],
                nodal,
            )
        )
        left = max(
            survival(task, k, 0.7 * basis[k].turning / mesh.axes[k].spacing) for k in mesh.dims
        )
        free = _free_nodes(mesh, nodal.shape[1:])
        u, frames, steps = (nodal * free).reshape(len(nodal), -1), [], 0
        for stretches in task.stretches():
            for span in stretches:
                steps += (count := task.steps(span, rung))
                times = pairwise(np.linspace(*span, count + 1).tolist())
                for start, end, rates in (
                    each for step in times for each in frozen_steps(on, *step)
                ):
                    operator = _Collocation(basis, rates, free)
                    u = task.exponential(operator, operator.spectrum, rung + 1)(u, end - start)
            values = _applied(reading, u.reshape(nodal.shape)) + level
            frames.append(Frame(like(values, task.template), np.zeros(values.shape)))
        low, high = (
            pick(bound, bound if self._held is None else self._held)
            for pick, bound in ((np.minimum, state.low), (np.maximum, state.high))
        )
        return Answer(
            frames,
            modes,
            False,
            True,
            steps,
            state.size,
            state.level,
            low,
            high,
            left * largest_of_each(np.abs(missed)),
            best_order=20,
        )

    def _mesh(self, modes: int) -> Mesh:
        """A function without bounds is also seen at least as finely as the grid sees it."""
        grid, axes = self.task.grid, []
        for window, sides in zip(grid.windows, grid.sides, strict=True):
            cells = max(_CELLS_A_MODE * modes, 0 if self.task.has_bounds else window.cells)
            axes.append(Axis(window.edges[0], window.length / cells, cells, sides))
        return Mesh(tuple(axes), grid)


class _Collocation:
    """The operator Σᵢ driftᵢ ∂ᵢ + diffusivityᵢ ∂ᵢ², at the nodes of the bases."""

    def __init__(self, basis: Sequence[bases.Basis], rates: Rates, free: np.ndarray) -> None:
        fits = [each.from_cells for each in basis]
        drift, spread = (
            [_applied(fits, row[None])[0] * free for row in rows] for rows in rates.plain
        )
        self._shape, self._basis = free.shape, basis
        self._weights = [np.array([a, b.clip(0)]) for a, b in zip(drift, spread, strict=True)]
        self.spectrum = Rates(drift, [each[1] for each in self._weights], np.zeros(())).spectrum(
            [each.turning for each in basis], [0.0] * len(basis), [each.damping for each in basis]
        )
        self.work = len(basis) * 2500 + free.size * (1 + sum(free.shape) / 30)

    def extend(
        self, series: Series, coefficients: np.ndarray, scale: float, forcing: Forcing | None,
        threads: int,
    ) -> Series:  # fmt: skip
        terms = []
        for axis, (each, weights) in enumerate(zip(self._basis, self._weights, strict=True)):
            shape = math.prod(self._shape[:axis]), self._shape[axis], -1
            terms.append((each.derivatives[:, None], shape, scale * weights.reshape(2, -1)))
        *others, (last, shape, last_weights) = terms
        last = np.ascontiguousarray(last[:, 0].swapaxes(1, 2))  # rows are quicker than columns
        for term, rise, total in zip(*series[:2], series[2][0], strict=True):
            for coefficient in coefficients[:, 0].tolist():
                slopes = last_weights * (term.reshape(shape[:2]) @ last).reshape(2, -1)
                for derivatives, lines, weights in others:
                    slopes += weights * (derivatives @ term.reshape(lines)).reshape(2, -1)
                rise += slopes[0]
                rise += slopes[1]
                term += rise
                total += coefficient * term
        return series


def _applied(matrices: Sequence[np.ndarray], values: np.ndarray) -> np.ndarray:
    """A matrix along each axis of (fields, ...) values. They are level along one of length 1."""
    for matrix in matrices:
        values = np.tensordot(values, matrix if values.shape[1] > 1 else np.ones((1, 1)), (1, 1))
    return values + np.zeros([len(matrix) for matrix in matrices])


def _free_nodes(mesh: Mesh, shape: tuple[int, ...]) -> np.ndarray:
    """0 on held sides, and 1 elsewhere."""
    free = np.ones(shape)
    for k, axis in enumerate(mesh.axes):
        ends = [-end for end, side in enumerate(axis.sides) if isinstance(side, Held)]
        np.moveaxis(free, k, 0)[ends] = 0
    return free
