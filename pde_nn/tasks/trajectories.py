"""How well an SDE's moments account for observed transitions."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pde_nn.integration.moments import Moments

JUMP = 5.0  # standard deviations


@dataclass(frozen=True)
class TransitionMetrics:
    nll: float
    """The negative log-likelihood in nats a transition, summed over coordinates."""
    transitions: int


def surprises(moments: Moments, end: Tensor) -> tuple[Tensor, Tensor]:
    """Each transition's whitened residual, and its Gaussian negative log-likelihood."""
    root, singular = torch.linalg.cholesky_ex(moments.covariance)
    root[singular > 0] = torch.nan
    residual = torch.linalg.solve_triangular(root, (end - moments.mean)[..., None], upper=False)
    whitened, spread = residual[..., 0], root.diagonal(dim1=1, dim2=2)
    return whitened, (whitened**2 / 2 + spread.log() + math.log(2 * math.pi) / 2).sum(dim=1)


def jump_shares(residuals: Tensor) -> Tensor:
    """For each coordinate, the share of the noise that comes in steps too large for diffusion."""
    squares = residuals.nan_to_num(0.0) ** 2
    return ((squares * (squares > JUMP**2)).sum(dim=0) / squares.sum(dim=0)).nan_to_num(0.0)
