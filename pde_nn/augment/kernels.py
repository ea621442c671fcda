"""The operations, on uint8 batches (n, channels, height, width), with parameters for each image.

Each parameter is a float32 tensor of shape (n, 1, 1, 1). A kernel may overwrite its pixels.
Rounding follows torchvision's operations on 8-bit tensors, which its AugMix uses.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from .batches import to_bytes

Kernel = Callable[..., Tensor]


def crop_padded(images: Tensor, pad_y: int, pad_x: int, corners: Tensor) -> Tensor:
    """Crops of the original size from zero-padded images, at `corners` (n, 2) of (top, left)."""
    count, _, height, width = images.shape
    windows = pad(images, (pad_x, pad_x, pad_y, pad_y)).unfold(2, height, 1).unfold(3, width, 1)
    return windows[torch.arange(count, device=images.device), :, corners[:, 0], corners[:, 1]]


def warp(pixels: Tensor, *matrix: Tensor, mode: str) -> Tensor:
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
    return to_bytes(warped.round_())


warp_bilinear = partial(warp, mode="bilinear")
warp_nearest = partial(warp, mode="nearest")


def translate(pixels: Tensor, down: Tensor, right: Tensor) -> Tensor:
    height, width = pixels.shape[2:]
    corners = torch.cat([height // 2 - down, width // 2 - right], 1).flatten(1).long()
    return crop_padded(pixels, height // 2, width // 2, corners)


def posterize(pixels: Tensor, mask: Tensor) -> Tensor:
    return pixels.bitwise_and_(mask.byte())


def solarize(pixels: Tensor, threshold: Tensor) -> Tensor:
    return pixels.bitwise_xor_((pixels >= threshold.byte()).view(torch.uint8).mul_(255))


def autocontrast(pixels: Tensor) -> Tensor:
    low = pixels.amin((2, 3), keepdim=True)
    span = pixels.amax((2, 3), keepdim=True) - low
    flat = span == 0
    scale = 255 / span.masked_fill_(flat, 255).float()
    return to_bytes(pixels.sub_(low.masked_fill_(flat, 0)).float().mul_(scale))


def equalize(pixels: Tensor) -> Tensor:
    planes = pixels.flatten(2)
    levels = planes.long()
    counts = levels.new_zeros(*planes.shape[:2], 256, dtype=torch.int32)
    counts.scatter_add_(2, levels, counts.new_ones(()).expand_as(levels))
    darker = counts.cumsum(2, dtype=torch.int32).sub_(counts)
    step = darker.gather(2, planes.amax(2, keepdim=True).long()) // 255
    table = darker.add_(step // 2).div_(step.clamp(min=1), rounding_mode="trunc").clamp_(max=255)
    unchanged = torch.arange(256, dtype=torch.uint8, device=pixels.device)
    return torch.where(step == 0, unchanged, table.byte()).gather(2, levels).view_as(pixels)


def brightness(pixels: Tensor, factor: Tensor) -> Tensor:
    return to_bytes(pixels.float().mul_(factor).clamp_(max=255))


def color(pixels: Tensor, factor: Tensor) -> Tensor:
    values = pixels.float()
    return _blend(values, _grey(values), factor)


def contrast(pixels: Tensor, factor: Tensor) -> Tensor:
    values = pixels.float()
    return _blend(values, _grey(values).mean((2, 3), keepdim=True), factor)


def sharpness(pixels: Tensor, factor: Tensor) -> Tensor:
    values = pixels.float()
    columns = (values[:, :, :-2] + values[:, :, 1:-1]).add_(values[:, :, 2:])
    box = (columns[..., :-2] + columns[..., 1:-1]).add_(columns[..., 2:])
    inner = values[..., 1:-1, 1:-1]
    smooth = box.add_(inner, alpha=4).div_(13).round_()
    pixels[..., 1:-1, 1:-1] = _blend(inner, smooth, factor)
    return pixels


def _grey(values: Tensor) -> Tensor:
    if values.shape[1] == 1:
        return values.clone()
    red, green, blue = values.split(1, dim=1)
    return (0.2989 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114).floor_()


def _blend(values: Tensor, reference: Tensor, factor: Tensor) -> Tensor:
    return to_bytes(values.sub_(reference).mul_(factor).add_(reference).clamp_(0, 255))
