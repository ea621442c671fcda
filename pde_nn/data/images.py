"""Pillow images and image files as uint8 arrays of one shape."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from pde_nn.data.dataset import Samples, Shape
from pde_nn.data.lazy import MEMORY_BYTES, LazySamples, one_sample
from pde_nn.data.options import Options, warn

DEFAULT_SIDE = 32
SUFFIXES = frozenset(
    [".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"]
) | {".pbm", ".pgm", ".pnm", ".ppm"}
# Pillow goes by content, and would hand a PostScript file named .png to Ghostscript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")


def natural_shape(image: Image.Image) -> Shape:
    grey = image.mode != "P" and Image.getmodebase(image.mode) == "L"
    # Asking a PNG for its EXIF data decodes it, unless the header held some.
    is_tagged = {"exif", "xmp", "XML:com.adobe.xmp"} & image.info.keys()
    turned = is_tagged and image.getexif().get(0x0112, 1) in (5, 6, 7, 8)
    return (*(image.size if turned else image.size[::-1]), 1 if grey else 3)


def common_shape(shapes: Iterable[Shape], options: Options, largest: float = math.inf) -> Shape:
    """The shape that images are brought to: their median, scaled to lie within `largest`."""
    if options.shape:
        return options.shape
    found = np.array(list(shapes))
    sides = np.quantile(found[:, :2], 0.5, axis=0, method="higher")
    sides = np.rint(sides * min(1, largest / sides.max())).clip(1).astype(int).tolist()
    return (*(options.size or sides), int(found[:, 2].max()))


def as_seen(image: Image.Image) -> Image.Image:
    """The image upright, and on white where it is transparent. Deep grey keeps its mode."""
    image = ImageOps.exif_transpose(image) or image
    if image.has_transparency_data and image.mode[0] not in "IF":
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def from_pillow(image: Image.Image, shape: Shape) -> np.ndarray:
    """The image as it is seen, stretched to `shape`."""
    if len(shape) != 3 or shape[2] not in (1, 3):
        raise ValueError(f"The model takes samples of shape {shape}, not pictures. Give arrays.")
    image = as_seen(image)
    if image.mode[0] in "IF":
        image = _to_eight_bits(image)
    image = image.convert("L" if shape[2] == 1 else "RGB")
    return np.array(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)).reshape(shape)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit scan white."""
    values, white = np.asarray(image), 1 if image.mode == "F" else 65535
    low, high = values.min(), values.max()
    if not 0 <= low <= high <= white:
        raise ValueError(f"Pixels run from {low} to {high}. Scale them to lie in [0, {white}].")
    # Stretching each image by itself would erase the differences in brightness between them.
    if 0 < high < 2**12 < white:
        warn(
            "Some 16-bit images use at most 12 bits, and so are nearly black. Multiply 12-bit data "
            "by 16 and 10-bit data by 64, for training and for prediction alike."
        )
    return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))


def fit_pixels(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    """One uint8 (height, width, channels) image, brought to `shape` as a file would be."""
    channels = pixels.shape[2]
    if pixels.shape == shape:
        return pixels
    if channels in (1, 3) or (channels == 4 and shape[2] != 4):
        return from_pillow(Image.fromarray(pixels[..., 0] if channels == 1 else pixels), shape)
    if channels != shape[2]:
        raise ValueError(f"An image has {channels} channels. Give images with {shape[2]}.")
    return np.dstack([fit_pixels(pixels[..., [c]], (*shape[:2], 1)) for c in range(channels)])


def _fitted(x: Samples, shape: Shape, row: int) -> np.ndarray:
    return fit_pixels(one_sample(x, row), shape)


def fit_images(x: Samples, shape: Shape) -> Samples:
    """Every image brought to `shape`: at once if they are in memory and fit there."""
    if tuple(x.shape[1:]) == shape:
        return x
    lazy = LazySamples(partial(_fitted, x, shape), np.arange(len(x)), shape)
    return lazy[:] if isinstance(x, np.ndarray) and math.prod(lazy.shape) <= MEMORY_BYTES else lazy


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Any fault in decoding, within the block too, is a ValueError that names the file."""
    Image.init()
    try:
        with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            yield image
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        reason = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise ValueError(f"Cannot read {path} ({reason}). Mend or remove it.") from error


def read_image(path: Path, shape: Shape) -> np.ndarray:
    with open_image(path) as image:
        # A large JPEG decodes several times faster at a reduced scale.
        image.draft(None, (8 * max(shape[:2]),) * 2)
        return from_pillow(image, shape)


def _read_file(paths: Sequence[Path], shape: Shape, row: int) -> np.ndarray:
    return read_image(paths[row], shape)


def image_files(paths: Sequence[Path], shape: Shape) -> LazySamples:
    return LazySamples(partial(_read_file, paths, shape), np.arange(len(paths)), shape)


def file_shapes(paths: Sequence[Path]) -> list[Shape]:
    """The shape that each file's header gives."""

    def look(path: Path) -> Shape:
        with open_image(path) as image:
            return natural_shape(image)

    return list(_every_file(look, paths, "Checking images"))


def decode_if_small(x: Any) -> Samples:
    """Image files as an array, if they fit in memory. Other samples stay as they are."""
    files = isinstance(x, LazySamples) and getattr(x.read, "func", None) is _read_file
    if not files or math.prod(x.shape) > MEMORY_BYTES:
        return x
    pixels = np.empty(x.shape, np.uint8)
    for place, image in enumerate(_every_file(x.read, x.rows, "Reading images")):
        pixels[place] = image
    return pixels


def _every_file(read: Callable[[Any], Any], files: Any, doing: str) -> Iterator[Any]:
    """Goes on past a bad file, so that one error names them all."""
    faults = []
    for file in tqdm(files, doing, delay=2, leave=False, disable=None):
        try:
            yield read(file)
        except ValueError as error:
            faults.append(str(error))
    if faults:
        more = [f"{len(faults) - 20:,} more files cannot be read."] if len(faults) > 20 else []
        raise ValueError("\n".join(faults[:20] + more))
