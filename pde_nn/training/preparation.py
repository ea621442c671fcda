"""From what a user gives to the model that the loop needs."""

import torch
from torch import nn

from pde_nn.data import Data
from pde_nn.methods import Method
from pde_nn.models import (
    Continuous,
    Network,
    as_input,
    as_network,
    evaluating,
)
from pde_nn.models.catalogue import REGRESSORS, new_model
from pde_nn.tasks import task_of

ModelChoice = str | Continuous | nn.Module


def prepare_model(model: ModelChoice, method: Method, data: Data, device: torch.device) -> Network:
    if model is Continuous:
        raise TypeError("model is the class Continuous. Call it: model=Continuous(head='mlp').")
    if isinstance(model, str | Continuous):
        network = new_model(model, data)
    else:
        network = as_network(model)
        _check_fit(network.to(device), data, device)
        network.schema = data.schema
        (REGRESSORS.add if data.targets else REGRESSORS.discard)(model)
        network.survey(as_input(data.train.x[:2], device))
    network = method.prepare(network) or network
    # A model that has been trained keeps the units that its weights know.
    network.readout = network.readout or network.task.readout(data.train.y)
    if network.channels_last:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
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
