"""The ways of solving a whole problem, and the choice among them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ..arguments import check_name
from ..grid import Grid
from ..schemes import SCHEMES, make_scheme
from ..schemes.base import Scheme
from .base import Engine, Outcome, Task, UnsuitedError
from .characteristics import Characteristics
from .semi_lagrangian import SemiLagrangian
from .spectral import Spectral
from .staged import Staged
from .stepped import Stepped
from .unsplit import Unsplit
from .widened import Widened

DEFAULT_SCHEME = "auto"
_EXPLICIT_SCHEME = "weno5"
_ENGINES: dict[str, Callable[[], Engine]] = {
    Characteristics.name: Characteristics,
    Spectral.name: partial(Spectral, patience=1000),
    SemiLagrangian.name: SemiLagrangian,
    Unsplit.name: Unsplit,
}
SCHEME_NAMES = (DEFAULT_SCHEME, *_ENGINES, *SCHEMES)


class Automatic(Engine):
    """The first of some engines, fastest first, that suits the problem."""

    def __init__(self, *engines: Engine) -> None:
        self.engines, self.general = engines, any(each.general for each in engines)

    def solve(self, task: Task) -> Outcome:
        *first, last = (each for each in self.engines if each.general or not task.problem.extras)
        for engine in first:
            with suppress(UnsuitedError):
                return engine.solve(task)
        return last.solve(task)


class Named(Engine):
    """An engine that the user chose, who then needs to hear why it cannot serve."""

    def __init__(self, name: str, engine: Engine) -> None:
        self.name, self.engine = name, engine

    def solve(self, task: Task) -> Outcome:
        try:
            if not self.engine.general and (extras := task.problem.extras):
                raise UnsuitedError(f"It does not take {' or '.join(extras)}.")
            return self.engine.solve(task)
        except UnsuitedError as reason:
            raise ValueError(
                f'scheme="{self.name}" does not suit this problem. {reason} Use scheme="auto", '
                "without dt."
            ) from None


def make_engine(name: str, order: int | None, dt: float | None, grid: Grid) -> Engine:
    """Only explicit schemes take a `dt`, so "auto" with one is the best of those."""
    if check_name("scheme", name, SCHEME_NAMES) in SCHEMES:
        return _explicit(make_scheme(name, order, grid))
    scheme = make_scheme(_EXPLICIT_SCHEME, order, grid)
    if name == DEFAULT_SCHEME and dt:
        return _explicit(scheme)
    if name == DEFAULT_SCHEME:
        engines = Characteristics(), Spectral(), SemiLagrangian(defers=True), Unsplit()
        return Widened(Automatic(*engines, Stepped(scheme)))
    if dt:
        raise ValueError(
            f'scheme="{name}" chooses its own steps. Give rtol= in place of dt={dt:g}.'
        )
    return Named(name, Widened(_ENGINES[name]()))


def _explicit(scheme: Scheme) -> Engine:
    """Its own kernels are faster, where they serve."""
    staged = scheme.in_stages()
    if not staged.stages:
        return Named(scheme.name, Stepped(scheme))
    return Named(scheme.name, Automatic(Stepped(scheme), Staged(staged)))
