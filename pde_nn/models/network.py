"""What every model offers to the training methods."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.integration import normal_like
from pde_nn.models.input_diffusion import InputDiffusion, Reach

Change = Callable[[int, Tensor], Tensor]
"""Takes a stage's number and its output, and returns what goes on in its place."""
STEM = -1
Part = TypeVar("Part", bound=nn.Module)


@dataclass
class Trace:
    """One pass: the logits, and the state at each place where noise can enter."""

    logits: Tensor
    states: list[Tensor]
    sigmas: list[Tensor] = field(default_factory=list)
    """The learned σ at each of those places, if the pass drew noise with it."""
    velocities: list[Tensor] = field(default_factory=list)
    """F at each step of a continuous model."""
    inertia: float = 1.0
    """The model's own factor on the penalty for F²."""


class Network(nn.Module):
    """A classifier with places for diffusion. It takes vectors, or images (n, c, h, w) in [0, 1].

    `sigma` is that of its stages: `None` when `diffusion` holds networks that learn it, and
    otherwise a constant; 0 means no diffusion. `input_sigma` says the same of the image itself.
    """

    name: str
    stage_count = 0
    usual_paths: int | None = None
    """The paths in a prediction, for a model whose noise is meant to stay on."""
    passes_per_path = 1
    pde_plus_in_stages = True
    """Whether `pde+` diffuses its stages too, and not the image alone."""

    def __init__(self, schema: Schema | None) -> None:
        super().__init__()
        self.schema = schema
        self.sigma: float | None = 0.0
        self.diffusion = nn.ModuleList()
        self.input_diffusion: InputDiffusion | None = None

    @property
    def input_sigma(self) -> float | None:
        return 0.0 if self.input_diffusion is None else self.input_diffusion.sigma

    @property
    def is_noisy(self) -> bool:
        return self.sigma != 0 or self.input_sigma != 0

    @property
    def learned_parts(self) -> list[nn.Module]:
        """The networks that now give a σ."""
        at_input = self.input_diffusion
        parts: list[nn.Module] = [at_input] if at_input and at_input.sigma is None else []
        return [*parts, *(self.diffusion if self.sigma is None else ())]

    def set_sigma(self, sigma: float | None) -> None:
        """Switch between learned, constant and no diffusion. Learned weights are never dropped."""
        if sigma is None and not self.diffusion:
            self.diffusion = self._like_self(nn.ModuleList(self.make_diffusion()))
        self.sigma = sigma

    def set_input_sigma(self, sigma: float | None, reach: Reach | None = None) -> None:
        """The same for the image itself."""
        if sigma != 0 and self.input_diffusion is None:
            assert self.schema is not None
            self.input_diffusion = InputDiffusion(self.schema.shape[-1], 0.0)
        if (at_input := self.input_diffusion) is not None:
            at_input.set_sigma(sigma)
            at_input.reach = reach or at_input.reach
            self._like_self(at_input)

    def _like_self(self, part: Part) -> Part:
        like = next(self.parameters(), torch.empty(0))
        return part.train(self.training).to(like.device, like.dtype)

    def _start(self, x: Tensor, diffusion: bool) -> Tensor:
        if self.input_diffusion is None or self.input_sigma == 0 or not diffusion:
            return x
        return self.input_diffusion(x)

    def forward(self, x: Tensor, diffusion: bool | None = None) -> Tensor:
        """The logits along one path. Diffusion is on in training mode, unless told otherwise."""
        return self.trace(x, diffusion=self.training if diffusion is None else diffusion).logits

    def make_diffusion(self) -> list[nn.Module]:
        raise NotImplementedError

    def trace(self, x: Tensor, *, diffusion: bool, change: Change | None = None) -> Trace:
        """One pass. `change` sees each stage's output, and a ResNet's first convolution as −1."""
        return self.trace_stages(self._start(x, diffusion), diffusion, change)

    def trace_stages(self, x: Tensor, diffusion: bool, change: Change | None = None) -> Trace:
        raise NotImplementedError

    def displacements(self, x: Tensor, moved: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        """At each place that learns σ, how far `moved` lies from `x`, and the σ to cover that."""
        places = {}
        if self.input_diffusion is not None and self.input_sigma is None:
            places = self.input_diffusion.displacements(x, moved)
        stages = self.stage_displacements(x, moved) if self.sigma is None else []
        return places | {f"stage {number}": pair for number, pair in enumerate(stages, start=1)}

    def stage_displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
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

    def trace_stages(self, x: Tensor, diffusion: bool, change: Change | None = None) -> Trace:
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

    def stage_displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
        source = self.trace_stages(x, diffusion=True)
        with torch.no_grad():
            targets = self.trace(moved, diffusion=False).states
        return [
            (target - h, sigma)
            for target, h, sigma in zip(targets, source.states, source.sigmas, strict=True)
        ]
