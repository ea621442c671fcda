"""The layer that `fit_sde` returns: F and G as sums of polynomials, in the data's own units."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.integration import SDELayer
from pde_nn.models.chebyshev import ChebyshevBasis
from pde_nn.models.layers import ends_of

STEP = 0.05  # of the dynamics' own time
FEWEST_STEPS = 100


class Expansion(nn.Module):
    """A sum of terms for each coordinate, held within `bounds`: the range that it has on the data.

    So a polynomial cannot run wild in an empty corner of the box.
    """

    bounds: Tensor

    def __init__(self, basis: ChebyshevBasis, weights: Tensor, bounds: Tensor) -> None:
        super().__init__()
        self.basis, self.weights = basis, nn.Parameter(weights, requires_grad=False)
        self.register_buffer("bounds", bounds)

    def forward(self, t: Any, h: Tensor) -> Tensor:
        h, d = torch.as_tensor(h), len(self.weights)
        if h.shape[-1:] != (d,):
            raise ValueError(
                f"The state has shape {tuple(h.shape)}, and this SDE was fitted to {d} "
                f"coordinate{'s' * (d > 1)}. Give the shape (..., {d})."
            )
        states = h.reshape(-1, d).to(self.weights.dtype)
        total = (self.weights @ self.basis(states)).T.clamp(*self.bounds)
        dtype = h.dtype if h.is_floating_point() else total.dtype
        return self.finish(total, states).reshape(h.shape).to(dtype)

    def finish(self, total: Tensor, states: Tensor) -> Tensor:
        raise NotImplementedError


class Drift(Expansion):
    """Beyond the box, a bounded pull brings paths back. No step is then too long to be stable."""

    pull: Tensor

    def __init__(
        self, basis: ChebyshevBasis, weights: Tensor, bounds: Tensor, pull: Tensor
    ) -> None:
        super().__init__(basis, weights, bounds)
        self.register_buffer("pull", pull)

    def finish(self, total: Tensor, states: Tensor) -> Tensor:
        low, high = self.basis.box
        return total - self.pull * (2 * (states - states.clamp(low, high)) / (high - low)).tanh()


class Noise(Expansion):
    """The sum is G² if `squared`, and otherwise log G. `gains` then make G² into a G² + b."""

    gains: Tensor

    def __init__(
        self, basis: ChebyshevBasis, weights: Tensor, bounds: Tensor, squared: bool
    ) -> None:
        super().__init__(basis, weights, bounds)
        self.squared = squared
        self.register_buffer("gains", torch.stack([torch.ones_like(bounds[0]), 0 * bounds[0]]))

    def finish(self, total: Tensor, states: Tensor) -> Tensor:
        square = total if self.squared else (2 * total).exp()
        return (self.gains[0] * square + self.gains[1]).sqrt()


class FittedSDE(SDELayer):
    """An `SDELayer` whose default steps are short beside its dynamics, whatever the unit of time.

    Args:
        columns: The coordinates' names, if the data had any.
        rate: How fast F acts: one over its shortest typical time.
    """

    f: Drift
    g: Noise

    def __init__(self, f: Drift, g: Noise, columns: tuple[str, ...] | None, rate: float) -> None:
        super().__init__(f, g)
        self.columns, self.rate = columns, rate
        low, high = f.basis.box
        self._offset = float((high.abs() / (high - low)).max())  # from zero, in widths of the box

    def forward(self, h: Any, *, diffusion: bool = True, **options: Any) -> Any:
        h, options = torch.as_tensor(h), self.options | options
        start, end = ends_of(options | ({"times": None} if "span" in options else {}))
        low, high = self.f.basis.box
        # G sets a pace too. The box is about six standard deviations wide.
        spreading = (6 * self.g.finish(self.g.bounds[1], high) / (high - low)) ** 2 / 2
        steps = math.ceil(abs(end - start) * max(self.rate, float(spreading.max())) / STEP)
        if not {"dt", "rtol", "atol"} & options.keys():
            options.setdefault("steps", max(steps, FEWEST_STEPS))
        if h.is_floating_point() and self._offset * torch.finfo(h.dtype).eps > 1e-4:
            warnings.warn(
                f"{h.dtype} blurs the steps of states between {low.tolist()} and {high.tolist()}. "
                "Give the state in float64.",
                stacklevel=4,
            )
        return super().forward(h, diffusion=diffusion, **options)

    def coefficients(self, t: Any, h: Tensor) -> tuple[Tensor, Tensor]:
        return self.f(t, h), self.g(t, h)
