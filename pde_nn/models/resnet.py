"""ResNets for small images, with the paper's adaptive distributional diffusion (ADD) blocks."""

from torch import Tensor, nn

from pde_nn.data import Data, Schema
from pde_nn.models.network import STEM, Change, ResidualNetwork, unchanged
from pde_nn.models.recipe import Recipe, quick_image_recipe

# The stem's stride, then each stage's width and number of blocks.
RESNETS: dict[str, tuple[int, dict[int, int]]] = {
    "resnet-small": (2, {32: 1, 64: 1, 128: 1}),
    "resnet18": (1, {64: 2, 128: 2, 256: 2, 512: 2}),
    "resnet34": (1, {64: 3, 128: 4, 256: 6, 512: 3}),
}
QUICK_EPOCHS = {"resnet-small": 30}
PUBLISHED_RATES = {"tiny-imagenet": 0.02, "pacs": 0.015}


def conv_norm(
    channels: int, width: int, *, size: int = 3, stride: int = 1, bias: bool = False
) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, size, stride, size // 2, bias=bias), nn.BatchNorm2d(width)]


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
    """A 3×3 stem with no pooling, stages of basic blocks, and a linear head."""

    pde_plus_in_stages = False  # it adds time, and no accuracy

    def __init__(self, name: str, schema: Schema) -> None:
        super().__init__(schema)
        self.name = name
        stem_stride, depths = RESNETS[name]
        self.widths, self.stage_count = list(depths), len(depths)
        channels = self.widths[0]
        self.stem = nn.Sequential(
            *conv_norm(schema.shape[-1], channels, stride=stem_stride), nn.ReLU(inplace=True)
        )
        self.stages = nn.ModuleList()
        for width, depth in depths.items():
            first = _Block(channels, width, stride=width // channels)
            self.stages.append(
                nn.Sequential(first, *(_Block(width, width, 1) for _ in range(depth - 1)))
            )
            channels = width
        self.head = pooled_classifier(channels, self.task.outputs)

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
        return Recipe(200, 128, "sgd", rate, "cosine", 5e-4)

    def compilable_parts(self) -> list[nn.Module]:
        return [self.stem, *self.stages, *self.diffusion]
