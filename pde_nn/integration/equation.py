"""The user's f and g on a flat state, with a class for each way in which noise can enter."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.brownian import Brownian
from pde_nn.integration.shapes import broadcast_flat, broadcasts, refuse, returned_parts
from pde_nn.integration.state import Field


class Terms(NamedTuple):
    """What an Euler step needs. Without noise it has only f."""

    f: Tensor
    g: Any = None
    increment: Any = None


class Equation:
    """dh = f dt. Calls the user's functions, and checks what they return."""

    is_noisy = False

    def __init__(self, f: Field, g: Any, brownian: Brownian, *, falling: bool) -> None:
        self.f, self.g, self.brownian, self.falling = f, g, brownian, falling
        self.layout = brownian.layout

    @property
    def batch_shape(self) -> torch.Size:
        """That of a quantity with one value for each sample."""
        return self.layout.shapes[0][:1]

    def arguments(self, time: float, flat: Tensor) -> tuple[Tensor, Any]:
        """t and h, as f and g take them."""
        return self.layout.scalar(time), self.layout.restore(flat)

    def drift(self, t: Tensor, h: Any) -> Tensor:
        """The rate of change on the clock, which rises even where time falls."""
        rate = self.velocity("f(t, h)", self.f(t, h))
        return -rate if self.falling else rate

    def velocity(self, call: str, value: Any) -> Tensor:
        if self.layout.is_flat(value):
            return value
        parts = returned_parts(self.layout, call, value)
        if [part.shape if isinstance(part, Tensor) else None for part in parts] != (
            self.layout.shapes
        ):
            refuse(self.layout, call, value, "Return a tensor of the state's shape.")
        return self.layout.flatten(parts)

    def terms(self, time: float, flat: Tensor, begin: float, end: float) -> Terms:
        """Those of the step between the clock's `begin` and `end`, which starts at `time`."""
        return Terms(self.drift(*self.arguments(time, flat)))

    def diffusion(self, t: Tensor, h: Any) -> Tensor:
        raise NotImplementedError

    def noise(self, terms: Terms) -> Tensor:
        """g dW, in the flat state's shape."""
        raise NotImplementedError

    def control(self, gap: Tensor, g: Tensor) -> Sequence[Tensor]:
        """The u that solves g u = gap, in parts. It is infinite where there is none."""
        raise NotImplementedError


class DiagonalNoise(Equation):
    """dh = f dt + g ⊙ dW: each element has a Brownian motion of its own."""

    is_noisy = True

    def diffusion(self, t: Tensor, h: Any) -> Tensor:
        value = self.g(t, h) if callable(self.g) else self.g
        if isinstance(value, Real):
            return self.layout.scalar(float(value))
        remedy = (
            "Return a standard deviation for each element: a tensor that broadcasts to the "
            "state's shape. For a matrix, (..., d, m), pass noise='general'."
        )
        return broadcast_flat(self.layout, "g(t, h)", value, remedy)

    def terms(self, time: float, flat: Tensor, begin: float, end: float) -> Terms:
        t, h = self.arguments(time, flat)
        # Noise is drawn before any dropout in f or g: seeded results depend on the order.
        increment = self.brownian.increment(begin, end)
        return Terms(self.drift(t, h), self.diffusion(t, h), increment)

    def noise(self, terms: Terms) -> Tensor:
        return terms.g * terms.increment

    def control(self, gap: Tensor, g: Tensor) -> Sequence[Tensor]:
        # An element without noise costs nothing as long as the two drifts agree on it.
        u = gap / torch.where((g == 0) & (gap == 0), 1.0, g)
        return self.layout.parts(self.layout.restore(u))


class GeneralNoise(Equation):
    """dh = f dt + G dW, for states (..., d) and G of (..., d, m). A tuple's parts share W."""

    is_noisy = True

    @property
    def batch_shape(self) -> torch.Size:
        return self.layout.shapes[0][:-1][:1]

    def diffusion(self, t: Tensor, h: Any) -> Tensor:
        value = self.g(t, h)
        blocks = returned_parts(self.layout, "g(t, h)", value)
        batch = self.layout.shapes[0][:-1]
        for block, shape in zip(blocks, self.layout.shapes, strict=True):
            if not (
                isinstance(block, Tensor)
                and block.ndim >= 2
                and shape == (*batch, block.shape[-2])
                and block.shape[-1] == blocks[0].shape[-1]
                and broadcasts(block.shape[:-2], batch)
            ):
                refuse(
                    self.layout,
                    "g(t, h)",
                    value,
                    "With noise='general', return (..., d, m) for a state of (..., d) and m "
                    "Brownian motions. A tuple's parts must share m and their leading axes.",
                )
        if self.layout.is_tuple:
            blocks = [torch.cat([block.expand(*batch, -1, -1) for block in blocks], dim=-2)]
        return blocks[0].to(self.layout.dtype)

    def terms(self, time: float, flat: Tensor, begin: float, end: float) -> Terms:
        t, h = self.arguments(time, flat)
        f, g = self.drift(t, h), self.diffusion(t, h)
        shape = (*self.layout.shapes[0][:-1], g.shape[-1])
        return Terms(f, g, self.brownian.increment(begin, end, shape))

    def noise(self, terms: Terms) -> Tensor:
        widths = [shape[-1] for shape in self.layout.shapes]
        return self.layout.flatten(_apply(terms.g, terms.increment).split(widths, dim=-1))

    def control(self, gap: Tensor, g: Tensor) -> Sequence[Tensor]:
        gap = torch.cat([*self.layout.parts(self.layout.restore(gap))], dim=-1).to(g.dtype)
        with torch.autocast(g.device.type, enabled=False):
            u = _apply(torch.linalg.pinv(g), gap)
            missed = (_apply(g, u) - gap).norm(dim=-1, keepdim=True)
        rounding = torch.finfo(g.dtype).eps ** (1 / 3) * gap.norm(dim=-1, keepdim=True)
        return [torch.where(missed > rounding, math.inf, u)]


NOISE_TYPES: dict[str, Callable[..., Equation]] = {
    "diagonal": DiagonalNoise,
    "general": GeneralNoise,
}


def _apply(matrix: Tensor, vector: Tensor) -> Tensor:
    return torch.einsum("...ij,...j->...i", matrix, vector)
