"""ResNets for small images, with the paper's adaptive distributional diffusion (ADD) blocks."""

from typing import Any

from torch import Tensor, nn

from pde_nn.data import Data, Schema
from pde_nn.models.network import STEM, Change, ResidualNetwork, unchanged
from pde_nn.models.recipe import Optimiser, Recipe, quick_image_recipe
from pde_nn.noise import NO_NOISE, Noise

# The stem's stride, then each stage's width and number of blocks.
RESNETS: dict[str, tuple[int, dict[int, int]]] = {
    "resnet-small": (2, {32: 1, 64: 1, 128: 1}),
    "resnet18": (1, {64: 2, 128: 2, 256: 2, 512: 2}),
    "resnet34": (1, {64: 3, 128: 4, 256: 6, 512: 3}),
}
USUAL_SIDE = 32
QUICK_EPOCHS = {"resnet-small": 30}
PUBLISHED_RATES = {"tiny-imagenet": 0.02, "pacs": 0.015}


def conv_norm(
    channels: int, width: int, *, size: int = 3, stride: int = 1, bias: bool = False
) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, size, stride, size // 2, bias=bias), nn.BatchNorm2d(width)]


def patch_for(schema: Schema) -> int:
    """The side of the squares that a stem takes as its pixels, so that the stages see about 32."""
    return max(min(schema.shape[:2]) // USUAL_SIDE, 1)


def patch_options(patch: int) -> dict[str, Any]:
    return {"patch": patch} if patch > 1 else {}


def stem(channels: int, width: int, stride: int, patch: int) -> nn.Sequential:
    """It spans three patches, so no pixel is skipped, and fine detail reaches the features."""
    layers = conv_norm(channels, width, size=3 * patch | 1, stride=stride * patch)
    return nn.Sequential(*layers, nn.ReLU(inplace=True))


def pooled_classifier(width: int, classes: int) -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))


class _Block(nn.Module):
    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *conv_norm(channels, width, stride=stride),
            nn.ReLU(inplace=True),
            *conv_norm(width, width),
        )
        self.shortcut = nn.Sequential(
            *(conv_norm(channels, width, size=1, stride=stride) if stride > 1 else ())
        )

    def forward(self, h: Tensor) -> Tensor:
        return self.branch(h).add_(self.shortcut(h)).relu_()


class ResNet(ResidualNetwork):
    """A stem with no pooling, stages of basic blocks, and a linear head."""

    def __init__(self, name: str, schema: Schema, patch: int = 1) -> None:
        super().__init__(schema)
        self.name, self.patch = name, patch
        stem_stride, depths = RESNETS[name]
        self.widths = list(depths)
        channels = self.widths[0]
        self.stem = stem(schema.shape[-1], channels, stem_stride, patch)
        self.stages = nn.ModuleList()
        for width, depth in depths.items():
            first = _Block(channels, width, stride=width // channels)
            self.stages.append(
                nn.Sequential(first, *(_Block(width, width, 1) for _ in range(depth - 1)))
            )
            channels = width
        self.head = pooled_classifier(channels, self.task.outputs)

    @property
    def stage_count(self) -> int:
        return len(self.stages)

    def diffuse_images(self, sigma: Noise | float | None) -> None:
        """In the stages it would add time, and no accuracy."""
        self.set_sigma(NO_NOISE)
        self.set_input_sigma(sigma)

    def options(self) -> dict[str, Any]:
        return patch_options(self.patch)

    def make_diffusion(self) -> list[nn.Module]:
        return [
            nn.Sequential(
                *conv_norm(width, 2 * width, bias=True),
                nn.ReLU(inplace=True),
                *conv_norm(2 * width, width, bias=True),
                nn.ReLU(inplace=True),
            )
            for width in self.widths
        ]

    def run(self, x: Tensor, visit: Change, at_stem: Change) -> Tensor:
        stem = self.stem  # whole if it can be, since it may be compiled
        h = stem(x) if at_stem is unchanged else stem[1:](at_stem(STEM, stem[0](x)))
        for index, stage in enumerate(self.stages):
            h = visit(index, stage(h))
        return self.head(h)

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        if self.name in QUICK_EPOCHS:
            return quick_image_recipe(QUICK_EPOCHS[self.name])
        rate = PUBLISHED_RATES.get(data.name.partition("/")[0], published_rate)
        return Recipe(200, 128, rate, Optimiser("sgd", 5e-4), "cosine")

    def compilable_parts(self) -> list[nn.Module]:
        return [self.stem, *self.stages, *self.diffusion]
