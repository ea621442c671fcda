"""What every model offers to the training methods."""

from collections import deque
from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from pde_nn.data import Data, Samples, Schema
from pde_nn.models.recipe import Optimiser, Recipe
from pde_nn.noise import NO_NOISE, Noise, as_noise
from pde_nn.noise.input_diffusion import Amplitude, InputDiffusion
from pde_nn.tasks import Task, task_of

Change = Callable[[int, Tensor], Tensor]
"""Takes a stage's number and its output, and returns what goes on in its place."""
STEM = -1
Part = TypeVar("Part", bound=nn.Module)


def mean_square(velocities: Sequence[Tensor]) -> Tensor:
    dtype = torch.promote_types(velocities[0].dtype, torch.float32)
    return torch.stack([(f * f).mean(dtype=dtype) for f in velocities]).mean()


@dataclass
class Trace:
    """One pass: the logits, and the state at each place where noise can enter."""

    logits: Tensor
    states: MutableSequence[Tensor]
    sigmas: MutableSequence[Tensor] = field(default_factory=list)
    """The learned σ at each of those places, if the pass drew noise with it."""
    velocities: MutableSequence[Tensor] = field(default_factory=list)
    """F at each step of a continuous model."""
    kinetic_energy: Callable[[Sequence[Tensor]], Tensor] = mean_square
    """The model's own measure of those, which training penalises."""
    task: Task = field(default_factory=lambda: task_of(None))


class Network(nn.Module):
    """A model with places for diffusion. It takes vectors, or images (n, c, h, w) in [0, 1].

    `noise` is that of its stages, and `input_noise` that of the image itself. A kind that learns
    finds its networks in `diffusion`.
    """

    name: str

    def __init__(self, schema: Schema | None) -> None:
        super().__init__()
        self.schema = schema
        self.noise: Noise = NO_NOISE
        self.diffusion = nn.ModuleList()
        self.input_diffusion: InputDiffusion | None = None
        self.readout: nn.Module | None = None
        self.training_checksum: list[int] | None = None
        """By which `evaluate` knows the samples that the model was trained on."""

    @property
    def stage_count(self) -> int:
        """How many stages' outputs a method can change."""
        return 0

    @property
    def task(self) -> Task:
        return task_of(self.schema)

    @property
    def input_noise(self) -> Noise:
        return NO_NOISE if self.input_diffusion is None else self.input_diffusion.noise

    @property
    def sigma(self) -> Any:
        """What `set_sigma` was given: `None` if it is learned, or a number."""
        return self.noise.sigma

    @property
    def input_sigma(self) -> Any:
        return self.input_noise.sigma

    @property
    def is_noisy(self) -> bool:
        return self.noise.is_on or self.input_noise.is_on

    @property
    def learned_parameters(self) -> list[nn.Parameter]:
        """Those that now give a σ, and nothing else."""
        parts: list[Any] = [self.input_diffusion if self.input_noise.learns else None]
        parts += self.diffusion if self.noise.learns else ()
        return [parameter for part in parts if part for parameter in part.parameters()]

    def set_sigma(self, sigma: Noise | float | None) -> None:
        """Switch between learned, constant and no diffusion. Learned weights are never dropped."""
        noise = as_noise(sigma)
        if noise.learns and not self.diffusion:
            self.diffusion = self._like_self(nn.ModuleList(self.make_diffusion()))
        self.noise = noise

    def set_input_sigma(
        self, sigma: Noise | float | None, amplitude: Amplitude | None = None
    ) -> None:
        """The same for the image itself."""
        if as_noise(sigma).is_on and self.input_diffusion is None:
            assert self.schema is not None
            self.input_diffusion = InputDiffusion(self.schema.shape[-1], NO_NOISE)
        if (at_input := self.input_diffusion) is not None:
            at_input.set_sigma(sigma)
            at_input.amplitude = amplitude or at_input.amplitude
            self._like_self(at_input)

    def diffuse_images(self, sigma: Noise | float | None) -> None:
        """As PDE+ does: the image itself, and the stages where that is worth its cost."""
        self.set_sigma(sigma)
        self.set_input_sigma(sigma)

    def _like_self(self, part: Part) -> Part:
        like = next(self.parameters(), torch.empty(0))
        return part.train(self.training).to(like.device, like.dtype)

    def forward(
        self, x: Tensor, diffusion: bool | None = None, steps: int | None = None, **solve: Any
    ) -> Tensor:
        """The logits along one path. Diffusion is on in training mode, unless told otherwise.

        Other keywords, such as `method`, go to `integrate` in a continuous model.
        """
        solve = solve if steps is None else solve | {"steps": steps}
        noisy = (self.training or bool(self.usual_paths())) if diffusion is None else diffusion
        # A prediction would only fill memory with its states.
        nowhere: deque[Tensor] = deque(maxlen=0)
        trace = Trace(x, nowhere, nowhere, nowhere)
        return self._read_out(self.walk(self._start(x, noisy), noisy, trace, unchanged, solve))

    def on_paths(self, x: Tensor, count: int, **solve: Any) -> Tensor:
        """The outputs along several noisy paths from each sample: (count, samples, outputs)."""
        return self(torch.cat([x] * count), diffusion=True, **solve).reshape(count, len(x), -1)

    def trace(self, x: Tensor, *, diffusion: bool, change: Change | None = None) -> Trace:
        """One pass. `change` sees each stage's output, and a ResNet's first convolution as −1."""
        return self.trace_stages(self._start(x, diffusion), diffusion, change)

    def trace_stages(self, x: Tensor, diffusion: bool, change: Change | None = None) -> Trace:
        trace = Trace(x, [], kinetic_energy=self.kinetic_energy, task=self.task)
        trace.logits = self._read_out(self.walk(x, diffusion, trace, change or unchanged, {}))
        return trace

    def _read_out(self, outputs: Tensor) -> Tensor:
        return outputs if self.readout is None else self.readout(outputs)

    def _start(self, x: Tensor, diffusion: bool) -> Tensor:
        if self.input_diffusion is None or not (diffusion and self.input_noise.is_on):
            return x
        return self.input_diffusion(x)

    def walk(
        self, x: Tensor, diffusion: bool, trace: Trace, change: Change, solve: dict[str, Any]
    ) -> Tensor:
        """The logits. What lies on the way goes into `trace`."""
        raise NotImplementedError

    def make_diffusion(self) -> list[nn.Module]:
        raise NotImplementedError

    def kinetic_energy(self, velocities: Sequence[Tensor]) -> Tensor:
        return mean_square(velocities)

    def adapt(self, samples: Samples) -> None:
        """Suit a new model to its training samples."""

    def find_diffusion_parameters(self, x: Tensor) -> None:
        """Learn from a small batch what a user's module does not declare."""

    def working_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape that it brings a sample to, which decides how many fit in memory."""
        return shape

    def arrange_weights(self) -> None:
        """In the order in memory in which its convolutions are fastest."""
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def first_loss_scale(self) -> float:
        """In float16. Each halving that it proves to need costs an update."""
        return 2.0**16

    def usual_paths(self) -> int:
        """Those in a prediction, for a model whose noise is meant to stay on; otherwise 0."""
        return 0

    def forward_passes(self, paths: int) -> int:
        return max(paths, 1)

    def usual_steps(self, training: bool = False) -> int | None:
        """For each stage of a continuous model, in prediction or at most in `training`."""
        return None

    def integrates(self) -> bool:
        """Whether a pass takes the keywords of `integrate`."""
        return False

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        """How it trains by default. `published_rate` is the method's, in the paper's recipe."""
        if data.is_images:
            # Gentle enough to fine-tune pretrained weights.
            return Recipe(10, 64, 5e-4, Optimiser("adamw", 0.01))
        batch_size = 512 if len(data.train) <= 512 else 256
        return Recipe(10, batch_size, 0.01, Optimiser("adamw", 0.0), least_updates=400)

    def displacements(self, x: Tensor, moved: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        """At each place that learns σ, how far `moved` lies from `x`, and the σ to cover that."""
        places = {}
        if self.input_diffusion is not None and self.input_noise.learns:
            places = self.input_diffusion.displacements(x, moved)
        stages = self.stage_displacements(x, moved) if self.noise.learns else []
        return places | {f"stage {number}": pair for number, pair in enumerate(stages, start=1)}

    def stage_displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
        raise NotImplementedError

    def compilable_parts(self) -> list[nn.Module]:
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        """What a saved model needs, beside its name and schema, to be built again."""
        return {}


def unchanged(stage: int, h: Tensor) -> Tensor:
    return h


class ResidualNetwork(Network):
    """One splitting step a stage: h = stage(h̃), then h̃ = h + σ(h) ⊙ ξ."""

    def run(self, x: Tensor, visit: Change, at_stem: Change) -> Tensor:
        """The logits, with each stage's output replaced by `visit(stage, output)`."""
        raise NotImplementedError

    def walk(
        self, x: Tensor, diffusion: bool, trace: Trace, change: Change, solve: dict[str, Any]
    ) -> Tensor:
        noise = self.noise if diffusion else NO_NOISE

        def diffuse(stage: int, h: Tensor) -> Tensor:
            trace.states.append(h := change(stage, h))
            return noise.step(h, partial(learned, stage))

        def learned(stage: int, h: Tensor) -> Tensor:
            trace.sigmas.append(sigma := self.diffusion[stage](h))
            return sigma

        return self.run(x, diffuse, change)

    def stage_displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
        source = self.trace_stages(x, diffusion=True)
        with torch.no_grad():
            targets = self.trace(moved, diffusion=False).states
        return [
            (target - h, sigma)
            for target, h, sigma in zip(targets, source.states, source.sigmas, strict=True)
        ]
