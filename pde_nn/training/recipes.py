"""The optimiser, schedule and length of a run."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import torch

from pde_nn.data import Data
from pde_nn.methods import ERM, Method, Update
from pde_nn.models import Network, Wrapped
from pde_nn.models.architecture import ShapedFlow
from pde_nn.models.fields import frequency_scale
from pde_nn.models.noisy import NoisyResNets
from pde_nn.solvers import check_count, check_number

MAX_EPOCHS = 100_000
VECTOR_UPDATES = 400
WARM_UP = 0.25
MARGIN = 2.0
STEADYING: dict[str, Any] = {"clip": 0.5, "beta2": 0.95}
CPU_EPOCHS = {"resnet-small": 30, "continuous": 40}
PUBLISHED_RATES = {"tiny-imagenet": 0.02, "pacs": 0.015}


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

    def describe(self) -> dict[str, Any]:
        """Without what is unused, so that runs of every release on one recipe look alike."""
        values = {field: getattr(self, field.name) for field in fields(self)}
        return {field.name: value for field, value in values.items() if value != field.default}

    def rate(self, epoch: int, share: float) -> float:
        """The learning rate when `share` of an epoch, counted from 0, is done."""
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        done = (epoch + share) / self.epochs
        return self.lr * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))

    def make_optimiser(self, update: Update) -> torch.optim.Optimizer:
        parameters = [p for p in update.parameters if p.requires_grad]
        if not parameters:
            raise ValueError("The model has no parameter to train. Set requires_grad on some.")
        fused = self.fused and parameters[0].device.type in ("cpu", "cuda")
        kernel: dict[str, Any] = {"fused" if fused else "foreach": True}
        if update.adam_rate is not None:
            return torch.optim.Adam(parameters, update.adam_rate, **kernel)
        if self.optimiser == "adamw":
            return torch.optim.AdamW(
                parameters, self.lr, (0.9, self.beta2), weight_decay=self.weight_decay, **kernel
            )
        return torch.optim.SGD(
            parameters,
            self.lr,
            momentum=0.9,
            weight_decay=self.weight_decay,
            nesterov=self.optimiser == "nesterov",
            foreach=True,
        )


def choose_recipe(
    model: Network,
    method: Method,
    data: Data,
    ranks: int,
    epochs: int | None,
    batch_size: int | None,
    lr: float | None,
) -> Recipe:
    """The usual recipe for this model and data, with the user's changes."""
    usual = _usual_recipe(model, method, data)
    wanted = usual.batch_size if batch_size is None else check_count("batch_size", batch_size)
    # BatchNorm needs two samples on every rank.
    batch_size = min(wanted, len(data.train)) // ranks * ranks
    if batch_size < 2 * ranks:
        raise ValueError(
            f"A batch of {min(wanted, len(data.train))} is too small for {ranks} process(es). "
            f"Give a batch_size, and a training set, of at least {2 * ranks}."
        )
    if epochs is None:
        epochs = usual.epochs
        if not data.is_images:
            epochs = max(epochs, math.ceil(_updates(model, data) / (len(data.train) // batch_size)))
    return replace(
        usual,
        epochs=check_count("epochs", epochs, most=MAX_EPOCHS),
        batch_size=batch_size,
        lr=usual.lr if lr is None else check_number("lr", lr, strict=True),
    )


def with_spare_validation(recipe: Recipe, model: Network) -> Recipe:
    """For a split that the user did not ask for. It is small, so it only guards against harm."""
    if not isinstance(model, ShapedFlow):
        return recipe
    return replace(recipe, rough_validation=True, margin=MARGIN)


def _updates(model: Network, data: Data) -> float:
    """The fewest updates for vectors. More samples can show finer structure, which takes longer."""
    if not isinstance(model, ShapedFlow):
        return VECTOR_UPDATES
    return model.head_kind.updates * math.sqrt(max(len(data.train), 200) / 1000)


def _usual_recipe(model: Network, method: Method, data: Data) -> Recipe:
    if isinstance(model, ShapedFlow):
        # Adam moves a unit by the sum over its inputs, so many features need a lower rate.
        rate = model.head_kind.rate * max(frequency_scale(model.features) ** 0.75, 0.1)
        usual = Recipe(10, 200, "adamw", round(rate, 4), "one-cycle", 0.0)
        steadying = STEADYING if model.head_kind.folds else {}
        return replace(usual, fused=True, **steadying)
    if not data.is_images:
        return Recipe(10, 512 if len(data.train) <= 512 else 256, "adamw", 0.01, "one-cycle", 0.0)
    if isinstance(model, Wrapped):
        # Gentle enough to fine-tune pretrained weights.
        return Recipe(10, 64, "adamw", 5e-4, "one-cycle", 0.01)
    name = model.base if isinstance(model, NoisyResNets) else model.name
    if name in CPU_EPOCHS:
        return Recipe(CPU_EPOCHS[name], 128, "nesterov", 0.2, "one-cycle", 5e-4)
    # The paper's rates for ERM and PDE+. The other baselines' authors all use 0.1.
    rate = 0.02 if type(method) is ERM else 0.1 if isinstance(method, ERM) else 0.06
    rate = PUBLISHED_RATES.get(data.name.partition("/")[0], rate)
    return Recipe(200, 128, "sgd", rate, "cosine", 5e-4)
