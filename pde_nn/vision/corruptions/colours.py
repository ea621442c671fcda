"""Changes of brightness, saturation and contrast."""

import numpy as np

from pde_nn.vision.corruptions.batch import Batch, to_levels


def brightness(batch: Batch, added: float) -> np.ndarray:
    hue, saturation, value = _split(batch.values)
    return to_levels(np.minimum(value + added, 1) * (1 - saturation * hue))


def saturate(batch: Batch, factor: float, added: float) -> np.ndarray:
    hue, saturation, value = _split(batch.values)
    return to_levels(value * (1 - np.minimum(saturation * factor + added, 1) * hue))


def _split(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """HSV, with the hue as one number a channel: values = value × (1 − saturation × hue)."""
    planes = np.moveaxis(values, 3, 0)[..., None].copy()
    value = planes.max(0)
    chroma = value - planes.min(0)
    # HSV gives a grey pixel the hue of red, which shows once saturation is added.
    hue = np.ones_like(values)
    hue[..., 0] = 0
    np.divide(value - values, chroma, out=hue, where=chroma > 0)
    return hue, chroma / np.where(value > 0, value, 1), value


def contrast(batch: Batch, factor: float) -> np.ndarray:
    values = batch.values
    means = values.mean((1, 2), keepdims=True)
    return to_levels((values - means) * factor + means)
