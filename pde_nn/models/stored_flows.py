"""The continuous models for vectors in runs of formats 1 and 2, which need them as they are."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.data import Data, Schema
from pde_nn.models import fields
from pde_nn.models.heads import HEADS
from pde_nn.models.recipe import Recipe
from pde_nn.models.scaling import Standardise
from pde_nn.models.vector_flow import VectorFlow
from pde_nn.tasks import task_of

TOP_SPEED = 2.0
LEAST_SIGMA = 0.01
# For each head of format 2: the factor on the penalty for F², the updates and the rate.
TRAINING = {"sine": (100.0, 450, 0.025), "mlp": (10.0, 500, 0.02), "linear": (2.5, 600, 0.025)}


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
        super().__init__(schema, Standardise(features), drift, head, training_steps, steps)
        self.width = width

    def make_diffusion(self) -> list[nn.Module]:
        return [_Diffusion(self.features, 2 * self.width // 3, offset=-2.4)]


class _SecondDrift(fields.PhasedField):
    def __init__(
        self, features: int, width: int, depth: int, speed_limit: float, gain: float
    ) -> None:
        super().__init__(features, width, depth, frequency=1.0)
        self.speed_limit, self.gain = speed_limit, gain

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return self.speed_limit * (self.gain * self.layers(self.phases(t, h).sin())).tanh()


class SecondFlow(VectorFlow):
    def __init__(
        self,
        schema: Schema,
        head: str,
        width: int,
        depth: int,
        speed_limit: float,
        training_steps: Sequence[int],
        steps: int,
    ) -> None:
        (features,), outputs = schema.shape, task_of(schema).outputs
        units, gain = (math.ceil(width / 2), 0.1) if head == "sine" else (width, 1.0)
        drift = _SecondDrift(features, units, depth, speed_limit, gain)
        kind, layers = ("mlp", 0) if head == "linear" else (head, depth)
        readout = HEADS[kind](features, width, layers, outputs)
        super().__init__(schema, Standardise(features), drift, readout, training_steps, steps)
        self.folds, (self.inertia, self.updates, self.rate) = head != "sine", TRAINING[head]
        self._shape = {"head": head, "width": width, "depth": depth, "speed_limit": speed_limit}

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        rate = self.rate * max(fields.frequency_scale(self.features) ** 0.75, 0.1)
        updates = self.updates * math.sqrt(max(len(data.train), 200) / 1000)
        usual = Recipe(10, 200, "adamw", round(rate, 4), "one-cycle", self.task.weight_decay)
        usual = replace(usual, least_updates=updates, fused=True, rough_validation=True, margin=2.0)
        return replace(usual, clip=0.5, beta2=0.95) if self.folds else usual

    def make_diffusion(self) -> list[nn.Module]:
        return [fields.Sigma(self.features)]

    def kinetic_energy(self, velocities: Sequence[Tensor]) -> Tensor:
        return self.inertia * super().kinetic_energy(velocities)

    def options(self) -> dict[str, Any]:
        return self._shape | super().options()


def stored_flow(schema: Schema, options: dict[str, Any]) -> VectorFlow:
    """Format 1 had no choice of head."""
    return (SecondFlow if "head" in options else FirstFlow)(schema, **options)
