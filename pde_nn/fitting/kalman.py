"""Kalman's filter, in log n rounds: Särkkä and García-Fernández, IEEE TAC 66 (2021).

Vectors are (n, d, 1), and matrices (n, d, d).
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Moments(NamedTuple):
    mean: Tensor
    covariance: Tensor

    @property
    def variance(self) -> Tensor:
        return self.covariance.diagonal(dim1=1, dim2=2)

    def at(self, rows: Tensor | slice) -> "Moments":
        return Moments(self.mean[rows], self.covariance[rows])


class Steps(NamedTuple):
    """Each takes x to `matrix` x + `shift`, and adds Gaussian noise of covariance `noise`."""

    matrix: Tensor
    shift: Tensor
    noise: Tensor

    def at(self, rows: Tensor | slice) -> "Steps":
        return Steps(*(part[rows] for part in self))

    def carry(self, start: Moments) -> Moments:
        spread = self.matrix @ start.covariance @ self.matrix.mT
        return Moments(self.matrix @ start.mean + self.shift, spread + self.noise)

    def after(self, first: "Steps") -> "Steps":
        return Steps(self.matrix @ first.matrix, *self.carry(Moments(first.shift, first.noise)))


class Observations(NamedTuple):
    """`seen` is 1 or 0 for each of the `values`. `errors` are the (d,) variances of measurement."""

    values: Tensor
    seen: Tensor
    errors: Tensor

    def covariance(self, of_states: Tensor) -> Tensor:
        """What is not seen has unit variance, and so changes nothing."""
        own = self.seen[..., 0] * (self.errors - 1) + 1
        return of_states * (self.seen * self.seen.mT) + own.diag_embed()


class _Stretch(NamedTuple):
    """The `steps` across some rows, given what they show; and what they tell of the start."""

    steps: Steps
    evidence: Tensor
    information: Tensor

    def at(self, rows: slice) -> "_Stretch":
        return _Stretch(self.steps.at(rows), self.evidence[rows], self.information[rows])

    def inform(self, start: Moments, *more: Tensor) -> list[Tensor]:
        """The moments of the start, given these rows; and `more` under the same linear map."""
        identity = torch.eye(start.mean.shape[1]).to(start.mean)
        parts = start.mean + start.covariance @ self.evidence, start.covariance, *more
        return _solved(identity + start.covariance @ self.information, parts)

    def after(self, first: "_Stretch") -> "_Stretch":
        matrix, shift, noise = first.steps
        mean, covariance, informed = self.inform(Moments(shift, noise), matrix)
        return _Stretch(
            self.steps.after(Steps(informed, mean, covariance)),
            first.evidence + informed.mT @ (self.evidence - self.information @ shift),
            first.information + informed.mT @ self.information @ matrix,
        )


def filtered(steps: Steps, data: Observations) -> Moments:
    """The state at each row, given the rows so far. The first step's matrix must be zero."""
    parts = [data.seen * part for part in (steps.matrix, data.values - steps.shift, steps.noise)]
    matrix, surprise, noise = _solved(data.covariance(steps.noise), parts)
    gain, seen = parts[2].mT, parts[0].mT
    given = Steps(
        steps.matrix - gain @ matrix, steps.shift + gain @ surprise, steps.noise - gain @ noise
    )
    return _scanned(_Stretch(given, seen @ surprise, seen @ matrix))


def innovations(steps: Steps, states: Moments, data: Observations) -> tuple[Tensor, Tensor]:
    """Each value's whitened surprise, and the deviation that whitens it, as (n, d)."""
    expected = steps.carry(Moments(*(part.roll(1, 0) for part in states)))
    root = torch.linalg.cholesky_ex(data.covariance(expected.covariance)).L
    surprise = data.seen * (data.values - expected.mean)
    whitened = torch.linalg.solve_triangular(root, surprise, upper=False)
    return whitened[..., 0], root.diagonal(dim1=1, dim2=2)


def _scanned(rows: _Stretch) -> Moments:
    """Pairs of rows make a problem of half the size, whose answers give the rest."""
    count, first = len(rows.evidence), Moments(rows.steps.shift[:1], rows.steps.noise[:1])
    if count == 1:
        return first
    odd = _scanned(rows.at(slice(1, None, 2)).after(rows.at(slice(0, count - 1, 2))))
    later = rows.at(slice(2, None, 2))
    even = later.steps.carry(Moments(*later.inform(odd.at(slice((count - 1) // 2)))))
    return Moments(*map(_interleaved, first, odd, even))


def _interleaved(first: Tensor, odd: Tensor, even: Tensor) -> Tensor:
    pairs = torch.stack([odd[: len(even)], even], dim=1).flatten(0, 1)
    return torch.cat([first, pairs, odd[len(even) :]])


def _solved(matrix: Tensor, parts: list[Tensor] | tuple[Tensor, ...]) -> list[Tensor]:
    if matrix.shape[1] == 1:  # ten times as fast
        return [part / matrix for part in parts]
    found = torch.linalg.solve_ex(matrix, torch.cat(parts, dim=2)).result
    return list(found.split([part.shape[2] for part in parts], dim=2))
