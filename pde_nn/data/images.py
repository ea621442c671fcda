"""Pillow images and image files as uint8 arrays of one shape."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from pde_nn.data.dataset import Samples
from pde_nn.data.lazy import MEMORY_BYTES, LazySamples
from pde_nn.data.options import Options, warn

DEFAULT_SIDE = 32
SUFFIXES = frozenset(
    [".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"]
) | {".pbm", ".pgm", ".pnm", ".ppm"}
# Pillow goes by content, and would hand a PostScript file named .png to Ghostscript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")

Shape = tuple[int, ...]


def natural_shape(image: Image.Image) -> Shape:
    grey = image.mode != "P" and Image.getmodebase(image.mode) == "L"
    return (image.height, image.width, 1 if grey else 3)


def common_shape(shapes: Iterable[Shape], options: Options, largest: float = math.inf) -> Shape:
    """The shape that images are brought to: their own, if they share one within `largest`."""
    if options.shape:
        return options.shape
    distinct = set(shapes)
    channels = max(shape[2] for shape in distinct)
    sizes = {shape[:2] for shape in distinct}
    if options.size:
        return (*options.size, channels)
    height, width = max(sizes)
    if len(sizes) == 1 and max(height, width) <= largest:
        return (height, width, channels)
    found = f"come in {len(sizes)} sizes" if len(sizes) > 1 else f"are {height}×{width}"
    warn(
        f"The images {found}, and are resized to {DEFAULT_SIDE}×{DEFAULT_SIDE}. "
        "Set size to choose for yourself."
    )
    return (DEFAULT_SIDE, DEFAULT_SIDE, channels)


def as_seen(image: Image.Image) -> Image.Image:
    """The image upright, and on white where it is transparent. Deep grey keeps its mode."""
    image = ImageOps.exif_transpose(image) or image
    if image.has_transparency_data and image.mode[0] not in "IF":
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def from_pillow(image: Image.Image, shape: Shape) -> np.ndarray:
    """The image as it is seen, stretched to `shape`."""
    if len(shape) != 3 or shape[2] not in (1, 3):
        raise ValueError(
            f"The model takes samples of shape {shape}, which a grey or colour picture cannot "
            "give. Give it data of the kind that it was trained on."
        )
    image = as_seen(image)
    if image.mode[0] in "IF":
        image = _to_eight_bits(image)
    image = image.convert("L" if shape[2] == 1 else "RGB")
    return np.array(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)).reshape(shape)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit scan white."""
    values, white = np.asarray(image), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(
            f"Pixels run from {values.min()} to {values.max()}. Scale them to lie in [0, {white}]."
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


def fit_images(x: Samples, shape: Shape) -> Samples:
    """Every image brought to `shape`: at once if they are in memory and fit there."""
    if tuple(x.shape[1:]) == shape:
        return x
    lazy = LazySamples(
        lambda row: fit_pixels(x[np.array([row])][0], shape), np.arange(len(x)), shape
    )
    return lazy[:] if isinstance(x, np.ndarray) and _fits_memory(lazy) else lazy


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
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


@dataclass(frozen=True, eq=False)
class _FileReader:
    paths: Sequence[Path]
    shape: Shape

    def __call__(self, row: int) -> np.ndarray:
        return read_image(self.paths[row], self.shape)


def image_files(paths: Sequence[Path], shape: Shape) -> LazySamples:
    return LazySamples(_FileReader(paths, shape), np.arange(len(paths)), shape)


def file_shapes(paths: Sequence[Path]) -> set[Shape]:
    """The shapes that the files' headers give."""
    shapes: set[Shape] = set()

    def look(row: int) -> None:
        with open_image(paths[row]) as image:
            height, width, channels = natural_shape(image)
            # Asking a PNG for its EXIF data decodes it, unless the header held some.
            turned = "exif" in image.info and image.getexif().get(0x0112, 1) in (5, 6, 7, 8)
            shapes.add((width, height, channels) if turned else (height, width, channels))

    _for_every_file(look, len(paths), "Checking images")
    return shapes


def decode_if_small(x: Samples) -> Samples:
    """Image files as an array, if they fit in memory. Other samples stay as they are."""
    if not (isinstance(x, LazySamples) and isinstance(x.read, _FileReader) and _fits_memory(x)):
        return x
    pixels = np.empty(x.shape, np.uint8)

    def decode(row: int) -> None:
        pixels[row] = x[row]

    _for_every_file(decode, len(x), "Reading images")
    return pixels


def _fits_memory(x: LazySamples) -> bool:
    return math.prod(x.shape) <= MEMORY_BYTES


def _for_every_file(visit: Callable[[int], None], count: int, doing: str) -> None:
    """Goes on past a bad file, so that one error names them all."""
    faults = []
    for row in tqdm(range(count), doing, delay=2, leave=False, disable=None):
        try:
            visit(row)
        except ValueError as error:
            faults.append(str(error))
    if faults:
        more = [f"{len(faults) - 20:,} more files cannot be read."] if len(faults) > 20 else []
        raise ValueError("\n".join(faults[:20] + more))
