"""The torch back end: the same stencils as differentiable tensor operations, on any device."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..arrays import like, widest_empty
from ..grid.mesh import Mesh
from .base import Backend, Implicit, Slots
from .feet import Flow, tensor_feet
from .kernels import Weights
from .recompute import recomputed
from .remap import Padded, remap_tensor
from .stencil import Stencil, Terms, shifts

_RECOMPUTE_FROM = 1024  # values, for the implicit step


def tensor_template(device: Any, dtype: Any, found: list[Tensor]) -> Tensor:
    """An empty tensor with the device and precision asked for, or else those of the input."""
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


class TorchBackend(Backend):
    def __init__(self, start: Tensor, scales: np.ndarray, mesh: Mesh, ghosts: int) -> None:
        self.mesh, self.ghosts = mesh, ghosts
        self.slots = [start] * 4
        self.scales = like(scales[:, None, None], start)
        self.edges = [
            (torch.as_tensor(sources, device=start.device), factor, offset)
            for sources, factor, offset in (axis.ghosts(ghosts) for axis in mesh.axes)
        ]

    def read(self) -> Tensor:
        return self.slots[0]

    def write(self, values: Tensor) -> None:
        self.slots[0] = values

    def stage(self, slots: Slots, weight: float, stencil: Stencil, terms: Terms) -> None:
        u = self.slots[slots.source]
        rate = _checkpointed(stencil.recompute_from, self._rate, u, *terms, stencil)
        self.slots[slots.out] = torch.add(self.slots[slots.base], rate, alpha=weight)

    def mix(self, weights: Weights) -> None:
        u = self.slots[0]
        self.slots[1] = u + sum(w * (self.slots[k] - u) for k, w in enumerate(weights) if k and w)

    def diffuse(
        self, axis: int, diffusivity: Tensor, dt: float, bands: Tensor, rule: Implicit
    ) -> None:
        u, amount = _last(self.slots[0], axis), _last(diffusivity, axis) * dt
        u = _checkpointed(_RECOMPUTE_FROM, self._implicit, u, amount, axis, bands, rule)
        self.slots[0] = _last(u, axis)

    def relax(
        self, slots: Slots, share: float, diffusivity: Tensor, dt: float, bands: list[Tensor]
    ) -> None:
        base, moved = self.slots[slots.base], self.slots[slots.source]
        for axis, (lower, upper) in enumerate(bands):
            u = shifts(self._padded(self.slots[slots.source], axis), self.ghosts)
            bend = lower * (u[-1] - u[0]) + upper * (u[1] - u[0])
            moved = moved + dt * diffusivity[axis] * _last(bend, axis)
        self.slots[slots.out] = base + share * (moved - base)

    def interpolate(self, table: Padded, places: Tensor) -> Tensor:
        return _checkpointed(_RECOMPUTE_FROM, remap_tensor, *table, places)

    def feet(self, flow: Flow) -> Tensor:
        centres = like(np.indices(self.mesh.shape).reshape(2, -1), flow.drifts[0])

        def trace(end: Tensor, middle: Tensor, start: Tensor) -> Tensor:
            return tensor_feet(flow._replace(drifts=(end, middle, start)), centres)

        return _checkpointed(_RECOMPUTE_FROM, trace, *flow.drifts)

    def _padded(self, u: Tensor, axis: int) -> Tensor:
        """`u` with `axis` last, and ghost cells at both its ends."""
        u, (sources, factor, offset) = _last(u, axis), self.edges[axis]
        before, after = (u[..., sources] * factor + offset).chunk(2, -1)
        return torch.cat([before, u, after], -1)

    def _rate(
        self, u: Tensor, drift: Tensor, diffusivity: Tensor | None, stencil: Stencil
    ) -> Tensor:
        def along(axis: int) -> Tensor:
            terms = [t if t is None else _last(t[axis], axis) for t in (drift, diffusivity)]
            return stencil.apply_to_lines(self._padded(u, axis), Terms(*terms), self.scales)

        return along(0).mT + along(1)

    def _implicit(
        self, u: Tensor, amount: Tensor, axis: int, bands: Tensor, rule: Implicit
    ) -> Tensor:
        """Diffuses along the last dimension, as `tridiagonal.implicit_pass` does."""
        sign, offset = self.mesh.axes[axis].mirror
        m0, m1, k0, k1 = bands
        weighted = rule.theta * amount
        before, after = _neighbours(weighted, 1.0, 0.0)
        lower, upper = m0 - k0 * before, m1 - k1 * after
        solve = _line_solver(lower, 1 - m0 - m1 + (k0 + k1) * weighted, upper, sign)
        total = u
        for gain in rule.gains:
            before, after = _neighbours(u, sign, offset)
            change = weighted * solve(k0 * (before - u) + k1 * (after - u))
            u, total = u + change, torch.add(total, change, alpha=gain)
        return total


def _last(values: Tensor, axis: int) -> Tensor:
    return values if axis else values.mT


def _checkpointed(least: int, function: Callable[..., Tensor], u: Tensor, *rest: Any) -> Tensor:
    """From `least` values, the function is run again for the gradient, to save memory."""
    return recomputed(function, u, *rest) if u.numel() >= least else function(u, *rest)


def _neighbours(u: Tensor, sign: float, offset: float) -> tuple[Tensor, Tensor]:
    if not sign:
        return u.roll(1, -1), u.roll(-1, -1)
    padded = torch.cat([sign * u[..., :1] + offset, u, sign * u[..., -1:] + offset], -1)
    return padded[..., :-2], padded[..., 2:]


def _line_solver(
    lower: Tensor, middle: Tensor, upper: Tensor, sign: float
) -> Callable[[Tensor], Tensor]:
    """An edge folds its image into the diagonal.

    A periodic line (sign 0) is solved as a mirrored one, and corrected by the Sherman–Morrison
    formula. The count of passes then follows from the shape, and no value is read back.
    """
    first = (torch.arange(middle.shape[-1], device=middle.device) == 0).to(middle.dtype)
    last = first.flip(0)
    start, end = first * lower, last * upper
    solve = _cyclic_reduction(lower - start, middle.add(start + end, alpha=sign or 1), upper - end)
    if sign:
        return solve

    def mismatch(values: Tensor) -> Tensor:
        return upper[..., -1:] * values[..., -1:] - lower[..., :1] * values[..., :1]

    response = solve(first - last)
    response = response / (1 + mismatch(response))

    def solve_periodic(values: Tensor) -> Tensor:
        mirrored = solve(values)
        return mirrored.addcmul(response, mismatch(mirrored), value=-1)

    return solve_periodic


def _cyclic_reduction(lower: Tensor, middle: Tensor, upper: Tensor) -> Callable[[Tensor], Tensor]:
    """A solver for tridiagonal systems of n rows, in log₂ n passes over whole tensors.

    Each pass removes every row's two neighbours, which doubles the distance to the next ones.
    """
    passes, lower, upper = [], -lower, -upper
    for level in range(math.ceil(math.log2(middle.shape[-1]))):
        shift = 2**level
        behind, ahead = lower / middle.roll(shift, -1), upper / middle.roll(-shift, -1)
        middle = middle.addcmul(behind, upper.roll(shift, -1), value=-1)
        middle = middle.addcmul(ahead, lower.roll(-shift, -1), value=-1)
        lower, upper = behind * lower.roll(shift, -1), ahead * upper.roll(-shift, -1)
        passes.append((shift, behind, ahead))

    def solve(values: Tensor) -> Tensor:
        for shift, behind, ahead in passes:
            from_behind, from_ahead = values.roll(shift, -1), values.roll(-shift, -1)
            values = values.addcmul(behind, from_behind).addcmul(ahead, from_ahead)
        return values / middle

    return solve
