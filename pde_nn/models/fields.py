"""F and G for vectors: small, bounded networks of (t, h)."""

import math

import torch
from torch import Tensor, nn

# In units of each feature's standard deviation.
LEAST_SIGMA, SIGMA_RANGE, FIRST_SIGMA = 0.002, 1.5, 0.1
FOLDING_FREQUENCY, FOLDING_TIME_FREQUENCY = 0.5, 2.0


def dense_layers(inputs: int, width: int, depth: int, outputs: int) -> list[nn.Module]:
    """`depth` hidden layers of SiLU units, and a linear one."""
    layers: list[nn.Module] = []
    for _ in range(depth):
        layers += [nn.Linear(inputs, width), nn.SiLU()]
        inputs = width
    return [*layers, nn.Linear(inputs, outputs)]


def frequency_scale(features: int) -> float:
    """Waves as fine as suit a plane would only memorise in many dimensions."""
    return 2 / max(features, 2)


class _Field(nn.Module):
    """A layer of phases that move with t, and `depth` − 1 more hidden layers."""

    def __init__(self, features: int, width: int, depth: int, frequency: float) -> None:
        super().__init__()
        self.space = nn.Parameter(
            frequency * frequency_scale(features) * torch.randn(features, width)
        )
        self.time = nn.Parameter(torch.zeros(width))
        self.offset = nn.Parameter(torch.empty(width).uniform_(-math.pi, math.pi))
        self.layers = nn.Sequential(*dense_layers(width, width, depth - 1, features))
        for parameter in self.layers[-1].parameters():
            nn.init.normal_(parameter, std=0.01)

    def phases(self, t: Tensor, h: Tensor) -> Tensor:
        return torch.addmm(torch.addcmul(self.offset, t.unsqueeze(-1), self.time), h, self.space)


class Drift(_Field):
    """An unbounded F outruns the noise: states grow until σ smooths nothing and no grid follows.

    `gain` scales the network inside the bound, and so how fast F learns beside the head.
    """

    def __init__(
        self,
        features: int,
        width: int,
        depth: int,
        speed_limit: float,
        gain: float,
        frequency: float,
    ) -> None:
        super().__init__(features, width, depth, frequency)
        self.speed_limit, self.gain = speed_limit, gain

    @classmethod
    def gentle(cls, features: int, width: int, depth: int, speed_limit: float) -> "Drift":
        return cls(features, math.ceil(width / 2), depth, speed_limit, gain=0.1, frequency=1.0)

    @classmethod
    def folding(cls, features: int, width: int, depth: int, speed_limit: float) -> "Drift":
        """Its waves are long, since short ones tear space where it should be unwound."""
        drift = cls(features, width, depth, speed_limit, gain=1.0, frequency=FOLDING_FREQUENCY)
        nn.init.normal_(drift.time, std=FOLDING_TIME_FREQUENCY)
        return drift

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return self.speed_limit * (self.gain * self.layers(self.phases(t, h).sin())).tanh()


class Diffusion(_Field):
    """It has no waves, so that it levels off beyond the data, where noisy paths stray."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__(features, width, 2, 1.5)
        nn.init.constant_(self.layers[-1].bias, math.log(FIRST_SIGMA / SIGMA_RANGE))  # type: ignore[arg-type]

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return LEAST_SIGMA + SIGMA_RANGE * self.layers(self.phases(t, h).tanh()).sigmoid()
