"""Random crops and mirroring."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from pde_nn.solvers import check_count

from .batches import check_images, check_switch, draw_integers, send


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
        crops = torch.empty_like(images)
        if not len(images):
            return crops
        shifts = draw_integers(2 * self.pad + 1, 2, len(images)) - self.pad
        down, right = send(shifts, images.device)
        moved = shifted(images.detach(), down, right, (self.pad, self.pad))
        if self.flip:
            mirrored = send(draw_integers(2, len(images), 1, 1, 1) == 1, images.device)
            moved = torch.where(mirrored, moved.flip(3), moved)
        return crops.copy_(moved)


def shifted(images: Tensor, down: Tensor, right: Tensor, radius: tuple[int, int]) -> Tensor:
    """Each image moved by its own whole pixels, at most `radius` on each axis, over black."""
    radius_y, radius_x = radius
    padded = pad(images, (radius_x, radius_x, radius_y, radius_y)).contiguous()
    _, channels, height, width = padded.shape
    size, unmoved = channels * height * width, radius_y * width + radius_x
    # A view with a crop starting at every element, so that one index picks each image's crop.
    count = (len(images) - 1) * size + 2 * unmoved + 1
    crops = padded.as_strided((count, *images.shape[1:]), (1, height * width, width, 1))
    starts = torch.arange(unmoved, count, size, device=images.device)
    starts.sub_(down, alpha=width).sub_(right)
    # On the CPU, index_select copies whole rows, and is six times as fast.
    return crops.index_select(0, starts) if images.is_cpu else crops[starts]
