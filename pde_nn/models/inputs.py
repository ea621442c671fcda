"""Getting samples into a model, and the modes in which it runs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters(), torch.empty(0)).device


def as_input(samples: Any, device: torch.device) -> Tensor:
    """A batch as models take it: uint8 images (n, h, w, c) become float (n, c, h, w) in [0, 1]."""
    if not isinstance(samples, Tensor):
        array = np.asarray(samples)
        samples = torch.from_numpy(
            array.astype(np.float32 if array.dtype == float else array.dtype)
        )
    x = samples.to(device, non_blocking=device.type == "cuda")
    if x.dtype == torch.uint8 and x.ndim == 4:
        return x.permute(0, 3, 1, 2) / 255
    return x.to(torch.get_default_dtype()) if x.dtype == torch.float32 else x


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients; afterwards each layer has its own mode back."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, training in modes.items():
            module.training = training


@contextmanager
def frozen(parameters: Iterable[nn.Parameter]) -> Iterator[None]:
    """What is computed inside the block has no gradient for these."""
    changed = [parameter for parameter in parameters if parameter.requires_grad]
    try:
        for parameter in changed:
            parameter.requires_grad_(False)
        yield
    finally:
        for parameter in changed:
            parameter.requires_grad_(True)
