"""The states that a continuous model's samples pass through."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn._random import seeded
from pde_nn.data import samples_for
from pde_nn.evaluation.prediction import MAX_DRAWS, Sampling
from pde_nn.integration import SDELayer
from pde_nn.integration.layer import settings_of
from pde_nn.models import VectorFlow, as_input, as_network, device_of, evaluating
from pde_nn.models.layers import ends_of, sde_layers
from pde_nn.solvers import check_count

USUAL_TIMES = 17


def trajectories(
    model: nn.Module,
    x: Any,
    *,
    times: Any = None,
    paths: int = 1,
    steps: int | None = None,
    method: str | None = None,
    seed: int | None = None,
) -> np.ndarray:
    """The states along a model's flow, as (times, paths, samples, coordinates).

    For the built-in model they are in the data's own units, so each path starts at its sample, and
    any added coordinates come last. For a model of your own, they are its layer's states.

    Args:
        model: A continuous model for vectors, or any module with one `SDELayer`.
        x: The samples, as for `predict`.
        times: Rising times within the layer's span, which is 0 to 1 for the built-in model. By
            default 17 even ones.
        paths: Noisy paths from each sample; 0 gives the one path without noise.
        steps: With `method` and `seed`, as for `predict`.
    """
    network = as_network(model)
    if len(layers := sde_layers(network)) != 1:
        raise ValueError(
            f"trajectories follows one SDELayer, and this model has {len(layers) or 'none'}. Give "
            "a continuous model for vectors; or read each stage's states from "
            "model.trace(x, diffusion=True)."
        )
    samples = samples_for(x, network.schema)
    width = network.state_size if isinstance(network, VectorFlow) else np.prod(samples.shape[1:])
    count = USUAL_TIMES if times is None else np.prod(np.shape(times))
    size = max(int(len(samples) * width * count), 1)
    copies = max(check_count("paths", paths, 0, max(MAX_DRAWS // size, 1)), 1)
    solve = Sampling.of(network, samples, paths, steps, method).solve
    found: list[Tensor] = []

    def follow(layer: SDELayer, inputs: Any, call: dict[str, Any], _: Any) -> None:
        span = ends_of(settings_of(layer, call))
        wanted = np.linspace(*span, USUAL_TIMES) if times is None else times
        changes: dict[str, Any] = {"span": span, "times": wanted, "prior_drift": None}
        found.append(layer.forward(*inputs, **call | changes))

    device, dtype = device_of(network), next(network.parameters(), torch.empty(0)).dtype
    start = as_input(samples[:], device).to(dtype)
    hook = layers[0].register_forward_hook(follow, with_kwargs=True)
    with hook, evaluating(network), seeded(seed, device):
        network(torch.cat([start] * copies), diffusion=paths > 0, **solve)
    states = found[0].unflatten(1, (copies, -1)).cpu().double()
    if isinstance(network, VectorFlow):
        features = states[..., : network.features]
        features.copy_(deepcopy(network.scaling).cpu().inverse(features))
    return states.numpy()
