"""What only runs of formats 1 and 2 need: their models, their settings and their split."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.checkpoints.old_image_flow import FirstImageFlow
from pde_nn.data import Data, Schema
from pde_nn.data.splits import rank_in_class, strata, with_held_out
from pde_nn.models import Continuous, Network, Wrapped, as_network, build_model, fields
from pde_nn.models.heads import HEADS
from pde_nn.models.layered import Layered
from pde_nn.models.layers import sde_layers
from pde_nn.models.network import Change, Trace
from pde_nn.models.scaling import Standardise
from pde_nn.models.vector_flow import VectorFlow
from pde_nn.tasks import task_of

TOP_SPEED = 2.0
LEAST_SIGMA = 0.01
INERTIA = {"sine": 100.0, "mlp": 10.0, "linear": 2.5}  # format 2's factor on the penalty for F²
AT_RANDOM = "at random"
RETIRED_PRIORS = {"class": "LocalJitter"}, {"class": "CrossValidatedJitter"}


class _Field(nn.Module):
    """A small network of (t, h). Its sine layer lets it learn fine structure early."""

    def __init__(self, features: int, width: int, offset: float) -> None:
        super().__init__()
        self.waves = nn.Linear(features, width)
        self.frequency = nn.Parameter(torch.randn(width))
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(width, features)
        # Waves as fine as suit a plane would only memorise in many dimensions.
        nn.init.normal_(self.waves.weight, std=2.8 / max(features, 2))
        nn.init.uniform_(self.waves.bias, -np.pi, np.pi)
        nn.init.normal_(self.out.weight, std=0.01)
        nn.init.constant_(self.out.bias, offset)

    def unbounded(self, t: Tensor, h: Tensor) -> Tensor:
        phase = torch.addcmul(self.waves.bias, t.unsqueeze(-1), self.frequency)
        waves = torch.addmm(phase, h, self.waves.weight.T).sin()
        return self.out(nn.functional.silu(self.hidden(waves)))


class _Drift(_Field):
    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return TOP_SPEED * self.unbounded(t, h).tanh()


class _Diffusion(_Field):
    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return self.unbounded(t, h).sigmoid() + LEAST_SIGMA


class FirstFlow(VectorFlow):
    def __init__(
        self, schema: Schema, training_steps: Sequence[int] = (10,), steps: int = 64
    ) -> None:
        (features,) = schema.shape
        width = 48 if features <= 8 else 128
        head = nn.Sequential(
            nn.Linear(features, width), nn.Tanh(), nn.Linear(width, len(schema.classes))
        )
        drift = _Drift(features, width, offset=0.0)
        super().__init__(schema, Standardise(features), drift, head, training_steps, steps)
        self.width = width

    def make_diffusion(self) -> list[nn.Module]:
        return [_Diffusion(self.features, 2 * self.width // 3, offset=-2.4)]


class _SecondDrift(fields.PhasedField):
    def __init__(
        self, features: int, width: int, depth: int, speed_limit: float, gain: float
    ) -> None:
        super().__init__(features, width, depth, frequency=1.0)
        self.speed_limit, self.gain = speed_limit, gain

    def forward(self, t: Tensor, h: Tensor) -> Tensor:
        return self.speed_limit * (self.gain * self.layers(self.phases(t, h).sin())).tanh()


class SecondFlow(VectorFlow):
    def __init__(
        self,
        schema: Schema,
        head: str,
        width: int,
        depth: int,
        speed_limit: float,
        training_steps: Sequence[int],
        steps: int,
    ) -> None:
        (features,), outputs = schema.shape, task_of(schema).outputs
        units, gain = (math.ceil(width / 2), 0.1) if head == "sine" else (width, 1.0)
        drift = _SecondDrift(features, units, depth, speed_limit, gain)
        kind, layers = ("mlp", 0) if head == "linear" else (head, depth)
        readout = HEADS[kind](features, width, layers, outputs)
        super().__init__(schema, Standardise(features), drift, readout, training_steps, steps)
        self.inertia = INERTIA[head]
        self._shape = {"head": head, "width": width, "depth": depth, "speed_limit": speed_limit}

    def make_diffusion(self) -> list[nn.Module]:
        return [fields.Sigma(self.features)]

    def kinetic_energy(self, velocities: Sequence[Tensor]) -> Tensor:
        return self.inertia * super().kinetic_energy(velocities)

    def options(self) -> dict[str, Any]:
        return self._shape | super().options()


class AlwaysNoisy(Wrapped):
    """A user's module with `SDELayer`s, whose noise no method of format 1 reached."""

    @property
    def is_noisy(self) -> bool:
        return True

    def walk(
        self, x: Tensor, diffusion: bool, trace: Trace, change: Change, solve: dict[str, Any]
    ) -> Tensor:
        def silence(_: nn.Module, inputs: Any, options: dict[str, Any]) -> tuple[Any, Any]:
            return inputs, options | {"diffusion": False}

        with ExitStack() as hooks:
            for layer in () if diffusion else sde_layers(self.plain):
                hooks.callback(layer.register_forward_pre_hook(silence, with_kwargs=True).remove)
            return super().walk(x, diffusion, trace, change, solve)


def old_flow(description: dict[str, Any]) -> Network | None:
    """The continuous model of format 1 or 2. Later ones record their `extra` or their `widths`."""
    schema, options = Schema.from_description(description["schema"]), description["options"]
    if description["name"] != VectorFlow.name or options.keys() & {"extra", "widths"}:
        return None
    if len(schema.shape) > 1:
        return FirstImageFlow(schema, **options)
    return (SecondFlow if "head" in options else FirstFlow)(schema, **options)


def as_wrapped_then(model: Network, description: dict[str, Any]) -> Network:
    if not isinstance(model, Layered) or "sde_layers" in description["options"]:
        return model
    begun = AlwaysNoisy(model.plain, model.sites, model.schema)
    begun.diffusion = model.diffusion
    begun.set_sigma(model.noise if model.sites else 0.0)
    return begun


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    """An old run's settings, less what is no longer set. It goes on with today's default prior."""
    if "held_out" in settings or "recipe" not in settings:
        return settings
    retired = "fused", "rough_validation", "margin"
    recipe = {k: v for k, v in settings["recipe"].items() if k not in retired}
    method = {k: v for k, v in settings["method"].items() if v not in RETIRED_PRIORS}
    usual = {"validation_seed": settings["seed"], "held_out": AT_RANDOM}
    return usual | settings | {"recipe": recipe, "method": method}


def is_old(settings: dict[str, Any]) -> bool:
    return settings["held_out"] == AT_RANDOM


def model_as_begun(settings: dict[str, Any], model: Any, data: Data) -> Any:
    """Only defaults are replaced, so that a change of the user's own is still refused."""
    description, shape = settings["model"], Continuous() if model == "continuous" else model
    if isinstance(model, nn.Module):
        return as_wrapped_then(as_network(model), description)
    flow = old_flow(description)
    if isinstance(shape, Continuous) and isinstance(flow, VectorFlow):
        chosen = {k: v for k, v in asdict(shape).items() if v != getattr(Continuous, k)}
        if chosen.items() <= description["options"].items():
            flow.scaling.fit(data.train.x)
            return flow
    if data.is_images and model == description["name"]:  # its stem took pixels at any size
        return flow or build_model(model, data.schema)
    return model


def split_as_begun(settings: dict[str, Any], data: Data) -> Data:
    """Rows drawn at random within each class, or each fifth of the first target."""
    augment, count = settings["method"].get("augment"), settings["data"]["validation_samples"]
    if isinstance(augment, dict) and "flip" in augment:  # all pictures were mirrored by default
        data = replace(data, mirror=augment["flip"])
    if len(data.train) == settings["data"]["train_samples"]:
        return data if count else replace(data, validation=None)
    y, rng = strata(data), np.random.default_rng(settings["validation_seed"])
    rank, counts = rank_in_class(y, rng), np.bincount(y)[y]
    spare = np.flatnonzero(rank < counts - 1)
    order = spare[np.lexsort((rng.random(len(spare)), ((rank + 0.5) / counts)[spare]))]
    return with_held_out(data, np.isin(np.arange(len(y)), order[:count]))
