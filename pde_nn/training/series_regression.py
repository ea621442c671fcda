"""Weighted ridge regression on a Chebyshev basis, whose terms contiguous validation chooses."""

from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.models.chebyshev import ChebyshevBasis

FOLDS, CHUNK = 8, 1024
DEGREES = (0, 1, 2, 3, 4, 5, 7, 9, 12)
AMPLITUDES = 10.0 ** torch.tensor([2, 3, 4, 5, 6, 7, 9, 12], dtype=torch.float64)
"""Prior variances of a linear term's coefficient, in units of the variance of the targets' mean."""
PRICE = 1.0
"""Nats for each free parameter. Without it, one of so many candidates would win by chance."""
WITHIN = 3.0
"""Candidates within so many nats of the best are averaged."""


class Candidate(NamedTuple):
    terms: Tensor
    amplitude: Tensor
    share: Tensor
    """Its weight in the average of the best few."""


class Regression:
    """A function for each coordinate, which starts at zero.

    A target is the function's mean over a cloud of points. Clouds are (n, points, d), in the order
    of the series.
    """

    def __init__(self, every_term: ChebyshevBasis) -> None:
        self.every_term, self.basis = every_term, every_term.up_to(0)
        self.coefficients = torch.zeros_like(every_term.box[:1].T)
        self.chosen: list[list[Candidate]] = []
        self.validation_loss = torch.inf

    def __call__(self, clouds: Tensor) -> Tensor:
        parts = (self.coefficients @ _mean_terms(self.basis, part) for part in clouds.split(CHUNK))
        return torch.cat([part.T for part in parts])

    def fit(self, clouds: Tensor, targets: Tensor, weights: Tensor, choose: bool) -> None:
        """`weights` are inverse variances. Unless `choose`, the terms are those of the last fit."""
        basis = self.every_term if choose else self.basis
        products = _block_products(basis, clouds, targets, weights)
        if choose:
            choices = (_choose(each, basis.degrees, axis) for axis, each in enumerate(products))
            chosen, losses = zip(*choices, strict=True)
            used = torch.cat([one.terms for few in chosen for one in few]).unique()
            self.basis, products = basis.subset(used), _with_target(products, used)
            self.chosen = [
                [one._replace(terms=torch.searchsorted(used, one.terms)) for one in few]
                for few in chosen
            ]
            self.validation_loss = sum(losses)
        fits = zip(products.sum(dim=1), self.chosen, strict=True)
        self.coefficients = torch.stack([_average(*fit, self.basis.degrees) for fit in fits])


def _mean_terms(basis: ChebyshevBasis, clouds: Tensor) -> Tensor:
    return basis(clouds.transpose(0, 1).flatten(0, 1)).unflatten(1, (-1, len(clouds))).mean(dim=1)


def _block_products(
    basis: ChebyshevBasis, clouds: Tensor, targets: Tensor, weights: Tensor
) -> Tensor:
    """The weighted inner products of the terms and, last, the target: (d, FOLDS, m + 1, m + 1)."""
    size = len(basis.degrees) + 1
    products = targets.new_zeros(targets.shape[1], FOLDS, size, size)
    for fold, block in enumerate(torch.arange(len(clouds)).tensor_split(FOLDS)):
        for rows in block.split(CHUNK):
            terms = _mean_terms(basis, clouds[rows])
            for axis, total in enumerate(products[:, fold]):
                design = torch.cat([terms, targets[None, rows, axis]]) * weights[rows, axis].sqrt()
                total += design @ design.T
    return products


def _with_target(products: Tensor, terms: Tensor) -> Tensor:
    rows = torch.cat([terms, torch.tensor([-1])])
    return products[..., rows[:, None], rows]


def _choose(products: Tensor, degrees: Tensor, axis: int) -> tuple[list[Candidate], float]:
    """The few that best predict each block from the others, and the loss of the first."""
    families = _families(degrees, axis)
    losses = [_losses(_with_target(products, terms), degrees[terms]) for terms in families]
    least, amplitudes = torch.stack(losses).min(dim=1)
    shares = (-least).softmax(dim=0) * (least <= least.min() + WITHIN)
    candidates = map(Candidate, families, AMPLITUDES[amplitudes], shares / shares.sum())
    return [one for one in candidates if one.share], float(least.min())


def _losses(blocks: Tensor, degrees: Tensor) -> Tensor:
    """For each amplitude, the held-out loss plus the price of the free parameters."""
    whole = blocks.sum(dim=0)
    gram, others = whole[:-1, :-1], whole - blocks
    penalty = _penalty(gram, degrees, AMPLITUDES[:, None])
    fits = _solve(others[:, :-1, :-1] + penalty[:, None], others[:, :-1, -1:])
    errors = torch.cat([fits, -torch.ones_like(fits[..., :1, :])], dim=-2)
    held_out = (errors.mT @ blocks @ errors).sum(dim=(1, 2, 3)) / 2
    freedom = _solve(gram + penalty, gram).diagonal(dim1=1, dim2=2).sum(dim=1)
    return (held_out + PRICE * freedom).nan_to_num(torch.inf)


def _average(products: Tensor, candidates: list[Candidate], degrees: Tensor) -> Tensor:
    average = products.new_zeros(len(degrees))
    for terms, amplitude, share in candidates:
        gram = products[terms[:, None], terms]
        penalty = _penalty(gram, degrees[terms], amplitude)
        average[terms] += share * _solve(gram + penalty, products[terms, -1:])[:, 0]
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


def _penalty(gram: Tensor, degrees: Tensor, amplitude: Tensor) -> Tensor:
    """It grows with a term's degree. The first term is the constant, which is free."""
    return torch.diag_embed(gram[0, 0] * degrees.sum(dim=1) ** 4 / amplitude)


def _solve(matrix: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.solve_ex(matrix, right.expand(*matrix.shape[:-1], -1)).result
