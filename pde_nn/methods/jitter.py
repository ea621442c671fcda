"""The default prior for vectors, of which nothing is known but where the samples lie."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from pde_nn.data import Samples

LANDMARKS = 512
NEIGHBOURS = 16


@dataclass(frozen=True)
class LocalJitter:
    """Gaussian jitter that reaches as far, along each axis, as a sample's neighbours lie."""

    landmarks: Tensor = field(repr=False)
    spreads: Tensor = field(repr=False)
    scale: Tensor = field(repr=False)

    @classmethod
    def fit(cls, samples: Samples) -> "LocalJitter":
        # A fixed draw, so that the prior depends on the data alone.
        rows = np.sort(np.random.default_rng(0).permutation(len(samples))[:LANDMARKS])
        landmarks = torch.as_tensor(samples[rows], dtype=torch.float32)
        scale = landmarks.std(dim=0)
        scale = torch.where(scale > 0, scale, 1.0)
        count = min(NEIGHBOURS, max(len(rows) // 16, 1))
        nearest = _distances(landmarks, landmarks, scale).topk(count + 1, largest=False).indices
        offsets = landmarks[nearest[:, 1:]] - landmarks[:, None]
        return cls(landmarks, offsets.square().mean(dim=1).sqrt(), scale)

    def __call__(self, x: Tensor) -> Tensor:
        landmarks, spreads, scale = (
            part.to(x, non_blocking=True) for part in (self.landmarks, self.spreads, self.scale)
        )
        return x + spreads[_distances(x, landmarks, scale).argmin(dim=1)] * torch.randn_like(x)


def _distances(x: Tensor, landmarks: Tensor, scale: Tensor) -> Tensor:
    # Centred, since cdist loses small distances beside a large offset.
    return torch.cdist((x - landmarks[0]) / scale, (landmarks - landmarks[0]) / scale)
