"""Handles NumPy arrays and torch tensors alike, and imports torch only if asked for a device."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array or a torch tensor
Coordinates: TypeAlias = Sequence[Any] | np.ndarray  # one for each axis; they broadcast together


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def widest_empty(device: Any) -> Array:
    """An empty tensor in float64, or in float32 where the device lacks that, as MPS does."""
    single = sys.modules["torch"].empty(0, device=device).float()
    try:
        return single.double()
    except TypeError:
        return single


def tensor_template(device: Any, dtype: Any, found: list[Array]) -> Array:
    """An empty tensor with the device and precision asked for, or else those of the input."""
    import torch

    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if dtype is not None and name not in ("float32", "float64"):
        raise ValueError(f"dtype={dtype!r} is not allowed. Choose from: float32, float64.")
    if device is None:
        device = next((tensor.device for tensor in found if tensor.device.type != "cpu"), "cpu")
    try:
        widest = widest_empty(device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).splitlines()[0][:120]
        raise ValueError(f'device={device!r} cannot be used ({reason}). Try "cpu".') from None
    if name == "float64" and widest.dtype != torch.float64:
        raise ValueError(f'{device} has no float64. Give dtype="float32", or device="cpu".')
    single = name == "float32" or (
        dtype is None and found and all(tensor.dtype != torch.float64 for tensor in found)
    )
    return widest.float() if single else widest


def tensor_kinds(likeliest: Array = None) -> Iterator[Array]:
    """An empty tensor of each precision on each device. No GPU is woken until its turn."""
    if likeliest is not None:
        yield from (likeliest, likeliest.float(), widest_empty(likeliest.device))
    if not (torch := sys.modules.get("torch")):
        return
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
        first = template.dtype if values.is_cpu else template.device
        return values.to(first).to(template)
    return template.new_tensor(np.array(values, dtype=np.float64))


def detached(array: Array) -> Array:
    return array.detach() if is_tensor(array) else array


def stacked(parts: Coordinates, template: Array, shape: tuple[int, ...] = ()) -> Array:
    """The parts along a new first axis, like `template`, and broadcast together with `shape`."""
    xp, parts = namespace(template), [like(part, template) for part in parts]
    shape = np.broadcast_shapes(shape, *(part.shape for part in parts))
    return xp.stack([xp.broadcast_to(part, shape) for part in parts])


def along(values: Array, axis: int, ndim: int) -> Array:
    """A row of values, shaped to broadcast along one of `ndim` last axes."""
    return values.reshape(-1, *[1] * (ndim - 1 - axis % ndim))


def part(axis: int, index: Any) -> tuple[Any, ...]:
    """An index into one axis, which is counted from the last, as −1, −2 and so on."""
    return (..., index, *[slice(None)] * (-1 - axis))


def ahead(values: Array, cells: int, axis: int) -> Array:
    """Each cell's neighbour that many further along the axis, which wraps round."""
    if not (cells := cells % values.shape[axis]):
        return values
    halves = values[part(axis, slice(cells, None))], values[part(axis, slice(cells))]
    return namespace(values).concatenate(halves, axis)


def summed_by(index: np.ndarray, values: Array, count: int) -> Array:
    """(rows, count) sums of the (rows, n) values that have each index."""
    if not is_tensor(values):
        return np.array([np.bincount(index, row, count) for row in values])
    where = namespace(values).as_tensor(index, device=values.device)
    return values.new_zeros(len(values), count).index_add(1, where, values)


def minmod(a: Array, b: Array) -> Array:
    """The one that is nearer to 0, if their signs agree. Otherwise 0."""
    xp = namespace(a)
    return xp.minimum(a, b).clip(0, None) + xp.maximum(a, b).clip(None, 0)


def slimmed(values: Array) -> Array:
    """With a length of 1 along each axis on which an array is level, so that less work is done."""
    for axis in () if is_tensor(values) else range(-values.ndim, 0):
        first = values[part(axis, slice(1))]
        if (first == values[part(axis, slice(-1, None))]).all() and (first == values).all():
            values = first
    return values
