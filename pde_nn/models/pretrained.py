"""A pretrained network with a new head, and places for diffusion."""

import hashlib
import inspect
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from pde_nn.data import Data, Schema
from pde_nn.data.dataset import Shape
from pde_nn.models import hub
from pde_nn.models.adding import find_sites
from pde_nn.models.hub import Preprocessing
from pde_nn.models.network import Change
from pde_nn.models.recipe import Optimiser, Recipe
from pde_nn.models.wrapped import Site, Wrapped
from pde_nn.noise import NO_NOISE, Noise
from pde_nn.tasks import task_of

MOST_STAGES, BATCH_NORM_MOMENTUM = 4, 0.1


class Rates(NamedTuple):
    rate: float
    head_gain: float


# A transformer forgets what it knew at a rate that suits a ResNet: benchmarks/pretrained.py --rates
WITH_BATCH_NORM, WITHOUT_BATCH_NORM = Rates(2e-4, 10.0), Rates(6e-6, 100.0)


class Classifier(nn.Module):
    """Images in [0, 1] to logits. `network` is transformers' own model.

    The logits are multiplied by `gain`. Under Adam, a head that starts at zero then learns that
    many times as fast as the pretrained layers.
    """

    def __init__(self, preprocessing: Preprocessing, network: Any, gain: float) -> None:
        super().__init__()
        self.preprocessing, self.network, self.gain = preprocessing, network, gain
        # A ViT takes a new size only if it is asked to fit its positions to it.
        takers = (inspect.signature(part.forward).parameters for part in network.modules())
        stretches = any("interpolate_pos_encoding" in names for names in takers)
        self.keywords = {"interpolate_pos_encoding": True} if stretches else {}

    def forward(self, x: Tensor) -> Tensor:
        pixels = self.preprocessing(x)
        return self.gain * self.network(pixels, return_dict=True, **self.keywords).logits


class Pretrained(Wrapped):
    name = "pretrained"

    def __init__(
        self, source: str, classifier: Classifier, sites: Sequence[Site], schema: Schema
    ) -> None:
        super().__init__(classifier, sites, schema)
        self.source = source

    def diffuse_images(self, sigma: Noise | float | None) -> None:
        """Coverage in the stages would double the cost of a step."""
        self.set_sigma(NO_NOISE)
        self.set_input_sigma(sigma)

    def first_loss_scale(self) -> float:
        """The gain multiplies the head's gradient, and a short run has no updates to spare."""
        classifier: Any = self.plain
        return 2.0 ** (14 - math.ceil(math.log2(classifier.gain)))

    @classmethod
    def for_data(cls, model: hub.HubModel, data: Data) -> "Pretrained":
        """It works at the size that the data was asked to have, or else at its own."""
        title, shape = hub.PREFIX + model.source, data.schema.shape
        if not data.is_images or shape[2] not in (1, 3):
            raise ValueError(
                f"{title} takes grey or colour images, but these samples have shape {shape}. "
                "Use model='continuous'."
            )
        preprocessing = Preprocessing.like(model.processor())
        preprocessing.size = data.asked_size or preprocessing.size
        network = model.classifier(task_of(data.schema).outputs)
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):  # some keep TensorFlow's, which is 1 − torch's
                layer.momentum = min(layer.momentum or BATCH_NORM_MOMENTUM, BATCH_NORM_MOMENTUM)
        classifier = Classifier(preprocessing, network, _rates(network).head_gain)
        try:
            example = torch.zeros(2, shape[2], *shape[:2])
            sites = find_sites(classifier, _stage_ends(classifier), example)
        except (RuntimeError, ValueError) as error:
            height, width = preprocessing.size
            raise ValueError(
                f"{title} fails on images of {height}×{width}: {str(error).splitlines()[0]} "
                "Leave size out, or choose another network."
            ) from error
        return cls(model.source, classifier, sites, data.schema)

    @classmethod
    def from_options(cls, schema: Schema, options: dict[str, Any]) -> "Pretrained":
        """From a run's record alone: neither the hub nor the first folder is read."""
        network = hub.untrained_classifier(options["configuration"])
        if _layout(network) != options["layout"]:
            version = options["configuration"]["transformers_version"]
            raise ValueError(
                f"This run is from transformers {version}, and {hub.library().__version__} lays "
                f"out {hub.PREFIX}{options['source']} in another way. To load it: pip install "
                f"transformers=={version}"
            )
        classifier = Classifier(Preprocessing(options["size"]), network, options["gain"])
        sites = [Site(**site) for site in options["sites"]]
        return cls(options["source"], classifier, sites, schema)

    def options(self) -> dict[str, Any]:
        classifier: Any = self.plain
        return {
            "source": self.source,
            "size": list(classifier.preprocessing.size),
            "gain": classifier.gain,
            "sites": [asdict(site) for site in self.sites],
            "layout": _layout(classifier.network),
            "configuration": hub.configuration_of(classifier.network),
        }

    def run(self, x: Tensor, visit: Change, at_stem: Change) -> Tensor:
        # A penalty on the input's gradient needs second derivatives, which fused attention lacks.
        with sdpa_kernel(SDPBackend.MATH) if x.requires_grad else nullcontext():
            return super().run(x, visit, at_stem)

    def working_shape(self, shape: Shape) -> Shape:
        classifier: Any = self.plain
        return (*classifier.preprocessing.size, 3)

    def usual_recipe(self, data: Data, published_rate: float) -> Recipe:
        return Recipe(10, 32, _rates(self.plain).rate, Optimiser("adamw", 0.01))

    def compilable_parts(self) -> list[nn.Module]:
        stages = self.plain.get_submodule(self.sites[0].layer.rpartition(".")[0])
        return [*(part for stage in stages.children() for part in _called(stage)), *self.diffusion]


def own_size(model: hub.HubModel) -> tuple[int, int]:
    height, width = Preprocessing.like(model.processor()).size
    return height, width


def _rates(network: nn.Module) -> Rates:
    normed = any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
    return WITH_BATCH_NORM if normed else WITHOUT_BATCH_NORM


def _stage_ends(network: nn.Module) -> list[str]:
    """Evenly spaced members of the largest list of layers: a ResNet's stages, a ViT's blocks."""
    lists = {
        name: part
        for name, part in network.named_modules()
        if isinstance(part, nn.ModuleList | nn.Sequential)
    }
    home = max(lists, key=lambda name: sum(map(torch.numel, lists[name].parameters())))
    # A stage that is itself a list is never called, and ends with its last block.
    ends = [
        f"{home}.{name}" + (f".{len(part) - 1}" if isinstance(part, nn.ModuleList) else "")
        for name, part in lists[home].named_children()
    ]
    count = min(len(ends), MOST_STAGES)
    return [ends[len(ends) * n // count - 1] for n in range(1, count + 1)]


def _called(module: nn.Module) -> Iterator[nn.Module]:
    """Its children; in place of a list, which is only looped over, that list's members."""
    for child in module.children():
        yield from _called(child) if isinstance(child, nn.ModuleList | nn.Sequential) else [child]


def _layout(network: nn.Module) -> str:
    """A digest of the weights' names, which transformers changes between releases."""
    return hashlib.sha256(" ".join(sorted(network.state_dict())).encode()).hexdigest()[:16]
