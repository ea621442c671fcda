"""Handles NumPy arrays and torch tensors alike, without ever being the first to import torch."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array or a torch tensor


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_on_host(array: Array) -> bool:
    """Whether its values can be read without waiting for a device."""
    return getattr(array, "is_cpu", True)


def widest_empty(device: Any) -> Array:
    """An empty tensor in float64, or in float32 where the device lacks that, as MPS does."""
    single = sys.modules["torch"].empty(0, device=device).float()
    try:
        return single.double()
    except TypeError:
        return single


def tensor_kinds(likeliest: Array = None) -> Iterator[Array]:
    """An empty tensor of each precision on each device. No GPU is woken until its turn."""
    if likeliest is not None:
        yield from (likeliest, likeliest.float(), widest_empty(likeliest.device))
    torch = sys.modules["torch"]
    yield from (torch.empty(0).double(), torch.empty(0).float())
    if gpu := torch.accelerator.current_accelerator(check_available=True):
        for index in range(torch.accelerator.device_count()):
            widest = widest_empty(torch.device(gpu.type, index))
            yield from (widest, widest.float())


def needs_gradient(value: object) -> bool:
    return getattr(value, "requires_grad", False)


def no_gradients() -> AbstractContextManager[None]:
    return sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext()


def namespace(array: Array) -> Any:
    """The module, numpy or torch, whose functions apply to `array`."""
    return sys.modules["torch"] if is_tensor(array) else np


def to_numpy(array: Array) -> np.ndarray:
    """`array` in float64, cut from any autograd graph."""
    if is_tensor(array):
        return array.detach().cpu().double().numpy()
    return np.asarray(array, dtype=np.float64)


def like(values: Array, template: Array) -> Array:
    """`values` with the type, precision and device of `template`."""
    if not is_tensor(template):
        return to_numpy(values)
    if is_tensor(values):
        # The precision changes on the host, since the device may lack one of the two.
        first = template.dtype if is_on_host(values) else template.device
        return values.to(first).to(template)
    return template.new_tensor(np.array(values, dtype=np.float64))


def largest(array: Array) -> float:
    return float((array.detach() if is_tensor(array) else array).max())
