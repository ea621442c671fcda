"""The continuous model for images: three stages, each with a convolutional F and G."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.data import Data, Schema
from pde_nn.models.continuous import ContinuousNetwork
from pde_nn.models.recipe import Recipe, quick_image_recipe
from pde_nn.models.resnet import patch_options, pooled_classifier, stem
from pde_nn.tasks import task_of

WIDTHS = (16, 48, 96)
# In units of the features, which enter each stage normalised.
LEAST_SIGMA, SIGMA_RANGE = 0.01, 0.2


class _Field(nn.Module):
    """A network of (t, h).

    It normalises by groups: BatchNorm would average its statistics over the times of the steps,
    and so tie the model to one step count.
    """

    def __init__(self, channels: int, width: int, size: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(channels, width, size, padding=size // 2, bias=False)
        self.norm = nn.GroupNorm(4, width)
        self.trend = nn.Parameter(torch.zeros(width, 1, 1))
        self.out = nn.Conv2d(width, channels, 1)

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        shift = t.reshape(-1, 1, 1, 1) * self.trend
        return self.out(self.norm(self.mix(h)).add_(shift).relu_())


class _Diffusion(_Field):
    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return LEAST_SIGMA + SIGMA_RANGE * super().forward(t, h).sigmoid()


class ImageFlow(ContinuousNetwork):
    """Each stage halves the resolution and then flows."""

    def __init__(
        self,
        schema: Schema,
        training_steps: Sequence[int] = (2, 3, 4),
        steps: int = 4,
        patch: int = 1,
    ) -> None:
        inputs = (schema.shape[-1], *WIDTHS[:-1])
        entries = [
            stem(channels, width, 2, side)
            for channels, width, side in zip(inputs, WIDTHS, (patch, 1, 1), strict=True)
        ]
        drifts = [_Field(width, max(width, 32), size=3) for width in WIDTHS]
        head = nn.Sequential(
            nn.BatchNorm2d(WIDTHS[-1]),
            nn.ReLU(inplace=True),
            pooled_classifier(WIDTHS[-1], task_of(schema).outputs),
        )
        super().__init__(schema, entries, drifts, head, training_steps, steps)
        self.patch = patch

    def options(self) -> dict[str, Any]:
        return super().options() | patch_options(self.patch)

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        return quick_image_recipe(epochs=40)

    def make_diffusion(self) -> list[nn.Module]:
        return [_Diffusion(width, max(width // 4, 8), size=1) for width in WIDTHS]
