"""The augmentations that `pde_nn.augment` publishes."""

from .crop import CropFlip
from .policies import AugMix, AutoAugment, OriginalAugMix
from .random_network import RandomNetwork

__all__ = ["AugMix", "AutoAugment", "CropFlip", "OriginalAugMix", "RandomNetwork"]
