"""The ways of solving a whole problem, and the choice among them."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from ..arrays import is_tensor
from ..control.refine import Comparison, Goal, Method, refined
from ..operator.generator import jumps
from ..work import OverBudgetError
from . import unsplit
from .characteristics import Characteristics
from .schemes import SCHEMES
from .semi_lagrangian import SemiLagrangian
from .spectral import Spectral
from .task import Task, UnsuitedError
from .unsplit import Unsplit

DEFAULT_SCHEME = "auto"
METHODS: dict[str, Callable[[Task], Method]] = {
    kind.name: kind for kind in (Characteristics, Spectral, SemiLagrangian, Unsplit)
}
SCHEME_NAMES = (DEFAULT_SCHEME, *METHODS, *SCHEMES)
_LEAST_PATIENCE = 2e7  # the work that modes are always given


def solved(name: str, task: Task, goal: Goal) -> tuple[Method, Comparison]:
    """By the method named. For "auto", by the first that meets the goal, or else the nearest."""
    if name != DEFAULT_SCHEME:
        try:
            method = METHODS[name](task)
            return method, refined(method, goal, task.work, task.problem.shown_grid)
        except UnsuitedError as reason:
            raise ValueError(
                f'scheme="{name}" does not suit this problem. {reason} Use "auto".'
            ) from None
    tried, grid = [], task.problem.shown_grid
    for method, own in _fast_paths(task, goal):
        with suppress(UnsuitedError, OverBudgetError, FloatingPointError):
            found = refined(method, own, task.work, grid, insists=False)
            if found.share <= own.allowed:
                return method, found
            tried.append((method, found))
    general = Unsplit(task)
    try:
        tried.append((general, refined(general, goal, task.work, grid, insists=not tried)))
    except OverBudgetError:
        if not tried:
            raise
    return min(tried, key=lambda pair: pair[1].share)


def _fast_paths(task: Task, goal: Goal) -> Iterator[tuple[Method, Goal]]:
    """They sample F and σ, so none takes a spike in those, or a jump that paths cross."""
    mesh, moments = task.probe.mesh, [rates for _, rates in task.moments]
    if any(rates.hides or any(jumps(mesh, rates, k).any() for k in mesh.dims) for rates in moments):
        return
    with suppress(UnsuitedError):
        yield Characteristics(task), goal
    if any(rates.averaged for rates in moments):
        return
    general = unsplit.work_a_cell(task)
    cells = mesh.size / task.ladder.fineness(task.probe_rung) ** mesh.ndim
    with suppress(UnsuitedError):
        patience = min(max(general * cells / 2, _LEAST_PATIENCE), goal.budget)
        yield Spectral(task), Goal(goal.aim, goal.aim, patience)
    with suppress(UnsuitedError):
        long_steps = SemiLagrangian(task)
        if (
            not (task.problem.on_sides or is_tensor(task.template))
            and long_steps.work_a_cell() < general
        ):
            yield long_steps, goal
