"""How much of a jitter a network can bear, found by cross-validating small networks under it.

A kernel classifier takes whatever it cannot fit for overlap, so it may propose noise that hides
what a network would see. One network for each strength and fold trains, all as one batch.
"""

import math

import torch
from torch import Tensor, nn

from pde_nn._random import seeded
from pde_nn.models import fields
from pde_nn.models.recipe import one_cycle

STRENGTHS = (0.0, 0.25, 0.5, 1.0)
FOLDS, MOST_SCORED, SCORED_PATHS = 3, 2000, 16
WIDTH, FREQUENCY, BATCH, RATE = 64, 4.0, 128, 0.02
# For 1,000 samples, and at most.
UPDATES, MOST_UPDATES = 300, 1200
# Features are whitened this many at a time, which bounds the cost.
BLOCK, RIDGE = 128, 1e-3


class _Networks(nn.Module):
    """Each is like one step of the model for vectors. A fold's all start alike.

    Their linear features are whitened, so that a short training finds the thin directions that a
    full one would.
    """

    def __init__(self, features: int, outputs: int, samples: int) -> None:
        super().__init__()
        deviations = fields.wave_deviations(WIDTH, FREQUENCY, samples)
        folds = []
        for _ in range(FOLDS):
            waves = fields.Waves(features, WIDTH)
            waves.draw(fields.frequency_scale(features) ** 2 * deviations[:, None])
            folds.append([waves, nn.Linear(waves.out_features, WIDTH), nn.Linear(WIDTH, outputs)])
        layers = list(zip(*folds * len(STRENGTHS), strict=True))
        self.weights = nn.ParameterList(torch.stack([n.weight.T for n in each]) for each in layers)
        self.biases = nn.ParameterList(torch.stack([n.bias[None] for n in each]) for each in layers)

    def forward(self, x: Tensor, whitened: Tensor) -> Tensor:
        phases, linear = self._layer(0, x)[..., :WIDTH], self._layer(0, whitened)[..., WIDTH:]
        features = torch.cat([fields.WAVE_AMPLITUDE * phases.sin(), linear], dim=2)
        return self._layer(2, nn.functional.silu(self._layer(1, features)))

    def _layer(self, index: int, h: Tensor) -> Tensor:
        return torch.baddbmm(self.biases[index], h, self.weights[index])


def best_strength(x: Tensor, y: Tensor, deviations: Tensor) -> float:
    """The share of `deviations` under which held-out samples have the least squared error.

    `x` is standardised and shuffled, and `deviations` has its shape. `y` holds class numbers, or
    standardised targets as (n, targets).
    """
    if len(x) < FOLDS:
        return STRENGTHS[-1]
    is_numeric = y.is_floating_point()
    truth = y if is_numeric else nn.functional.one_hot(y).to(x.dtype)
    folds = torch.arange(len(x) // FOLDS * FOLDS).view(FOLDS, -1)
    others = torch.cat([folds.roll(shift, dims=0) for shift in range(1, FOLDS)], dim=1)
    strengths = torch.tensor(STRENGTHS).view(-1, 1, 1, 1)

    variances = strengths[:, 0].square() * deviations.square().mean(dim=0)
    whiteners = list(map(_whitener, x.split(BLOCK, dim=1), variances.split(BLOCK, dim=2)))

    def outputs(rows: Tensor) -> Tensor:
        """As (strengths, folds, samples, outputs). All strengths share their draws."""
        moved = x[rows] + strengths * (deviations[rows] * torch.randn_like(x[rows]))
        whitened = torch.cat(list(map(torch.matmul, moved.split(BLOCK, dim=3), whiteners)), dim=3)
        return networks(moved.flatten(0, 1), whitened.flatten(0, 1)).unflatten(0, (-1, FOLDS))

    def loss(rows: Tensor) -> Tensor:
        if is_numeric:
            return (outputs(rows) - truth[rows]).square().mean()
        return -(outputs(rows).log_softmax(dim=3) * truth[rows]).sum(dim=3).mean()

    with seeded(0), torch.enable_grad():
        networks = _Networks(x.shape[1], truth.shape[1], len(x))
        rate = RATE * fields.rate_scale(x.shape[1])
        updates = min(math.ceil(UPDATES * math.sqrt(len(x) / 1000)), MOST_UPDATES)
        optimiser = torch.optim.Adam(networks.parameters(), betas=(0.9, 0.95), fused=True)
        for update in range(updates):
            optimiser.param_groups[0]["lr"] = rate * one_cycle((update + 0.5) / updates)
            loss(others[:, torch.randperm(others.shape[1])[:BATCH]]).backward()
            optimiser.step()
            optimiser.zero_grad()
        networks.requires_grad_(False)
        scored = folds[:, :MOST_SCORED]
        paths = torch.stack([outputs(scored) for _ in range(SCORED_PATHS)])
    answers = (paths if is_numeric else paths.softmax(dim=4)).mean(dim=0)
    errors = (answers - truth[scored]).square().flatten(1).sum(dim=1)
    # Among classes, a tie within one sample's mistake goes to the smoother model.
    good = errors <= errors.min() + (0 if is_numeric else 2)
    return STRENGTHS[int(good.nonzero().max())]


def _whitener(x: Tensor, variances: Tensor) -> Tensor:
    """The inverse root of the covariance of `x` under each of these noises."""
    values, vectors = torch.linalg.eigh(x.T @ x / len(x) + torch.diag_embed(variances + RIDGE))
    return (vectors * values.rsqrt()[..., None, :]) @ vectors.mT
