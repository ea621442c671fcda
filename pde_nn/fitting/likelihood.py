"""The likelihood of series under any layer, by a Gaussian filter.

The filter is made linear along the paths of its last pass. All rows then go side by side, and the
passes repeat until those paths stay put.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pde_nn.fitting import kalman
from pde_nn.fitting.fields import Fields, Values
from pde_nn.fitting.kalman import Moments, Observations, Steps
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.series import Series
from pde_nn.fitting.transitions import Route

JUMP = 5.0  # standard deviations, past which a value's loss grows only as a logarithm
VALUES_AT_ONCE, FEWEST_ROWS = 2**16, 256  # in the covariances of a piece
TRIED_ROWS, MOST_SUBSTEPS, LONGEST_GAP = 300, 64, 8  # the last is in usual steps
MOST_PASSES, STILL = 20, 1e-3
VAGUE = 100.0  # the variance of a state before its first value is seen


class Pass(NamedTuple):
    """`residuals` are whitened, and NaN where no value is scored."""

    values: Values
    steps: Steps
    states: Moments
    residuals: Tensor
    loss: Tensor


class Piece:
    """As many rows as are filtered at once. `offset` is the number of the first."""

    route: Route

    def __init__(self, series: Series, offset: int, fields: Fields, errors: Tensor) -> None:
        self.series, self.offset, self.fields = series, offset, fields
        given = np.pad(series.values, ((0, 0), (0, fields.layer.hidden)), constant_values=np.nan)
        values, last = (
            ((fields.tensor(each) - fields.centre) / fields.scale)[..., None]
            for each in (given, pd.DataFrame(given).ffill().to_numpy())
        )
        self.data = Observations(values.nan_to_num(), values.isfinite().to(values), errors)
        variance = errors.detach() + last.isnan()[..., 0]
        self.states = Moments(last.nan_to_num(), variance.diag_embed())

    def follow(self, counts: np.ndarray) -> None:
        """A row with no substeps starts afresh, as does one that the paths cannot reach."""
        self.route = Route.of(self.fields, self.series, self.states, counts)
        lost = ~(self.route.ends.variance + self.route.ends.mean[..., 0].abs() < 1e12).all(dim=1)
        self.lost_rows = int(lost.sum())
        if self.lost_rows:
            if 2 * self.lost_rows > len(lost):
                raise ValueError(
                    "The SDE's paths are not finite from most rows. Check that f and g are finite "
                    "there, and that the parameters start at values that suit the unit of time. "
                    "Dates count in seconds."
                )
            counts[self.route.rows[lost].cpu()] = 0
            self.route = Route.of(self.fields, self.series, self.states, counts)
        mean, seen = self.states.mean, self.data.seen
        spread = mean.var(dim=0) + self.states.variance.mean(dim=0)[:, None]
        variance = (seen * VAGUE + (1 - seen) * spread)[..., 0].diag_embed()
        self._afresh = Steps(
            0 * variance, self.data.values + (1 - seen) * mean.mean(dim=0), variance
        )
        self.states = self.filter().states

    def filter(self, jump: float = JUMP) -> Pass:
        rows, clouds = self.route.rows, self.route.clouds
        values = self.fields(clouds.time, clouds.points, clouds.inputs)
        parts = zip(self._afresh, self.route.steps(values), strict=True)
        matrix, shift, noise = (start.index_put((rows,), step) for start, step in parts)
        least = torch.finfo(noise.dtype).eps ** 0.75 * torch.eye(noise.shape[1]).to(noise)
        steps = Steps(matrix, shift, noise + least)
        states = kalman.filtered(steps, self.data)
        residuals, deviations = kalman.innovations(steps, states, self.data)
        scored = torch.zeros_like(residuals).index_put((rows,), self.data.seen[rows, :, 0])
        squares = residuals.square()
        squares = squares.clamp(max=jump**2) * (1 + (squares / jump**2).clamp(min=1).log())
        losses = squares / 2 + (deviations * self.fields.scale).log() + math.log(2 * math.pi) / 2
        residuals = residuals.detach().masked_fill(scored == 0, math.nan)
        return Pass(values, steps, states, residuals, (scored * losses).sum())


class Likelihood:
    """`errors` are the variances of measurement, in units of the squared scales of its `fields`.

    `tolerance` is the error allowed in a step's mean and deviation, in deviations.
    """

    def __init__(self, layer: FittedSDE, series: Series, tolerance: float = 0.02) -> None:
        self.series, self.fields, self.tolerance = series, Fields(layer, series.values), tolerance
        noise = torch.nn.functional.pad(layer.measurement_noise, (0, layer.hidden))
        self.errors = (noise.to(self.fields.scale) / self.fields.scale).square().requires_grad_()
        count = math.ceil(len(series) / max(VALUES_AT_ONCE // len(noise) ** 2, FEWEST_ROWS))
        parts = np.array_split(np.arange(len(series)), count)
        self.pieces = [Piece(series[rows], rows[0], self.fields, self.errors) for rows in parts]

    @torch.no_grad()
    def relinearise(self) -> None:
        usual = float(np.median(self.series.durations[~self.series.first]))
        substeps = self._enough_substeps(usual)
        for piece in self.pieces:
            piece.follow(self._counts(piece.series, usual, substeps))

    def settle(self) -> None:
        """For fixed parameters: passes, until the states move by a small part of their scale."""
        for _ in range(MOST_PASSES):
            before = [piece.states.mean for piece in self.pieces]
            self.relinearise()
            moves = (
                piece.states.mean - mean for piece, mean in zip(self.pieces, before, strict=True)
            )
            if max(move.abs().max() for move in moves) < STILL:
                return

    def passes(self, jump: float = JUMP) -> Iterator[tuple[Piece, Pass]]:
        return ((piece, piece.filter(jump)) for piece in self.pieces)

    def loss(self) -> float:
        """It adds its gradient to that of each parameter."""
        total = 0.0
        for _, found in self.passes():
            found.loss.backward()
            total += found.loss.item()
        return total

    @torch.no_grad()
    def residuals(self) -> np.ndarray:
        found = np.full((len(self.series), len(self.errors)), np.nan)
        for piece, each in self.passes():
            found[piece.offset :][: len(piece.series)] = each.residuals.cpu().numpy()
        return found[:, : self.series.values.shape[1]]

    def _counts(self, series: Series, usual: float, substeps: int) -> np.ndarray:
        counts = np.ceil(series.durations / usual * substeps - 0.25).clip(1)
        is_long = counts > max(MOST_SUBSTEPS, LONGEST_GAP * substeps)
        return np.where(series.first | is_long, 0, counts).astype(int)

    def _enough_substeps(self, usual: float) -> int:
        """In a `usual` step: as many as agree with twice that, on some of the rows."""
        piece, substeps = self.pieces[0], 1
        while substeps < MOST_SUBSTEPS:
            counts = self._counts(piece.series, usual, substeps)
            rows = np.flatnonzero(counts)
            counts[np.setdiff1d(rows, rows[:: len(rows) // TRIED_ROWS + 1])] = 0
            coarse, fine = (
                Route.of(self.fields, piece.series, piece.states, k * counts).ends for k in (1, 2)
            )
            rough, spread = ((each.variance + self.errors).sqrt() for each in (coarse, fine))
            change = (coarse.mean - fine.mean)[..., 0].abs() + (rough - spread).abs()
            shares = (change / spread).nan_to_num(1.0).clamp(max=1)
            if shares.mean(dim=0).max() < self.tolerance:
                break
            substeps *= 2
        return substeps
