"""Products of Chebyshev polynomials on the box that holds some states."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np
import torch
from torch import Tensor, nn

HIGHEST_DEGREE, MOST_PRODUCTS = 12, 91
QUANTILES = (0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995)


class ChebyshevBasis(nn.Module):
    """Polynomials in 2d variables: the coordinates, then the same warped to spread the data out.

    The warp is a sum of asinh curves, so it is like a logarithm on skewed or heavy-tailed data.
    Outside the box every term has its value at the nearest point of the box.

    Args:
        box: The least and the greatest state, (2, d).
        quantiles: The states' `QUANTILES`, which shape the warp.
        degrees: Each term's degree in each variable, (terms, 2d).
    """

    box: Tensor
    quantiles: Tensor
    degrees: Tensor
    factors: Tensor

    def __init__(self, box: Tensor, quantiles: Tensor, degrees: Tensor) -> None:
        super().__init__()
        self.register_buffer("box", box)
        self.register_buffer("quantiles", quantiles)
        self.register_buffer("degrees", degrees)
        # A term's few factors, as rows of a table of every variable at every degree.
        count = max(1, int(degrees.count_nonzero(dim=1).max()))
        degree, variable = degrees.topk(count, dim=1)
        self.register_buffer("factors", (degree * degrees.shape[1] + variable).T, persistent=False)
        self.highest = int(degrees.max())
        self.warps = bool(degrees.chunk(2, dim=1)[1].any())

    @classmethod
    def around(cls, states: np.ndarray, least_products: int = 2) -> "ChebyshevBasis":
        box, quantiles = (torch.tensor(np.quantile(states, q, axis=0)) for q in ((0, 1), QUANTILES))
        plain, warped = (_degrees(states.shape[1], least) for least in (least_products, 0))
        return cls(box, quantiles, torch.block_diag(plain, warped[1:]))

    def subset(self, terms: Tensor) -> "ChebyshevBasis":
        return ChebyshevBasis(self.box, self.quantiles, self.degrees[terms])

    def up_to(self, degree: int) -> "ChebyshevBasis":
        """The plain polynomials of at most that degree."""
        plain, warped = self.degrees.chunk(2, dim=1)
        return self.subset((plain.sum(dim=1) <= degree) & ~warped.any(dim=1))

    def forward(self, h: Tensor) -> Tensor:
        """(terms, n), for states (n, d)."""
        h = torch.cat([self.box, h.clamp(*self.box)]).T
        variables = torch.cat([h, self._warp(h) if self.warps else h])
        low, high = variables[:, :1], variables[:, 1:2]
        u = 2 * (variables[:, 2:] - low) / (high - low) - 1
        polynomials, twice = [torch.ones_like(u), u], 2 * u
        for _ in range(self.highest - 1):
            polynomials.append(twice * polynomials[-1] - polynomials[-2])
        table = torch.cat(polynomials)
        terms = table.index_select(0, self.factors[0])
        for rows in self.factors[1:]:
            terms = terms * table.index_select(0, rows)
        return terms

    def _warp(self, h: Tensor) -> Tensor:
        knots = self.quantiles[..., None]
        widths = (knots[2:] - knots[:-2]) / 2 + 1e-6 * self.box.diff(dim=0).T
        return ((h - knots[1:-1]) / widths).asinh().sum(dim=0)


def _degrees(d: int, least: int) -> Tensor:
    """Each coordinate's quintic, and products up to the `least` degree or what the limit allows."""
    top = max(p for p in range(1, HIGHEST_DEGREE + 1) if comb(d + p, p) <= MOST_PRODUCTS)
    top = max(top, least)
    products = (combinations_with_replacement(range(d), p) for p in range(top + 1))
    terms = [term for group in products for term in group]
    terms += [(axis,) * p for p in range(top + 1, 6) for axis in range(d)]
    return torch.tensor([[term.count(axis) for axis in range(d)] for term in terms])
