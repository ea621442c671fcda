"""Regression: each path ends in a Gaussian for every target, and the law is their mixture."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.data.options import printable
from pde_nn.tasks.base import Task

INTERVAL = 0.9
# As shares of a target's standard deviation.
FIRST_DEVIATION, LEAST_DEVIATION = 0.3, 1e-3
WIDENINGS, POOLINGS = torch.logspace(-1, 2, 61), torch.tensor([0.1, 0.3, 1.0, 4.0])
SHORTFALL = 3
# About the standard deviation of a sample's change in loss between two fair epochs.
LOSS_DEVIATION = 0.3


@dataclass(frozen=True)
class RegressionMetrics:
    """How well a model predicts the targets of a split, in their own units."""

    rmse: float
    """Of the mean, over all samples and targets."""
    nll: float
    """The mean negative log-density of a sample's targets, in nats."""
    coverage: float
    """The percentage of targets inside their central 90% intervals."""
    target_rmse: dict[str, float]
    samples: int
    paths: int
    steps: int | None
    forward_passes: int

    @property
    def loss(self) -> float:
        """Another name for `nll`."""
        return self.nll


class GaussianReadout(nn.Module):
    """From a network's numbers, of size about 1, to each target's mean and then its deviation.

    A network that gives only the means has one learned deviation for each target.
    """

    centre: Tensor
    scale: Tensor
    pooling: Tensor
    widening: Tensor

    def __init__(self, targets: int) -> None:
        super().__init__()
        self.log_deviation = nn.Parameter(torch.full((targets,), math.log(FIRST_DEVIATION)))
        self.register_buffer("centre", torch.zeros(targets))
        self.register_buffer("scale", torch.ones(targets))
        self.register_buffer("pooling", torch.zeros(targets))
        self.register_buffer("widening", torch.ones(targets))

    def calibrate(self, outputs: Callable[[], Tensor], y: np.ndarray) -> None:
        """Fit the deviations to held-out samples, whose outputs are (samples, paths, …).

        A network is surer of its training samples than it should be of others, and so is its
        sense of where it errs. So its deviations are pooled a little, and then scaled.
        """
        self.pooling.zero_()
        self.widening.fill_(1)
        mean, deviation = outputs().chunk(2, dim=-1)
        truth = torch.tensor(y).reshape(len(y), 1, -1)
        typical = deviation.square().mean(dim=(0, 1)).sqrt()
        pooled = torch.hypot(deviation, POOLINGS.view(-1, 1, 1, 1, 1) * typical)
        fits = _log_density(mean, WIDENINGS.view(-1, 1, 1, 1) * pooled, truth).logsumexp(dim=3)
        best = fits.sum(dim=2).flatten(0, 1).argmax(dim=0)
        self.pooling.copy_(POOLINGS[best // len(WIDENINGS)] * typical)
        # A scale that is fitted to few samples falls short on new ones.
        count = _independent_count(truth[:, 0] - mean.mean(dim=1))
        self.widening.copy_(WIDENINGS[best % len(WIDENINGS)] * (1 + SHORTFALL / count))

    def forward(self, raw: Tensor) -> Tensor:
        raw = raw.reshape(len(raw), -1).to(self.scale.dtype)
        mean, *local = raw.split(len(self.scale), dim=1)
        deviation = self.scale * (
            LEAST_DEVIATION + sum(local, self.log_deviation).clamp(max=2).exp()
        )
        if not self.training:
            deviation = self.widening * torch.hypot(deviation, self.pooling)
        return torch.cat([self.centre + self.scale * mean, deviation.expand_as(mean)], dim=1)


class Regression(Task):
    weight_decay = 0.2

    @staticmethod
    def suits(schema: Schema | None) -> bool:
        return schema is not None and not schema.classes

    def __str__(self) -> str:
        return f"{len(self.labels)} target(s), each with a mean and, if you like, a log-deviation"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.schema.targets if self.schema else ()

    @property
    def outputs(self) -> int:
        return 2 * len(self.labels)

    def takes(self, shape: tuple[int, ...]) -> bool:
        return (shape or (1,)) in ((len(self.labels),), (self.outputs,))

    def check(self, y: np.ndarray) -> None:
        for name, values in zip(self.labels, y.reshape(len(y), -1).T, strict=True):
            if np.ptp(values) == 0:
                raise ValueError(
                    f"The target {name!r} has the one value {values[0]:g} in all training samples. "
                    "Give samples where it varies, and check that the right column is the target."
                )

    def readout(self, y: np.ndarray | None) -> nn.Module:
        readout = GaussianReadout(len(self.labels))
        if y is not None:
            readout.centre.copy_(torch.as_tensor(y.mean(axis=0, dtype=np.float64)))
            readout.scale.copy_(torch.as_tensor(y.std(axis=0, dtype=np.float64)))
        return readout

    def loss(self, outputs: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        y = y.reshape(len(y), -1)
        if not self.labels:
            return _least_squares(outputs.reshape(len(y), -1), y)
        mean, deviation = outputs.chunk(2, dim=1)
        losses = -_log_density(mean, deviation, y)
        # β-NLL (Seitzer et al. 2022): the plain loss gives up on samples that it fits badly early.
        weights = deviation.detach()
        return (losses * weights / weights.mean(dim=0)).mean()

    def answer(self, outputs: Tensor) -> Tensor:
        return outputs.chunk(2, dim=-1)[0]

    def variance(self, outputs: Tensor) -> Tensor:
        return outputs.chunk(2, dim=-1)[1].square()

    def draw(self, outputs: Tensor) -> Tensor:
        return torch.normal(*outputs.chunk(2, dim=-1))

    def shaped(self, answers: np.ndarray) -> np.ndarray:
        return answers[..., 0] if self.schema and self.schema.target_shape == () else answers

    def evidence(self, paths: Iterable[Tensor], y: np.ndarray) -> Tensor:
        """Each target's mean, then the law's share below its value, and last the log-density."""
        mean, deviation = torch.cat(list(paths)).chunk(2, dim=-1)
        truth = torch.tensor(y).reshape(mean.shape[1:])
        below = torch.special.ndtr((truth - mean) / deviation).mean(dim=0)
        each = _log_density(mean, deviation, truth).sum(dim=-1, keepdim=True)
        return torch.cat([mean.mean(dim=0), below, each.logsumexp(0) - math.log(len(each))], dim=1)

    def metrics(self, evidence: np.ndarray, y: np.ndarray, **how: Any) -> RegressionMetrics:
        mean, below = np.hsplit(evidence[:, :-1], 2)
        squares = np.square(mean - y.reshape(mean.shape)).mean(axis=0)
        return RegressionMetrics(
            rmse=math.sqrt(squares.mean()),
            nll=-float(evidence[:, -1].mean()),
            coverage=100 * float((np.abs(below - 0.5) <= INTERVAL / 2).mean()),
            target_rmse=dict(zip(self.labels, np.sqrt(squares).tolist(), strict=True)),
            samples=len(y),
            **how,
        )

    def summary(self, metrics: RegressionMetrics) -> tuple[str, str]:
        lines = [f"The 90% intervals hold {metrics.coverage:.1f}% of the targets. RMSE by target:"]
        lines += [f"  {printable(name)}  {rmse:.4g}" for name, rmse in metrics.target_rmse.items()]
        headline = f"RMSE {metrics.rmse:.4g} and negative log-likelihood {metrics.nll:.4f}"
        return headline, "\n".join(lines)

    def columns(self, mean: np.ndarray, spread: np.ndarray, paths: int) -> dict[str, Any]:
        return {
            f"{what}({name})": values[:, place].astype(np.float32)
            for place, name in enumerate(self.labels)
            for what, values in (("mean", mean), ("spread", spread))
        }

    def epoch_record(self, means: dict[str, float], count: int, margin: float) -> dict[str, float]:
        error = LOSS_DEVIATION / math.sqrt(count)
        return means | {"margin": round(margin * error, 4)} if margin else means

    def adapted(self, usual: Any) -> Any:
        if usual.optimiser.name != "adamw":
            # The gradient grows as the deviations shrink, and SGD's steps would grow with it.
            adamw = replace(usual.optimiser, name="adamw", weight_decay=0.05)
            return replace(usual, lr=0.003, optimiser=adamw)
        if not usual.least_updates:
            return usual
        # A value takes longer to fit than the side of a boundary does.
        return replace(usual, least_updates=4 * usual.least_updates, batch_size=100)


def _independent_count(errors: Tensor) -> Tensor:
    """How many independent samples the (samples, targets) errors, in their order, are worth."""
    alike = (errors[1:] * errors[:-1]).sum(dim=0) / errors.square().sum(dim=0).clamp(min=1e-300)
    return (len(errors) * (1 - alike.clamp(min=0))).clamp(min=1)


def _log_density(mean: Tensor, deviation: Tensor, y: Tensor) -> Tensor:
    return -((y - mean) / deviation).square() / 2 - (math.sqrt(2 * math.pi) * deviation).log()


def _least_squares(outputs: Tensor, y: Tensor) -> Tensor:
    """For a user's own loop, whose model has no readout."""
    if outputs.shape != y.shape:
        raise ValueError(
            f"y holds floats, {y.shape[1]} a sample, but the model gives {outputs.shape[1]}. Give "
            "one output for each target; or, for classes, y.long()."
        )
    return nn.functional.mse_loss(outputs, y)
