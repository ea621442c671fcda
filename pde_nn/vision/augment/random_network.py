"""Noise2Net: each image passes through a network of its own, with random weights."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .batches import check_images, draw_integers, draw_uniform

BLOCKS, GROUPS, GROUP_WIDTH = 4, 4, 16
SIZES, DILATIONS = (1, 3), (1, 2, 3)
# The authors' networks act on images that are standardised like this.
PIXEL_MEAN, PIXEL_DEVIATION = 0.45, 0.225
# On a CPU, this many pixels at a time keep the hidden layers in the cache.
PIXELS_AT_ONCE = 4096

Layout = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class RandomNetwork:
    """Four steps x ← x + ε·B(x), with ε uniform from `strength` / 2 to `strength`.

    `layout` holds the (size, dilation) of the three inner convolutions of each B. The result is
    not clipped.
    """

    layout: Layout
    strength: float

    def __post_init__(self) -> None:
        allowed = [(size, dilation) for size in SIZES for dilation in DILATIONS]
        count = BLOCKS * (GROUPS - 1)
        if len(self.layout) != count or any(tuple(pair) not in allowed for pair in self.layout):
            raise ValueError(
                f"layout={self.layout!r} is not allowed. Give {count} pairs of a size from "
                f"{SIZES} and a dilation from {DILATIONS}, or leave it out."
            )

    @staticmethod
    def draw_layout() -> Layout:
        count = BLOCKS * (GROUPS - 1)
        draws = zip(*(draw_integers(len(of), count) for of in (SIZES, DILATIONS)), strict=True)
        return tuple((SIZES[size], DILATIONS[dilation]) for size, dilation in draws)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        check_images(images)
        step = self.strength * (1 + float(draw_uniform())) / 2
        at_once = PIXELS_AT_ONCE // images[0, 0].numel() if images.is_cpu else len(images)
        x = ((images - PIXEL_MEAN) / PIXEL_DEVIATION).contiguous()
        for part in x.split(max(at_once, 1)):
            for start in range(0, len(self.layout), GROUPS - 1):
                part.add_(_block(part, self.layout[start : start + GROUPS - 1]), alpha=step)
        return torch.empty_like(images).copy_(x * PIXEL_DEVIATION + PIXEL_MEAN)


def _block(x: Tensor, layout: Layout) -> Tensor:
    groups = list(_layer(x, GROUPS * GROUP_WIDTH).relu_().split(GROUP_WIDTH, dim=1))
    for index, (size, dilation) in enumerate(layout):
        source = groups[index] + groups[index - 1] if index else groups[0]
        groups[index] = _layer(source, GROUP_WIDTH, size, dilation).relu_()
    return _layer(torch.cat(groups, dim=1), x.shape[1])


def _layer(x: Tensor, width: int, size: int = 1, dilation: int = 1) -> Tensor:
    """A convolution with new weights for each image, then instance norm, which undoes any bias."""
    count, channels, *sides = x.shape
    bound = (channels * size * size) ** -0.5
    weights = x.new_empty(count * width, channels, size, size).uniform_(-bound, bound)
    if size == 1:
        h = weights.view(count, width, channels) @ x.flatten(2)
    else:
        stacked = x.reshape(1, -1, *sides)
        h = nn.functional.conv2d(stacked, weights, None, 1, dilation, dilation, groups=count)
    h = h.view(count, width, -1)
    return nn.functional.layer_norm(h, h.shape[-1:]).view(count, width, *sides)
