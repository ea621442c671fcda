"""ResNets whose noise has a fixed size and stays on in prediction: those of RSE and EnResNet."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.data import Data, Schema
from pde_nn.integration import normal_like
from pde_nn.models.network import Change, Network, Trace
from pde_nn.models.recipe import Recipe
from pde_nn.models.resnet import RESNETS, ResNet, patch_options


@dataclass(frozen=True)
class Deviations:
    at_input: float = 0.0
    before_convolutions: float = 0.0
    after_sums: float = 0.0
    """As a share of the deviation of the whole batch at that place."""


class _Member(nn.Module):
    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        self.resnet = resnet

    def forward(self, x: Tensor, noise: Deviations) -> Tensor:
        h = _through(self.resnet.stem, x, noise.at_input)
        for stage in self.resnet.stages.children():
            for block in stage.children():
                ways = [_through(way, h, noise.before_convolutions) for way in block.children()]
                h = torch.add(*ways)
                if noise.after_sums:
                    h = torch.addcmul(h, noise.after_sums * h.std(), normal_like(h))
                h = h.relu()
        return self.resnet.head(h)


def _through(layers: nn.Module, h: Tensor, sigma: float) -> Tensor:
    for layer in layers.children():
        if sigma and isinstance(layer, nn.Conv2d):
            h = h.add(normal_like(h), alpha=sigma)
        h = layer(h)
    return h


class NoisyResNets(Network):
    """The mean of the logits of one or more noisy ResNets. `sigma` scales all of their noise."""

    name = "noisy-resnets"

    def __init__(self, resnets: Sequence[ResNet], noise: Deviations, paths: int) -> None:
        super().__init__(resnets[0].schema)
        self.members = nn.ModuleList(map(_Member, resnets))
        self.base, self.deviations = resnets[0].name, noise
        self.set_sigma(1.0)
        self.paths, self.patch = paths, resnets[0].patch

    @classmethod
    def around(cls, model: Network, noise: Deviations, networks: int, paths: int) -> "NoisyResNets":
        """`model` and as many new ResNets like it as make up `networks`."""
        resnets = [part for part in model.modules() if isinstance(part, ResNet)]
        diffused = model.diffusion or model.input_diffusion
        if not isinstance(model, ResNet | NoisyResNets) or diffused:
            kind = f"{model.name} with diffusion" if diffused else model.name
            raise ValueError(
                f"rse and enresnet put noise inside a plain ResNet's blocks, but the model is "
                f"{kind!r}. Choose from: {', '.join(RESNETS)}."
            )
        if len(resnets) > networks:
            raise ValueError(
                f"The model holds {len(resnets)} networks, and the method asks for {networks}. "
                f"Use EnResNet(networks={len(resnets)})."
            )
        assert model.schema is not None
        name, patch = resnets[0].name, resnets[0].patch
        resnets += [ResNet(name, model.schema, patch) for _ in range(networks - len(resnets))]
        return cls(resnets, noise, paths)

    @classmethod
    def from_options(
        cls,
        schema: Schema,
        base: str,
        noise: Mapping[str, float],
        networks: int,
        paths: int,
        patch: int = 1,
    ) -> "NoisyResNets":
        return cls(
            [ResNet(base, schema, patch) for _ in range(networks)], Deviations(**noise), paths
        )

    def options(self) -> dict[str, Any]:
        return {
            "base": self.base,
            "noise": asdict(self.deviations),
            "networks": len(self.members),
            "paths": self.paths,
        } | patch_options(self.patch)

    def usual_paths(self) -> int:
        return self.paths

    def forward_passes(self, paths: int) -> int:
        return max(paths, 1) * len(self.members)

    def make_diffusion(self) -> list[nn.Module]:
        raise ValueError("A model from rse or enresnet cannot learn σ. Train a new ResNet.")

    def walk(
        self, x: Tensor, diffusion: bool, trace: Trace, change: Change, solve: dict[str, Any]
    ) -> Tensor:
        unit = torch.ones((), dtype=torch.float64, device="cpu")
        scale = float(self.noise.deviation(unit, self.diffusion)) if diffusion else 0.0
        noise = Deviations(*(scale * size for size in astuple(self.deviations)))
        return torch.stack([member(x, noise) for member in self.members]).mean(dim=0)

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        return self.members[0].resnet.usual_recipe(data, published_rate)  # type: ignore[union-attr, operator]

    def compilable_parts(self) -> list[nn.Module]:
        return list(self.members)
