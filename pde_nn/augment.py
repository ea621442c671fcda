"""Image augmentation, batched on the images' own device, with independent draws for each image."""

from pde_nn.vision.augment import AugMix, AutoAugment, CropFlip, OriginalAugMix, RandomNetwork

__all__ = ["AugMix", "AutoAugment", "CropFlip", "OriginalAugMix", "RandomNetwork"]
