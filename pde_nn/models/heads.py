"""The kinds of head for vectors, each with the flow and the training that suit it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pde_nn.models.fields import dense_layers, frequency_scale

# The highest is for 1,000 samples in the plane.
LOWEST_FREQUENCY, HIGHEST_FREQUENCY = 0.5, 6.5
# Low, so that the head first fits what its linear features can, and ripples only where it must.
WAVE_AMPLITUDE = 0.3


class Waves(nn.Linear):
    """`width` sine features at many scales, and half as many linear ones."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__(features, width + math.ceil(width / 2))
        self.sizes = [width, self.out_features - width]
        self.draw(samples=1000)

    def draw(self, samples: int) -> None:
        """Fresh waves. More samples can show finer structure."""
        width = self.sizes[0]
        highest = HIGHEST_FREQUENCY * min(samples / 1000, 30) ** 0.3
        ends = math.log10(LOWEST_FREQUENCY), math.log10(highest)
        deviations = frequency_scale(self.in_features) * torch.logspace(*ends, width)
        with torch.no_grad():
            self.weight[:width].normal_().mul_(deviations[:, None])
            self.bias[:width].uniform_(-math.pi, math.pi)

    def forward(self, h: Tensor) -> Tensor:
        phases, linear = super().forward(h).split(self.sizes, dim=-1)
        return torch.cat([WAVE_AMPLITUDE * phases.sin(), linear], dim=-1)


def _sine_head(features: int, width: int, depth: int, outputs: int) -> nn.Module:
    waves = Waves(features, width)
    return nn.Sequential(waves, *dense_layers(waves.out_features, width, depth, outputs))


def _mlp_head(features: int, width: int, depth: int, outputs: int) -> nn.Module:
    return nn.Sequential(*dense_layers(features, width, depth, outputs))


def _linear_head(features: int, width: int, depth: int, outputs: int) -> nn.Module:
    return _mlp_head(features, width, 0, outputs)


@dataclass(frozen=True, kw_only=True)
class Head:
    """The less that a head can do, the more F must: it is then wider, faster and finer in time."""

    build: Callable[[int, int, int, int], nn.Module]
    """From the features, width, depth and outputs."""
    folds: bool
    """Whether F is meant to fold space. If not, it is narrower, and learns slowly."""
    speed_limit: float
    inertia: float
    """A factor on the penalty for F²."""
    training_steps: tuple[int, ...]
    steps: int
    updates: int
    """For 1,000 samples."""
    rate: float
    """For two features."""


HEADS = {
    "sine": Head(
        build=_sine_head,
        folds=False,
        speed_limit=1.0,
        inertia=100.0,
        training_steps=(2,),
        steps=16,
        updates=450,
        rate=0.025,
    ),
    "mlp": Head(
        build=_mlp_head,
        folds=True,
        speed_limit=2.0,
        inertia=10.0,
        training_steps=(4, 6, 8),
        steps=64,
        updates=500,
        rate=0.02,
    ),
    "linear": Head(
        build=_linear_head,
        folds=True,
        speed_limit=5.0,
        inertia=2.5,
        training_steps=(8, 14, 24),
        steps=64,
        updates=600,
        rate=0.025,
    ),
}
