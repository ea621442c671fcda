"""Image augmentation, batched on the images' own device, with independent draws for each image.

Give floats in [0, 1], of shape (n, channels, height, width), with 1 or 3 channels. The result is a
new batch like it, without a gradient. Draws come from torch's global CPU generator, so
`torch.manual_seed` repeats them on any device. `severity` runs to 10, `width` to 100 and `pad` to
256.

AugMix and AutoAugment work in 8 bits, so normalise afterwards. On the CPU they refuse values
outside [0, 1]; other devices clip them, since a check would stall the step. Magnitudes and rounding
follow torchvision's, and agree with Pillow's to one level, except at the edge of a sheared or
rotated image. Unlike torchvision's, AugMix draws operations for each image, and uses all 13 only
with `all_operations`. Those resemble test corruptions, so say so in a report.

The paper's AugMix takes some 300 tensor operations however large the batch, so on a GPU augment
both views in one call. It needs about 12 times the batch's memory. Keep it outside `torch.compile`
and CUDA graphs of your own, as its shapes change with every draw.
"""

from pde_nn.vision.augment import AugMix, AutoAugment, CropFlip, OriginalAugMix, RandomNetwork

__all__ = ["AugMix", "AutoAugment", "CropFlip", "OriginalAugMix", "RandomNetwork"]
