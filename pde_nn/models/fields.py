"""F and G for vectors: small networks of (t, h), in units of the state."""

import math

import torch
from torch import Tensor, nn

LEAST_SIGMA, SIGMA_RANGE, FIRST_SIGMA = 0.002, 1.5, 0.1
DIFFUSION_WIDTH = 32
LOWEST_FREQUENCY, TIME_FREQUENCY = 0.5, 2.0
# Low, so that a network first fits what its linear features can, and ripples only where it must.
WAVE_AMPLITUDE = 0.5
# Low, or Adam's first steps drive F to its bound, where it learns no more.
DRIFT_GAIN = 0.3
# G grows by this for each unit that a state lies beyond the data and this many σ.
GROWTH, NOISE_MARGIN = 1.5, 3.0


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


def rate_scale(features: int) -> float:
    """Adam moves a unit by the sum over its inputs, so many features need a lower rate."""
    return max(frequency_scale(features) ** 0.5, 0.1)


def wave_deviations(count: int, highest: float, samples: int) -> Tensor:
    """Of waves' frequencies. `highest` is for 1,000 samples; more can show finer structure."""
    highest *= min(samples / 1000, 30) ** 0.3
    return torch.logspace(math.log10(LOWEST_FREQUENCY), math.log10(highest), count)


class Waves(nn.Linear):
    """`width` sine features at many scales, and half as many linear ones."""

    def __init__(self, features: int, width: int, amplitude: float = WAVE_AMPLITUDE) -> None:
        super().__init__(features, width + math.ceil(width / 2))
        self.sizes, self.amplitude = [width, self.out_features - width], amplitude

    def draw(self, deviations: Tensor) -> None:
        """Fresh waves, whose frequencies have these deviations: (width, features or 1)."""
        with torch.no_grad():
            self.weight[: self.sizes[0]].normal_().mul_(deviations)
            self.bias[: self.sizes[0]].uniform_(-math.pi, math.pi)

    def forward(self, h: Tensor, shift: Tensor | None = None) -> Tensor:
        bias = self.bias if shift is None else self.bias + shift
        phases, linear = nn.functional.linear(h, self.weight, bias).split(self.sizes, dim=-1)
        return torch.cat([self.amplitude * phases.sin(), linear], dim=-1)


class Drift(nn.Module):
    """F is bounded, or states would grow until σ smooths nothing and no grid follows.

    It sets in as the noise is spent, so that it cannot carry a sample to safety first.
    """

    def __init__(self, size: int, width: int, depth: int, speed_limit: float) -> None:
        super().__init__()
        self.waves, self.speed_limit = Waves(size, width), speed_limit
        self.time = nn.Parameter(TIME_FREQUENCY * torch.randn(self.waves.out_features))
        self.layers = nn.Sequential(*dense_layers(self.waves.out_features, width, depth - 1, size))
        with torch.no_grad():
            self.time[width:] *= 0.2
        for parameter in self.layers[-1].parameters():
            nn.init.normal_(parameter, std=0.01)

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        direction = (DRIFT_GAIN * self.layers(self.waves(h, t * self.time))).tanh()
        return self.speed_limit * (1 - (1 - t) ** 3) * direction


class PhasedField(nn.Module):
    """A layer of phases that move with t, and `depth` − 1 more hidden layers."""

    def __init__(self, size: int, width: int, depth: int, frequency: float) -> None:
        super().__init__()
        self.space = nn.Parameter(frequency * frequency_scale(size) * torch.randn(size, width))
        self.time = nn.Parameter(torch.zeros(width))
        self.offset = nn.Parameter(torch.empty(width).uniform_(-math.pi, math.pi))
        self.layers = nn.Sequential(*dense_layers(width, width, depth - 1, size))
        for parameter in self.layers[-1].parameters():
            nn.init.normal_(parameter, std=0.01)

    def phases(self, t: Tensor, h: Tensor) -> Tensor:
        return torch.addmm(torch.addcmul(self.offset, t.unsqueeze(-1), self.time), h, self.space)


class Sigma(PhasedField):
    """The width that coverage fits. It has no waves, so it levels off where noisy paths stray."""

    def __init__(self, size: int) -> None:
        super().__init__(size, DIFFUSION_WIDTH, 2, 1.5)
        nn.init.constant_(self.layers[-1].bias, math.log(FIRST_SIGMA / SIGMA_RANGE))  # type: ignore[arg-type]

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return LEAST_SIGMA + SIGMA_RANGE * self.layers(self.phases(t, h).tanh()).sigmoid()


class Extent(nn.Module):
    """The box around the training samples, as it grows with the distance that F can carry them."""

    middle: Tensor
    radius: Tensor

    def __init__(self, size: int, speed_limit: float) -> None:
        super().__init__()
        self.speed_limit = speed_limit
        self.register_buffer("middle", torch.zeros(size))
        self.register_buffer("radius", torch.zeros(size))

    def fit(self, states: Tensor) -> None:
        low, high = states.aminmax(dim=0)
        self.middle.copy_((high + low) / 2)
        self.radius.copy_((high - low) / 2)

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        """How far each coordinate lies outside. It is negative inside."""
        return (h - self.middle).abs() - self.radius.addcmul(t, t, value=self.speed_limit)


def diffusion(t: Tensor, sigma: Tensor, outside: Tensor) -> Tensor:
    """G spends the variance σ² early, before the flow shears what each axis's σ must cover.

    Beyond the data it grows along every axis, so that paths forget what they cannot know.
    """
    distance = outside.sub(sigma, alpha=NOISE_MARGIN).relu().square().mean(dim=1, keepdim=True)
    floor = GROWTH**2 * distance + 1e-12  # the root has no slope at 0
    spent = (1 - t) * sigma
    return floor.addcmul(spent, spent, value=3).sqrt()
