"""Image augmentation, batched on the images' own device, with independent draws for each image."""

from .crop import CropFlip
from .policies import AugMix, AutoAugment, OriginalAugMix
from .random_network import RandomNetwork

__all__ = ["AugMix", "AutoAugment", "CropFlip", "OriginalAugMix", "RandomNetwork"]
