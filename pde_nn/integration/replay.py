"""Calls of f and g that repeat or anticipate the real ones, and must leave no trace."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

import torch.utils.checkpoint
from torch import Tensor, nn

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
    """Calls inside the block record nothing, and leave BatchNorm's averages alone.

    The hook is global because `f` may be any function, with modules that we cannot list.
    """

    def __enter__(self) -> Self:
        self.buffers: dict[nn.Module, dict[str, Tensor]] = {}
        self._hook = nn.modules.module.register_module_forward_pre_hook(self._lend_copies)
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._hook.remove()
        for module, buffers in self.buffers.items():
            for name, buffer in buffers.items():
                setattr(module, name, buffer)

    def hold(self, record: Callable[[], object]) -> None:
        pass

    def _lend_copies(self, module: nn.Module, _: object) -> None:
        if keeps_statistics(module) and module not in self.buffers:
            self.buffers[module] = dict(module.named_buffers(recurse=False))
            for name, buffer in self.buffers[module].items():
                setattr(module, name, buffer.clone())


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
