"""Resuming a run of format 1 on vectors, with the model and the prior that it began with."""

from dataclasses import replace
from typing import Any

from pde_nn.data import Data
from pde_nn.methods.priors.jitter import LocalJitter
from pde_nn.models.catalogue import is_first_flow
from pde_nn.models.first_flow import FirstFlow
from pde_nn.training.preparation import ModelChoice


def as_begun(stored: dict[str, Any], model: ModelChoice, data: Data) -> tuple[ModelChoice, Data]:
    """Only defaults are replaced, so that a change of the user's own is still refused."""
    if data.is_images:
        return model, data
    if data.prior is None and stored["method"].get("prior") == {"class": LocalJitter.__name__}:
        data = replace(data, prior=LocalJitter.fit(data.train.x))
    if model == "continuous" and is_first_flow(stored["model"]):
        model = FirstFlow(data.schema)
        model.adapt(data.train.x)
    return model, data
