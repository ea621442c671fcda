"""A coefficient's values from a .npy file or an image."""

import warnings
from pathlib import Path

import numpy as np

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_LONGEST_SIDE = 256  # cells, unless a size is asked for


def read_field(path: Path, cells: tuple[int, int] | None) -> np.ndarray:
    """An array as it is, or an image's brightness from 0 to 1, upright and resized to `cells`."""
    from PIL import Image, ImageOps

    try:
        if path.suffix.lower() == ".npy":
            return np.lib.format.open_memmap(path, mode="r")
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            upright = ImageOps.exif_transpose(image)
    except (ValueError, OSError, Image.DecompressionBombError, Warning) as error:
        raise ValueError(
            f"Cannot read {path} ({error}). Give an image, or numbers saved by numpy.save."
        ) from None
    white = 65535 if upright.mode.startswith("I") else 1 if upright.mode == "F" else 255
    if white == 255:
        paper = Image.new("RGBA", upright.size, "white")
        upright = Image.alpha_composite(paper, upright.convert("RGBA")).convert("L")
    grey = Image.fromarray(np.asarray(upright, dtype=np.float32) / white)
    shrink = min(1.0, _LONGEST_SIDE / max(grey.size))
    width, height = cells or (max(4, round(shrink * side)) for side in grey.size)
    return np.asarray(grey.resize((width, height), Image.Resampling.BILINEAR))[::-1].T
