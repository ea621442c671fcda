"""The description from which a saved model is built again."""

from dataclasses import asdict
from typing import Any

from torch import nn

from pde_nn.checkpoints.old_formats import as_wrapped_then, old_flow
from pde_nn.data import Schema
from pde_nn.models import Network, build_model
from pde_nn.models.layered import wrap
from pde_nn.models.noisy import NoisyResNets
from pde_nn.models.pretrained import Pretrained
from pde_nn.models.transport_flow import TransportFlow
from pde_nn.models.wrapped import Site, Wrapped
from pde_nn.noise import read_noise
from pde_nn.noise.input_diffusion import Amplitude


def describe_model(model: Network) -> dict[str, Any]:
    assert model.schema is not None
    description = {
        "name": model.name,
        "schema": model.schema.describe(),
        "options": model.options(),
        "sigma": model.noise.describe(),
        "has_diffusion_weights": len(model.diffusion) > 0,
    }
    if (at_input := model.input_diffusion) is not None:
        description["input_diffusion"] = {
            "sigma": at_input.noise.describe(),
            "reach": asdict(at_input.amplitude),
            "has_weights": len(at_input.g) > 0,
        }
    return description


def rebuild_model(description: dict[str, Any], module: nn.Module | None) -> Network:
    """The model that `describe_model` described, with fresh weights."""
    schema = Schema.from_description(description["schema"])
    name, options = description["name"], description["options"]
    if name != Wrapped.name:
        if module is not None:
            raise ValueError(f"This run holds the built-in model {name!r}. Leave module= out.")
        if name == NoisyResNets.name:
            model: Network = NoisyResNets.from_options(schema, **options)
        elif name == Pretrained.name:
            model = Pretrained.from_options(schema, options)
        elif flow := old_flow(description):
            model = flow
        elif len(schema.shape) == 1:
            model = TransportFlow(schema, **options)
        else:
            model = build_model(name, schema, **options)
    elif module is None:
        raise ValueError(
            f"This run holds your own {options['class']}, and a run stores no code. Build that "
            "network in Python and pass it: pde_nn.load(folder, module=network)."
        )
    else:
        plain = module.plain if isinstance(module, Wrapped) else module
        sites = [Site(**site) for site in options["sites"]]
        model = as_wrapped_then(wrap(plain, sites, schema), description)
    model.readout = model.task.readout(None)
    if description["has_diffusion_weights"]:
        model.set_sigma(None)
    model.set_sigma(read_noise(description["sigma"]))
    if at_input := description.get("input_diffusion"):
        if at_input["has_weights"]:
            model.set_input_sigma(None)
        model.set_input_sigma(read_noise(at_input["sigma"]), Amplitude(**at_input["reach"]))
    return model
