"""The user's state, drift and diffusion, in the form that the integrators need."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real

import torch
from torch import Tensor, nn

Field = Callable[[Tensor, Tensor], Tensor]


def normal_like(h: Tensor) -> Tensor:
    """Standard normal noise, drawn in memory order: `randn_like` is slow on channels-last."""
    noise = torch.empty_like(h)
    noise.permute(noise.dim_order()).normal_()
    return noise


class Coefficients:
    """Calls `f` and `g` on a flat state, and checks what they return.

    torchsde wants two dimensions. The state is flattened in memory order, so that a channels-last
    tensor is never copied, and carried in float32 at least, so that small steps are not lost.
    """

    def __init__(self, f: Field, g: Field | float | None, h0: Tensor, start: float) -> None:
        self.f, self.g, self.start = f, g, start
        self.shape, self.user_dtype, self.device = h0.shape, h0.dtype, h0.device
        self.dtype = torch.promote_types(h0.dtype, torch.float32)
        self._order = h0.dim_order()
        self._stored_shape = [h0.shape[axis] for axis in self._order]
        self._inverse = [self._order.index(axis) for axis in range(h0.ndim)]
        self._already_flat = self._order == (0, 1) and self.dtype == h0.dtype

    def flatten(self, h: Tensor) -> Tensor:
        if h.dtype != self.dtype:
            h = h.to(self.dtype)
        return h if self._already_flat else h.permute(self._order).reshape(1, -1)

    def restore(self, flat: Tensor) -> Tensor:
        if self._already_flat:
            return flat
        return flat.reshape(self._stored_shape).permute(self._inverse).to(self.user_dtype)

    def time(self, clock: float) -> Tensor:
        return torch.full((), self.start + clock, dtype=self.dtype, device=self.device)

    def drift(self, t: Tensor, h: Tensor) -> Tensor:
        value = self.f(t, h)
        if not isinstance(value, Tensor) or value.shape != self.shape:
            raise ValueError(
                f"f(t, h) returned {_describe(value)} for a state of shape {tuple(self.shape)}. "
                "Return a tensor of the state's shape."
            )
        return self.flatten(value)

    def diffusion(self, t: Tensor, h: Tensor) -> Tensor:
        value = self.g(t, h) if callable(self.g) else self.g
        if isinstance(value, Real):
            return torch.full((), float(value), dtype=self.dtype, device=self.device)
        if not isinstance(value, Tensor) or not _broadcasts(value.shape, self.shape):
            raise ValueError(
                f"g(t, h) returned {_describe(value)} for a state of shape {tuple(self.shape)}. "
                "Return a standard deviation for each element: a tensor that broadcasts to the "
                "state's shape."
            )
        return self.flatten(value if value.shape == self.shape else value.expand(self.shape))


def _describe(value: object) -> str:
    return f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__


def _broadcasts(shape: torch.Size, target: torch.Size) -> bool:
    return shape == target or (
        len(shape) <= len(target)
        and all(size in (1, full) for size, full in zip(shape[::-1], target[::-1], strict=False))
    )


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
