"""Baselines that train on blends of two samples."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from pde_nn.integration import normal_like
from pde_nn.methods.base import ERM, check_stages
from pde_nn.models import Network
from pde_nn.solvers import check_number

# NFM's authors standardise images, so their additive noise is this much smaller in pixels.
PIXEL_MEAN, PIXEL_DEVIATION = 0.48, 0.25
DEEPEST_STAGE = 3


@dataclass(frozen=True, kw_only=True)
class Mixup(ERM):
    """Blends inputs and labels by one share λ ~ Beta(alpha, alpha) a batch (Zhang et al. 2018)."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, strict=True)

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        blend = _Blend.draw(self.alpha, y)
        yield "task", self.task_loss(model, blend(self.view(x)), blend(model.task.blendable(y)))


@dataclass(frozen=True, kw_only=True)
class NFM(Mixup):
    """Noisy feature mixup: Mixup, then noise, at the input or after one of the first three stages.

    The deviation of the additive noise, and the amplitude of the uniform multiplicative noise, are
    each scaled by a draw from Beta(2, 5) (Lim et al. 2022).
    """

    additive: float = 0.4
    multiplicative: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("additive", self.additive)
        check_number("multiplicative", self.multiplicative)

    def prepare(self, model: Network) -> Network:
        check_stages(self, model)
        return super().prepare(model)

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        blend = _Blend.draw(self.alpha, y)
        x, labels = self.view(x), blend(model.task.blendable(y))
        depth = int(torch.randint(min(model.stage_count, DEEPEST_STAGE) + 1, (), device="cpu"))
        if depth == 0:
            mean, deviation = (PIXEL_MEAN, PIXEL_DEVIATION) if x.ndim == 4 else (0, 1)
            x = mean + deviation * self.shake(blend(x - mean) / deviation)

        def change(stage: int, h: Tensor) -> Tensor:
            return self.shake(blend(h)) if stage == depth - 1 else h

        yield "task", self.task_loss(model, x, labels, change if depth else None)

    def shake(self, h: Tensor) -> Tensor:
        amplitude = self.multiplicative * _beta(2, 5)
        factor = torch.empty_like(h).uniform_(1 - amplitude, 1 + amplitude)
        return (h * factor).add(normal_like(h), alpha=self.additive * _beta(2, 5))


@dataclass(frozen=True)
class _Blend:
    share: float
    partners: Tensor

    @classmethod
    def draw(cls, alpha: float, y: Tensor) -> "_Blend":
        return cls(_beta(alpha, alpha), torch.randperm(len(y), device=y.device))

    def __call__(self, batch: Tensor) -> Tensor:
        return batch.lerp(batch[self.partners], 1 - self.share)


def _beta(first: float, second: float) -> float:
    return float(torch.distributions.Beta(float(first), float(second)).sample())
