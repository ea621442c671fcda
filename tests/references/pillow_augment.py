"""AugMix and AutoAugment, image by image in Pillow."""

from functools import cache

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from sklearn.datasets import load_sample_image

from pde_nn.vision.augment.policies import AUGMIX_OPERATIONS, CIFAR_POLICY, ENHANCEMENTS


@cache
def _table(name, value, bands):
    """Pillow's lookup table for posterize or solarize, which it would rebuild on every call."""
    if (name, value) == ("posterize", 0):  # Pillow refuses to keep no bits
        return [0] * 256 * bands
    ramp = Image.frombytes("L", (256, 1), bytes(range(256)))
    return list(getattr(ImageOps, name)(ramp, value).tobytes()) * bands


def pillow_operation(image, name, magnitude, sign, *, augmix):
    """One operation, with AugMix's magnitudes or else AutoAugment's."""
    if name in ("autocontrast", "equalize", "invert"):
        return getattr(ImageOps, name)(image)
    if name == "posterize":
        bits = (4, 4, 3, 3, 2, 2, 1, 1, 0, 0)[magnitude] + (0 if augmix else 4)
        return image.point(_table(name, bits, len(image.mode)))
    if name == "solarize":
        return image.point(_table(name, 255 * (9 - magnitude) / 9, len(image.mode)))
    if magnitude == 0:
        return image
    amount = sign * magnitude / 9
    resample = Image.Resampling.BILINEAR if augmix else Image.Resampling.NEAREST
    if name == "rotate":
        return image.rotate(30 * amount, resample)
    if name.startswith("shear"):
        x, y = (0.3 * amount, 0) if name == "shear_x" else (0, 0.3 * amount)
        return image.transform(image.size, Image.Transform.AFFINE, (1, x, 0, y, 1, 0), resample)
    if name.startswith("translate"):
        side = image.width if name == "translate_x" else image.height
        shift = sign * (side * magnitude // 27 if augmix else 150 * side * magnitude // (331 * 9))
        x, y = (shift, 0) if name == "translate_x" else (0, shift)
        return image.crop((-x, -y, image.width - x, image.height - y))
    return getattr(ImageEnhance, name.title())(image).enhance(1 + 0.9 * amount)


def pillow_augmix(images, rng, settings):
    """AugMix of uint8 images (n, height, width, 3), with all draws made ahead of the loop."""
    names = AUGMIX_OPERATIONS + (ENHANCEMENTS if settings.all_operations else ())
    shape = (len(images), settings.width)
    draws = rng.integers((len(names), settings.severity, 2), size=(*shape, 3, 3)).tolist()
    depths = rng.integers(1, 4, shape).tolist()
    mixed = rng.random((len(images), 1))
    shares = rng.dirichlet(np.ones(settings.width), len(images))
    weights = np.hstack([1 - mixed, mixed * shares]).astype(np.float32)
    out = np.empty_like(images)
    for index, pixels in enumerate(images):
        original = Image.fromarray(pixels)
        views = [pixels.tobytes()]
        for steps, depth in zip(draws[index], depths[index], strict=True):
            image = original
            for name, magnitude, coin in steps[:depth]:
                image = pillow_operation(image, names[name], magnitude, 2 * coin - 1, augmix=True)
            views.append(image.tobytes())
        stack = np.frombuffer(b"".join(views), np.uint8).reshape(len(views), -1)
        out[index] = (weights[index] @ stack.astype(np.float32)).reshape(pixels.shape)
    return out


def pillow_autoaugment(images, rng):
    rows = rng.integers(len(CIFAR_POLICY), size=len(images)).tolist()
    draws = rng.random((len(images), 2, 2)).tolist()
    out = np.empty_like(images)
    for index, pixels in enumerate(images):
        image = Image.fromarray(pixels)
        steps = zip(CIFAR_POLICY[rows[index]], draws[index], strict=True)
        for (name, chance, magnitude), (draw, coin) in steps:
            if draw < chance:
                sign = 1 if coin < 0.5 else -1
                image = pillow_operation(image, name, magnitude, sign, augmix=False)
        out[index] = np.asarray(image)
    return out


def photo_patches(count, height, width):
    """uint8 (count, height, width, 3), cut from a photograph that comes with scikit-learn."""
    photo = load_sample_image("china.jpg")[::3, ::3]
    limits = (len(photo) - height, photo.shape[1] - width)
    corners = np.random.default_rng(0).integers(limits, size=(count, 2))
    return np.stack([photo[top : top + height, left : left + width] for top, left in corners])


def as_batch(images):
    return torch.from_numpy(images).permute(0, 3, 1, 2).contiguous() / 255
