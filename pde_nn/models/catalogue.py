"""Models by name, and users' modules as models."""

from typing import Any

from torch import nn

from pde_nn.data import Data, Schema
from pde_nn.data.loading import holds_picture_files
from pde_nn.models.architecture import Continuous
from pde_nn.models.hub import PREFIX, HubModel
from pde_nn.models.image_flow import ImageFlow
from pde_nn.models.layered import wrap
from pde_nn.models.network import Network
from pde_nn.models.pretrained import Pretrained, own_size
from pde_nn.models.resnet import RESNETS, ResNet, patch_for, patch_options
from pde_nn.solvers import check_name

MODEL_NAMES = ("continuous", *RESNETS)


def on_hub(model: object) -> HubModel | None:
    named = isinstance(model, str) and model.startswith(PREFIX)
    return HubModel(str(model).removeprefix(PREFIX)) if named else None


def check_model_name(name: object) -> None:
    """Refuses a misspelt one before any data is fetched."""
    if not isinstance(name, str) or on_hub(name):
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
    options = (
        patch_options(patch_for(data.schema)) if data.is_images and isinstance(name, str) else {}
    )
    model = build_model(name, data.schema, **options)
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
    return ResNet(name, schema, **options)


def as_network(model: nn.Module) -> Network:
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"model is a {type(model).__name__}. Give a torch.nn.Module, such as run.model or "
            "pde_nn.load(folder)."
        )
    return model if isinstance(model, Network) else wrap(model)


class _Notes(dict[str, Any]):
    """A copy or a pickle of the module gets a plain, empty dict, and so holds nothing of ours."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()


def notes_on(module: nn.Module) -> dict[str, Any]:
    """What must be remembered of a user's module between calls. It lives and dies with that."""
    if not isinstance(vars(module).get("_pde_nn"), _Notes):
        vars(module)["_pde_nn"] = _Notes()
    return vars(module)["_pde_nn"]


def for_prediction(model: nn.Module) -> Network:
    """For predictions, which take a bare module's outputs for logits."""
    network = as_network(model)
    if network.schema is None and notes_on(model).get("regresses"):
        raise ValueError(
            f"This {type(model).__name__} was fitted to numbers, and its outputs are no logits. "
            "Give run.model, which knows the targets; or after your own loop, call it yourself."
        )
    return network
