"""The interface of a kind of noise."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from pde_nn.integration import normal_like
from pde_nn.integration.state import Field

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
