"""Chooses the terms of a sum of polynomials, by validation on contiguous blocks.

Near the present weights the loss is about quadratic, so each candidate is a ridge regression.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.fitting.chebyshev import ChebyshevBasis

FOLDS, BLOCKS = 8, 32
MOST_POINTS, GAUGE_TERMS = 130_000, 8  # that give the curvature, and its size
DEGREES = (0, 1, 2, 3, 4, 5, 7, 9, 12)
AMPLITUDES = 10.0 ** torch.tensor([2, 3, 4, 5, 6, 7, 9, 12], dtype=torch.float64)
"""Prior variances of a linear term's coefficient, in units of the variance of the targets' mean."""
PRICE = 1.0
"""Nats for each free parameter. Without it, one of so many candidates would win by chance."""
HEAVIEST = 3.0
"""What heavy tails can add to the slopes' variance. More is misfit, which terms may mend."""
LEAST_INFORMATION = 0.05
"""A term whose information is less than this share of its prior's is left out."""
WITHIN = 3.0
"""Candidates within so many nats of the best are averaged."""


class Candidate(NamedTuple):
    terms: Tensor
    amplitude: Tensor
    share: Tensor
    """Its weight in the average of the best few."""


class Choice(NamedTuple):
    """The `weights` to go on from, a `root` of their covariance, and their prior."""

    weights: Tensor
    root: Tensor
    precision: Tensor
    centre: Tensor


class Selection:
    """Gathers the loss's slope and curvature in each term's weight, for each coordinate."""

    def __init__(self, basis: ChebyshevBasis, rows: int, d: int) -> None:
        self.basis, self._rows, self._stride = basis, rows, rows * (2 * d + 1) // MOST_POINTS + 1
        self._slopes = torch.zeros(d, BLOCKS, len(basis.degrees), dtype=torch.float64)
        self._samples: list[tuple[Tensor, Tensor, Tensor]] = []

    def add(self, rows: Tensor, points: Tensor, slopes: Tensor, information: Tensor) -> None:
        """`slopes` at clouds of `points`. The first clouds stand for rows of that `information`."""
        points, slopes, information = (
            each.cpu().double() for each in (points, slopes, information)
        )
        blocks = rows.cpu() * BLOCKS // self._rows
        places = torch.arange(len(rows))
        is_sampled = (places < len(information)) & (places % self._stride == 0)
        for block in blocks.unique():
            own = blocks == block
            terms = self.basis(points[own].flatten(0, 1))
            self._slopes[:, block] += (terms @ slopes[own].flatten(0, 1)).T
            terms = terms.unflatten(1, (-1, points.shape[1]))[:, is_sampled[own]].flatten(1)
            weights = (
                information[(own & is_sampled)[: len(information)]] * self._stride / points.shape[1]
            )
            weights = weights.repeat_interleave(points.shape[1], dim=0)
            self._samples.append((block * FOLDS // BLOCKS, terms, weights))

    def choose(self, axis: int, present: Tensor, longest: float, signal: float) -> Choice:
        """The average of the best few, or a step toward it of at most `longest`.

        Only the best one's terms are then free to move. `signal` is the share of a step's variance
        that is no error of measurement. At least that much of the curvature is real.
        """
        grams = present.new_zeros(FOLDS, len(present), len(present))
        for fold, terms, weights in self._samples:
            grams[fold] += terms * weights[:, axis] @ terms.T
        gauge = max(self._gauge(grams.sum(dim=0), self._slopes[axis]), signal)
        grams *= min(gauge, 1)
        targets = grams @ present - self._slopes[axis].unflatten(0, (FOLDS, -1)).sum(dim=1)
        products = torch.nn.functional.pad(grams, (0, 1, 0, 1))
        products[:, -1, :-1] = products[:, :-1, -1] = targets
        degrees, gram = self.basis.degrees, grams.sum(dim=0)
        candidates = _best_few(products / min(max(gauge, 1), HEAVIEST), degrees, axis)
        fits = [_fitted(products.sum(dim=0), each, degrees) for each in candidates]
        move = sum(each.share * fit for each, fit in zip(candidates, fits, strict=True)) - present
        size = max(
            float((move @ terms).abs().amax()) for _, terms, _ in self._samples if terms.numel()
        )

        terms, amplitude, _ = candidates[0]
        penalty = _penalty(gram[terms[:, None], terms], degrees[terms], amplitude)
        curvature = gram[terms[:, None], terms] + penalty
        root, precision = gram.new_zeros(len(gram), len(terms)), torch.zeros_like(present)
        root[terms], precision[terms] = torch.linalg.cholesky(curvature).inverse().T, penalty.diag()
        centre = (present + move - fits[0]) * (precision > 0)
        return Choice(present + move * min(1, longest / (size + 1e-300)), root, precision, centre)

    def _gauge(self, gram: Tensor, slopes: Tensor) -> float:
        """The variance of the slopes between blocks, as a share of what the curvature implies.

        Errors of measurement lower it, and the true curvature with it. Heavy tails raise it.
        """
        plain, warped = self.basis.degrees.chunk(2, dim=1)
        terms = ((plain.sum(dim=1) <= 3) & ~warped.any(dim=1)).nonzero()[:GAUGE_TERMS, 0]
        inverse = torch.linalg.pinv(gram[terms[:, None], terms], hermitian=True)
        spread = slopes[:, terms].T.cov().reshape(len(terms), -1)
        return float(BLOCKS * (inverse * spread).sum() / len(terms))


def _with_target(products: Tensor, terms: Tensor) -> Tensor:
    rows = torch.cat([terms, torch.tensor([-1])])
    return products[..., rows[:, None], rows]


def _best_few(products: Tensor, degrees: Tensor, axis: int) -> list[Candidate]:
    """Those that best predict each block from the others, the best first."""
    families = _families(degrees, axis)
    losses = [_losses(_with_target(products, terms), degrees[terms]) for terms in families]
    least, amplitudes = torch.stack(losses).min(dim=1)
    shares = (-least).softmax(dim=0) * (least <= least.min() + WITHIN)
    gram, found = products.sum(dim=0)[:-1, :-1], []
    for index in shares.argsort(descending=True)[: shares.count_nonzero()]:
        terms, amplitude = families[index], AMPLITUDES[amplitudes[index]]
        is_free = (gram.diag() > LEAST_INFORMATION * _penalty(gram, degrees, amplitude).diag())[
            terms
        ]
        found.append(Candidate(terms[is_free], amplitude, shares[index] / shares.sum()))
    return found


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


def _fitted(products: Tensor, candidate: Candidate, degrees: Tensor) -> Tensor:
    terms, weights = candidate.terms, products.new_zeros(len(degrees))
    gram = products[terms[:, None], terms]
    penalty = _penalty(gram, degrees[terms], candidate.amplitude)
    weights[terms] = _solve(gram + penalty, products[terms, -1:])[:, 0]
    return weights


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
