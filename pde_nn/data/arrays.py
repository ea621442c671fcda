"""Arrays, tensors and lists as float32 vectors or uint8 images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from pde_nn.data.dataset import Shape
from pde_nn.data.images import from_pillow, natural_shape
from pde_nn.data.lazy import SharedMap

_USUAL_CHANNELS = (1, 3, 4)


def as_samples(x: Any, shape: Shape | None = None) -> np.ndarray:
    """`x` as float32 (n, features) or uint8 (n, height, width, channels).

    Given a model's sample `shape`, `x` must fit it, and may be one sample alone; Pillow images
    are resized to it.
    """
    if is_pictures(pictures := [x] if isinstance(x, Image.Image) else x):
        return np.stack([from_pillow(p, shape or natural_shape(pictures[0])) for p in pictures])
    values = to_array(x)
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"The data has shape {values.shape}. Give at least one sample.")
    if shape is not None:
        values = _arranged_for(values, tuple(shape))
    elif values.ndim > 2:
        values = channels_last(values)
    return _as_pixels(values) if values.ndim > 2 else as_vectors(values.reshape(len(values), -1))


def is_pictures(x: Any) -> bool:
    return isinstance(x, list | tuple) and bool(x) and all(isinstance(p, Image.Image) for p in x)


def to_array(x: Any) -> np.ndarray:
    if hasattr(x, "detach"):
        x = x.detach().cpu().to_dense()
        return (x.float() if str(x.dtype) == "torch.bfloat16" else x).numpy()
    if isinstance(x, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(x), np.nan, x.data.astype(object))
    if hasattr(x, "toarray"):
        return x.toarray()
    if isinstance(x, list | tuple) and x and hasattr(x[0], "detach"):
        x = [to_array(item) for item in x]
    try:
        return x if isinstance(x, np.memmap) else np.asarray(x)
    except ValueError as error:
        shapes = [np.asarray(item, dtype=object).shape for item in x]
        row = next((row for row, found in enumerate(shapes) if found != shapes[0]), 0)
        found = f"Row {row} has shape {shapes[row]} and row 0 has {shapes[0]}"
        raise ValueError(f"{found}. Give every sample the same shape.") from error


def channels_last(values: np.ndarray) -> np.ndarray:
    """A batch of images as (n, h, w, c). In doubt, floats follow torch and bytes follow Pillow."""
    if values.ndim == 3:
        return values[..., None]
    if values.ndim != 4:
        raise ValueError(
            f"The samples have shape {values.shape}. Give vectors as (n, features), and images as "
            "uint8 (n, height, width, channels) or float (n, channels, height, width)."
        )
    _, lead, middle, tail = values.shape
    if (first := lead in _USUAL_CHANNELS) == (tail in _USUAL_CHANNELS):
        # Channels are fewer than rows or columns.
        square = lead != tail and middle in (lead, tail)
        first = lead < tail if square else values.dtype.kind == "f"
    return values.transpose(0, 2, 3, 1) if first else values


def _arranged_for(values: np.ndarray, shape: Shape) -> np.ndarray:
    given = (values.shape, values.shape[1:])
    planes = (shape[-1], *shape[:-1])
    if len(shape) == 3 and planes in given and (values.dtype.kind == "f" or shape not in given):
        return values.reshape(-1, *planes).transpose(0, 2, 3, 1)
    if shape in given or (shape[-1] == 1 and shape[:-1] in given):
        return values.reshape(-1, *shape)
    wanted = " or float ".join(
        f"(n, {', '.join(map(str, s))})" for s in dict.fromkeys([shape, planes])
    )
    raise ValueError(f"The samples have shape {values.shape}, but the model takes {wanted}.")


def _as_pixels(values: np.ndarray) -> np.ndarray:
    """Floats in [0, 1], booleans, or whole grey levels, as uint8."""
    if values.dtype == np.uint8:
        mapped = isinstance(values, np.memmap)
        return values.view(SharedMap) if mapped else np.require(values, None, ["C", "W"])
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The images have dtype {values.dtype}. Give uint8, or floats in [0, 1].")
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        image, *place = np.argwhere(~np.isfinite(values))[0].tolist()
        raise ValueError(f"Image {image} holds NaN or inf at {place[:2]}. Mend or remove it.")
    # Resampling overshoots [0, 1] by a rounding error.
    if values.dtype.kind in "bf" and low > -1e-3 and high < 1 + 1e-3:
        return np.rint(np.asarray(values) * np.float32(255)).astype(np.uint8, order="C")
    pixels = np.asarray(values).clip(0, min(high, 255)).astype(np.uint8, order="C")
    if not np.array_equal(pixels, values):
        raise ValueError(
            f"The images run from {low:g} to {high:g}. Give whole numbers from 0 to 255 or floats "
            "in [0, 1], without normalisation. If they are not images, flatten them."
        )
    return pixels


def as_vectors(
    values: np.ndarray, names: Sequence[str] = (), allow_nan: bool = False
) -> np.ndarray:
    try:
        if values.dtype.kind not in "biufOUS":
            raise TypeError(f"their dtype is {values.dtype}")
        with np.errstate(over="ignore"):
            vectors = np.require(values, np.float32, ["C", "W", "E"])
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The features are not real numbers ({error}). Give text in a data frame."
        ) from error
    if (bad := np.isinf(vectors) if allow_nan else ~np.isfinite(vectors)).any():
        row, column = np.argwhere(bad)[0].tolist()
        raise ValueError(
            f"Row {row}, column {names[column] if names else column!r} holds "
            f"{values[row, column]}. Fill in a finite number below 3e38, or remove the row."
        )
    return vectors


def check_precision(values: np.ndarray, names: Sequence[str] = (), advice: str = "") -> None:
    """Refuses a column that float32 blurs by more than 1% of its standard deviation."""
    if values.ndim > 2 or (values.dtype.itemsize <= 4 and values.dtype.kind == "f"):
        return
    exact = np.asarray(values, np.float64).reshape(len(values), -1)
    low, high = np.nanmin(exact, axis=0), np.nanmax(exact, axis=0)
    # A constant column may carry float64's own rounding, and loses nothing.
    narrow = (1e-14 * abs(low) < high - low) & (high - low < abs(low))
    for place in np.flatnonzero(narrow).tolist():
        column = exact[:, place]
        if np.nanstd(column - column.astype(np.float32)) > np.nanstd(column - low[place]) / 100:
            advice = advice or f"Subtract {low[place]:.15g} from it"
            raise ValueError(
                f"Column {names[place] if names else place!r} runs from {low[place]:.15g} to "
                f"{high[place]:.15g}, and float32 would blur the differences. {advice}, "
                "here and when you predict, or leave the column out."
            )
