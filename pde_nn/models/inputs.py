"""Getting samples into a model."""

from collections.abc import Iterator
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
    return x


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
