"""Priors for vectors, made from the training samples alone."""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from pde_nn.data import Split
from pde_nn.methods.priors.kernel_widths import feature_weights, noise_widths
from pde_nn.methods.priors.strength import best_strength
from pde_nn.models.scaling import Normalise

MOST_LANDMARKS = 2048
# Neighbours are sought among at most this many values: rows × features.
MOST_VALUES = 4_000_000


@dataclass(frozen=True)
class Jitter:
    """Gaussian noise with the `deviations` of the nearest landmark. Distance is in `scale`s."""

    landmarks: Tensor = field(repr=False)
    deviations: Tensor = field(repr=False)
    scale: Tensor = field(repr=False)
    _copies: dict[tuple[torch.device, torch.dtype], list[Tensor]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __call__(self, x: Tensor) -> Tensor:
        return x + self.deviations_at(x) * torch.randn_like(x)

    def deviations_at(self, x: Tensor) -> Tensor:
        if (kind := (x.device, x.dtype)) not in self._copies:  # so that no later step uploads
            self._copies[kind] = [p.to(x) for p in (self.landmarks, self.deviations, self.scale)]
        landmarks, deviations, scale = self._copies[kind]
        return deviations[_distances(x, landmarks, scale).argmin(dim=1)]

    @classmethod
    def around(cls, x: Tensor, y: Tensor) -> "Jitter":
        """As wide, in each place and along each axis, as a kernel classifier finds that it can be.

        It has 0.55 of the kernel's width, since noise blurs both in training and in prediction, and
        at most one standard deviation. Past three features that matter, the widths are pooled.
        """
        scale = torch.where(x.amax(dim=0) > x.amin(dim=0), x.std(dim=0, correction=0), 1.0)
        standard = ((x - x.mean(dim=0)) / scale).to(torch.get_default_dtype())
        weights = feature_weights(standard, y)
        widths = noise_widths(standard, y, weights, min(len(x), MOST_LANDMARKS))
        parts = x[: len(widths)], widths * scale, scale / weights
        return cls(*(part.to(standard) for part in parts))


@dataclass(frozen=True)
class ValidatedJitter:
    """The default, in the coordinates of the model for vectors.

    Cross-validating a kernel classifier gives its shape, and small networks its strength.
    """

    strength: float = field(repr=False)
    shape: Jitter = field(repr=False)
    scaling: Normalise = field(repr=False)
    _copies: dict[tuple[torch.device, torch.dtype], Normalise] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @classmethod
    def fit(cls, split: Split) -> "ValidatedJitter":
        scaling = Normalise(split.x.shape[1])
        scaling.fit(split.x)
        x, y = _some_samples(split)
        h = scaling(x).to(torch.get_default_dtype())
        shape = Jitter.around(h.double(), y)
        deviations = torch.cat([shape.deviations_at(part) for part in h.split(MOST_LANDMARKS)])
        return cls(best_strength(h, y, deviations), shape, scaling)

    def __call__(self, x: Tensor) -> Tensor:
        if (kind := (x.device, x.dtype)) not in self._copies:
            self._copies[kind] = deepcopy(self.scaling).to(x)
        h = self._copies[kind](x)
        return self._copies[kind].inverse(h.lerp(self.shape(h), self.strength))


def _some_samples(split: Split) -> tuple[Tensor, Tensor]:
    """Shuffled. Numeric targets come as (n, targets), with a total variance of ½."""
    rows = _shuffled(len(split))[: max(MOST_VALUES // split.x.shape[1], MOST_LANDMARKS)]
    x, y = torch.as_tensor(split.x[rows], dtype=torch.float64), torch.as_tensor(split.y[rows])
    if y.is_floating_point():
        y = y.reshape(len(y), -1).double()
        y = (y - y.mean(dim=0)) / y.std(dim=0).clamp(min=1e-30) / (2 * y.shape[1]) ** 0.5
        y = y.to(torch.get_default_dtype())
    return x, y


def _shuffled(count: int) -> np.ndarray:
    # A fixed draw, so that a prior depends on the data alone.
    return np.random.default_rng(0).permutation(count)


def _distances(x: Tensor, landmarks: Tensor, scale: Tensor) -> Tensor:
    # Centred, since cdist loses small distances beside a large offset.
    return torch.cdist((x - landmarks[0]) / scale, (landmarks - landmarks[0]) / scale)
