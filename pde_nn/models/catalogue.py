"""Models by name, and the description from which a saved one is built again."""

from dataclasses import asdict
from typing import Any
from weakref import WeakSet

from torch import nn

from pde_nn.data import Data, Schema
from pde_nn.data.loading import holds_picture_files
from pde_nn.models.architecture import Continuous
from pde_nn.models.hub import PREFIX, HubModel
from pde_nn.models.image_flow import ImageFlow
from pde_nn.models.layered import wrap
from pde_nn.models.network import Network
from pde_nn.models.noisy import NoisyResNets
from pde_nn.models.pretrained import Pretrained, own_size
from pde_nn.models.resnet import RESNETS, ResNet
from pde_nn.models.stored_flows import stored_flow
from pde_nn.models.transport_flow import TransportFlow
from pde_nn.models.wrapped import Site, Wrapped
from pde_nn.noise import read_noise
from pde_nn.noise.input_diffusion import Amplitude
from pde_nn.solvers import check_name

MODEL_NAMES = ("continuous", *RESNETS)
REGRESSORS: WeakSet[nn.Module] = WeakSet()
"""Users' modules that were last trained on numeric targets."""


def on_hub(model: object) -> HubModel | None:
    named = isinstance(model, str) and model.startswith(PREFIX)
    return HubModel(str(model).removeprefix(PREFIX)) if named else None


def check_model_name(name: str) -> None:
    if on_hub(name):
        return
    if "/" in name:
        raise ValueError(f"Unknown model {name!r}. Did you mean {PREFIX + name!r}?")
    check_name("model", name, (*MODEL_NAMES, f"{PREFIX}NAME"))


def reading_size(model: object, source: Any) -> tuple[int, int] | None:
    """A pretrained network has pictures read at its own size. Arrays it enlarges as it goes."""
    pretrained = on_hub(model)
    return own_size(pretrained) if pretrained and holds_picture_files(source) else None


def new_model(name: str | Continuous, data: Data) -> Network:
    """Without diffusion, and suited to its training samples."""
    if pretrained := on_hub(name):
        return Pretrained.for_data(pretrained, data)
    model = build_model(name, data.schema)
    model.adapt(data.train.x)
    return model


def build_model(name: str | Continuous, schema: Schema, **options: Any) -> Network:
    """A new model without diffusion."""
    if isinstance(name, Continuous):
        return name._build(schema)
    if check_name("model", name, MODEL_NAMES) == "continuous":
        if len(schema.shape) == 3:
            return ImageFlow(schema, **options)
        return Continuous(**options)._build(schema)
    if len(schema.shape) != 3:
        raise ValueError(
            f"Model {name!r} takes images, but these samples are vectors of {schema.shape[0]} "
            "features. Use model='continuous'."
        )
    return ResNet(name, schema)


def as_network(model: nn.Module) -> Network:
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"model is a {type(model).__name__}. Give a torch.nn.Module, such as run.model or "
            "pde_nn.load(folder)."
        )
    return model if isinstance(model, Network) else wrap(model)


def answering(model: nn.Module) -> Network:
    """For predictions, which take a bare module's outputs for logits."""
    network = as_network(model)
    if network.schema is None and model in REGRESSORS:
        raise ValueError(
            f"This {type(model).__name__} was fitted to numbers, and its outputs are no logits. "
            "Give run.model, which knows the targets; or after your own loop, call it yourself."
        )
    return network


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


def is_stored_flow(description: dict[str, Any]) -> bool:
    """Whether it is the model for vectors of format 1 or 2, which could add no coordinates."""
    vectors = len(description["schema"]["shape"]) == 1
    flows = description["name"] == TransportFlow.name
    return vectors and flows and "extra" not in description["options"]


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
        elif is_stored_flow(description):
            model = stored_flow(schema, options)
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
        model = (wrap if "sde_layers" in options else Wrapped)(plain, sites, schema)
    model.readout = model.task.readout(None)
    if description["has_diffusion_weights"]:
        model.set_sigma(None)
    model.set_sigma(read_noise(description["sigma"]))
    if at_input := description.get("input_diffusion"):
        if at_input["has_weights"]:
            model.set_input_sigma(None)
        model.set_input_sigma(read_noise(at_input["sigma"]), Amplitude(**at_input["reach"]))
    return model
