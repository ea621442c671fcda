"""What a run computes on: its device and processes, its precision, and the compiler."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch

from pde_nn._hardware import choose_device, tuned_convolutions
from pde_nn.methods import Method
from pde_nn.methods.catalogue import method_name
from pde_nn.models import Network
from pde_nn.solvers import check_count, check_name
from pde_nn.training.ranks import Ranks, join_ranks

# For each batch size that a method uses, with gradients and without.
GRAPHS_PER_PART = 8
LEAST_MIXED_SIDE = 8
# NVIDIA's compute capabilities, from which tensor cores have each type.
AMPERE, VOLTA = (8, 0), (7, 0)


@dataclass(frozen=True)
class Machine:
    device: torch.device
    ranks: Ranks = field(default_factory=Ranks)
    precision: str = "float32"
    compile: bool = False
    workers: int = 0
    cuda_graph: bool = False

    @classmethod
    def checked(
        cls,
        method: Method,
        device: Any,
        precision: str,
        compile: bool,
        workers: int,
        cuda_graph: bool,
    ) -> "Machine":
        check_name("precision", precision, ("auto", *PRECISIONS))
        workers, device = check_count("workers", workers, 0, 256), choose_device(device)
        if compile and method._differentiates_twice:
            raise ValueError(
                f"{method_name(method)} needs second derivatives, which torch.compile lacks. "
                "Omit compile."
            )
        if compile:
            check_compiler(device)
        ranks = join_ranks(device)
        if cuda_graph and (device.type != "cuda" or ranks.count > 1):
            raise ValueError(
                f"CUDA graphs need one process on a CUDA device, but this run has {ranks.count} "
                f"on {device}. Omit cuda_graph=True, or --cuda-graph."
            )
        return cls(device, ranks, precision, compile, workers, cuda_graph)

    @contextmanager
    def training(self, model: Network, batch_size: int) -> Iterator[None]:
        try:
            with tuned_convolutions(), compiled(model) if self.compile else nullcontext():
                yield
        except torch.OutOfMemoryError as error:
            raise MemoryError(
                f"{self.device} ran out of memory with batch_size={batch_size}. Lower it, or the "
                "images' size; or free the device of other work."
            ) from error


@dataclass(frozen=True)
class Precision:
    """Weights stay in float32. A mixed precision takes products in its `narrow` type."""

    narrow: torch.dtype | None = None
    short_range: bool = False

    def computing(self, device: torch.device) -> AbstractContextManager[Any]:
        return torch.autocast(device.type, self.narrow) if self.narrow else nullcontext()

    def scaler(self, device: torch.device, first_scale: float) -> torch.amp.GradScaler:
        """It lifts a loss until no gradient underflows, and skips the updates that overflow."""
        return torch.amp.GradScaler(device.type, first_scale, enabled=self.short_range)


PRECISIONS = {
    "float32": Precision(),
    "bfloat16": Precision(torch.bfloat16),
    "float16": Precision(torch.float16, short_range=True),
}


def choose_precision(
    wanted: str, device: torch.device, shape: tuple[int, ...], method: Method
) -> str:
    if wanted != "auto":
        return wanted
    # Smaller work gains nothing, and on a CPU, convolutions of one pixel have given NaN with it.
    if len(shape) != 3 or min(shape[:2]) < LEAST_MIXED_SIDE:
        return "float32"
    fastest = _fastest(device)
    # No scaler guards the gradients that a method takes itself.
    return "float32" if PRECISIONS[fastest].short_range and method._takes_gradients else fastest


def _fastest(device: torch.device) -> str:
    """Only a type that the hardware itself has: an emulated one is slower than float32."""
    if device.type == "cuda":
        capability = torch.cuda.get_device_capability(device)
        return (
            "bfloat16" if capability >= AMPERE else "float16" if capability >= VOLTA else "float32"
        )
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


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
