"""Smooth, invertible maps from each feature to a coordinate of the state, and back."""

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor, nn

from pde_nn.data import Samples

MOST_VALUES = 20_000_000
# A column's shape is judged by its quantiles at these scores of a normal law.
SCORES = np.linspace(-5, 5, 81)
# A gentler map is preferred while it leaves at most this much more of the variance unexplained.
SLACK = 0.05


class Standardise(nn.Module):
    """h = (x − centre) / scale."""

    centre: Tensor
    scale: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    @property
    def is_linear(self) -> bool:
        return True

    def fit(self, samples: Samples) -> None:
        x = some_rows(samples)
        deviation = x.std(axis=0, dtype=np.float64)
        self.centre.copy_(torch.from_numpy(x.mean(axis=0, dtype=np.float64)))
        self.scale.copy_(torch.from_numpy(np.where(np.ptp(x, axis=0) > 0, deviation, 1.0)))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) / self.scale

    def inverse(self, h: Tensor) -> Tensor:
        return self.centre + self.scale * h

    def derivatives(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """The first and the second of `inverse`, which Itô's formula needs."""
        return self.scale.expand_as(h), torch.zeros_like(h)


class Normalise(Standardise):
    """Also bends a column with long tails, to h = (asinh((x − centre) / scale) − shift) / size.

    That is Johnson's family, which reaches from a line to a logarithm. It is unbounded, so that
    far values stay apart.
    """

    bent: Tensor
    shift: Tensor
    size: Tensor

    def __init__(self, features: int) -> None:
        super().__init__(features)
        self.register_buffer("bent", torch.zeros(features, dtype=torch.bool))
        self.register_buffer("shift", torch.zeros(features))
        self.register_buffer("size", torch.ones(features))

    @property
    def is_linear(self) -> bool:
        return not self.bent.any()

    def fit(self, samples: Samples) -> None:
        x = some_rows(samples)
        super().fit(x)
        for place, column in enumerate(x.T):
            if bend := _gentlest_bend(column := column.astype(np.float64)):
                centre, scale = bend
                values = np.arcsinh((column - centre) / scale)
                self.bent[place], self.centre[place], self.scale[place] = True, centre, scale
                self.shift[place], self.size[place] = values.mean(), values.std()

    def forward(self, x: Tensor) -> Tensor:
        z = super().forward(x)
        return (torch.where(self.bent, z.asinh(), z) - self.shift) / self.size

    def inverse(self, h: Tensor) -> Tensor:
        u = self.shift + self.size * h
        return super().inverse(torch.where(self.bent, u.sinh(), u))

    def derivatives(self, h: Tensor) -> tuple[Tensor, Tensor]:
        u = torch.where(self.bent, self.shift + self.size * h, 0.0)
        return self.scale * self.size * u.cosh(), self.scale * self.size**2 * u.sinh()


def some_rows(samples: Samples) -> np.ndarray:
    return samples[:: int(np.prod(samples.shape)) // MOST_VALUES + 1]


def _gentlest_bend(column: np.ndarray) -> tuple[float, float] | None:
    """The centre and scale under which the column is about as normal as it can be, if any help."""
    quantiles = np.quantile(column, ndtr(SCORES), method="inverted_cdf")
    centres, edges = np.meshgrid(quantiles[::10], quantiles[::2])
    centres, scales = centres[centres != edges], np.abs(edges - centres)[centres != edges]
    if not len(scales):
        return None
    unexplained = _unexplained(np.arcsinh((quantiles - centres[:, None]) / scales[:, None]))
    enough = unexplained.min() + SLACK
    if _unexplained(quantiles[None]) <= enough:
        return None
    best = np.where(unexplained <= enough, scales, 0).argmax()
    return float(centres[best]), float(scales[best])


def _unexplained(quantiles: np.ndarray) -> np.ndarray:
    """For each row, the share of its variance that a normal law leaves unexplained."""
    weights = np.exp(-(SCORES**2) / 2)
    weights /= weights.sum()
    centred = quantiles - (quantiles @ weights)[:, None]
    return 1 - (centred @ (weights * SCORES)) ** 2 / (centred**2 @ weights)
