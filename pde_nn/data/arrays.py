"""Arrays, tensors, lists and data frames as float32 vectors or uint8 images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from pde_nn.data.columns import find_columns
from pde_nn.data.images import Shape, from_pillow, natural_shape

_USUAL_CHANNELS = (1, 3, 4)
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def as_samples(
    x: Any, shape: Sequence[int] | None = None, columns: Sequence[str] | None = None
) -> np.ndarray:
    """`x` as float32 (n, features) or uint8 (n, height, width, channels).

    Given a model's sample `shape`, `x` must fit it, and may be one sample alone; Pillow images
    are resized to it. Given its `columns`, a data frame's are picked by name.
    """
    shape = None if shape is None else tuple(shape)
    pictures = [x] if isinstance(x, Image.Image) else x
    if is_pictures(pictures):
        return np.stack([from_pillow(p, shape or natural_shape(pictures[0])) for p in pictures])
    names = frame_columns(x)
    if names and columns:
        x = x[[names[place] for place in find_columns(columns, names, "The data frame")]]
    values = to_array(x)
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"The data has shape {values.shape}. Give at least one sample.")
    if shape is not None:
        values = _arranged_for(values, shape)
    elif values.ndim > 2:
        values = channels_last(values)
    if values.ndim > 2:
        return as_pixels(values)
    return as_vectors(values.reshape(len(values), -1), frame_columns(x))


def is_pictures(x: Any) -> bool:
    return isinstance(x, list | tuple) and bool(x) and all(isinstance(p, Image.Image) for p in x)


def frame_columns(x: Any) -> tuple[str, ...] | None:
    """A pandas or Polars frame's column names, if it has any."""
    names = tuple(getattr(x, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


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
        lengths = [np.shape(np.asarray(item, dtype=object)) for item in x]
        row = next((row for row, found in enumerate(lengths) if found != lengths[0]), 0)
        raise ValueError(
            f"Row {row} has shape {lengths[row]} and row 0 has {lengths[0]}. "
            "Give every sample the same shape."
        ) from error


def channels_last(values: np.ndarray) -> np.ndarray:
    """A batch of images as (n, h, w, c). In doubt, floats follow torch and bytes follow Pillow."""
    if values.ndim == 3:
        return values[..., None]
    if values.ndim != 4:
        raise ValueError(
            f"The samples have shape {values.shape}. Give vectors as (n, features), and images as "
            "uint8 (n, height, width, channels) or float (n, channels, height, width)."
        )
    first, last = (values.shape[axis] in _USUAL_CHANNELS for axis in (1, 3))
    if first == last:
        # Channels are fewer than rows or columns.
        lead, tail = values.shape[1], values.shape[3]
        square = lead != tail and values.shape[2] in (lead, tail)
        first = lead < tail if square else values.dtype.kind == "f"
    return values.transpose(0, 2, 3, 1) if first else values


def _arranged_for(values: np.ndarray, shape: Shape) -> np.ndarray:
    if len(shape) == 1:
        if values.shape[1:] == shape or values.shape == shape or (*values.shape[1:], 1) == shape:
            return values.reshape(-1, *shape)
        wanted = f"(n, {shape[0]})"
    else:
        height, width, channels = shape
        planes = (channels, height, width)
        for layout in (planes, shape) if values.dtype.kind == "f" else (shape, planes):
            if layout in (values.shape, values.shape[1:]):
                batch = values.reshape(-1, *layout)
                return batch.transpose(0, 2, 3, 1) if layout is planes else batch
        if channels == 1 and shape[:2] in (values.shape, values.shape[1:]):
            return values.reshape(-1, *shape)
        wanted = f"uint8 (n, {height}, {width}, {channels}) or float (n, {str(planes)[1:]}"
    raise ValueError(f"The samples have shape {values.shape}, but the model takes {wanted}.")


def as_pixels(values: np.ndarray) -> np.ndarray:
    """Floats in [0, 1], booleans, or whole grey levels, as uint8."""
    if values.dtype == np.uint8:
        return values if isinstance(values, np.memmap) else np.require(values, None, ["C", "W"])
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The images have dtype {values.dtype}. Give uint8, or floats in [0, 1].")
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        image, row, column, _ = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(
            f"Image {image} holds NaN or inf at row {row}, column {column}. Mend or remove it."
        )
    # Resampling overshoots [0, 1] by a rounding error.
    if values.dtype.kind in "bf" and low > -1e-3 and high < 1 + 1e-3:
        return np.rint(values * np.float32(255)).astype(np.uint8, order="C")
    pixels = values.clip(0, min(high, 255)).astype(np.uint8, order="C")
    if not np.array_equal(pixels, values):
        raise ValueError(
            f"The images run from {low:g} to {high:g}. Give whole numbers from 0 to 255 or floats "
            "in [0, 1], and leave out any normalisation. If they are not images, flatten them to "
            "(n, features)."
        )
    return pixels


def as_vectors(values: np.ndarray, columns: Sequence[str] | None = None) -> np.ndarray:
    if values.dtype.kind in "OUS":
        values = _as_numbers(values, columns)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The features have dtype {values.dtype}. Turn them into real numbers.")
    with np.errstate(over="ignore"):
        vectors = np.require(values, np.float32, ["C", "W", "E"])
    if not np.isfinite(vectors).all():
        row, column = np.argwhere(~np.isfinite(vectors))[0]
        raise ValueError(
            f"Row {row}, column {_column(column, columns)} holds {values[row, column]}. Fill in a "
            f"finite number below {_FLOAT32_MAX:.0e}, or remove the row."
        )
    return vectors


def _as_numbers(values: np.ndarray, columns: Sequence[str] | None) -> np.ndarray:
    numbers = np.empty(values.shape)
    for (row, column), value in np.ndenumerate(values.astype(object)):
        try:
            numbers[row, column] = value
        except (TypeError, ValueError):
            raise ValueError(
                f"Row {row}, column {_column(column, columns)} holds {value!r}, which is not a "
                "number. Encode the column as numbers, or leave it out."
            ) from None
    return numbers


def check_precision(values: np.ndarray, columns: Sequence[str] | None) -> None:
    """Refuses a column that float32 blurs by more than 1% of its standard deviation."""
    if values.ndim > 2 or (values.dtype.itemsize <= 4 and values.dtype.kind == "f"):
        return
    exact = np.asarray(values, np.float64).reshape(len(values), -1)
    spread = (exact - exact[0]).std(axis=0)
    blur = (exact - exact.astype(np.float32)).std(axis=0)
    # A constant column may carry float64's own rounding, and loses nothing.
    lost = (blur > spread / 100) & (spread > 1e-15 * np.abs(exact[0]))
    if lost.any():
        column = int(lost.argmax())
        low, high = exact[:, column].min(), exact[:, column].max()
        raise ValueError(
            f"Column {_column(column, columns)} runs from {low:.15g} to {high:.15g}, and float32, "
            f"with 7 digits, would blur the differences. Subtract {low:.15g} from it, here and "
            "when you predict, or leave the column out."
        )


def _column(place: int, columns: Sequence[str] | None) -> str:
    return repr(columns[place]) if columns else str(place)
