"""What every model offers to the training methods."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.integration import normal_like

Change = Callable[[int, Tensor], Tensor]
"""Takes a stage's number and its output, and returns what goes on in its place."""
STEM = -1


@dataclass
class Trace:
    """One pass: the logits, and the state at each place where noise can enter."""

    logits: Tensor
    states: list[Tensor]
    sigmas: list[Tensor] = field(default_factory=list)
    """The learned σ at each of those places, if the pass drew noise with it."""
    velocities: list[Tensor] = field(default_factory=list)
    """F at each step of a continuous model."""


class Network(nn.Module):
    """A classifier with places for diffusion. It takes vectors, or images (n, c, h, w) in [0, 1].

    `sigma` is `None` when `diffusion` holds networks that learn it, and otherwise a constant;
    0 means no diffusion.
    """

    name: str
    stage_count = 0
    usual_paths: int | None = None
    """The paths in a prediction, for a model whose noise is meant to stay on."""
    passes_per_path = 1

    def __init__(self, schema: Schema | None) -> None:
        super().__init__()
        self.schema = schema
        self.sigma: float | None = 0.0
        self.diffusion = nn.ModuleList()

    @property
    def is_noisy(self) -> bool:
        return self.sigma != 0

    def set_sigma(self, sigma: float | None) -> None:
        """Switch between learned, constant and no diffusion. Learned weights are never dropped."""
        if sigma is None and not self.diffusion:
            blocks = nn.ModuleList(self.make_diffusion()).train(self.training)
            like = next(self.parameters(), torch.empty(0))
            self.diffusion = blocks.to(like.device, like.dtype)
        self.sigma = sigma

    def forward(self, x: Tensor, diffusion: bool | None = None) -> Tensor:
        """The logits along one path. Diffusion is on in training mode, unless told otherwise."""
        return self.trace(x, diffusion=self.training if diffusion is None else diffusion).logits

    def make_diffusion(self) -> list[nn.Module]:
        raise NotImplementedError

    def trace(self, x: Tensor, *, diffusion: bool, change: Change | None = None) -> Trace:
        """One pass. `change` sees each stage's output, and a ResNet's first convolution as −1."""
        raise NotImplementedError

    def displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
        """At each place, how far `moved` lies from `x`, and the learned σ that should cover it."""
        raise NotImplementedError

    def compilable_parts(self) -> list[nn.Module]:
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        """What a saved model needs, beside its name and schema, to be built again."""
        return {}


class ResidualNetwork(Network):
    """One splitting step a stage: h = stage(h̃), then h̃ = h + σ(h) ⊙ ξ."""

    def run(self, x: Tensor, visit: Change, at_stem: Change | None = None) -> Tensor:
        """The logits, with each stage's output replaced by `visit(stage, output)`."""
        raise NotImplementedError

    def trace(self, x: Tensor, *, diffusion: bool, change: Change | None = None) -> Trace:
        states, sigmas = [], []

        def diffuse(stage: int, h: Tensor) -> Tensor:
            h = h if change is None else change(stage, h)
            states.append(h)
            if not diffusion or self.sigma == 0:
                return h
            if self.sigma is not None:
                return h.add(normal_like(h), alpha=self.sigma)
            sigmas.append(self.diffusion[stage](h))
            return torch.addcmul(h, sigmas[-1].to(h.dtype), normal_like(h))

        return Trace(self.run(x, diffuse, change), states, sigmas)

    def displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
        source = self.trace(x, diffusion=True)
        with torch.no_grad():
            targets = self.trace(moved, diffusion=False).states
        return [
            (target - h, sigma)
            for target, h, sigma in zip(targets, source.states, source.sigmas, strict=True)
        ]
