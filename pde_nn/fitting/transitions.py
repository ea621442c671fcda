"""An SDE from each row to the next, as a linear step with Gaussian noise.

Each substep makes F linear and G constant over the spread that the paths have half-way through it,
and solves that linear equation. It is of second order, and needs no derivative of F.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pde_nn.fitting.fields import Fields, Values
from pde_nn.fitting.kalman import Moments, Steps
from pde_nn.fitting.series import Series

LEAST_SPREAD = 1e-3  # of a coordinate's scale, so that float32 can still take a slope


class Clouds(NamedTuple):
    """For each substep, sigma `points` (n, 2d + 1, d), and the `inverse` of their axes."""

    row: Tensor
    time: Tensor
    inputs: Tensor
    length: Tensor
    points: Tensor
    inverse: Tensor


class Linear(NamedTuple):
    """dh = (drift + jacobian (h − centre)) dt + √noise dW."""

    centre: Tensor
    drift: Tensor
    jacobian: Tensor
    noise: Tensor

    @classmethod
    def over(cls, clouds: Clouds, values: Values) -> "Linear":
        d = clouds.points.shape[2]
        weights = clouds.points.new_full((2 * d + 1, 1), 1 / (2 * _squared_radius(d)))
        weights[0] = 1 - d / _squared_radius(d)
        ahead, behind = values.drift[:, 1:].chunk(2, dim=1)
        drift = (weights * values.drift).sum(dim=1)[..., None]
        slopes = (ahead - behind).mT @ clouds.inverse / 2
        return cls(clouds.points[:, 0, :, None], drift, slopes, values.mean_covariance(weights))

    def steps(self, length: Tensor) -> Steps:
        """By Simpson's rule."""
        length, identity = length[:, None, None], torch.eye(self.centre.shape[1]).to(length)
        rate = self.jacobian * length / 2
        half = identity + rate + rate @ rate @ (identity / 2 + rate / 6)  # exp(rate)
        whole, noise = half @ half, self.noise * length / 6
        moved = (identity + 4 * half + whole) @ self.drift * length / 6
        noise = half @ (half @ noise @ half.mT + 4 * noise) @ half.mT + noise
        return Steps(whole, self.centre - whole @ self.centre + moved, noise)


class Route(NamedTuple):
    """Where the paths go on their way to some `rows`, which have ever fewer substeps.

    The clouds are those of all first substeps, then of the second, and so on: `sizes` of each.
    """

    rows: Tensor
    sizes: list[int]
    clouds: Clouds
    ends: Moments

    @classmethod
    def of(cls, fields: Fields, series: Series, states: Moments, counts: np.ndarray) -> "Route":
        """From the `states` at the rows before those with any `counts` of substeps."""
        rows = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        clouds, ends = zip(*_marched(fields, series, states, rows, counts[rows]), strict=True)
        sizes, last = [len(each.row) for each in clouds], ends[0]
        for later in ends[1:]:
            last = Moments(*map(_with_head, last, later))
        return cls(clouds[0].row, sizes, Clouds(*map(torch.cat, zip(*clouds, strict=True))), last)

    def steps(self, values: Values) -> Steps:
        """To each of its rows, given F and G at its clouds."""
        substeps = Linear.over(self.clouds, values).steps(self.clouds.length)
        total, *others = map(Steps, *(part.split(self.sizes) for part in substeps))
        for later in others:
            total = Steps(*map(_with_head, total, later.after(total.at(slice(len(later.shift))))))
        return total


def _marched(
    fields: Fields, series: Series, states: Moments, rows: np.ndarray, counts: np.ndarray
) -> Iterator[tuple[Clouds, Moments]]:
    lengths, index = series.durations[rows] / counts, torch.tensor(rows).to(fields.device)

    def linearised(about: Moments, done: float) -> tuple[Clouds, Linear]:
        count = len(about.mean)
        time, inputs = series.time_and_inputs(rows[:count] - 1, done * lengths[:count])
        when = map(fields.tensor, (time, inputs, lengths[:count]))
        clouds = Clouds(index[:count], *when, *_sigma_points(about))  # type: ignore[call-arg]
        values = fields(clouds.time, clouds.points, clouds.inputs)
        if not (defined := values.defined).all():  # as √h is not, below zero
            clouds = clouds._replace(points=clouds.points.where(defined, clouds.points[:, :1]))
            values = fields(clouds.time, clouds.points, clouds.inputs)
        return clouds, Linear.over(clouds, values)

    now = states.at(index - 1)
    clouds, linear = linearised(now, 0)
    for substep in range(counts[0]):
        going = slice(np.count_nonzero(counts > substep))
        now, linear = now.at(going), Linear(*(part[going] for part in linear))
        halfway = linear.steps(clouds.length[going] / 2).carry(now)
        clouds, linear = linearised(halfway, substep + 0.5)
        now = linear.steps(clouds.length).carry(now)
        yield clouds, now


def _sigma_points(about: Moments) -> tuple[Tensor, Tensor]:
    identity = torch.eye(d := about.mean.shape[1]).to(about.mean)
    widened = about.covariance + (LEAST_SPREAD**2 + 1e-4 * about.variance.abs()).diag_embed()
    axes = torch.linalg.cholesky_ex(widened).L * _squared_radius(d) ** 0.5
    offsets = torch.cat([0 * about.mean, axes, -axes], dim=2)
    return (about.mean + offsets).mT, torch.linalg.solve_triangular(axes, identity, upper=False)


def _squared_radius(d: int) -> int:
    """Gauss–Hermite's, unless the centre's weight would then be negative."""
    return max(3, d)


def _with_head(whole: Tensor, first: Tensor) -> Tensor:
    return torch.cat([first, whole[len(first) :]])
