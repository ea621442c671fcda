"""A model's usual recipe with the user's changes, and the optimisers that it calls for."""

import math
from dataclasses import replace
from typing import Any

import torch

from pde_nn.data import Data
from pde_nn.methods import Method, Update
from pde_nn.models import Network
from pde_nn.models.recipe import Recipe
from pde_nn.solvers import check_count, check_number

MAX_EPOCHS = 100_000


def choose_recipe(
    model: Network,
    method: Method,
    data: Data,
    ranks: int,
    epochs: int | None,
    batch_size: int | None,
    lr: float | None,
    spare_validation: bool = False,
) -> Recipe:
    """The usual recipe for this model and data, with the user's changes."""
    usual = model.usual_recipe(data, method._published_rate())
    usual = replace(usual, **model.task.recipe_changes(usual))
    wanted = usual.batch_size if batch_size is None else check_count("batch_size", batch_size)
    # BatchNorm needs two samples on every rank.
    batch_size = min(wanted, len(data.train)) // ranks * ranks
    if batch_size < 2 * ranks:
        raise ValueError(
            f"A batch of {min(wanted, len(data.train))} is too small for {ranks} process(es). "
            f"Give a batch_size, and a training set, of at least {2 * ranks}."
        )
    if epochs is None:
        needed = usual.least_updates / (len(data.train) // batch_size)
        epochs = max(usual.epochs, math.ceil(needed))
    # A split that the user did not ask for is small, so it only guards against harm.
    if not spare_validation:
        usual = replace(usual, rough_validation=False, margin=0.0)
    return replace(
        usual,
        epochs=check_count("epochs", epochs, most=MAX_EPOCHS),
        batch_size=batch_size,
        lr=usual.lr if lr is None else check_number("lr", lr, strict=True),
    )


def make_optimiser(recipe: Recipe, update: Update) -> torch.optim.Optimizer:
    parameters = [p for p in update.parameters if p.requires_grad]
    if not parameters:
        raise ValueError("The model has no parameter to train. Set requires_grad on some.")
    # On an accelerator, only a fused update can skip an overflow without a read by the host.
    fused = (recipe.fused or not parameters[0].is_cpu) and not any(
        map(torch.is_complex, parameters)
    )
    kernel: dict[str, Any] = {"fused" if fused else "foreach": True}
    if update.adam_rate is not None:
        return torch.optim.Adam(parameters, update.adam_rate, **kernel)
    if recipe.optimiser == "adamw":
        return torch.optim.AdamW(
            parameters, recipe.lr, (0.9, recipe.beta2), weight_decay=recipe.weight_decay, **kernel
        )
    optimiser = torch.optim.SGD(
        parameters,
        recipe.lr,
        momentum=0.9,
        weight_decay=recipe.weight_decay,
        nesterov=recipe.optimiser == "nesterov",
        **kernel,
    )
    # If its first update overflows, torch's fused SGD leaves the momentum as unwritten memory.
    for parameter in parameters if fused else ():
        optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimiser
