"""The continuous model for vectors: F carries the samples to where a head can part them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.data import Data, Samples, Schema
from pde_nn.integration.state import Field
from pde_nn.models import fields
from pde_nn.models.heads import HEADS
from pde_nn.models.layers import at_midpoints
from pde_nn.models.recipe import Optimiser, Recipe
from pde_nn.models.scaling import Normalise, some_rows
from pde_nn.models.vector_flow import VectorFlow
from pde_nn.tasks import task_of

# Of F's waves along an added coordinate, as a share of that along a feature.
ADDED_FREQUENCY = 0.5
HEAD_FREQUENCY = 6.5
ADDED_INERTIA = 0.7
# For 1,000 samples.
UPDATES = 700


@dataclass(frozen=True, kw_only=True)
class Motion:
    """How F is built and trained, which depends on what it must do."""

    speed_limit: float
    frequency: float
    """The highest of its waves, for 1,000 samples in the plane."""
    inertia: float
    """A factor on the penalty for F² along the features."""
    training_steps: tuple[int, ...]
    steps: int
    """In prediction, until training has measured how many it needs."""
    fewest_samples: int
    """Fewer take no fewer updates."""
    rate: float
    """For two features."""


# In the input's own space, F must stretch and fold it until a line parts the classes.
FOLDING = Motion(
    speed_limit=5.0,
    frequency=1.6,
    inertia=1.5,
    training_steps=(5, 6, 7),
    steps=16,
    fewest_samples=1000,
    rate=0.015,
)
# With added coordinates it can lift the classes apart, on nearly straight paths that few steps
# follow. A head with hidden layers asks as little of it.
LIFTING = Motion(
    speed_limit=3.0,
    frequency=5.0,
    inertia=20.0,
    training_steps=(2, 3, 4),
    steps=8,
    fewest_samples=200,
    rate=0.022,
)


def usual_motion(head: str, extra: int) -> Motion:
    return FOLDING if head == "linear" and not extra else LIFTING


class TransportFlow(VectorFlow):
    inertia: Tensor

    def __init__(
        self,
        schema: Schema,
        head: str,
        extra: int,
        width: int,
        depth: int,
        speed_limit: float,
        training_steps: tuple[int, ...],
        steps: int,
    ) -> None:
        (features,) = schema.shape
        size = features + extra
        drift = fields.Drift(size, width, depth, speed_limit)
        readout = HEADS[head](size, width, depth, task_of(schema).outputs)
        super().__init__(schema, Normalise(features), drift, readout, training_steps, steps, extra)
        self.motion, self.extent = usual_motion(head, extra), fields.Extent(size, speed_limit)
        inertia = self._by_coordinate(self.motion.inertia, ADDED_INERTIA)
        self.register_buffer("inertia", inertia, persistent=False)
        self._shape = {"head": head, "width": width, "depth": depth, "speed_limit": speed_limit}

    def adapt(self, samples: Samples) -> None:
        x = some_rows(samples)
        self.scaling.fit(x)
        self.extent.fit(self.entries[0](torch.tensor(x)))
        usual = fields.frequency_scale(self.features) ** 2
        fineness = self._by_coordinate(usual, usual * ADDED_FREQUENCY)
        for part, highest in ((self.drifts, self.motion.frequency), (self.head, HEAD_FREQUENCY)):
            for waves in part.modules():
                if isinstance(waves, fields.Waves):
                    deviations = fields.wave_deviations(waves.sizes[0], highest, len(samples))
                    waves.draw(deviations[:, None] * fineness)

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        rate = self.motion.rate * fields.rate_scale(self.features)
        # More samples can show finer structure, which takes longer.
        length = math.sqrt(max(len(data.train), self.motion.fewest_samples) / 1000)
        # Regression's own fourfold would cost a flow more time than it gains.
        length /= 2 if data.targets else 1
        optimiser = Optimiser("adamw", self.task.weight_decay, clip=1.0, beta2=0.95)
        return Recipe(10, 200, round(rate, 4), optimiser, least_updates=UPDATES * length)

    def make_diffusion(self) -> list[nn.Module]:
        return [fields.Sigma(self.state_size)]

    def _diffusion(self, stage: int, t: Tensor, h: Tensor) -> Tensor:
        # The task must not learn to steer its paths away from the noise.
        h = h.detach() if self.training else h
        return fields.diffusion(t, self.diffusion[stage](t, h), self.extent(t, h))

    def stepped(self, f: Field, g: Field | float, steps: int) -> tuple[Field, Field | float]:
        # On Euler's few steps, F learns to lean on their error, and the flow itself fits worse.
        return at_midpoints(f, g, 1 / steps)

    def kinetic_energy(self, velocities: Sequence[Tensor]) -> Tensor:
        return (self.inertia * torch.stack(list(velocities)).square()).mean()

    def on_paths(self, x: Tensor, count: int, **solve: Any) -> Tensor:
        """Neighbouring paths take opposite noise, which cancels much of their mean's error."""
        shape = math.ceil(count / 2), len(x), self.state_size

        def paired(variance: float) -> Tensor:
            draws = torch.normal(0.0, variance**0.5, shape, dtype=x.dtype, device=x.device)
            return torch.stack([draws, -draws], dim=1).flatten(0, 2)[: count * len(x)]

        def bm(begin: float, end: float, return_U: bool = False) -> Any:
            increment, dt = paired(end - begin), end - begin
            return (increment, dt * (increment / 2 + paired(dt / 12))) if return_U else increment

        return super().on_paths(x, count, bm=bm, **solve)

    def options(self) -> dict[str, Any]:
        return self._shape | {"extra": self.extra} | super().options()

    def _by_coordinate(self, of_feature: float, of_added: float) -> Tensor:
        return torch.tensor([of_feature] * self.features + [of_added] * self.extra)
