"""Fisher scoring for F and log G.

F is moved until the transitions have the means that the SDE gives them, and G until they have its
variances. Keeping the two apart stops a wrong G from bending F. The first rounds take a transition
as one Euler step; the rest integrate across it, which removes the bias of coarse sampling.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.data.series import Transitions
from pde_nn.integration.moments import Moments, transition_moments
from pde_nn.models.chebyshev import ChebyshevBasis
from pde_nn.models.fitted_sde import Drift, FittedSDE, Noise
from pde_nn.training.series_regression import Regression

EULER_ROUNDS, MOST_ROUNDS, CHOOSING_ROUNDS = 3, 24, (0, 1, 2, 4, 7)
MOST_STEPS = 32
SETTLED = 0.005  # a round's change in the moments, in standard deviations
LOG_NORMAL_MEAN, LOG_NORMAL_VARIANCE = -0.635, 1.234  # of log |z|, for a standard normal z


class Fit(NamedTuple):
    layer: FittedSDE
    moments: Moments
    """Those that the layer gives the transitions."""
    settled: bool


@torch.no_grad()
def fit_transitions(data: Transitions, constant: bool) -> Fit:
    start, end, time, duration = map(torch.tensor, (data.start, data.end, data.time, data.duration))
    dt, states = duration[:, None], torch.cat([start, end])
    basis = ChebyshevBasis.around(states.numpy())
    drift = Regression(basis, start, torch.zeros_like(start))
    size = ((end - start).square() / dt).mean(dim=0).log().expand_as(start) / 2
    noise = Regression(basis.subset(torch.tensor([0])) if constant else basis, start, size)
    mean, variance = start, (2 * size).exp() * dt
    for index in range(MOST_ROUNDS):
        choose, known = index in CHOOSING_ROUNDS, mean.isfinite()
        euler_variance = (2 * noise.values).exp() * dt
        residual, variance = (end - mean).where(known, 0), variance.where(known, euler_variance)
        # A flow that contracts forgets a push as it forgets noise.
        response = dt * (variance / euler_variance).clamp(max=1)
        moved = response * drift.step(residual / response, known * response**2 / variance, choose)
        ratio = (residual - moved).square() / variance
        grown = noise.step(*(_noise_step(ratio, known) if index else _first_step(ratio)), choose)

        f, g = _fields(drift, noise, states)
        steps = MOST_STEPS if index + 1 >= EULER_ROUNDS else 0
        moments = transition_moments(
            lambda t, h, f=f, g=g: (f(t, h), g(t, h)), start, time, duration, steps
        )
        change = (moved**2 / variance + grown**2).mean().sqrt()
        mean, variance = moments.mean, moments.variance
        if settled := bool(index >= EULER_ROUNDS and change < SETTLED):
            break
    return Fit(FittedSDE(f, g, data.columns, _rate(f, start)), moments, settled)


def _first_step(ratio: Tensor) -> tuple[Tensor, Tensor]:
    """Regress log |residual|: it is noisy, but crosses any number of decades at once."""
    logarithm = (ratio + 1e-3 * ratio.median(dim=0).values + 1e-12).log() / 2
    return logarithm - LOG_NORMAL_MEAN, torch.full_like(ratio, 1 / LOG_NORMAL_VARIANCE)


def _noise_step(ratio: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Half-way between Newton's step and Fisher's, so that an outlier cannot cause an overshoot."""
    return (ratio - 1) / (ratio + 1), known * (ratio + 1)


def _fields(drift: Regression, noise: Regression, states: Tensor) -> tuple[Drift, Noise]:
    spreading = (2 * noise.values).exp().mean(dim=0) / states.std(dim=0)
    pull = 2 * drift.values.abs().amax(dim=0) + spreading
    return Drift(*drift.expansion(), pull), Noise(*noise.expansion())


def _rate(f: Drift, states: Tensor) -> float:
    """The root mean square, over some of the states, of the Jacobian's largest eigenvalue."""
    states = states[:: len(states) // 1000 + 1, None]
    reach = states.std(dim=0) / 10
    offsets = torch.diag(reach[0])
    jacobians = (f(0, states + offsets) - f(0, states - offsets)) / (2 * reach)
    return float(torch.linalg.eigvals(jacobians).abs().amax(dim=1).square().mean().sqrt())
