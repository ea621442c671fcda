"""The continuous model for vectors in runs of format 1. They need it exactly as it is."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.models.vector_flow import VectorFlow

TOP_SPEED = 2.0
LEAST_SIGMA = 0.01


class _Field(nn.Module):
    """A small network of (t, h). Its sine layer lets it learn fine structure early."""

    def __init__(self, features: int, width: int, offset: float) -> None:
        super().__init__()
        self.waves = nn.Linear(features, width)
        self.frequency = nn.Parameter(torch.randn(width))
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(width, features)
        # Waves as fine as suit a plane would only memorise in many dimensions.
        nn.init.normal_(self.waves.weight, std=2.8 / max(features, 2))
        nn.init.uniform_(self.waves.bias, -np.pi, np.pi)
        nn.init.normal_(self.out.weight, std=0.01)
        nn.init.constant_(self.out.bias, offset)

    def unbounded(self, t: Tensor, h: Tensor) -> Tensor:
        phase = torch.addcmul(self.waves.bias, t.unsqueeze(-1), self.frequency)
        waves = torch.addmm(phase, h, self.waves.weight.T).sin()
        return self.out(nn.functional.silu(self.hidden(waves)))


class _Drift(_Field):
    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return TOP_SPEED * self.unbounded(t, h).tanh()


class _Diffusion(_Field):
    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return self.unbounded(t, h).sigmoid() + LEAST_SIGMA


class FirstFlow(VectorFlow):
    def __init__(
        self, schema: Schema, training_steps: Sequence[int] = (10,), steps: int = 64
    ) -> None:
        (features,) = schema.shape
        width = 48 if features <= 8 else 128
        head = nn.Sequential(
            nn.Linear(features, width), nn.Tanh(), nn.Linear(width, len(schema.classes))
        )
        drift = _Drift(features, width, offset=0.0)
        super().__init__(schema, drift, head, training_steps, steps)
        self.width = width

    def make_diffusion(self) -> list[nn.Module]:
        return [_Diffusion(self.features, 2 * self.width // 3, offset=-2.4)]
