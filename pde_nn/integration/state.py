"""The user's state, a tensor or a tuple of them, as the one flat tensor that is stepped."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

Field = Callable[[Tensor, Any], Any]


def normal_like(h: Tensor) -> Tensor:
    """Standard normal noise, drawn in memory order: `randn_like` is slow on channels-last."""
    noise = torch.empty_like(h)
    noise.permute(noise.dim_order()).normal_()
    return noise


def unstack_after_first(path: Tensor) -> list[Tensor]:
    """The last is indexed apart, since a caller could not change a result of `unbind` in place."""
    return [*(path[1:-1].unbind() if len(path) > 2 else ()), path[-1]]


class _Part:
    """One tensor of the state. It is flattened in memory order, so channels-last is not copied."""

    def __init__(self, h: Tensor) -> None:
        self.shape, self.dtype, self.size = h.shape, h.dtype, h.numel()
        self._order = tuple(range(h.ndim)) if h.is_contiguous() else h.dim_order()
        self._stored_shape = [h.shape[axis] for axis in self._order]
        self._inverse = [self._order.index(axis) for axis in range(h.ndim)]

    def flatten(self, h: Tensor) -> Tensor:
        return h.permute(self._order).reshape(1, -1)

    def restore(self, flat: Tensor) -> Tensor:
        return flat.reshape(self._stored_shape).permute(self._inverse).to(self.dtype)


class Layout:
    """Converts between the user's state and a two-dimensional tensor, as torchsde wants it.

    That tensor is float32 at least, so that small steps are not lost.
    """

    def __init__(self, h0: object) -> None:
        self.is_tuple = isinstance(h0, tuple) and len(h0) > 0
        tensors = [_checked(part) for part in self.parts(h0)]
        self._parts = [_Part(part) for part in tensors]
        self.shapes = [part.shape for part in tensors]
        self.sizes = [part.size for part in self._parts]
        self.dtypes = [part.dtype for part in tensors]
        self.dtype = reduce(torch.promote_types, self.dtypes, torch.float32)
        first = tensors[0]
        self.device = first.device
        self._pack = getattr(type(h0), "_make", tuple)
        self._already_flat = (
            not self.is_tuple
            and first.ndim == 2
            and first.is_contiguous()
            and first.dtype == self.dtype
        )
        self.flat_shape = first.shape if self._already_flat else (1, sum(self.sizes))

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
        if self._already_flat:
            flat = parts[0]
        else:
            rows = [part.flatten(h) for part, h in zip(self._parts, parts, strict=True)]
            flat = torch.cat(rows, dim=1) if self.is_tuple else rows[0]
        return flat if flat.dtype == self.dtype else flat.to(self.dtype)

    def restore(self, flat: Tensor) -> Any:
        if self._already_flat:
            return flat
        rows = flat.split(self.sizes, dim=1) if self.is_tuple else (flat,)
        return self.pack([part.restore(row) for part, row in zip(self._parts, rows, strict=True)])

    def stack(self, flats: Sequence[Tensor]) -> Any:
        """The states along a new first axis."""
        states = [self.parts(self.restore(flat)) for flat in flats]
        return self.pack([torch.stack(path) for path in zip(*states, strict=True)])


def _checked(h: object) -> Tensor:
    if not isinstance(h, Tensor):
        raise TypeError(
            f"h0 is, or holds, a {type(h).__name__}. Give a tensor, torch.as_tensor(h0), or a "
            "tuple of tensors."
        )
    if not h.is_floating_point():
        raise TypeError(f"h0 has dtype {h.dtype}. Give a real floating-point state: h0.float().")
    return h
