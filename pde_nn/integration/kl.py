"""The KL divergence from a prior's paths, carried as further coordinates of the state."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.integration.equation import Draw, Equation, Terms
from pde_nn.integration.state import Field


class WithKL(Equation):
    """`equation`, and beside it d(kl) = ½|g⁻¹(f − prior_drift)|² dt for each sample."""

    is_noisy = True

    def __init__(self, equation: Equation, prior_drift: Field) -> None:
        super().__init__(equation.f, equation.g, equation.layout, falling=equation.falling)
        self.equation, self.prior_drift = equation, prior_drift
        self._size = sum(self.layout.sizes)
        batch, shapes = equation.batch_shape, self.layout.shapes
        if not equation.is_noisy:
            raise ValueError(
                f"With g={self.g} the KL divergence is infinite. Give noise, or prior_drift=None."
            )
        if any(shape[: len(batch)] != batch for shape in shapes):
            raise ValueError(
                f"The KL term is summed for each sample, but h0 has shapes {shapes}."
                " Give every part the same first axis."
            )

    def wrapped(self, wrap: Callable[[Field], Field]) -> Equation:
        return WithKL(self.equation.wrapped(wrap), wrap(self.prior_drift))

    def join(self, flat: Tensor, kl: Tensor | None = None) -> Tensor:
        kl = flat.new_zeros(self.equation.batch_shape) if kl is None else kl
        return torch.cat([flat.reshape(1, -1), kl.reshape(1, -1)], dim=1)

    def kl(self, joined: Tensor) -> Tensor:
        return joined[..., self._size :].reshape([*joined.shape[:-2], *self.equation.batch_shape])

    def split(self, flat: Tensor) -> list[Tensor]:
        return [*self.layout.split(self._without_kl(flat)), self.kl(flat)]

    def state(self, flat: Tensor) -> Any:
        return self.layout.restore(self._without_kl(flat))

    def drift(self, t: Tensor, h: Any) -> Tensor:
        return self._with_cost(t, h, self.equation.drift(t, h), self.diffusion(t, h))

    def terms(self, t: Tensor, flat: Tensor, draw: Draw) -> Terms:
        f, g, increment = self.equation.terms(t, self._without_kl(flat), draw)
        return Terms(self._with_cost(t, self.state(flat), f, g), g, increment)

    def diffusion(self, t: Tensor, h: Any) -> Tensor:
        return self.equation.diffusion(t, h)

    def noise_shape(self, g: Tensor) -> Sequence[int]:
        return self.equation.noise_shape(g)

    def noise(self, g: Tensor, increment: Tensor) -> Tensor:
        return self.join(self.equation.noise(g, increment))

    def elementwise(self, values: Tensor) -> Tensor:
        return self.join(self.equation.elementwise(values))

    def columns(self, g: Tensor) -> list[Tensor]:
        return [self.join(column) for column in self.equation.columns(g)]

    def for_elements(self, values: Tensor) -> Tensor:
        rows = self.equation.for_elements(values)
        return nn.functional.pad(rows, (0, 0, 0, math.prod(self.equation.batch_shape)))

    def _without_kl(self, joined: Tensor) -> Tensor:
        return joined[..., : self._size].reshape([*joined.shape[:-2], *self.layout.flat_shape])

    def _with_cost(self, t: Tensor, h: Any, f: Tensor, g: Tensor) -> Tensor:
        gap = f - self.velocity("prior_drift(t, h)", self.prior_drift(t, h))
        squares = [
            u.square().unsqueeze(-1).flatten(len(self.equation.batch_shape)).sum(-1)
            for u in self.equation.steering(gap, g)
        ]
        return self.join(f, torch.stack(squares).sum(0) / 2)
