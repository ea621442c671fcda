"""Constant noise, none, and learned noise."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pde_nn.integration import normal_like
from pde_nn.integration.state import Field
from pde_nn.noise.base import Learned, Noise


@dataclass(frozen=True)
class ConstantNoise(Noise):
    """It passes σ on as a number, which is quicker than a tensor."""

    size: float

    def deviation(self, h: Tensor, learned: Learned) -> Tensor:
        return torch.full_like(h, self.size)

    def step(self, h: Tensor, learned: Learned) -> Tensor:
        return h.add(normal_like(h), alpha=self.size)

    def coefficient(self, learned: Field) -> float:
        return self.size

    @property
    def sigma(self) -> float:
        return self.size


@dataclass(frozen=True)
class NoNoise(ConstantNoise):
    size: float = 0.0
    is_on = False

    def step(self, h: Tensor, learned: Learned) -> Tensor:
        return h


@dataclass(frozen=True)
class LearnedNoise(Noise):
    learns = True

    def deviation(self, h: Tensor, learned: Learned) -> Tensor:
        return learned(h)

    @property
    def sigma(self) -> None:
        return None
