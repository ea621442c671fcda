"""Baselines that train on augmented images."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn

from pde_nn.data import Data
from pde_nn.methods.base import ERM, at_least_single, check_images, transformed
from pde_nn.models import Network
from pde_nn.solvers import check_number
from pde_nn.vision import augment

LEAST_PROBABILITY = 1e-7


@dataclass(frozen=True, kw_only=True)
class _OnImages(ERM):
    def for_data(self, data: Data) -> Self:
        check_images(self, data)
        return super().for_data(data)


@dataclass(frozen=True, kw_only=True)
class AutoAugment(_OnImages):
    """The CIFAR-10 policy of Cubuk et al. (2019), without Cutout."""

    def view(self, x: Tensor) -> Tensor:
        return transformed("augment", augment.AutoAugment(), super().view(x))


@dataclass(frozen=True, kw_only=True)
class AugMix(_OnImages):
    """AugMix with its authors' nine operations and levels (Hendrycks et al. 2020).

    Attributes:
        consistency: At 0, the loss is cross-entropy on one mix. Above that, it is cross-entropy
            on the unmixed image, plus this weight times the Jensen–Shannon divergence among the
            predictions for that image and two mixes. The authors' weight is 12.
    """

    severity: int = 3
    width: int = 3
    consistency: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("consistency", self.consistency)
        augment.OriginalAugMix(self.severity, self.width)

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        x = self.view(x)
        mix = partial(transformed, "augment", augment.OriginalAugMix(self.severity, self.width))
        if not self.consistency:
            yield "task", self.task_loss(model, mix(x), y)
            return
        trace = model.trace(torch.cat([x, mix(torch.cat([x, x]))]), diffusion=True)
        logits = at_least_single(trace.logits).unflatten(0, (3, -1))
        loss = self.trace_loss(replace(trace, logits=logits[0]), y)
        yield "task", loss + self.consistency * jensen_shannon(logits)


@dataclass(frozen=True, kw_only=True)
class Noise2Net(_OnImages):
    """DeepAugment's weight-free form (Hendrycks et al. 2021).

    Half of each batch passes through a random network, a new one for each image.

    Attributes:
        strength: Each batch's residual steps have a size between half of this and all of it.
        layout: The (size, dilation) of each of the 12 convolutions; by default drawn for the run.
    """

    strength: float = 0.75
    layout: tuple[tuple[int, int], ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("strength", self.strength)
        if self.layout is not None:
            augment.RandomNetwork(self.layout, self.strength)

    def for_data(self, data: Data) -> Self:
        layout = self.layout or augment.RandomNetwork.draw_layout()
        return replace(super().for_data(data), layout=layout)

    def view(self, x: Tensor) -> Tensor:
        assert self.layout is not None, "for_data draws the layout"
        x, half = super().view(x), len(x) // 2
        return torch.cat([augment.RandomNetwork(self.layout, self.strength)(x[:half]), x[half:]])


def jensen_shannon(logits: Tensor) -> Tensor:
    """The mean divergence of each view's prediction from their mixture, for (views, n, classes)."""
    each = nn.functional.log_softmax(logits, dim=-1)
    mixture = each.exp().mean(dim=0).clamp(min=LEAST_PROBABILITY).log()
    return (each.exp() * (each - mixture)).sum(dim=-1).mean()
