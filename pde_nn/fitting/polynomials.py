"""The built-in F and G: sums of polynomials, in the data's own units."""

from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.fitting.chebyshev import ChebyshevBasis


class Expansion(nn.Module):
    """A sum of terms for each coordinate, held within `bounds`: the range that it has on the data.

    So a polynomial cannot run wild in an empty corner of the box. The basis may take inputs after
    the coordinates. Below a `floor` that is above 0, F and G taper off so that paths stay positive.
    """

    bounds: Tensor
    floor: Tensor

    def __init__(self, basis: ChebyshevBasis, weights: Tensor) -> None:
        super().__init__()
        self.basis, self.weights = basis, nn.Parameter(weights, requires_grad=False)
        endless = weights.new_full((len(weights),), torch.inf)
        self.register_buffer("bounds", torch.stack([-endless, endless]))
        self.register_buffer("floor", torch.zeros_like(endless))

    @property
    def box(self) -> Tensor:
        return self.basis.box[:, : len(self.weights)]

    def forward(self, t: Any, h: Tensor, u: Any = ()) -> Tensor:
        h, d = torch.as_tensor(h), len(self.weights)
        if h.shape[-1:] != (d,):
            raise ValueError(
                f"The state has shape {tuple(h.shape)}, and this SDE was fitted to {d} "
                f"coordinate{'s' * (d > 1)}. Give the shape (..., {d})."
            )
        states = h.to(self.weights.dtype)
        total = self.total(self.variables(states, u)).clamp(*self.bounds)
        taper = (states / self.floor.clamp(min=1e-30)).clamp(0, 1).where(self.floor > 0, 1)
        return self.finish(total, states, taper).to(h if h.is_floating_point() else total)

    def variables(self, states: Tensor, u: Any) -> Tensor:
        if not (count := self.basis.box.shape[1] - states.shape[-1]):
            return states
        u = torch.as_tensor(u).to(states)
        if not u.numel() or u.shape[-1:] not in ((), (count,)):
            raise ValueError(
                f"u has shape {tuple(u.shape)}, and this F was fitted with {count} input(s). "
                f"Call f(t, h, u), with u of shape (..., {count})."
            )
        return torch.cat([states, u.expand(*states.shape[:-1], count)], dim=-1)

    def total(self, variables: Tensor) -> Tensor:
        terms = self.basis(variables.reshape(-1, variables.shape[-1]))
        return (self.weights @ terms).T.reshape(*variables.shape[:-1], len(self.weights))

    def finish(self, total: Tensor, states: Tensor, taper: Tensor) -> Tensor:
        raise NotImplementedError


class Drift(Expansion):
    """Beyond the box, a bounded pull brings paths back. No step is then too long to be stable."""

    pull: Tensor

    def __init__(self, basis: ChebyshevBasis, weights: Tensor) -> None:
        super().__init__(basis, weights)
        self.register_buffer("pull", weights.new_zeros(len(weights)))

    def finish(self, total: Tensor, states: Tensor, taper: Tensor) -> Tensor:
        low, high = self.box
        beyond = 2 * (states - states.clamp(low, high)) / (high - low)
        return total.maximum(total * taper) - self.pull * beyond.tanh()


class Noise(Expansion):
    """Each coordinate's deviation, whose logarithm is the sum. `mixing` correlates them."""

    def __init__(self, basis: ChebyshevBasis, weights: Tensor) -> None:
        super().__init__(basis, weights)
        self.mixing = nn.Parameter(weights.new_zeros(len(weights), len(weights)), False)

    @property
    def factor(self) -> Tensor:
        """Cholesky's, of the correlation."""
        rows = self.mixing.tril(-1) + torch.eye(len(self.mixing)).to(self.mixing)
        return rows / rows.norm(dim=1, keepdim=True)

    @property
    def correlation(self) -> Tensor:
        return self.factor @ self.factor.T

    def finish(self, total: Tensor, states: Tensor, taper: Tensor) -> Tensor:
        return total.exp() * taper
