"""What the continuous models for vectors share. Their state is the standardised input itself."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.data import Samples, Schema
from pde_nn.models.continuous import ContinuousNetwork

SAMPLES_FOR_SCALE = 100_000


class Standardise(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    def fit(self, samples: Samples) -> None:
        x = samples[:: max(len(samples) // SAMPLES_FOR_SCALE, 1)]
        deviation = x.std(axis=0, dtype=np.float64)
        self.centre.copy_(torch.from_numpy(x.mean(axis=0, dtype=np.float64)))
        self.scale.copy_(torch.from_numpy(np.where(np.ptp(x, axis=0) > 0, deviation, 1.0)))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) / self.scale


class VectorFlow(ContinuousNetwork):
    """One stage. F and σ are in units of each feature's standard deviation."""

    def __init__(
        self,
        schema: Schema,
        drift: nn.Module,
        head: nn.Module,
        training_steps: Sequence[int],
        steps: int,
    ) -> None:
        (self.features,) = schema.shape
        super().__init__(schema, [Standardise(self.features)], [drift], head, training_steps, steps)

    def adapt(self, samples: Samples) -> None:
        self.standardise.fit(samples)

    def along(self, x: Tensor, noise: Tensor) -> Tensor:
        """The outputs (paths, n, …) under normal draws (steps, paths, n or 1, features)."""
        (layer,), (steps, paths) = self.layers, noise.shape[:2]
        kicks = iter(noise * steps**0.5)

        def pushed(t: Tensor, h: Tensor) -> Tensor:
            sigma = self.noise.deviation(h, partial(layer.g, t)).unflatten(0, (paths, -1))
            return layer.f(t, h) + (sigma * next(kicks)).flatten(0, 1)

        h = layer(self.standardise(x).repeat(paths, 1), f=pushed, g=0.0, steps=steps)
        return self._read_out(self.head(h)).unflatten(0, (paths, -1))

    @property
    def standardise(self) -> Standardise:
        entry = self.entries[0]
        assert isinstance(entry, Standardise)
        return entry
