"""The operations. Each changes a contiguous uint8 batch (n, channels, height, width) in place.

Each parameter is a float32 tensor of shape (n, 1, 1, 1), so every image has its own.
Rounding follows torchvision's operations on 8-bit tensors, which its AugMix uses.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from .batches import store
from .crop import shifted

Kernel = Callable[..., None]


def warp(pixels: Tensor, *matrix: Tensor, mode: str) -> None:
    """Reads each pixel from where a 2×3 matrix sends it; the image spans [−1, 1] on both axes."""
    height, width = pixels.shape[2:]
    x, y = (
        torch.linspace(1 / n - 1, 1 - 1 / n, n, dtype=torch.float32, device=pixels.device)
        for n in (width, height)
    )
    # A matrix product would lose precision under autocast or TF32.
    along_x, along_y, offset = torch.cat(matrix, 1).unflatten(1, (2, 3)).unbind(2)
    grid = torch.addcmul(offset, along_y, y[:, None]) + along_x * x
    warped = grid_sample(pixels.float(), grid.permute(0, 2, 3, 1), mode, align_corners=False)
    store(pixels, warped.round_())


warp_bilinear = partial(warp, mode="bilinear")
warp_nearest = partial(warp, mode="nearest")


def translate(pixels: Tensor, down: Tensor, right: Tensor) -> None:
    """Moves by whole pixels, up to half of the image's side."""
    radius = (pixels.shape[2] // 2, pixels.shape[3] // 2)
    pixels.copy_(shifted(pixels, down.flatten().long(), right.flatten().long(), radius))


def posterize(pixels: Tensor, mask: Tensor) -> None:
    pixels.bitwise_and_(mask.byte())


def solarize(pixels: Tensor, threshold: Tensor) -> None:
    bright = torch.ge(pixels, threshold.byte(), out=torch.empty_like(pixels))
    pixels.bitwise_xor_(bright.mul_(255))


def autocontrast(pixels: Tensor) -> None:
    low = pixels.amin((2, 3), keepdim=True)
    span = pixels.amax((2, 3), keepdim=True).sub_(low)
    flat = span == 0
    scale = 255 / span.masked_fill_(flat, 255).float()
    store(pixels, pixels.sub_(low.masked_fill_(flat, 0)) * scale)


def equalize(pixels: Tensor) -> None:
    planes = pixels.flatten(2)
    levels = planes.long()
    counts = levels.new_zeros(*planes.shape[:2], 256, dtype=torch.int32)
    counts.scatter_add_(2, levels, counts.new_ones(()).expand_as(levels))
    darker = counts.cumsum(2, dtype=torch.int32).sub_(counts)
    step = darker.gather(2, planes.amax(2, keepdim=True).long()) // 255
    table = darker.add_(step // 2).div_(step.clamp(min=1), rounding_mode="trunc").clamp_(max=255)
    unchanged = torch.arange(256, dtype=torch.uint8, device=pixels.device)
    torch.gather(torch.where(step == 0, unchanged, table.byte()), 2, levels, out=planes)


def brightness(pixels: Tensor, factor: Tensor) -> None:
    store(pixels, (pixels * factor).clamp_(max=255))


def color(pixels: Tensor, factor: Tensor) -> None:
    values = pixels.float()
    store(pixels, torch.lerp(_grey(values), values, factor).clamp_(0, 255))


def contrast(pixels: Tensor, factor: Tensor) -> None:
    values = pixels.float()
    mean = _grey(values).mean((2, 3), keepdim=True)
    store(pixels, values.sub_(mean).mul_(factor).add_(mean).clamp_(0, 255))


def sharpness(pixels: Tensor, factor: Tensor) -> None:
    height, width = pixels.shape[2:]
    if min(height, width) < 3:
        return
    values = pixels.float()
    # Summing along whole planes is twice as fast as row by row. Only the border, which is not
    # kept, gets neighbours from the wrong row.
    planes = values.flatten(2)
    inner = planes[..., width + 1 : -width - 1]
    box = _sum_of_three(_sum_of_three(planes, width), 1)
    smooth = box.add_(inner, alpha=4).div_(13).round_()
    torch.lerp(smooth, inner, factor[..., 0], out=inner)
    store(pixels[..., 1:-1, 1:-1], values.clamp_(0, 255)[..., 1:-1, 1:-1])


def _sum_of_three(values: Tensor, gap: int) -> Tensor:
    return (values[..., : -2 * gap] + values[..., gap:-gap]).add_(values[..., 2 * gap :])


def _grey(values: Tensor) -> Tensor:
    if values.shape[1] == 1:
        return values
    red, green, blue = values.split(1, dim=1)
    return (0.2989 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114).floor_()
