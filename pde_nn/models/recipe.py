"""The optimiser, schedule and length of a run. Each model has a usual one."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

WARM_UP = 0.25


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    optimiser: str
    """`"sgd"` or `"nesterov"`, with momentum 0.9; or `"adamw"`."""
    lr: float
    schedule: str
    """`"cosine"`, which steps once an epoch as in the paper; or `"one-cycle"`."""
    weight_decay: float
    fused: bool = False
    """Whether Adam is one operation, which small models gain by. It rounds differently."""
    clip: float = 0.0
    """The largest norm of a gradient, or 0 for any. A flow that folds space gives sudden ones."""
    beta2: float = 0.999
    rough_validation: bool = False
    """Whether validation takes only the steps of training, to keep short epochs short."""
    margin: float = 0.0
    """An earlier epoch is kept only if it is better by this many standard errors."""
    least_updates: float = field(default=0.0, repr=False)
    """A small set takes more than `epochs`, to make this many."""

    def describe(self) -> dict[str, Any]:
        """Without what is unused, so that runs of every release on one recipe look alike."""
        values = {each: getattr(self, each.name) for each in fields(self) if each.repr}
        return {each.name: value for each, value in values.items() if value != each.default}

    def rate(self, epoch: int, share: float) -> float:
        """The learning rate when `share` of an epoch, counted from 0, is done."""
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        return self.lr * one_cycle((epoch + share) / self.epochs)


def one_cycle(done: float) -> float:
    """The share of the peak rate, when this share of a run is done."""
    return min(done / WARM_UP, (1 - done) / (1 - WARM_UP))


def quick_image_recipe(epochs: int) -> Recipe:
    return Recipe(epochs, 128, "nesterov", 0.2, "one-cycle", 5e-4)
