"""The torch back end: the same stencils as differentiable tensor operations, on any device."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .arrays import largest, like
from .mesh import Mesh
from .stencils import Scheme, Weights, implicit_bands, implicit_gains, relaxing_bands, weno_face
from .stepping import Stage

# From this many values, a pass is made again for the gradient, in place of keeping its temporaries.
# A linear stencil has few of them, and on a small grid a second pass would double its time.
_RECOMPUTE_FROM, _RECOMPUTE_LINEAR_FROM = 1024, 8192


def tensor_model(device: Any, dtype: Any, found: list[Tensor]) -> Tensor:
    """An empty tensor with the device and precision asked for, or else those of the input."""
    names = {"float32": torch.float32, "float64": torch.float64}
    if dtype is None:
        single = found and all(tensor.dtype != torch.float64 for tensor in found)
        dtype = "float32" if single else "float64"
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if name not in names:
        raise ValueError(f"dtype={dtype!r} is not allowed. Choose from: float32, float64.")
    if device is None:
        device = next((tensor.device for tensor in found if tensor.device.type != "cpu"), "cpu")
    try:
        return torch.zeros(0, device=device, dtype=names[name])
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).splitlines()[0][:120]
        raise ValueError(f'device={device!r} cannot be used ({reason}). Try "cpu".') from None


class TorchBackend:
    def __init__(self, start: Tensor, ranges: np.ndarray, mesh: Mesh, scheme: Scheme) -> None:
        self.mesh, self.scheme = mesh, scheme
        self.slots = [start] * 4
        self.ranges = like(ranges[:, None, None], start)
        self.ghosts = [
            (torch.as_tensor(sources, device=start.device), factor, offset)
            for sources, factor, offset in (axis.ghosts(scheme.radius) for axis in mesh.axes)
        ]
        self.bands = [like(implicit_bands(scheme, axis), start) for axis in mesh.axes]
        self.relaxing_bands = [like(relaxing_bands(axis), start) for axis in mesh.axes]

    def close(self) -> None:
        self.slots.clear()

    def read(self) -> Tensor:
        return self.mesh.crop(self.slots[0]).contiguous()

    def stage(self, stage: Stage, dt: float, drift: Tensor, spread: Tensor | None) -> None:
        slots = self.slots
        least = _RECOMPUTE_FROM if self.scheme.name == "weno5" else _RECOMPUTE_LINEAR_FROM
        rate = _lean(self._rate, slots[stage.source], drift, spread, least=least)
        slots[stage.out] = torch.add(slots[stage.base], rate, alpha=stage.weight * dt)

    def mix(self, weights: Weights) -> None:
        u = self.slots[0]
        self.slots[1] = u + sum(w * (self.slots[k] - u) for k, w in enumerate(weights) if k and w)

    def horner(self, weights: Weights, steps: int, drift: Tensor, spread: Tensor | None) -> bool:
        return False

    def diffuse(self, axis: int, spread: Tensor, dt: float) -> None:
        u, amount = _last(self.slots[0], axis), _last(spread, axis) * dt
        self.slots[0] = _last(_lean(self._implicit, u, amount, axis), axis)

    def relax(
        self, out: int, base: int, source: int, share: float, spread: Tensor, dt: float
    ) -> None:
        u = moved = self.slots[source]
        for axis, (lower, upper) in enumerate(self.relaxing_bands):
            line = _last(u, axis)
            padded = self._padded(line, axis)
            before, after = (
                padded.narrow(-1, self.scheme.radius + k, line.shape[-1]) for k in (-1, 1)
            )
            bend = lower * (before - line) + upper * (after - line)
            moved = moved + dt * spread[axis] * _last(bend, axis)
        self.slots[out] = self.slots[base] + share * (moved - self.slots[base])

    def _padded(self, u: Tensor, axis: int) -> Tensor:
        sources, factor, offset = self.ghosts[axis]
        before, after = (u[..., sources] * factor + offset).chunk(2, -1)
        return torch.cat([before, u, after], -1)

    def _rate(self, u: Tensor, drift: Tensor, spread: Tensor | None) -> Tensor:
        x, y = (
            self._along(
                _last(u, axis),
                _last(drift[axis], axis),
                None if spread is None else _last(spread[axis], axis),
                axis,
            )
            for axis in range(2)
        )
        return x.mT + y

    def _along(self, u: Tensor, drift: Tensor, spread: Tensor | None, axis: int) -> Tensor:
        """The part of the operator that acts along the last dimension."""
        scheme, radius, n = self.scheme, self.scheme.radius, u.shape[-1]
        padded = self._padded(u, axis)
        shifted = {k: padded.narrow(-1, radius + k, n) for k in range(-radius, radius + 1)}

        def even(weights: Weights) -> Any:
            return sum(w * (shifted[k] + shifted[-k] - 2 * u) for k, w in enumerate(weights, 1))

        if scheme.name == "weno5":
            rate = drift * _weno_slope(padded.diff() / self.ranges, drift) * self.ranges
        else:
            rate = drift * sum(
                w * (shifted[k] - shifted[-k]) for k, w in enumerate(scheme.slope, 1)
            )
            if scheme.damping:
                rate = rate + drift.abs() * even(scheme.damping)
        return rate if spread is None else rate + spread * even(scheme.curvature)

    def _implicit(self, u: Tensor, amount: Tensor, axis: int) -> Tensor:
        """Diffuses along the last dimension, as `tridiagonal.implicit_pass` does."""
        sign, offset = self.mesh.axes[axis].mirror
        gains = implicit_gains(self.scheme)
        m0, m1, k0, k1 = self.bands[axis]
        weighted = gains[-1] * amount
        before, after = _neighbours(weighted, abs(sign), 0.0)
        lower, upper = m0 - k0 * before, m1 - k1 * after
        middle = 1 - m0 - m1 + (k0 + k1) * weighted
        if sign:
            first = (torch.arange(u.shape[-1], device=u.device) == 0).to(u.dtype)
            last = first.flip(0)
            middle = middle + sign * (first * lower + last * upper)
            lower, upper = lower * (1 - first), upper * (1 - last)
        # An entry's influence falls by e over about √amount cells; 64 such lengths leave nothing.
        span = 64 * math.sqrt(1 + largest(weighted))
        solve = _cyclic_reduction(lower, middle, upper, min(span, u.shape[-1]) if sign else span)
        for gain in gains:
            before, after = _neighbours(u, sign, offset)
            u = u + gain * amount * solve(k0 * (before - u) + k1 * (after - u))
        return u


def _last(values: Tensor, axis: int) -> Tensor:
    return values if axis else values.mT


def _lean(
    function: Callable[..., Tensor], u: Tensor, *others: Any, least: int = _RECOMPUTE_FROM
) -> Tensor:
    learning = any(getattr(value, "requires_grad", False) for value in (u, *others))
    if learning and torch.is_grad_enabled() and u.numel() >= least:
        return checkpoint(function, u, *others, use_reentrant=False, preserve_rng_state=False)
    return function(u, *others)


def _weno_slope(differences: Tensor, drift: Tensor) -> Tensor:
    """The slope over each cell, from its n + 5 differences and the side that values come from."""
    n = drift.shape[-1]
    a, b, c, d, e = (differences.narrow(-1, k, n + 1) for k in range(5))
    single = drift.dtype == torch.float32
    from_behind = c[..., :-1] + weno_face(a, b, c, d, single).diff()
    from_ahead = c[..., 1:] - weno_face(e, d, c, b, single).diff()
    return torch.where(drift > 0, from_ahead, from_behind)


def _neighbours(u: Tensor, sign: float, offset: float) -> tuple[Tensor, Tensor]:
    if not sign:
        return u.roll(1, -1), u.roll(-1, -1)
    padded = torch.cat([sign * u[..., :1] + offset, u, sign * u[..., -1:] + offset], -1)
    return padded[..., :-2], padded[..., 2:]


def _cyclic_reduction(
    lower: Tensor, middle: Tensor, upper: Tensor, span: float
) -> Callable[[Tensor], Tensor]:
    """A solver for cyclic tridiagonal systems, in log₂(span) passes over whole tensors.

    Each pass removes every row's two neighbours, which doubles the distance to the next ones.
    """
    passes = []
    for level in range(math.ceil(math.log2(span))):
        shift = 2**level
        behind, ahead = -lower / middle.roll(shift, -1), -upper / middle.roll(-shift, -1)
        middle = middle + behind * upper.roll(shift, -1) + ahead * lower.roll(-shift, -1)
        lower, upper = behind * lower.roll(shift, -1), ahead * upper.roll(-shift, -1)
        passes.append((shift, behind, ahead))

    def solve(values: Tensor) -> Tensor:
        for shift, behind, ahead in passes:
            values = values + behind * values.roll(shift, -1) + ahead * values.roll(-shift, -1)
        return values / middle

    return solve
