"""Kinds of noise: constant, none and learned. How a user names each, and a run stores it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from pde_nn.integration import normal_like
from pde_nn.integration.state import Field
from pde_nn.solvers import check_name, check_number

Learned = Callable[[Tensor], Tensor]
"""A place's own network for σ. It exists only for a kind that `learns`."""


@dataclass(frozen=True)
class Noise(ABC):
    """A kind is a frozen dataclass that writes `deviation`. It holds settings, and no weights."""

    learns: ClassVar[bool] = False
    is_on: ClassVar[bool] = True

    @abstractmethod
    def deviation(self, h: Tensor, learned: Learned) -> Tensor:
        """σ for each element of `h`."""

    def step(self, h: Tensor, learned: Learned) -> Tensor:
        """h + σ(h) ⊙ ξ, which follows a residual stage."""
        return torch.addcmul(h, self.deviation(h, learned).to(h.dtype), normal_like(h))

    def coefficient(self, learned: Field) -> Field | float:
        """G(t, h), as `integrate` takes it."""
        return lambda t, h, *args: self.deviation(h, lambda h: learned(t, h, *args))

    @property
    def sigma(self) -> Any:
        """What `as_noise` turns into this."""
        return self

    def describe(self) -> Any:
        """The JSON that `read_noise` turns into this."""
        return {"kind": type(self).__name__, **asdict(self)} if self.sigma is self else self.sigma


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


KINDS: tuple[type[Noise], ...] = (NoNoise, ConstantNoise, LearnedNoise)
NO_NOISE = NoNoise()


def as_noise(sigma: Noise | float | None) -> Noise:
    """`None` is learned, 0 is none, and another number is constant."""
    if isinstance(sigma, Noise):
        return sigma
    if sigma is None:
        return LearnedNoise()
    size = check_number("sigma", sigma)
    return ConstantNoise(size) if size else NO_NOISE


def read_noise(description: Any) -> Noise:
    if not isinstance(description, dict):
        return as_noise(description)
    known, settings = {kind.__name__: kind for kind in KINDS}, dict(description)
    return known[check_name("kind of noise", settings.pop("kind"), known)](**settings)
