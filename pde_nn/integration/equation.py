"""The user's f and g on a flat state, with a class for each way in which noise can enter."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.shapes import broadcast_flat, broadcasts, refuse, returned_parts
from pde_nn.integration.state import Field, Layout
from pde_nn.integration.timeline import Leg

Draw = Callable[[Sequence[int]], Tensor]
"""A step's increment of W, given its shape."""


class Terms(NamedTuple):
    """What an Euler step needs. Without noise it has only f."""

    f: Tensor
    g: Any = None
    increment: Any = None


class Equation:
    """dh = f dt. Calls the user's functions, and checks what they return."""

    is_noisy = False

    def __init__(self, f: Field, g: Any, layout: Layout, *, falling: bool) -> None:
        self.f, self.g, self.layout, self.falling = f, g, layout, falling

    def wrapped(self, wrap: Callable[[Field], Field]) -> "Equation":
        """The same, with each of the user's functions inside `wrap`."""
        g = wrap(self.g) if callable(self.g) else self.g
        return type(self)(wrap(self.f), g, self.layout, falling=self.falling)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """That of a quantity with one value for each sample."""
        return self.layout.shapes[0][:1]

    def split(self, flat: Tensor) -> list[Tensor]:
        """The parts of a flat state, or of a stack of them."""
        return self.layout.split(flat)

    def state(self, flat: Tensor) -> Any:
        """h, as f and g take it."""
        return self.layout.restore(flat)

    def time(self, leg: Leg, clock: float) -> Tensor:
        """t, as f and g take it. A device without float64 accepts such a number from the CPU."""
        fits = leg.time_dtype.itemsize <= self.layout.sum_dtype.itemsize
        device = self.layout.device if fits else "cpu"
        return torch.full((), leg.time(clock), dtype=leg.time_dtype, device=device)

    def drift(self, t: Tensor, h: Any) -> Tensor:
        """The rate of change on the clock, which rises even where time falls."""
        return self.velocity("f(t, h)", self.f(t, h))

    def velocity(self, call: str, value: Any) -> Tensor:
        if not self.layout.is_flat(value):
            parts = returned_parts(self.layout, call, value)
            shapes = [part.shape if isinstance(part, Tensor) else None for part in parts]
            if shapes != self.layout.shapes:
                refuse(self.layout, call, value, "Return a tensor of the state's shape.")
            value = self.layout.flatten(parts)
        return -value if self.falling else value

    def terms(self, t: Tensor, flat: Tensor, draw: Draw) -> Terms:
        return Terms(self.drift(t, self.state(flat)))

    def change(self, terms: Terms, dt: float | Tensor) -> Tensor:
        """f dt + g dW."""
        if not self.is_noisy:
            return terms.f * dt
        noise = self.noise(terms.g, terms.increment)
        return noise + terms.f * dt if isinstance(dt, Tensor) else noise.add(terms.f, alpha=dt)

    def diffusion(self, t: Tensor, h: Any) -> Tensor:
        raise NotImplementedError

    def noise_shape(self, g: Tensor) -> Sequence[int]:
        """That of W."""
        raise NotImplementedError

    def noise(self, g: Tensor, increment: Tensor) -> Tensor:
        """g dW, in the flat state's shape."""
        raise NotImplementedError

    def elementwise(self, values: Tensor) -> Tensor:
        """For diagonal noise: g or dW, with a value for each element of the flat state."""
        return values.expand(self.layout.flat_shape)

    def columns(self, g: Tensor) -> list[Tensor]:
        """How each of the Brownian motions that drive an element moves the flat state."""
        raise NotImplementedError

    def for_elements(self, values: Tensor) -> Tensor:
        """What each Brownian motion has, as a row for each element of the flat state."""
        raise NotImplementedError

    def steering(self, gap: Tensor, g: Tensor) -> Sequence[Tensor]:
        """The u that solves g u = gap, in parts. It is infinite where there is none."""
        raise NotImplementedError


class DiagonalNoise(Equation):
    """dh = f dt + g ⊙ dW: each element has a Brownian motion of its own."""

    is_noisy = True

    def diffusion(self, t: Tensor, h: Any) -> Tensor:
        value = self.g(t, h)
        if isinstance(value, Real):
            return self.layout.scalar(float(value))
        if isinstance(value, Tensor) and not value.ndim:
            return value.to(self.layout.dtype)
        remedy = (
            "Return a standard deviation for each element: a tensor that broadcasts to the "
            "state's shape. For a matrix, (..., d, m), pass noise='general'."
        )
        return broadcast_flat(self.layout, "g(t, h)", value, remedy)

    def terms(self, t: Tensor, flat: Tensor, draw: Draw) -> Terms:
        # Noise is drawn before any dropout in f or g: seeded results depend on the order.
        h, increment = self.state(flat), draw(self.layout.flat_shape)
        return Terms(self.drift(t, h), self.diffusion(t, h), increment)

    def noise_shape(self, g: Tensor) -> Sequence[int]:
        return self.layout.flat_shape

    def noise(self, g: Tensor, increment: Tensor) -> Tensor:
        return g * increment

    def columns(self, g: Tensor) -> list[Tensor]:
        return [self.elementwise(g)]

    def for_elements(self, values: Tensor) -> Tensor:
        return values.reshape(-1, 1)

    def steering(self, gap: Tensor, g: Tensor) -> Sequence[Tensor]:
        # An element without noise costs nothing as long as the two drifts agree on it.
        return self.layout.split(gap / torch.where((g == 0) & (gap == 0), 1.0, g))


class GeneralNoise(Equation):
    """dh = f dt + G dW, for states (..., d) and G of (..., d, m). A tuple's parts share W."""

    is_noisy = True

    @property
    def batch_shape(self) -> tuple[int, ...]:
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

    def terms(self, t: Tensor, flat: Tensor, draw: Draw) -> Terms:
        h = self.state(flat)
        f, g = self.drift(t, h), self.diffusion(t, h)
        return Terms(f, g, draw(self.noise_shape(g)))

    def noise_shape(self, g: Tensor) -> Sequence[int]:
        return (*self.layout.shapes[0][:-1], g.shape[-1])

    def noise(self, g: Tensor, increment: Tensor) -> Tensor:
        return self._flatten(_apply(g, increment))

    def columns(self, g: Tensor) -> list[Tensor]:
        batch = self.layout.shapes[0][:-1]
        return [self._flatten(column.expand(*batch, -1)) for column in g.unbind(-1)]

    def for_elements(self, values: Tensor) -> Tensor:
        motions = values.flatten(len(self.layout.shapes[0]) - 1).unbind(-1)
        return torch.stack([self.layout.spread(each).flatten() for each in motions], dim=1)

    def steering(self, gap: Tensor, g: Tensor) -> Sequence[Tensor]:
        gap = torch.cat(self.layout.split(gap), dim=-1)
        with torch.autocast(g.device.type, enabled=False):
            u = _apply(torch.linalg.pinv(g), gap)
            missed = (_apply(g, u) - gap).norm(dim=-1, keepdim=True)
        rounding = torch.finfo(g.dtype).eps ** (1 / 3) * gap.norm(dim=-1, keepdim=True)
        return [torch.where(missed > rounding, math.inf, u)]

    def _flatten(self, vectors: Tensor) -> Tensor:
        widths = [shape[-1] for shape in self.layout.shapes]
        return self.layout.flatten(vectors.split(widths, dim=-1))


NOISE_TYPES: dict[str, type[Equation]] = {"diagonal": DiagonalNoise, "general": GeneralNoise}


def _apply(matrix: Tensor, vector: Tensor) -> Tensor:
    return torch.einsum("...ij,...j->...i", matrix, vector)
