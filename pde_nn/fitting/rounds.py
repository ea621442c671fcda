"""Rounds of filtering and descent, the same for every model."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pde_nn.fitting.builtin import Polynomials
from pde_nn.fitting.kalman import Moments
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.likelihood import Likelihood
from pde_nn.fitting.measurement import error_directions, information
from pde_nn.fitting.optimiser import Directions, assign, flattened, minimise
from pde_nn.fitting.own import OwnModel
from pde_nn.fitting.residuals import are_breaks, forgetfulness, misfit
from pde_nn.fitting.series import Series
from pde_nn.fitting.transitions import Linear

ITERATIONS, DRAWS = 12, 32
SETTLED = 0.4  # nats, times the root of the count of directions
PRICE = 2.5  # nats, which chance pays in under 1% of exact series
# Errors of measurement that seem this many times more than just significant need no test.
OBVIOUS = 30


Model = Polynomials | OwnModel


class GapsAreBreaks(Exception):
    """The empty rows part separate records, so the fit must start again without crossing them."""


def fit_series(model: Model, layer: FittedSDE, series: Series, finds_errors: bool) -> None:
    likelihood = Likelihood(layer, series)
    free = (np.arange(len(likelihood.errors)) < series.values.shape[1]) & finds_errors
    last = math.inf
    for _ in range(model.rounds):
        likelihood.relinearise()
        directions = model.directions(likelihood)
        before, after = _descend(likelihood, directions, free)
        loss = after - directions.penalty(flattened(directions.parameters))
        change, last = max(before - after, abs(last - loss)), loss
        if series.after_gap.any() and are_breaks(likelihood.residuals()[series.after_gap]):
            raise GapsAreBreaks
        if change < SETTLED * directions.determined**0.5:
            break
    for doubt in (1, OBVIOUS):
        free = _without_needless_errors(likelihood, directions, free, doubt)
    likelihood.relinearise()
    errors = likelihood.errors.detach().clamp(min=0).sqrt() * likelihood.fields.scale
    layer.measurement_noise = errors[: series.values.shape[1]]
    root = model.root(likelihood, directions.beside(error_directions(likelihood, free)))
    _set_uncertainty(layer, directions.parameters, root[: -len(free)])
    residuals, fitted = likelihood.residuals(), directions.determined / len(free)
    if message := misfit(residuals, series.names, fitted) or forgetfulness(series):
        warnings.warn(message, stacklevel=4)

    fields = likelihood.fields
    states = Moments(
        *map(torch.cat, zip(*(piece.states for piece in likelihood.pieces), strict=True))
    )
    variances = states.mean[..., 0].var(dim=0) + states.variance.median(dim=0).values
    layer.fastest_rate = _fastest_rate(likelihood, variances)
    means = fields.in_units(states.mean[..., 0])
    moments = torch.stack([means.mean(dim=0), variances.sqrt() * fields.scale])
    layer.hidden_moments = moments[:, series.values.shape[1] :]
    model.finish(layer, means, fields.tensor(series.time_and_inputs(np.arange(len(series)), 0)[1]))


@torch.no_grad()
def _fastest_rate(likelihood: Likelihood, variances: Tensor) -> float:
    """How fast F turns the states, or G spreads them, at all but the wildest rows."""
    clouds = likelihood.pieces[0].route.clouds
    linear = Linear.over(clouds, likelihood.fields(clouds.time, clouds.points, clouds.inputs))
    some = slice(None, None, len(linear.noise) // 500 + 1)
    turning = torch.linalg.eigvals(linear.jacobian[some].cpu()).abs().amax(dim=1)
    spreading = (linear.noise[some].diagonal(dim1=1, dim2=2) / variances).amax(dim=1).cpu() / 2
    return turning.maximum(spreading).quantile(0.8).item()


def _descend(
    likelihood: Likelihood, directions: Directions, free: np.ndarray
) -> tuple[float, float]:
    joined = directions.beside(error_directions(likelihood, free))
    return minimise(likelihood.loss, joined, ITERATIONS)


def _without_needless_errors(
    likelihood: Likelihood, directions: Directions, free: np.ndarray, doubt: float
) -> np.ndarray:
    """Tries the fit without the errors that are in `doubt`. They must earn their `PRICE`."""
    errors = flattened([likelihood.errors])
    doubted = free & (errors**2 * information(likelihood)[1] / 2 < doubt * PRICE)
    if not errors[doubted].any():
        return free & ~doubted
    before, fitted = _descend(likelihood, directions, free)[1], flattened(directions.parameters)
    errors = flattened([likelihood.errors])
    assign([likelihood.errors], errors * ~doubted)
    likelihood.relinearise()
    # Each fitted direction makes successive residuals a little opposed, as errors do.
    bias = directions.determined / len(free) * (doubted.sum() / len(likelihood.series)) ** 0.5
    price = (math.sqrt(2 * PRICE + doubted.sum()) + bias) ** 2 / 2
    if _descend(likelihood, directions, free & ~doubted)[1] < before + price:
        return free & ~doubted
    assign([*directions.parameters, likelihood.errors], np.r_[fitted, errors])
    likelihood.relinearise()
    return free


def _set_uncertainty(layer: FittedSDE, fitted: list[Tensor], root: Any) -> None:
    """The draws have exactly the fit's covariance, if it has few enough directions."""
    normal = np.random.default_rng(0).normal(size=(root.shape[1], DRAWS))
    normal -= normal.mean(axis=1, keepdims=True)
    if len(normal) < DRAWS:
        normal = np.linalg.qr(normal.T).Q.T * DRAWS**0.5
    found = torch.tensor(np.c_[np.sqrt(np.ravel((root**2).sum(axis=1))), root @ normal])
    parts = dict(zip(map(id, fitted), found.split([p.numel() for p in fitted]), strict=True))
    fixed = (found.new_zeros(p.numel(), 1 + DRAWS) for p in layer.parameters())
    every = {
        name: parts.get(id(p), still).T.reshape(1 + DRAWS, *p.shape)
        for (name, p), still in zip(layer.named_parameters(), fixed, strict=True)
    }
    layer.standard_errors = {name: each[0] for name, each in every.items()}
    layer.draws = torch.cat([each[1:].reshape(DRAWS, -1) for each in every.values()], dim=1).to(
        layer.box
    )
