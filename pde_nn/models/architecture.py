"""The continuous model for vectors, in the shape that its user chooses."""

import math
from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from pde_nn.data import Data, Samples, Schema
from pde_nn.models.fields import Diffusion, Drift, frequency_scale
from pde_nn.models.heads import HEADS, Waves
from pde_nn.models.recipe import Recipe
from pde_nn.models.vector_flow import VectorFlow
from pde_nn.solvers import check_count, check_name, check_number
from pde_nn.tasks import task_of

MAX_WIDTH, MAX_DEPTH, MAX_TRAINING_STEPS, MAX_SPEED = 4096, 16, 1000, 100
DIFFUSION_WIDTH = 32


@dataclass(frozen=True, kw_only=True)
class Continuous:
    """The shape of a continuous model for vectors. Give it to `train` as `model`.

    By default the sine, mlp and linear heads have speed limits of 1, 2 and 5. They take 2, 4 to 8,
    and 8 to 24 steps in training, and 16, 64 and 64 in prediction. G lies between 0.002 and 1.5.

    Attributes:
        head: `"sine"`, a network on sine features, which fits fine structure; `"mlp"`, a plain
            network; or `"linear"`, which leaves all the work to F.
        width: The units in each hidden layer of the head and of F. Beside a sine head, F has
            half as many.
        depth: The hidden layers of F, and of the head unless it is linear.
        steps: Euler steps, in training and in prediction. By default training takes fewer than
            prediction, and both suit the head.
        speed_limit: The bound on each component of F, in that feature's standard deviations.
            By default it suits the head; 0 leaves diffusion alone.
    """

    head: str = "sine"
    width: int = 64
    depth: int = 2
    steps: int | None = None
    speed_limit: float | None = None

    def __post_init__(self) -> None:
        check_name("head", self.head, HEADS)
        check_count("width", self.width, most=MAX_WIDTH)
        check_count("depth", self.depth, most=MAX_DEPTH)
        if self.steps is not None:
            check_count("steps", self.steps, most=MAX_TRAINING_STEPS)
        if self.speed_limit is not None:
            check_number("speed_limit", self.speed_limit, most=MAX_SPEED)

    def _build(self, schema: Schema) -> "ShapedFlow":
        if len(schema.shape) != 1:
            raise ValueError(
                "The head, width, depth, steps and speed limit shape the model for vectors, but "
                f"these samples are images of shape {schema.shape}. Leave them out, and give "
                "model='continuous'."
            )
        usual = HEADS[self.head]
        return ShapedFlow(
            schema,
            head=self.head,
            width=int(self.width),
            depth=int(self.depth),
            speed_limit=float(usual.speed_limit if self.speed_limit is None else self.speed_limit),
            training_steps=usual.training_steps if self.steps is None else (int(self.steps),),
            steps=int(self.steps or usual.steps),
        )


class ShapedFlow(VectorFlow):
    def __init__(
        self,
        schema: Schema,
        head: str,
        width: int,
        depth: int,
        speed_limit: float,
        training_steps: tuple[int, ...],
        steps: int,
    ) -> None:
        (features,), kind = schema.shape, HEADS[head]
        drift = (Drift.folding if kind.folds else Drift.gentle)(features, width, depth, speed_limit)
        readout = kind.build(features, width, depth, task_of(schema).outputs)
        super().__init__(schema, drift, readout, training_steps, steps)
        self.head_kind, self.inertia = kind, kind.inertia
        self._shape = {"head": head, "width": width, "depth": depth, "speed_limit": speed_limit}

    def adapt(self, samples: Samples) -> None:
        super().adapt(samples)
        for layer in self.head.modules():
            if isinstance(layer, Waves):
                layer.draw(len(samples))

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        kind = self.head_kind
        # Adam moves a unit by the sum over its inputs, so many features need a lower rate.
        rate = kind.rate * max(frequency_scale(self.features) ** 0.75, 0.1)
        # More samples can show finer structure, which takes longer.
        updates = kind.updates * math.sqrt(max(len(data.train), 200) / 1000)
        usual = Recipe(10, 200, "adamw", round(rate, 4), "one-cycle", self.task.weight_decay)
        usual = replace(usual, least_updates=updates, fused=True, rough_validation=True, margin=2.0)
        return replace(usual, clip=0.5, beta2=0.95) if kind.folds else usual

    def make_diffusion(self) -> list[nn.Module]:
        return [Diffusion(self.features, DIFFUSION_WIDTH)]

    def options(self) -> dict[str, Any]:
        return self._shape | super().options()
