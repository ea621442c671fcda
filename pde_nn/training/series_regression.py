"""Weighted ridge regression on a Chebyshev basis, with its terms chosen by contiguous validation."""

from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.models.chebyshev import ChebyshevBasis

FOLDS, CHUNK = 8, 4096
DEGREES = (0, 1, 2, 3, 4, 5, 7, 9, 12)
AMPLITUDES = 10.0 ** torch.tensor([2, 3, 4, 5, 6, 7, 9, 12], dtype=torch.float64)
"""Prior variances of the coefficients, in units of the variance of the targets' mean."""
PRICE, KEPT, DECAY = 0.5, 6, 4


class Candidate(NamedTuple):
    terms: Tensor
    amplitude: Tensor
    share: Tensor
    """Its weight in the average of the best few."""


class Regression:
    """A function for each coordinate, with its current `values` at the `states` of a series."""

    def __init__(self, every_term: ChebyshevBasis, states: Tensor, values: Tensor) -> None:
        self.every_term, self.states, self.values = every_term, states, values
        self.basis = every_term

    def step(self, change: Tensor, weights: Tensor, choose: bool) -> Tensor:
        """Fit `values + change`, and return how far the values moved.

        `weights` are inverse variances. Unless `choose`, the terms are those of the last step.
        """
        basis = self.every_term if choose else self.basis
        products = _block_products(basis, self.states, self.values + change, weights)
        if choose:
            dispersion = (weights * change).square().sum(dim=0) / weights.sum(dim=0)
            chosen = [
                _choose(each, basis.degrees, axis, dispersion[axis])
                for axis, each in enumerate(products)
            ]
            used = torch.cat([one.terms for few in chosen for one in few]).unique()
            self.basis, products = basis.subset(used), _with_target(products, used)
            self.chosen = [
                [one._replace(terms=torch.searchsorted(used, one.terms)) for one in few]
                for few in chosen
            ]
        fits = zip(products.sum(dim=1), self.chosen, strict=True)
        self.coefficients = torch.stack([_average(*fit, self.basis.degrees) for fit in fits])
        before, chunks = self.values, self.states.split(CHUNK)
        self.values = torch.cat([(self.coefficients @ self.basis(chunk)).T for chunk in chunks])
        return self.values - before

    def expansion(self) -> tuple[ChebyshevBasis, Tensor, Tensor]:
        return self.basis, self.coefficients, torch.stack(self.values.aminmax(dim=0))


def _with_target(products: Tensor, terms: Tensor) -> Tensor:
    rows = torch.cat([terms, torch.tensor([-1])])
    return products[..., rows[:, None], rows]


def _block_products(
    basis: ChebyshevBasis, states: Tensor, targets: Tensor, weights: Tensor
) -> Tensor:
    """The weighted inner products of the terms and, last, the target: (d, FOLDS, m + 1, m + 1)."""
    size = len(basis.degrees) + 1
    products = states.new_zeros(states.shape[1], FOLDS, size, size)
    for fold, block in enumerate(torch.arange(len(states)).tensor_split(FOLDS)):
        for rows in block.split(CHUNK):
            terms = basis(states[rows])
            for axis, total in enumerate(products[:, fold]):
                design = torch.cat([terms, targets[None, rows, axis]]) * weights[rows, axis].sqrt()
                total += design @ design.T
    return products


def _choose(products: Tensor, degrees: Tensor, axis: int, dispersion: Tensor) -> list[Candidate]:
    """The few that best predict each block from the others, at a price for each free parameter."""
    whole = products.sum(dim=0)
    families, losses = _families(degrees, axis), []
    for terms in families:
        blocks = _with_target(products, terms)
        penalty = _penalty(whole, degrees[terms], AMPLITUDES[:, None])
        others = blocks.sum(dim=0) - blocks
        fits = _solve(others[:, :-1, :-1] + penalty[:, None], others[:, :-1, -1:])
        errors = torch.cat([fits, -torch.ones_like(fits[..., :1, :])], dim=-2)
        held_out = (errors.mT @ blocks @ errors).sum(dim=(1, 2, 3)) / (2 * dispersion)
        gram = whole[terms[:, None], terms]
        freedom = _solve(gram + penalty, gram).diagonal(dim1=1, dim2=2).sum(dim=1)
        losses.append(held_out + PRICE * freedom)
    best = torch.cat(losses).nan_to_num(torch.inf).topk(KEPT, largest=False)
    shares = (-best.values).softmax(dim=0)
    shares = shares * (shares > 0.03)
    return [
        Candidate(families[index // len(AMPLITUDES)], AMPLITUDES[index % len(AMPLITUDES)], share)
        for index, share in zip(best.indices.tolist(), shares / shares.sum(), strict=True)
        if share
    ]


def _average(whole: Tensor, candidates: list[Candidate], degrees: Tensor) -> Tensor:
    average = whole.new_zeros(len(degrees))
    for terms, amplitude, share in candidates:
        gram = whole[terms[:, None], terms] + _penalty(whole, degrees[terms], amplitude)
        average[terms] += share * _solve(gram, whole[terms, -1:])[:, 0]
    return average


def _families(degrees: Tensor, axis: int) -> list[Tensor]:
    """Sets of terms, from a constant to all: by degree, by warp, and by how coordinates mix."""
    plain, warped = degrees.chunk(2, dim=1)
    powers = plain + warped
    total = powers.sum(dim=1)
    own, linear = powers[:, axis] == total, total <= 1
    is_plain = ~warped.any(dim=1)
    masks = [
        mixing & kind & (total <= degree)
        for mixing in (own, own | linear, powers.count_nonzero(dim=1) <= 1, total >= 0)
        for kind in (is_plain, ~is_plain | linear)
        for degree in DEGREES
    ]
    return [mask.nonzero()[:, 0] for mask in torch.stack(masks).unique(dim=0)]


def _penalty(whole: Tensor, degrees: Tensor, amplitude: Tensor) -> Tensor:
    """It grows with a term's degree. The first term is the constant, which is free."""
    return torch.diag_embed(whole[0, 0] * degrees.sum(dim=1) ** DECAY / amplitude)


def _solve(matrix: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.solve_ex(matrix, right.expand(*matrix.shape[:-1], -1)).result
