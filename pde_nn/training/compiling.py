"""`torch.compile` for the length of a run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pde_nn.models import Network

# For each batch size that a method uses, with gradients and without.
GRAPHS_PER_PART = 8


def check_compiler(device: torch.device) -> None:
    """Compile something small, so that a missing tool is found before any run is touched."""
    try:
        torch.compile(_probe)(torch.zeros(2, device=device))
    except RuntimeError as error:
        reason = str(getattr(error, "inner_exception", error)).partition("\n")[0]
        raise ValueError(
            f"compile=True does not work on {device} here ({reason}). "
            "On a CPU it needs a C++ compiler, and on CUDA it needs Triton, which torch for "
            "Windows lacks. Omit compile."
        ) from error


def _probe(x: torch.Tensor) -> torch.Tensor:
    return x + 1


@contextmanager
def compiled(model: Network) -> Iterator[None]:
    """Afterwards the model is plain again, so that a new batch size costs no compiling."""
    parts = [part for part in model.compilable_parts() if part._compiled_call_impl is None]
    # Parts of one class count against one limit, past which they would run uncompiled.
    limit = max(GRAPHS_PER_PART * len(parts), torch.compiler.config.recompile_limit)
    try:
        with torch.compiler.config.patch(recompile_limit=limit):  # type: ignore[attr-defined]
            for part in parts:
                part.compile()
            yield
    finally:
        for part in parts:
            part._compiled_call_impl = None
