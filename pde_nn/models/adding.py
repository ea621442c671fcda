"""`add_diffusion`: finding the named layers of a user's network, and their sizes."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.models.inputs import as_input, device_of, evaluating
from pde_nn.models.layered import wrap
from pde_nn.models.wrapped import Site, Wrapped, logits_of, visiting


def add_diffusion(
    module: nn.Module, after: Sequence[str], example: Any, *, feature_axis: int | None = None
) -> Wrapped:
    """Add learned diffusion after some layers of any classifier, without editing it.

    The result shares its weights with `module`, which is `result.plain`: train the one, and
    deploy the other.

    `train` and `predict` feed it images or float vectors only. For token numbers, call it in a loop
    of your own.

    Args:
        module: Returns logits, or an object or a dict with `logits`.
        after: Layers, named as in `module.named_modules()`. Each must run once in a pass, and
            return a tensor, or a tuple that starts with one, whose first axis is the batch.
        example: A small batch of input, to find the sizes of those layers.
        feature_axis: Where the features lie. By default it is 1 for maps (n, c, h, w), and the
            last axis for tokens (n, length, c) and vectors.
    """
    layers = [after] if isinstance(after, str) else list(after)
    _check_layers(module, layers)
    wrapped = wrap(module, find_sites(module, layers, example, feature_axis))
    wrapped.set_sigma(None)
    return wrapped


def find_sites(
    module: nn.Module, layers: list[str], example: Any, feature_axis: int | None = None
) -> list[Site]:
    """In the order in which the layers run."""
    x = as_input(example, device_of(module))
    calls: list[tuple[int, torch.Size]] = []

    def measure(index: int, h: Tensor) -> Tensor:
        calls.append((index, h.shape))
        return h

    with evaluating(module), visiting(module, layers, measure):
        logits_of(module(x.contiguous()))
    for index, layer in enumerate(layers):
        if (count := sum(called == index for called, _ in calls)) != 1:
            raise ValueError(
                f"Layer {layer!r} ran {count} times in one pass. Name a layer that runs once, "
                "such as the block around it."
            )
    return [_site(layers[index], shape, feature_axis) for index, shape in calls]


def _check_layers(module: nn.Module, layers: list[str]) -> None:
    known = [name for name, _ in module.named_modules() if name]
    if not layers or len(set(layers)) < len(layers):
        raise ValueError(f"after={layers} must name at least one layer, and none twice.")
    for layer in layers:
        if layer not in known:
            nearest = get_close_matches(str(layer), known, n=5, cutoff=0.3) or known[:10]
            raise ValueError(
                f"{type(module).__name__} has no layer {layer!r}. Use a name from "
                f"module.named_modules(), such as: {', '.join(nearest)}."
            )


def _site(layer: str, shape: torch.Size, axis: int | None) -> Site:
    if axis is None:
        axis = 1 if len(shape) > 3 else -1
    if not -len(shape) < axis < len(shape) or axis == 0:
        raise ValueError(
            f"Layer {layer!r} returns shape {tuple(shape)}, which has no features on axis {axis}. "
            "Choose another layer or feature_axis; axis 0 is the batch."
        )
    return Site(layer, axis, shape[axis])
