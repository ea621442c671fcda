"""The KL divergence from a prior's paths, carried as further coordinates of the state."""

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation, Terms
from pde_nn.integration.state import Field


class WithKL(Equation):
    """`equation`, and beside it d(kl) = ½|g⁻¹(f − prior_drift)|² dt for each sample."""

    is_noisy = True

    def __init__(self, equation: Equation, prior_drift: Field) -> None:
        super().__init__(equation.f, equation.g, equation.brownian, falling=False)
        self.equation, self.prior_drift = equation, prior_drift

    def join(self, flat: Tensor, kl: Tensor | None = None) -> Tensor:
        kl = flat.new_zeros(self.equation.batch_shape) if kl is None else kl
        return torch.cat([flat.reshape(1, -1), kl.reshape(1, -1)], dim=1)

    def split(self, joined: Tensor) -> tuple[Tensor, Tensor]:
        size = sum(self.layout.sizes)
        flat, kl = joined[0, :size], joined[0, size:]
        return flat.view(self.layout.flat_shape), kl.view(self.equation.batch_shape)

    def terms(self, time: float, flat: Tensor, begin: float, end: float) -> Terms:
        equation, (flat, _) = self.equation, self.split(flat)
        f, g, increment = equation.terms(time, flat, begin, end)
        prior = self.prior_drift(*self.arguments(time, flat))
        gap = f - equation.velocity("prior_drift(t, h)", prior)
        squares = [
            u.to(gap.dtype).square().unsqueeze(-1).flatten(len(equation.batch_shape)).sum(-1)
            for u in equation.control(gap, g)
        ]
        return Terms(self.join(f, torch.stack(squares).sum(0) / 2), g, increment)

    def noise(self, terms: Terms) -> Tensor:
        return self.join(self.equation.noise(terms))
