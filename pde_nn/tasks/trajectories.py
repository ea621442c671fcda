"""How well an SDE's moments account for observed transitions."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pde_nn.integration.moments import Moments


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
