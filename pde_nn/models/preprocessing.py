"""What a pretrained network's processor does to an image, as a layer."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from pde_nn.data.dataset import Shape

PROBE_SIDE = 64
PROBE_COLOURS = ("black", "red", "lime", "blue")


class Preprocessing(nn.Module):
    """From images in [0, 1] to the size and the colours that a network was trained on.

    It lies inside the model, so that augmentation, noise and corruptions all act on plain pixels.
    """

    colours: Tensor
    black: Tensor

    def __init__(self, size: Shape) -> None:
        super().__init__()
        self.size = tuple(size)
        self.register_buffer("colours", torch.eye(3))
        self.register_buffer("black", torch.zeros(3))

    @classmethod
    def like(cls, processor: Any) -> "Preprocessing":
        """Read off four plain pictures, since each family words its scaling in its own way."""
        pictures = [Image.new("RGB", (PROBE_SIDE, PROBE_SIDE), name) for name in PROBE_COLOURS]
        seen = torch.as_tensor(np.stack(processor(pictures)["pixel_values"])).float()
        if seen.ndim != 4 or seen.shape[1] != 3:
            raise ValueError(
                f"{type(processor).__name__} turns a picture into shape {tuple(seen.shape[1:])}, "
                "not (3, height, width). Choose a network such as hub:microsoft/resnet-50."
            )
        height, width = seen.shape[2:]
        middles = seen[:, :, height // 2, width // 2]
        layer = cls((height, width))
        layer.black, layer.colours = middles[0].clone(), (middles[1:] - middles[0]).T.contiguous()
        return layer

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2:] != self.size:
            # Enlarging needs no filter, and not every device has the gradient of one.
            shrinks = any(now > wanted for now, wanted in zip(x.shape[2:], self.size, strict=True))
            x = nn.functional.interpolate(x, self.size, mode="bilinear", antialias=shrinks)
        x = x.expand(-1, 3, -1, -1)
        return nn.functional.conv2d(x, self.colours[:, :, None, None], self.black)
