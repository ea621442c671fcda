"""F and G of any layer, at points that each have their own time and input."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pde_nn._hardware import widest_float
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.optimiser import flattened
from pde_nn.fitting.polynomials import Drift, Noise


class Values(NamedTuple):
    """F as (n, points, d). So is G, which may have a `correlation`; or else it is (…, d, m)."""

    drift: Tensor
    sigma: Tensor
    correlation: Tensor

    @property
    def defined(self) -> Tensor:
        both = torch.cat([self.drift, self.sigma.flatten(2)], dim=2)
        return both.isfinite().all(dim=2, keepdim=True)

    def mean_covariance(self, weights: Tensor) -> Tensor:
        if self.sigma.ndim == 3:
            return self.sigma.mT @ (weights * self.sigma) * self.correlation
        return torch.einsum("npim,npjm->nij", weights[..., None] * self.sigma, self.sigma)


class Fields:
    """Its states are counted from the `centre` of some data, in units of their `scale`."""

    def __init__(self, layer: FittedSDE, values: np.ndarray) -> None:
        self.layer, self.device = layer, layer.measurement_noise.device
        # A short history may lack a coordinate.
        values = np.where(np.isnan(values).all(axis=0), flattened([layer.box.mean(dim=0)]), values)
        low, middle, high = np.nanquantile(values, [0.16, 0.5, 0.84], axis=0)
        scale = np.where(high > low, (high - low) / 2, np.nanstd(values, axis=0))
        scale = np.where(scale > 0, scale, np.where(middle, np.abs(middle), 1))
        mean, deviation = flattened([layer.hidden_moments]).reshape(2, layer.hidden)
        self.centre = self.tensor(np.r_[middle, mean])
        self.scale = self.tensor(np.r_[scale, np.where(deviation > 0, deviation, scale.mean())])
        self._dtype = next(layer.parameters(), self.scale).dtype
        start = self.tensor(np.zeros(1)), 0 * self.centre[None, None], layer.usual_inputs[None]
        try:
            self(*start)
        except (RuntimeError, IndexError):  # plain functions may hold float32 tensors
            self._dtype = torch.float32
            self._check(start)

    def tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=widest_float(self.device), device=self.device)

    def in_units(self, points: Tensor) -> Tensor:
        return self.centre + self.scale * points

    def __call__(self, time: Tensor, points: Tensor, inputs: Tensor) -> Values:
        given = [each.to(self._dtype) for each in (time, self.in_units(points), inputs)]
        if isinstance(self.layer.f, Drift) and isinstance(self.layer.g, Noise):  # they take no time
            drift, sigma = self.layer.fields(given[0], given[1], given[2][:, None])
        else:
            try:
                drift, sigma = torch.vmap(self.layer.fields)(*given)
            except RuntimeError:  # vmap cannot follow `if t < 1`, or NumPy
                drift, sigma = map(torch.stack, zip(*map(self.layer.fields, *given), strict=True))
        g, scale = self.layer.g, self.scale if sigma.ndim == 3 else self.scale[:, None]
        correlation = g.correlation if isinstance(g, Noise) else torch.eye(len(scale)).to(scale)
        return Values(drift.to(scale) / self.scale, sigma.to(scale) / scale, correlation)

    def _check(self, start: tuple[Tensor, Tensor, Tensor]) -> None:
        try:
            self(*start)
        except (RuntimeError, IndexError) as error:
            raise ValueError(
                f"f or g fails on states of shape (n, {len(self.centre)}): {error}. Give a series "
                "with the layer's coordinates, and count those that it lacks in hidden."
            ) from error
