"""The continuous model for images: two stages, each with a convolutional F and G."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.data import Data, Schema
from pde_nn.models.continuous import ContinuousNetwork
from pde_nn.models.recipe import Recipe, quick_image_recipe
from pde_nn.models.resnet import conv_norm, patch_options, pooled_classifier, stem
from pde_nn.tasks import task_of

# In units of the features, which enter each stage normalised.
LEAST_SIGMA, SIGMA_RANGE = 0.01, 0.2


class _Field(nn.Module):
    """A network of (t, h).

    It has no BatchNorm, which would average its statistics over the times of the steps, and so tie
    the model to one step count.
    """

    def __init__(self, channels: int, width: int, size: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(channels, width, size, padding=size // 2)
        self.trend = nn.Parameter(torch.zeros(width, 1, 1))
        self.out = nn.Conv2d(width, channels, size, padding=size // 2)

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        shift = t.reshape(-1, 1, 1, 1) * self.trend
        return self.out(self.mix(h).add_(shift).relu_())


class _Diffusion(_Field):
    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return LEAST_SIGMA + SIGMA_RANGE * super().forward(t, h).sigmoid()


class ImageFlow(ContinuousNetwork):
    """`resnet-small`'s stem and widths. Each stage halves the resolution and then flows.

    At the stem's own resolution a flow costs half as much again, and is no better than one layer.
    """

    def __init__(
        self,
        schema: Schema,
        widths: Sequence[int] = (32, 64, 128),
        training_steps: Sequence[int] = (1, 2, 3),
        steps: int = 3,
        patch: int = 1,
    ) -> None:
        first, middle, last = widths
        entries = [
            nn.Sequential(
                stem(schema.shape[-1], first, 2, patch),
                stem(first, first, 1, 1),
                *conv_norm(first, middle, stride=2),
            ),
            nn.Sequential(nn.ReLU(), *conv_norm(middle, last, stride=2)),
        ]
        drifts = [_Field(width, width, size=3) for width in (middle, last)]
        super().__init__(schema, entries, drifts, flow_head(last, schema), training_steps, steps)
        self.widths, self.patch = tuple(widths), patch

    def options(self) -> dict[str, Any]:
        return {"widths": self.widths} | super().options() | patch_options(self.patch)

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        return quick_image_recipe(epochs=40)

    def make_diffusion(self) -> list[nn.Module]:
        return [_Diffusion(width, width // 4, size=1) for width in self.widths[1:]]


def flow_head(width: int, schema: Schema) -> nn.Module:
    classifier = pooled_classifier(width, task_of(schema).outputs)
    return nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True), classifier)
