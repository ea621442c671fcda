"""Fisher scoring for F and G.

F is moved until the transitions have the means that the SDE gives them, and G until they have its
variances. Keeping the two apart stops a wrong G from bending F. The first rounds take a transition
as one Euler step; the rest integrate across it, which removes the bias of coarse sampling.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pde_nn.data.series import Transitions
from pde_nn.integration.moments import transition_moments
from pde_nn.models.chebyshev import ChebyshevBasis
from pde_nn.models.fitted_sde import Drift, FittedSDE, Noise
from pde_nn.tasks.trajectories import JUMP, surprises
from pde_nn.training.series_regression import Regression

EULER_ROUNDS, MOST_ROUNDS, CHOOSING_ROUNDS = 3, 24, (0, 1, 2, 4, 7, 10)
MOST_STEPS = 32
SETTLED = 0.005
HEAVY_KURTOSIS = 6.0  # twice a normal law's
LOG_NORMAL_MEAN, LOG_NORMAL_VARIANCE = -0.635, 1.234  # of log |z|, for a standard normal z


class Fit(NamedTuple):
    layer: FittedSDE
    residuals: Tensor
    """Whitened. They are NaN for transitions that were too long to integrate."""
    last_change: float
    """How far the last round moved the moments, in standard deviations."""


class _NoiseRegression:
    """log G, as a sum of terms or from a polynomial G², whichever validates better.

    The first suits any shape. The second is exact for most models in use, in far fewer terms.
    But it can dip towards zero, where one jump would be ruinous, so heavy tails rule it out.
    """

    def __init__(self, basis: ChebyshevBasis, square: Tensor) -> None:
        self.logarithm, self.square = Regression(basis), Regression(basis.up_to(4))
        self.logarithm.coefficients[:, 0] = square.log() / 2
        self.squared, self.heavy_tailed, self.floor = False, False, square

    def __call__(self, clouds: Tensor) -> Tensor:
        if self.squared:
            return self.square(clouds).maximum(self.floor).log() / 2
        return self.logarithm(clouds)

    def fit(self, clouds: Tensor, targets: Tensor, weights: Tensor, choose: bool) -> None:
        present = self(clouds)
        if choose or not self.squared:
            self.logarithm.fit(clouds, targets, weights, choose)
        if choose or self.squared:
            square = (2 * present).exp()
            linearised = square * (1 + 2 * (targets - present)), weights / (2 * square) ** 2
            self.square.fit(clouds, *linearised, choose)
        if choose:
            self.floor = (2 * self.logarithm(clouds).amin(dim=0)).exp() / 4
            better = self.square.validation_loss < self.logarithm.validation_loss
            self.squared = better and not self.heavy_tailed

    def field(self, states: Tensor) -> Noise:
        chosen = self.square if self.squared else self.logarithm
        bounds = torch.stack(self(states[:, None]).aminmax(dim=0))
        bounds = (2 * bounds).exp() if self.squared else bounds
        return Noise(chosen.basis, chosen.coefficients, bounds, self.squared)


@torch.no_grad()
def fit_transitions(data: Transitions, constant: bool) -> Fit:
    start, end, time, duration = map(torch.tensor, (data.start, data.end, data.time, data.duration))
    dt, basis = duration[:, None], ChebyshevBasis.around(torch.cat([start, end]).numpy())
    square = ((end - start) ** 2 / dt).mean(dim=0)
    drift = Regression(basis)
    noise = _NoiseRegression(basis.up_to(0) if constant else basis, square)
    mean, variance, clouds = start, square * dt, start[:, None]
    for index in range(MOST_ROUNDS):
        known, injected = mean.isfinite(), (2 * noise(clouds)).exp() * dt
        mean, variance = mean.where(known, end), variance.where(known, injected)
        # The share of its noise that the flow keeps. It forgets a push at half that rate.
        kept = (variance / injected).clamp(max=1)
        response = 2 * kept / (1 + kept) * dt
        if index >= EULER_ROUNDS:
            clouds = _clouds(mean + (start - mean) * kept / 2, variance * (1 - kept / 2))
        step = partial(_step, clouds=clouds, index=index)

        moved = response * step(drift, (end - mean) / response, known * response**2 / variance)
        ratio = (end - mean - moved) ** 2 / variance
        noise.heavy_tailed = bool((ratio.square().mean(dim=0) > HEAVY_KURTOSIS).any())
        if index:
            ratio = ratio.clamp(max=JUMP**2)
            # Half-way between Newton's step and Fisher's, so that an outlier causes no overshoot.
            grown = step(noise, (ratio - 1) / (ratio + 1), known * (ratio + 1))
        else:
            grown = _first_step(noise, clouds, ratio)
        change = float((moved**2 / variance + grown**2).mean().sqrt())
        if not math.isfinite(change):
            raise _diverged(data)

        layer = _layer(drift, noise.field(start), start, data.columns)
        steps = MOST_STEPS if index + 1 >= EULER_ROUNDS else 0
        moments = transition_moments(layer.coefficients, start, time, duration, steps)
        mean, variance = moments.mean, moments.variance
        if mean.isnan().double().mean() > 0.5:
            raise _diverged(data)
        if index >= EULER_ROUNDS and change < SETTLED:
            break
    residuals = surprises(moments, end)[0]
    if (residuals.abs() > JUMP).any():
        layer.g.gains.copy_(_jump_gains((end - mean) ** 2, variance, dt))
    return Fit(layer, residuals, change)


def _diverged(data: Transitions) -> ValueError:
    steps = np.abs(data.end - data.start)
    row, axis = np.unravel_index((steps / steps.mean(axis=0)).argmax(), steps.shape)
    return ValueError(
        f"No SDE fits this series. Its oddest step is in {data.names[axis]!r}, from "
        f"{data.start[row, axis]:g} to {data.end[row, axis]:g}. Replace wrong values with NaN, "
        "leave out a column that is a label, or if each row forgets the last, sample more often."
    )


def _jump_gains(squares: Tensor, variance: Tensor, dt: Tensor) -> Tensor:
    """The a and b for which a G² + b is likeliest, by majorisation.

    The rounds clip jumps, since a few of them would dictate G's shape. This puts their noise back:
    in proportion to G if they are its heavy tails, and evenly if they strike anywhere.
    """
    parts = torch.stack([variance, dt.expand_as(variance)])
    gains = torch.stack(
        [torch.ones_like(variance[0]), (variance / dt).nanmedian(dim=0).values / 10]
    )
    for _ in range(100):
        total = (gains[:, None] * parts).sum(dim=0)
        gains *= ((parts * squares / total**2).nansum(dim=1) / (parts / total).nansum(dim=1)).sqrt()
    return gains


def _step(
    function: Regression | _NoiseRegression,
    change: Tensor,
    weights: Tensor,
    clouds: Tensor,
    index: int,
) -> Tensor:
    """Fit the present values plus `change`, and return how far they moved."""
    # Heavy tails make a nat of validation loss worth less.
    dispersion = (weights * change).square().sum(dim=0) / weights.sum(dim=0)
    # Late rounds take half steps to the same point, in case whole ones swing about it.
    damping = 2 if index > CHOOSING_ROUNDS[-1] else 1
    before = function(clouds)
    targets, weights = before + change / damping, weights * damping / dispersion
    function.fit(clouds, targets, weights, index in CHOOSING_ROUNDS)
    return function(clouds) - before


def _first_step(noise: _NoiseRegression, clouds: Tensor, ratio: Tensor) -> Tensor:
    """Regress log |residual|: it is noisy, but crosses any number of decades at once."""
    change = (ratio + 1e-3 * ratio.median(dim=0).values + 1e-12).log() / 2 - LOG_NORMAL_MEAN
    weights = torch.full_like(ratio, 1 / LOG_NORMAL_VARIANCE)
    noise.logarithm.fit(clouds, noise(clouds) + change, weights, choose=True)
    return change


def _clouds(centre: Tensor, variance: Tensor) -> Tensor:
    """Three points with that mean and variance: where F and G act during each transition.

    Regressing on the start alone would mistake detail finer than a step's spread for signal.
    """
    rows, axes = (torch.arange(size) for size in centre.shape)
    signs = 1 - 2 * (rows[:, None] >> axes % 8 & 1)
    offset = signs * (1.5 * variance).sqrt()
    return torch.stack([centre - offset, centre, centre + offset], dim=1)


def _layer(
    drift: Regression, g: Noise, states: Tensor, columns: tuple[str, ...] | None
) -> FittedSDE:
    speeds, some = drift(states[:, None]), states[:: len(states) // 1000 + 1]
    pull = 2 * speeds.abs().amax(dim=0) + g(0, some).square().mean(dim=0) / states.std(dim=0)
    f = Drift(drift.basis, drift.coefficients, torch.stack(speeds.aminmax(dim=0)), pull)
    reach = states.std(dim=0) / 10
    ahead, behind = (f(0, some[:, None] + sign * reach.diag()) for sign in (1, -1))
    rates = torch.linalg.eigvals((ahead - behind) / (2 * reach)).abs().amax(dim=1)
    return FittedSDE(f, g, columns, float(rates.square().mean().sqrt()))
