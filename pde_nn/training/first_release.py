"""Resuming a run of format 1 or 2 with the model and the prior that it began with."""

from dataclasses import asdict, replace
from typing import Any

from torch import nn

from pde_nn.data import Data, Schema
from pde_nn.methods.priors.jitter import CrossValidatedJitter, LocalJitter
from pde_nn.models.architecture import Continuous
from pde_nn.models.catalogue import as_network, is_stored_flow
from pde_nn.models.layered import Layered
from pde_nn.models.network import Network
from pde_nn.models.stored_flows import stored_flow
from pde_nn.models.wrapped import Wrapped
from pde_nn.training.preparation import ModelChoice


def reading_as_begun(stored: dict[str, Any] | None, task: str | None) -> dict[str, Any]:
    """Options for `load_dataset` that keep a stored run's columns and classes, such as NA."""
    schema = stored and stored["model"]["schema"]
    if not schema or "features" in schema:
        return {"task": task}
    like = Schema.from_description(schema) if len(schema["shape"]) == 1 else None
    return {"task": task or "classification", "like": like}


def as_begun(stored: dict[str, Any], model: ModelChoice, data: Data) -> tuple[ModelChoice, Data]:
    """Only defaults are replaced, so that a change of the user's own is still refused."""
    if isinstance(model, nn.Module) and "sde_layers" not in stored["model"]["options"]:
        model = _with_noise_left_on(as_network(model))
    if data.is_images:
        return model, data
    prior = stored["method"].get("prior")
    if data.prior is None and prior == {"class": LocalJitter.__name__}:
        data = replace(data, prior=LocalJitter.fit(data.train.x))
    if data.prior is None and prior == {"class": CrossValidatedJitter.__name__}:
        data = replace(data, prior=CrossValidatedJitter.fit(data.train))
    shape = Continuous() if model == "continuous" else model
    if isinstance(shape, Continuous) and is_stored_flow(stored["model"]):
        options = stored["model"]["options"]
        chosen = {k: v for k, v in asdict(shape).items() if v != getattr(Continuous, k)}
        if chosen.items() <= options.items():
            model = stored_flow(data.schema, options)
            model.scaling.fit(data.train.x)
    return model, data


def _with_noise_left_on(model: Network) -> Network:
    """No method of format 1 reached the G of a user's own layers."""
    if not isinstance(model, Layered):
        return model
    begun = Wrapped(model.plain, model.sites, model.schema)
    begun.diffusion = model.diffusion
    begun.set_sigma(model.noise if model.sites else 0.0)
    return begun
