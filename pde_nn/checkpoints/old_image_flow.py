"""The continuous model for images in runs of formats 1 and 2."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from pde_nn.data import Data, Schema
from pde_nn.models.continuous import ContinuousNetwork
from pde_nn.models.image_flow import flow_head
from pde_nn.models.recipe import Recipe, quick_image_recipe
from pde_nn.models.resnet import stem

WIDTHS = (16, 48, 96)


class _Field(nn.Module):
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
        return 0.01 + 0.2 * super().forward(t, h).sigmoid()


class FirstImageFlow(ContinuousNetwork):
    def __init__(self, schema: Schema, training_steps: Sequence[int], steps: int) -> None:
        entries = [stem(*pair, stride=2, patch=1) for pair in pairwise((schema.shape[-1], *WIDTHS))]
        drifts = [_Field(width, max(width, 32), size=3) for width in WIDTHS]
        head = flow_head(WIDTHS[-1], schema)
        super().__init__(schema, entries, drifts, head, training_steps, steps)

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        return quick_image_recipe(epochs=40)

    def make_diffusion(self) -> list[nn.Module]:
        return [_Diffusion(width, max(width // 4, 8), size=1) for width in WIDTHS]
