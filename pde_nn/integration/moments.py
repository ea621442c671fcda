"""The mean and covariance of an SDE's state, a short while after a known start.

Each step makes F linear and G constant over the spread that the paths have half-way through it,
and solves that linear equation. It is second order in the step, and needs no derivatives.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Coefficients = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""F and G, each (n, points, d), from n times and states of that shape."""

TOLERANCE = 0.05  # of a standard deviation
CHUNK = 2**14  # points in one call


class Moments(NamedTuple):
    mean: Tensor
    covariance: Tensor

    @property
    def variance(self) -> Tensor:
        return self.covariance.diagonal(dim1=1, dim2=2)


class _Linear(NamedTuple):
    """dh = (drift + jacobian (h − centre)) dt + √noise dW."""

    centre: Tensor
    drift: Tensor
    jacobian: Tensor
    noise: Tensor


def transition_moments(
    coefficients: Coefficients, start: Tensor, time: Tensor, duration: Tensor, most_steps: int
) -> Moments:
    """Each transition's steps double until its moments settle; they are NaN if they never do.

    `most_steps=0` gives the moments of one Euler step.
    """
    rows = max(1, CHUNK // (2 * start.shape[1] + 1))
    chunks = zip(start.split(rows), time.split(rows), duration.split(rows), strict=True)
    parts = [_settled(coefficients, *chunk, most_steps) for chunk in chunks]
    return Moments(*map(torch.cat, zip(*parts, strict=True)))


def _settled(
    coefficients: Coefficients, start: Tensor, time: Tensor, duration: Tensor, most_steps: int
) -> Moments:
    drift, sigma = (value[:, 0] for value in coefficients(time, start[:, None]))
    noise = torch.diag_embed(sigma**2)
    first = _Linear(start, drift, torch.zeros_like(noise), noise)
    best = Moments(start + drift * duration[:, None], noise * duration[:, None, None])
    if not most_steps:
        return best
    rows, steps = torch.arange(len(start)), 1
    while len(rows) and steps <= most_steps:
        linear = _Linear(*(part[rows] for part in first))
        finer = _march(coefficients, linear, time[rows], duration[rows] / steps, steps)
        spread = finer.variance.sqrt()
        change = (finer.mean - best.mean[rows]).abs() + (spread - best.variance[rows].sqrt()).abs()
        best.mean[rows], best.covariance[rows] = finer
        rows = rows[~((change <= TOLERANCE * spread) & spread.isfinite()).all(dim=1)]
        steps *= 2
    best.mean[rows], best.covariance[rows] = torch.nan, torch.nan
    return best


def _march(
    coefficients: Coefficients, linear: _Linear, time: Tensor, step: Tensor, steps: int
) -> Moments:
    now = Moments(linear.centre, torch.zeros_like(linear.noise))
    for index in range(steps):
        halfway = _advance(now, linear, step / 2)
        linear = _linearise(coefficients, time + (index + 0.5) * step, halfway)
        now = _advance(now, linear, step)
    return now


def _linearise(coefficients: Coefficients, time: Tensor, about: Moments) -> _Linear:
    """By three-point Gauss–Hermite quadrature along each axis."""
    reach = (3 * about.variance).sqrt()
    offsets = torch.diag_embed(reach)
    points = about.mean[:, None] + torch.cat([0 * offsets[:, :1], offsets, -offsets], dim=1)
    drift, sigma = coefficients(time, points)
    values = torch.cat([drift, sigma**2], dim=2)
    centre = values[:, :1]
    # A point may lie where the user's function is undefined, as √h is below zero.
    ahead, behind = (values[:, 1:] - centre).nan_to_num(0.0).chunk(2, dim=1)
    drift, noise = (centre[:, 0] + (ahead + behind).sum(dim=1) / 6).chunk(2, dim=1)
    slopes = (ahead - behind).chunk(2, dim=2)[0] / (2 * reach[..., None])
    # Above three dimensions the centre's weight is negative, and the sum could be too.
    noise = noise.maximum(sigma[:, 0] ** 2 / 4)
    return _Linear(about.mean, drift, slopes.nan_to_num(0.0).mT, torch.diag_embed(noise))


def _advance(now: Moments, linear: _Linear, step: Tensor) -> Moments:
    """Simpson's rule for the solution of the linear equation."""
    step = step[:, None, None]
    identity = torch.eye(now.mean.shape[1], dtype=step.dtype)
    rate = linear.jacobian * step / 2
    half = identity + rate + rate @ rate @ (identity / 2 + rate / 6)  # exp(rate)
    velocity = linear.drift[..., None] + linear.jacobian @ (now.mean - linear.centre)[..., None]
    shift = (velocity + half @ (4 * velocity + half @ velocity)) * step / 6
    noise = linear.noise * step / 6
    covariance = half @ (half @ (now.covariance + noise) @ half.mT + 4 * noise) @ half.mT + noise
    return Moments(now.mean + shift[..., 0], covariance)
