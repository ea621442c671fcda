"""The user's state, a tensor or a tuple of them, as the one flat tensor that is stepped."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from pde_nn._hardware import widest_float

Field = Callable[..., Any]
"""f(t, h), or with `args` f(t, h, *args)."""


def normal_like(h: Tensor) -> Tensor:
    """Standard normal noise, drawn in memory order: `randn_like` is slow on channels-last."""
    noise = torch.empty_like(h)
    noise.permute(noise.dim_order()).normal_()
    return noise


class _Part:
    """One tensor of the state. It is flattened in memory order, so channels-last is not copied."""

    def __init__(self, h: Tensor) -> None:
        self._order = tuple(range(h.ndim)) if h.is_contiguous() else h.dim_order()
        self._stored_shape = [h.shape[axis] for axis in self._order]
        self._inverse = [self._order.index(axis) for axis in range(h.ndim)]

    def flatten(self, h: Tensor) -> Tensor:
        return h.permute(self._order).reshape(1, -1)

    def restore(self, flat: Tensor) -> Tensor:
        """Axes before the flat state's two stay in front."""
        h = flat.reshape([*flat.shape[:-2], *self._stored_shape])
        front = flat.ndim - 2
        return h.permute([*range(front), *(front + axis for axis in self._inverse)])


class Layout:
    """Converts between the user's state and a two-dimensional tensor, as torchsde wants it.

    Rates and noise have `dtype`, which is float32 at least. They are summed in `sum_dtype`, so that
    small steps are not lost beside a large state.
    """

    def __init__(self, h0: object) -> None:
        self.is_tuple = isinstance(h0, tuple) and len(h0) > 0
        tensors = [_checked(part) for part in self.parts(h0)]
        self._parts = [_Part(part) for part in tensors]
        self.shapes = [tuple(part.shape) for part in tensors]
        self.sizes = [part.numel() for part in tensors]
        self.dtypes = [part.dtype for part in tensors]
        self.dtype = reduce(torch.promote_types, self.dtypes, torch.float32)
        first = tensors[0]
        self.device, self.sum_dtype = first.device, widest_float(first.device)
        self._pack = getattr(type(h0), "_make", tuple)
        self._already_flat = (
            not self.is_tuple
            and first.ndim == 2
            and first.is_contiguous()
            and first.dtype == self.dtype
        )
        self.flat_shape = self.shapes[0] if self._already_flat else (1, sum(self.sizes))

    def scalar(self, value: float) -> Tensor:
        return torch.full((), value, dtype=self.dtype, device=self.device)

    def is_flat(self, value: object) -> bool:
        """Whether `value` fits the state and needs no conversion: the short way for small nets."""
        return (
            self._already_flat
            and isinstance(value, Tensor)
            and value.shape == self.flat_shape
            and value.dtype == self.dtype
        )

    def parts(self, h: Any) -> Sequence[Any]:
        return h if self.is_tuple else (h,)

    def pack(self, parts: Sequence[Tensor]) -> Any:
        return self._pack(parts) if self.is_tuple else parts[0]

    def flatten(self, parts: Sequence[Tensor]) -> Tensor:
        flat = self.join(parts)
        return flat if flat.dtype == self.dtype else flat.to(self.dtype)

    def split(self, flat: Tensor) -> list[Tensor]:
        """The parts of a flat state, or of a stack of them, in its own precision."""
        if self._already_flat:
            return [flat]
        rows = flat.split(self.sizes, dim=-1) if self.is_tuple else (flat,)
        return [part.restore(row) for part, row in zip(self._parts, rows, strict=True)]

    def restore(self, flat: Tensor) -> Any:
        """A flat state, or a stack of them, as the user's."""
        if self._already_flat:
            return flat.to(self.dtype)
        return self.pack([h.to(d) for h, d in zip(self.split(flat), self.dtypes, strict=True)])

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        """The inverse of `split`, for one state."""
        if self._already_flat:
            return parts[0]
        rows = [part.flatten(h) for part, h in zip(self._parts, parts, strict=True)]
        return torch.cat(rows, dim=1) if self.is_tuple else rows[0]

    def spread(self, values: Tensor) -> Tensor:
        """One value for each sample, as one for each element of the flat state."""
        return self.join([padded(values, len(shape)).expand(shape) for shape in self.shapes])


def padded(values: Tensor, ndim: int) -> Tensor:
    """With axes of length 1 added, so that it broadcasts along a tensor's leading axes."""
    return values.reshape([*values.shape, *[1] * (ndim - values.ndim)])


def _checked(h: object) -> Tensor:
    if not isinstance(h, Tensor):
        raise TypeError(
            f"h0 is, or holds, a {type(h).__name__}. Give a tensor, torch.as_tensor(h0), or a "
            "tuple of tensors."
        )
    if not h.is_floating_point():
        raise TypeError(f"h0 has dtype {h.dtype}. Give a real floating-point state: h0.float().")
    return h
