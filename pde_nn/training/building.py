"""From what a user gives to the model, the recipe and the optimisers that the loop needs."""

import math
from dataclasses import dataclass, replace

import torch
from torch import nn

from pde_nn.data import Data
from pde_nn.evaluation.scoring import checksum
from pde_nn.methods import Method
from pde_nn.models import Continuous, Network, as_input, as_network, evaluating
from pde_nn.models.catalogue import new_model, notes_on
from pde_nn.models.recipe import Recipe
from pde_nn.solvers import check_count, check_number
from pde_nn.tasks import task_of
from pde_nn.training.machine import Machine
from pde_nn.training.replayed import ReplayedStepper
from pde_nn.training.stepper import Stepper

ModelChoice = str | Continuous | nn.Module
MAX_EPOCHS = 100_000


@dataclass(frozen=True)
class Changes:
    """The user's, to a model's usual recipe; or to one that was `stored`."""

    epochs: int | None = None
    batch_size: int | None = None
    lr: float | None = None
    stored: Recipe | None = None

    def to(self, usual: Recipe, samples: int, ranks: int) -> Recipe:
        usual, wanted, epochs = self.stored or usual, self.batch_size, self.epochs
        wanted = usual.batch_size if wanted is None else check_count("batch_size", wanted)
        # BatchNorm needs two samples on every rank.
        batch_size = min(wanted, samples) // ranks * ranks
        if batch_size < 2 * ranks:
            raise ValueError(
                f"A batch of {min(wanted, samples)} is too small for {ranks} process(es). "
                f"Give a batch_size, and a training set, of at least {2 * ranks}."
            )
        if epochs is None:
            epochs = max(usual.epochs, math.ceil(usual.least_updates / (samples // batch_size)))
        return replace(
            usual,
            epochs=check_count("epochs", epochs, most=MAX_EPOCHS),
            batch_size=batch_size,
            lr=usual.lr if self.lr is None else check_number("lr", self.lr, strict=True),
        )


def build(
    model: ModelChoice, method: Method, data: Data, changes: Changes, machine: Machine
) -> Stepper:
    """`method` has been suited to the data."""
    network, ranks = prepare_model(model, method, data, machine.device), machine.ranks
    network.training_checksum = checksum(data.train, data.validation)
    ranks.copy_from_leader([*network.parameters(), *network.buffers()])
    usual = network.task.adapted(network.usual_recipe(data, method._published_rate()))
    recipe = changes.to(usual, len(data.train), ranks.count)
    kind = ReplayedStepper if machine.cuda_graph else Stepper
    return kind(network, method, recipe, machine.precision, ranks)


def prepare_model(model: ModelChoice, method: Method, data: Data, device: torch.device) -> Network:
    if model is Continuous:
        raise TypeError("model is the class Continuous. Call it: model=Continuous(head='mlp').")
    if isinstance(model, str | Continuous):
        network = new_model(model, data)
    else:
        network = as_network(model)
        _check_fit(network.to(device), data, device)
        network.schema = data.schema
        notes_on(model)["regresses"] = bool(data.targets)
        network.find_diffusion_parameters(as_input(data.train.x[:2], device))
    network = method.prepare(network) or network
    # A model that has been trained keeps the units that its weights know.
    network.readout = network.readout or network.task.readout(data.train.y)
    network.arrange_weights()
    return network.to(device)


def _check_fit(network: Network, data: Data, device: torch.device) -> None:
    x = as_input(data.train.x[:2], device)
    try:
        with evaluating(network):
            shape = tuple(network(x).shape)
    except RuntimeError as error:
        raise ValueError(
            f"The model fails on a float32 batch of shape {tuple(x.shape)}: {error}. Give it data "
            "of the size that it takes; load_dataset has size= for images."
        ) from error
    task = task_of(data.schema)
    if shape[:1] != (2,) or not task.takes(shape[1:]):
        raise ValueError(
            f"The model answers 2 samples with shape {shape}, but the data has {task}. Give its "
            f"last layer {len(task.labels)} output(s)."
        )
