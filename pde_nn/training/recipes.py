"""The optimiser, schedule and length of a run."""

import math
from dataclasses import dataclass, replace

import torch

from pde_nn._checks import check_count, check_number
from pde_nn.data import Data
from pde_nn.methods import ERM, Method, Update
from pde_nn.models import Network, Wrapped
from pde_nn.models.noisy import NoisyResNets

MAX_EPOCHS = 100_000
VECTOR_UPDATES = 400
WARM_UP = 0.25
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
        if update.adam_rate is not None:
            return torch.optim.Adam(parameters, update.adam_rate, foreach=True)
        if self.optimiser == "adamw":
            return torch.optim.AdamW(
                parameters, self.lr, weight_decay=self.weight_decay, foreach=True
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
            epochs = max(epochs, math.ceil(VECTOR_UPDATES / (len(data.train) // batch_size)))
    return replace(
        usual,
        epochs=check_count("epochs", epochs, most=MAX_EPOCHS),
        batch_size=batch_size,
        lr=usual.lr if lr is None else check_number("lr", lr, strict=True),
    )


def _usual_recipe(model: Network, method: Method, data: Data) -> Recipe:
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
