"""Random crops and mirroring."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._checks import check_count
from .batches import check_images, check_switch, draw_integers, send
from .kernels import crop_padded


@dataclass(frozen=True)
class CropFlip:
    """Pads by `pad` black pixels, crops back to size at random, and mirrors half of the images."""

    pad: int = 4
    flip: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "pad", check_count("pad", self.pad, least=0, most=256))
        check_switch("flip", self.flip)

    def __call__(self, images: Tensor) -> Tensor:
        check_images(images)
        corners = send(draw_integers(2 * self.pad + 1, len(images), 2), images.device)
        crops = crop_padded(images, self.pad, self.pad, corners)
        if self.flip:
            mirrored = send(draw_integers(2, len(images), 1, 1, 1) == 1, images.device)
            crops = torch.where(mirrored, crops.flip(3), crops)
        return torch.empty_like(images).copy_(crops)
