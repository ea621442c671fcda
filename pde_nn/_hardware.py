"""Choosing a device and a precision."""

import os

import torch

from pde_nn.solvers import check_name

PRECISIONS = ("auto", "float32", "bfloat16")
LEAST_MIXED_SIDE = 8


def choose_device(wanted: str | torch.device | None) -> torch.device:
    """The device asked for, or else this process's GPU, or else the CPU."""
    if wanted is None:
        wanted = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(wanted)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device={str(wanted)!r} is not available here ({str(error).splitlines()[0][:120]}). "
            "Leave device unset, or use 'cpu'."
        ) from error
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself has it: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_precision(wanted: str, device: torch.device, shape: tuple[int, ...]) -> str:
    if check_name("precision", wanted, PRECISIONS) != "auto":
        return wanted
    # Smaller work gains nothing, and on a CPU, convolutions of one pixel have given NaN with it.
    large = len(shape) == 3 and min(shape[:2]) >= LEAST_MIXED_SIDE
    return "bfloat16" if large and has_bfloat16(device) else "float32"
