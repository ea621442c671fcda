"""Choosing the steps: two solves along one Brownian path, made finer until they agree."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pde_nn._random import RandomState, seeded
from pde_nn.integration.error_measure import ErrorMeasure
from pde_nn.integration.events import NoisyEvent, Path
from pde_nn.integration.mesh import Mesh
from pde_nn.integration.reference import reference_for
from pde_nn.integration.replay import Attempt, Rehearsal, fields_at
from pde_nn.integration.sensitivity import fastest_rate, rounding_in_drift
from pde_nn.integration.solver import Solver
from pde_nn.integration.state import Field
from pde_nn.integration.timeline import Leg, Timeline

# How many levels a step of srk lags one of Euler's, which costs a quarter as much.
LAG = 2


class _Trial(NamedTuple):
    """`attempt` is there if it could serve as the answer."""

    path: Path
    attempt: Attempt | None = None


class Controller:
    """Trials of one call. Only the solve that is returned leaves a trace, or keeps a graph."""

    def __init__(self, mesh: Mesh, error: ErrorMeasure, flat: Tensor) -> None:
        self._mesh, self._error, self._flat = mesh, error, flat
        self._could_be_kept = self._is_pure = True
        self._rate = 0.0

    def path(self, solvers: list[Solver]) -> Path:
        """That of whichever solver first agrees with itself. They take turns, at like cost."""
        first, outputs = solvers[0], solvers[0].timeline.outputs
        if not self._starts_finite(first):
            return first.path(self._flat, self._mesh.nodes(0), outputs)
        searches = [self._search(solver) for solver in solvers]
        for turn in range(1, self._mesh.levels + 1):
            for rank, (solver, search) in enumerate(zip(solvers, searches, strict=True)):
                if (level := turn - LAG * rank) < 1:
                    continue
                trial, excess, where = next(search)
                if excess > 1:
                    continue
                if trial.attempt is None:
                    return solver.path(self._flat, self._mesh.nodes(level), outputs)
                trial.attempt.keep()
                return trial.path.at(outputs)
        raise self._failure(solver, excess, where)

    def _starts_finite(self, solver: Solver) -> bool:
        """It also finds how fast f acts, and whether f and g draw or keep statistics."""
        leg = self._first_leg(solver.timeline)
        draws = RandomState(self._flat.device)
        with Rehearsal() as rehearsal:
            values = fields_at(solver.equation, self._flat, leg, 0.0)
            if any(value.requires_grad for value in values) and not solver.limits:
                self._rate = fastest_rate(solver.equation, self._flat, leg)
        self._is_pure = not (rehearsal.statistics.counts or draws.has_moved())
        # To keep a trial for the crossings that it happened to draw would favour late ones.
        self._could_be_kept = self._is_pure and not isinstance(solver.event, NoisyEvent)
        draws.restore()
        return all(value.isfinite().all() for value in (self._flat, *values))

    def _search(self, solver: Solver) -> Iterator[tuple[_Trial, float, float]]:
        """Each level's solve, its error over that allowed, and when that first exceeds 1."""
        mesh, coarse, last = self._mesh, None, math.inf
        is_noisy, has_events = solver.equation.is_noisy, solver.event is not None
        reference = reference_for(solver.method, is_noisy=is_noisy, has_events=has_events)
        for level in range(1, mesh.levels + 1):
            last_serves = reference.tableau is None or level > reference.last_level
            if coarse is None or not last_serves:
                other, cruder = level - reference.levels_back, reference.tableau
                coarse = self._rehearse(replace(solver, reference=cruder), other)
            fine = self._try(solver, level, mesh.compared(level) if last_serves else coarse.stops)
            kept = fine.path.detached()
            pair = kept.at(coarse.stops), coarse
            excess = self._error.excess(*pair)
            # What shorter steps do not reduce may be rounding, or chance.
            has_stalled, last = excess.max() > 2 / 3 * last, float(excess.max())
            if has_stalled:
                excess = self._error.excess(*pair, self._rounding(solver, kept))
            step = mesh.step(level) if level < mesh.levels else 0.0
            worst = max(float(excess.max()), self._error.coarseness(kept, step, self._rate))
            yield fine, worst, coarse.stops[int((excess > 1).int().argmax())]
            coarse = kept
            del fine  # which lets any graph go

    def _rounding(self, solver: Solver, path: Path) -> Tensor:
        """How far rounding in f could move each element, judged at the start, middle and end."""
        equation, timeline = solver.equation.wrapped(self._rehearsed), solver.timeline
        leg = self._first_leg(timeline)._replace(latest=math.inf, earliest=-math.inf)
        found = [
            rounding_in_drift(equation, path.states[row], equation.time(leg, path.stops[row]))
            for row in (0, len(path.stops) // 2, -2)
        ]
        return timeline.duration * torch.stack(found).amax(dim=0)

    def _first_leg(self, timeline: Timeline) -> Leg:
        nodes = self._mesh.nodes(1)
        return timeline.legs(nodes, [], len(nodes), finest=len(nodes))[0]

    def _try(self, solver: Solver, level: int, stops: list[float]) -> _Trial:
        if not self._could_be_kept or solver.limits:
            return _Trial(self._rehearse(solver, level))
        with Attempt() as attempt:
            path = solver.path(self._flat, self._mesh.nodes(level), stops)
        # A graph is worth its memory for a first guess only.
        self._could_be_kept = not path.states.requires_grad
        return _Trial(path, attempt)

    def _rehearse(self, solver: Solver, level: int) -> Path:
        equation, stops = solver.equation, self._mesh.compared(level)
        if solver.method != "stiff":  # which differentiates f
            equation = equation.wrapped(self._rehearsed)
        solver = replace(solver, equation=equation, adjoint=False, checkpoint=False)
        with Attempt() if self._is_pure else Rehearsal():
            return solver.path(self._flat, self._mesh.nodes(level), stops).detached()

    def _rehearsed(self, field: Field) -> Field:
        """It keeps no graph, though it may use autograd, and its dropout keeps one mask."""

        def rehearsed(t: Tensor, h: Any) -> Any:
            if self._is_pure:
                return _detached(field(t, h))
            with seeded(0, self._flat.device):
                return _detached(field(t, h))

        return rehearsed

    def _failure(self, solver: Solver, excess: float, clock: float) -> FloatingPointError:
        time = solver.timeline.start + solver.timeline.direction * clock
        stiff = "" if solver.equation.is_noisy else "use method='stiff'; "
        if math.isfinite(excess):
            cause = f"differ by {excess:.3g} times what rtol allows"
            cause += ". The flow may be stiff, chaotic or rough there, or the span too long"
            remedy = f"Loosen rtol; {stiff}list any jumps in time; chain shorter spans;"
        else:
            cause = "are not finite. The flow diverges there, is very stiff, or meets NaN in f or g"
            remedy = f"Bound f, with tanh for instance; clamp what a root or a log takes; {stiff}"
        return FloatingPointError(
            f"The error is not under control from about t={time:.6g}: at the limit of "
            f"{len(self._mesh.nodes(self._mesh.levels)) - 1:,} steps, two solves {cause}. "
            f"{remedy.strip()} or give steps= or dt=, which are taken unchecked."
        )


def _detached(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_detached(part) for part in value]
    return value.detach() if isinstance(value, Tensor) else value
