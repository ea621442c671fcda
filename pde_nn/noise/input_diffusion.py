"""Diffusion of the image itself, at t = 0, along directions that a convolution cannot average."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pde_nn.noise.kinds import Noise, as_noise

# Between the bands, as shares of the highest frequency. The first band is the image's mean.
BAND_EDGES = (0, 5 / 64, 5 / 32, 5 / 16, 5 / 8)
BANDS = len(BAND_EDGES) + 1
LEAST_GAIN, GAIN_RANGE = 0.01, 0.6
LEAST_GRAIN, GRAIN_RANGE = 0.003, 0.3
CONSTANT_GAIN_OVER_GRAIN = 2
# The share of each gain's variance that is common to all, which changes the contrast.
SHARED = 0.5
# A band with less power than this has no gain to speak of.
FAINT = 1e-3


@dataclass(frozen=True)
class Amplitude:
    """The widest path's noise, as a multiple of σ."""

    gain: float = 3.0
    grain: float = 1.0


class _Spectrum:
    """The orthonormal cosine transform of images over rows, columns and channels."""

    def __init__(self, like: Tensor) -> None:
        self.height, self.width = like.shape[2:]
        self.colours, self.rows, self.columns = (_cosines(n, like) for n in like.shape[1:])
        down, across = (_count(n, like) / n for n in (self.height, self.width))
        squared = (down[:, None].square() + across.square()).reshape(-1, 1)
        band = torch.stack([squared > edge**2 for edge in BAND_EDGES]).sum(0)
        self.members = (band == _count(BANDS, like)).to(like.dtype)
        self.sizes = self.members.sum(0).clamp(min=1)

    def of(self, images: Tensor) -> Tensor:
        """Coefficients, as (n, colour axes, frequencies)."""
        return self.colours @ (self.rows @ (images @ self.columns.T)).flatten(2)

    def images(self, coefficients: Tensor) -> Tensor:
        planes = (self.colours.T @ coefficients).unflatten(2, (self.height, self.width))
        return self.rows.T @ (planes @ self.columns)

    def band_means(self, first: Tensor, second: Tensor) -> Tensor:
        """Of the product. In float16, the power of a bright image of 150 px would overflow."""
        with torch.autocast(first.device.type, enabled=False):
            return (first.to(self.members.dtype) * second) @ self.members / self.sizes

    def per_frequency(self, by_band: Tensor) -> Tensor:
        return by_band @ self.members.T


def _count(size: int, like: Tensor) -> Tensor:
    return torch.arange(size, dtype=like.dtype, device=like.device)


def _cosines(size: int, like: Tensor) -> Tensor:
    index = _count(size, like)
    waves = (index[:, None] * (index + 0.5) * (math.pi / size)).cos()
    return nn.functional.normalize(waves, dim=1)


class InputDiffusion(nn.Module):
    """White *grain*, and then a random *gain* on each band of frequencies of each colour axis.

    Both are exact solutions, of da = σ dW and da = σ a dW, stopped at a random time. Learned
    noise finds each σ from the image's power in the bands. Other kinds give one σ for the image.

    A path's noise is U² times the widest, for a uniform U. Coverage fits the σ, on 32 pairs of a
    batch, to the gains that best turn x into xᵃ and to what those gains leave.
    """

    def __init__(self, channels: int, sigma: Noise | float | None = None) -> None:
        super().__init__()
        self.channels, self.amplitude, self.g = channels, Amplitude(), nn.Sequential()
        self.set_sigma(sigma)

    def set_sigma(self, sigma: Noise | float | None) -> None:
        self.noise = as_noise(sigma)
        if self.noise.learns and not self.g:
            features = self.channels * BANDS
            self.g = nn.Sequential(nn.Linear(features, 32), nn.ReLU(), nn.Linear(32, features + 1))

    def forward(self, x: Tensor) -> Tensor:
        spectrum = _Spectrum(x)
        a = spectrum.of(x).to(x.dtype)
        with torch.no_grad():  # a task would only shrink σ
            gain, grain = self._sigmas(spectrum.band_means(a, a))
        # Most paths stay near the image, which keeps the accuracy on clean ones.
        lengths = torch.rand(2, len(x), 1, 1, dtype=x.dtype, device=x.device).square()
        gain, grain = (
            self.amplitude.gain * lengths[0] * gain,
            self.amplitude.grain * lengths[1] * grain,
        )

        own = torch.randn_like(gain)
        kicks = math.sqrt(1 - SHARED) * own + math.sqrt(SHARED) * torch.randn_like(grain)
        kicks[:, 0, 0] = own[:, 0, 0]  # brightness apart from contrast
        factors = spectrum.per_frequency((gain * kicks - gain.square() / 2).exp())
        moved = torch.addcmul(a, grain, torch.randn_like(a)) * factors
        # Only the change is transformed back, so mixed precision does not round the image.
        return (x + spectrum.images(moved - a)).clamp(0, 1)

    def displacements(self, x: Tensor, moved: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        """The gains that best turn `x` into `moved`, and what they leave, each with its σ."""
        spectrum = _Spectrum(x)
        a, change = spectrum.of(x), spectrum.of(moved - x)
        power = spectrum.band_means(a, a)
        gains = spectrum.band_means(change, a) / (power + FAINT)
        rest = change - spectrum.per_frequency(gains) * a
        gain, grain = self._sigmas(power)
        return {"gain": (gains, gain), "grain": (rest, grain.expand_as(rest))}

    def _sigmas(self, power: Tensor) -> tuple[Tensor, Tensor]:
        if not self.noise.learns:
            grain = self.noise.deviation(power.mean((1, 2), keepdim=True).sqrt(), self.g)
            return CONSTANT_GAIN_OVER_GRAIN * grain.expand_as(power), grain
        out = self.g((power + 1e-4).log().flatten(1) / 4).to(power.dtype)
        gain = LEAST_GAIN + GAIN_RANGE * out[:, 1:].sigmoid().view_as(power)
        return gain, LEAST_GRAIN + GRAIN_RANGE * (out[:, :1, None] - 1).sigmoid()
