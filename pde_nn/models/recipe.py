"""The optimiser, schedule and length of a run. Each model has a usual one."""

import math
from dataclasses import dataclass
from typing import Any

WARM_UP = 0.25


@dataclass(frozen=True)
class Optimiser:
    name: str
    """`"sgd"` or `"nesterov"`, with momentum 0.9; or `"adamw"`."""
    weight_decay: float
    clip: float = 0.0
    """The largest norm of a gradient, or 0 for any. A flow that folds space gives sudden ones."""
    beta2: float = 0.999


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    lr: float
    optimiser: Optimiser
    schedule: str = "one-cycle"
    """Or `"cosine"`, which steps once an epoch as in the paper."""
    least_updates: float = 0.0
    """A small set takes more than `epochs`, to make this many."""

    def describe(self) -> dict[str, Any]:
        """Without what is unused, so that runs of every release on one recipe look alike."""
        own = {name: getattr(self, name) for name in ("epochs", "batch_size", "lr", "schedule")}
        used = {k: v for k, v in vars(self.optimiser).items() if v != getattr(Optimiser, k, None)}
        return own | {"optimiser": used.pop("name")} | used

    @classmethod
    def from_description(cls, described: dict[str, Any]) -> "Recipe":
        own = {name: described[name] for name in ("epochs", "batch_size", "lr", "schedule")}
        others = {k: v for k, v in described.items() if k not in own and k != "optimiser"}
        return cls(**own, optimiser=Optimiser(described["optimiser"], **others))

    def rate(self, epoch: int, share: float) -> float:
        """The learning rate when `share` of an epoch, counted from 0, is done."""
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        return self.lr * one_cycle((epoch + share) / self.epochs)


def one_cycle(done: float) -> float:
    """The share of the peak rate, when this share of a run is done."""
    return min(done / WARM_UP, (1 - done) / (1 - WARM_UP))


def quick_image_recipe(epochs: int) -> Recipe:
    return Recipe(epochs, 128, 0.2, Optimiser("nesterov", 5e-4))
