"""The precisions of training, and which suits a device."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from pde_nn.methods import Method
from pde_nn.solvers import check_name

LEAST_MIXED_SIDE = 8
# NVIDIA's compute capabilities, from which tensor cores have each type.
AMPERE, VOLTA = (8, 0), (7, 0)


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
    if check_name("precision", wanted, ("auto", *PRECISIONS)) != "auto":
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
