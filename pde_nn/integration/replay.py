"""Calls of f and g that repeat earlier ones, and must leave no trace on the networks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch.utils.checkpoint
from torch import Tensor, nn

from pde_nn._random import RandomState


@contextmanager
def running_statistics_kept() -> Iterator[None]:
    """Calls inside the block, which are replays or probes, leave BatchNorm's averages alone.

    The hook is global because `f` may be any function, with modules that we cannot list.
    """
    originals: dict[nn.Module, dict[str, Tensor]] = {}

    def lend_copies(module: nn.Module, _: object) -> None:
        if getattr(module, "track_running_stats", False) and module not in originals:
            originals[module] = dict(module.named_buffers(recurse=False))
            for name, buffer in originals[module].items():
                setattr(module, name, buffer.clone())

    hook = nn.modules.module.register_module_forward_pre_hook(lend_copies)
    try:
        yield
    finally:
        hook.remove()
        for module, buffers in originals.items():
            for name, buffer in buffers.items():
                setattr(module, name, buffer)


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
        self._block.enter_context(running_statistics_kept())

    def __exit__(self, *_: object) -> None:
        self._block.close()
