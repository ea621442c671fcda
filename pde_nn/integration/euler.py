"""Euler–Maruyama in plain torch: torchsde's step in fewer operations, which compilers can trace."""

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.state import Field, State
from pde_nn.integration.stepping import Advance
from pde_nn.integration.timeline import Leg


class Euler:
    """Calls f and g once a step. With a prior's drift, it also sums ½|g⁻¹(f − prior)|² dt."""

    def __init__(self, equation: Equation, prior_drift: Field | None = None) -> None:
        self.equation, self.prior_drift = equation, prior_drift

    def step(self, state: State, leg: Leg, begin: float, end: float) -> tuple[Advance, Tensor]:
        equation = self.equation
        t, h = equation.layout.scalar(leg.time(begin)), equation.layout.restore(state.flat)
        f, g, increment = equation.terms(t, h, begin, end)
        rate = None
        if self.prior_drift is not None:
            prior = equation.velocity("prior_drift(t, h)", self.prior_drift(t, h))
            rate = self._kl_rate(f - prior, g)

        def advance(elapsed: float, moved: Tensor) -> State:
            flat = equation.add_noise(state.flat.add(f, alpha=elapsed), g, moved)
            if rate is None or state.kl is None:
                return State(flat)
            return State(flat, state.kl.add(rate, alpha=elapsed))

        return advance, increment

    def _kl_rate(self, gap: Tensor, g: Tensor) -> Tensor:
        batch = self.equation.batch_shape
        squares = [
            u.to(gap.dtype).square().unsqueeze(-1).flatten(len(batch)).sum(-1)
            for u in self.equation.control(gap, g)
        ]
        return torch.stack(squares).sum(0) / 2
