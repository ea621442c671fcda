"""Calls of f and g that repeat or anticipate the real ones, and must leave no trace."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

import torch.utils.checkpoint
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pde_nn._random import RandomState
from pde_nn.integration.equation import Equation
from pde_nn.integration.timeline import Leg

_attempt: ContextVar["Attempt | None"] = ContextVar("attempt", default=None)


def if_kept(record: Callable[[], object]) -> None:
    """For an f or g that records its calls: `record` runs only if this is part of the answer."""
    attempt = None if torch.compiler.is_compiling() else _attempt.get()
    if attempt is None:
        record()
    else:
        attempt.hold(record)


class Attempt:
    """A solve that may be thrown away. What it would record waits for `keep`."""

    def __enter__(self) -> Self:
        self._token, self._records = _attempt.set(self), list[Callable[[], object]]()
        return self

    def __exit__(self, *_: object) -> None:
        _attempt.reset(self._token)

    def hold(self, record: Callable[[], object]) -> None:
        self._records.append(record)

    def keep(self) -> None:
        for record in self._records:
            if_kept(record)


class Rehearsal(Attempt):
    """Calls inside the block record nothing, and leave BatchNorm's averages alone."""

    def __enter__(self) -> Self:
        self.statistics = _SparedStatistics().__enter__()
        return super().__enter__()

    def __exit__(self, *details: Any) -> None:
        super().__exit__()
        self.statistics.__exit__(*details)

    def hold(self, record: Callable[[], object]) -> None:
        pass


class _SparedStatistics(TorchFunctionMode):
    """Lends copies to the norms in this thread: `f` may have modules that we cannot list."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: list[tuple[Tensor, Any]] = []

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (nn.functional.batch_norm, nn.functional.instance_norm):
            args, kwargs = (args[0], *map(_lent, args[1:3]), *args[3:]), dict(kwargs or {})
            kwargs |= {k: _lent(kwargs[k]) for k in ("running_mean", "running_var") if k in kwargs}
        elif function is Tensor.add_ and args[0].ndim == 0 and args[0].dtype == torch.long:
            self.counts.append(args)  # of batches
        return function(*args, **kwargs or {})

    def __exit__(self, *details: Any) -> None:
        super().__exit__(*details)
        for count, step in self.counts:
            count.sub_(step)


def _lent(statistic: Tensor | None) -> Tensor | None:
    return None if statistic is None else statistic.clone()


def keeps_statistics(module: nn.Module) -> bool:
    return module.training and getattr(module, "track_running_stats", False)


def fields_at(equation: Equation, flat: Tensor, leg: Leg, clock: float) -> list[Tensor]:
    """f, and any g."""
    f, g, _ = equation.terms(equation.time(leg, clock), flat, flat.new_zeros)
    return [value for value in (f, g) if value is not None]


def require_repeatable(equation: Equation, flat: Tensor, leg: Leg, use: str) -> None:
    with Rehearsal(), RandomState(flat.device).again():
        firsts, seconds = [fields_at(equation, flat, leg, leg.nodes[0]) for _ in range(2)]
    for name, first, second in zip("fg", firsts, seconds, strict=False):
        if not first.isfinite().all():
            raise FloatingPointError(
                f"{name}(t, h) is not finite at t={leg.time(leg.nodes[0]):g}. "
                f"Check h0, {name} and its parameters for NaN or a division by zero."
            )
        if ((first - second).abs() > 1e-4 * first.abs().max()).any():
            raise ValueError(
                f"{name}(t, h) gave two different values for one state, as dropout does, and {use} "
                "needs it to repeat. Call eval() on the dropout, or leave out method and adjoint."
            )


def checkpointed(function: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    """`function`, which keeps no activations and is run again in the backward pass."""
    return partial(
        torch.utils.checkpoint.checkpoint,
        function,
        use_reentrant=False,
        # torch's own replay leaves out MPS's generator, and the gradient would be of other noise.
        preserve_rng_state=False,
        context_fn=lambda: (nullcontext(), _Replay(device)),
    )


class _Replay:
    """The draws as they stand now, for a graph that may be run backward more than once."""

    def __init__(self, device: torch.device) -> None:
        self._draws = RandomState(device)

    def __enter__(self) -> None:
        self._block = ExitStack()
        self._block.enter_context(self._draws.again())
        self._block.enter_context(Rehearsal())

    def __exit__(self, *_: object) -> None:
        self._block.close()
