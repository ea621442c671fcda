"""Choosing a device, and what it can do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def choose_device(wanted: str | torch.device | None) -> torch.device:
    """The device asked for, or else this process's GPU, or else the CPU."""
    if wanted is None:
        wanted = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(wanted)
        if device.type == "cuda" and device.index is None:
            index = os.environ.get("LOCAL_RANK")
            device = torch.device("cuda", int(index) if index else torch.cuda.current_device())
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"device={str(wanted)!r} is not available here ({str(error).splitlines()[0][:120]}). "
            "Leave device unset, or use 'cpu'."
        ) from error
    return device


def widest_float(device: torch.device) -> torch.dtype:
    try:
        return torch.empty(0, dtype=torch.float64, device=device).dtype
    except TypeError:  # Apple's MPS has no float64
        return torch.float32


@contextmanager
def tuned_convolutions() -> Iterator[None]:
    """cuDNN times its algorithms for each shape, unless the user has asked for repeatable runs."""
    cudnn = torch.backends.cudnn
    before = cudnn.benchmark
    cudnn.benchmark = before or not (
        cudnn.deterministic or torch.are_deterministic_algorithms_enabled()
    )
    try:
        yield
    finally:
        cudnn.benchmark = before
