"""On a closed grid, a smooth answer needs only a few global modes, however many the cells."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..arrays import like, to_numpy
from ..grid import Grid, bases
from ..grid.bases import Basis
from ..limits import MAX_STEPS
from ..stepping.collocation import Collocation
from ..stepping.exponential import Exponential
from ..stepping.refinement import Passes, Tolerance, peaks, refined
from .base import Engine, Outcome, Task, UnsuitedError
from .tabulated import Tabulated, tabulated

_FEWEST, _MOST = 12, 192  # modes along an axis
_GROWTH = 1.35
_BEST_RATE = 200  # the most that the error is trusted to fall with one growth
_ROUGH = 1e-3  # of a coefficient's size, in its highest modes
_FADED = 1e-3  # of the known values' size
_MOST_CELLS = 2048  # along an axis, since each basis is a dense matrix over them


class Spectral(Engine):
    """Adds modes until two answers agree. It gives up once long steps on the cells cost less.

    Drift and diffusion are not split, so it keeps its accuracy where the flow meets a wall.
    """

    name, order = "spectral", 6

    def __init__(self, patience: float = 1.0) -> None:
        self.patience = patience

    def solve(self, task: Task) -> Outcome:
        grid = task.grid
        held = {kind for kind in grid.boundary if not isinstance(kind, str)}
        if "open" in grid.boundary or len(held) > 1 or max(grid.shape) > _MOST_CELLS:
            raise UnsuitedError(
                f"It needs closed edges with one Dirichlet value, and at most {_MOST_CELLS} cells "
                "along an axis."
            )
        laid = tabulated(task)
        if not laid.travel < MAX_STEPS:
            raise UnsuitedError("The flow is too fast for the limit on steps.")
        if (
            not laid.travel
            and not to_numpy(laid.sampler.diffusivity(0.0)).any()
            and task.problem.steady
        ):
            raise UnsuitedError("Nothing moves.")
        if laid.needs_gradient:
            raise UnsuitedError("It gives no gradients.")
        if laid.has_jump and _rough_beside_walls(laid.known, grid):
            raise UnsuitedError("The known values jump beside a wall.")
        ladder = _Ladder(laid, next(iter(held), None), self.patience)
        frames, error = ladder.climb()
        if task.stops[0] == 0:
            frames[0] = to_numpy(laid.start)
        frames = like(frames, task.template)
        limited = laid.limited(frames)
        # A larger change means that the samples missed the known values' true range.
        trusted = np.abs(to_numpy(limited - frames)).max() <= 10 * error + 1e-12 or laid.has_jump
        return Outcome(
            limited if trusted else frames,
            *laid.last_coefficients(),
            scheme=self.name,
            order=self.order,
            steps=ladder.steps,
            notes=laid.notes,
            error=error,
        )


class _Ladder:
    def __init__(self, laid: Tabulated, held: float | None, patience: float) -> None:
        self.laid, self.task, self.steps = laid, laid.task, 0
        self.known = known = laid.known
        grid, cells = self.task.grid, max(self.task.grid.shape)
        # Each field is solved at unit size, as its difference from any Dirichlet value.
        self.level = known.mean((1, 2), keepdims=True) if held is None else held
        self.size = np.abs(known - self.level).max((1, 2), keepdims=True) + 1e-300
        self.tolerance = laid.tolerance(128, (0.1 + min(laid.travel, 20)) / 2400)
        self.walled = [kind != "periodic" for kind in grid.boundary]
        # In applications of L to one node of a small basis.
        area = math.prod(grid.shape)
        self.budget = patience * 300 * (max(area, 112**2) if self.task.problem.steady else 2 * area)
        self.budget *= max(1.0, laid.travel / cells) * (1 + len(self.task.stops) / 8)

    def climb(self) -> tuple[np.ndarray, float]:
        sizes, below = self._first_sizes(), None
        while True:
            pair = self._bases(sizes)
            nodal = self._solve(pair)
            frames = pair[0].to_cells @ (self.size * nodal) @ pair[1].to_cells.T + self.level
            tails = _tails(pair, nodal)
            wanted = self.tolerance.rtol
            if below is not None:
                rate = np.clip(below[1].max() / (tails.max() + 1e-300), 1, _BEST_RATE)
                error = peaks(np.abs(frames - below[0])) * (2 / rate)
                allowed = self.tolerance.allowed(frames, not self.tolerance.strict)
                if (excess := float((error / allowed).max())) <= 1:
                    return frames, float(error[-1].max())
                short = min(excess, tails.max() / (10 * wanted))
                if short > 1 and self._cost > self.budget / 20:
                    # Give up early if, at this rate, the modes needed would cost too much.
                    more = min(math.log(short) / math.log(max(rate, 1.5)), 50)
                    self._afford(self._cost * (1 + (_GROWTH - 1) * more) ** (3 + any(self.walled)))
            below = frames, tails
            # An axis that is resolved far better than the other keeps its modes.
            grown = tails >= min(tails.max(), 1e-2 * wanted)
            sizes = [
                math.ceil(n * _GROWTH) if grow else n for n, grow in zip(sizes, grown, strict=True)
            ]

    def _first_sizes(self) -> list[int]:
        """Enough modes for the coefficients, and for what diffusion leaves of the known values."""
        tables, task = self.laid.sampler, self.task
        diffusivity = np.mean(
            [to_numpy(tables.diffusivity(s)).min((1, 2)) for s in self.laid.moments], 0
        )
        if any(
            walled and not least for walled, least in zip(self.walled, diffusivity, strict=True)
        ):
            raise UnsuitedError("sigma is 0 in places between walls.")
        # Half way to the tolerance, in modes.
        fading = np.sqrt(7 / (diffusivity * task.stops[task.stops > 0][0] + 1e-300))
        enough = fading * task.grid.shape / np.where(self.walled, 2, np.pi)
        rates = [
            to_numpy(get(s))
            for s in self.laid.moments
            for get in (tables.drift, tables.diffusivity)
        ]
        sizes, start = [_FEWEST] * 2, (self.known - self.level) / self.size
        while True:
            pair = self._bases(sizes)
            rough = (_tails(pair, _fitted(pair, start)) > 10 * _ROUGH) & (sizes < enough)
            for values in rates:
                nodal = _fitted(pair, values)
                rough |= _tails(pair, nodal) > _ROUGH * np.abs(nodal).max()
            if not rough.any():
                return sizes
            sizes = [
                math.ceil(n * _GROWTH) if grow else n for n, grow in zip(sizes, rough, strict=True)
            ]
            self._afford(
                3
                * _work(sizes)
                * self._operator(pair, self.laid.moments[-1]).spectrum.terms(task.problem.duration)
            )

    def _bases(self, sizes: Sequence[int]) -> list[Basis]:
        shape = self.task.grid.shape
        if any(n > min(_MOST, 3 * cells + 8) for n, cells in zip(sizes, shape, strict=True)):
            raise UnsuitedError("The answer or the coefficients are not smooth enough.")
        kinds = [bases.polynomials if walled else bases.waves for walled in self.walled]
        return [kind(n, cells) for kind, n, cells in zip(kinds, sizes, shape, strict=True)]

    def _afford(self, cost: float) -> None:
        if not cost * len(self.known) <= self.budget * (1 + len(self.known)) / 2:
            raise UnsuitedError("The answer is not smooth enough, or sigma is too large.")

    def _free(self, values: np.ndarray) -> np.ndarray:
        """Zeroes the nodes on Dirichlet edges, in place."""
        for axis, lines in zip(self.laid.mesh.axes, (values.swapaxes(1, 2), values), strict=True):
            if axis.is_dirichlet:
                lines[..., [0, -1]] = 0
        return values

    def _operator(self, pair: list[Basis], s: float) -> Collocation:
        tables = self.laid.sampler
        drift, diffusivity = (
            self._free(_fitted(pair, to_numpy(get(s))))
            for get in (tables.drift, tables.diffusivity)
        )
        return Collocation(pair, drift, diffusivity.clip(0))

    def _solve(self, pair: list[Basis]) -> np.ndarray:
        """(stops, fields, nodes, nodes)."""
        problem, start = (
            self.task.problem,
            self._free(_fitted(pair, (self.known - self.level) / self.size)),
        )
        steady = self._operator(pair, self.laid.moments[len(self.laid.moments) // 2])
        terms = sum(steady.spectrum.terms(b - a) for each in self.laid.stretches for a, b in each)
        self._cost = _work(start.shape[1:]) * terms * (1 if problem.steady else 6)
        self._afford(self._cost)

        def run(refinement: int, share: float = 0.1) -> np.ndarray:
            u, frames, self.steps = start, [], 0
            for each in self.laid.stretches:
                for a, b in each:
                    for before, after in pairwise(np.linspace(a, b, refinement + 1).tolist()):
                        now = (
                            steady if problem.steady else self._operator(pair, (before + after) / 2)
                        )
                        rtol = share * self.tolerance.rtol * (after - before) / problem.duration
                        step = Exponential(now, now.spectrum, after - before, rtol)
                        for _ in range(step.parts):
                            u = step.part(u, 1.0, lambda _: self.task.report(0.0))
                        self.steps += 1
                frames.append(u)
            if not np.isfinite(u).all():
                raise UnsuitedError("The answer is not smooth enough.")
            return np.array(frames)

        if problem.steady:
            frames = run(1)
            # What has all but faded keeps its relative accuracy, so that its rate can be read.
            return frames if np.ptp(frames[-1], axis=(1, 2)).min() > _FADED else run(1, 1e-9)
        # Each step takes the coefficients of its middle, so it reads the same backward.
        first = max(2, (problem.time_samples or 0) // 4)
        result = refined(
            lambda k: run(first * k),
            Tolerance(self.tolerance.rtol, True, start, 0.0),
            Passes(2, 6, hasty=True),
            True,
        )
        if not result.converged:
            raise UnsuitedError("The coefficients change too fast.")
        return result.values


def _rough_beside_walls(known: np.ndarray, grid: Grid) -> bool:
    """The fit is one-sided there, which magnifies a jump."""
    sides = zip((known, known.swapaxes(1, 2)), grid.boundary, strict=True)
    rims = [
        rim for lines, kind in sides if kind != "periodic" for rim in (lines[:, :6], lines[:, -6:])
    ]
    size = np.ptp(known, axis=(1, 2), keepdims=True)
    return any((np.abs(np.diff(rim, 3, 1)) > 0.1 * size).any() for rim in rims)


def _fitted(pair: Sequence[Basis], values: np.ndarray) -> np.ndarray:
    return pair[0].from_cells @ values @ pair[1].from_cells.T


def _tails(pair: Sequence[Basis], nodal: np.ndarray) -> np.ndarray:
    """The size of the highest modes along each axis."""
    return np.array([np.abs(pair[0].tail @ nodal).max(), np.abs(nodal @ pair[1].tail.T).max()])


def _work(sizes: Sequence[int]) -> float:
    """Of applying L once: its calls, its passes over the nodes and its products of matrices."""
    return 1500 + math.prod(sizes) * (0.5 + sum(sizes) / 80)
