"""What a corruption is given: some images, their scale, and their random draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pde_nn.vision.corruptions.resampling import resize

CIFAR_SIDE = 32
TINY_SIDE = 64
_LARGEST_CIFAR_SIDE = 48


@dataclass(frozen=True)
class Frame:
    """An image's size, and how it relates to the size that the constants were published for."""

    height: int
    width: int

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def side(self) -> int:
        """The side of the published images whose constants apply."""
        return CIFAR_SIDE if min(self.size) <= _LARGEST_CIFAR_SIDE else TINY_SIDE

    @property
    def scale(self) -> float:
        """How many of this image's pixels span one published pixel."""
        return min(self.size) / self.side

    @property
    def grid(self) -> tuple[int, int]:
        """The size in published pixels. Textures are drawn on it, so that they scale too."""
        return round(self.height / self.scale), round(self.width / self.scale)


@dataclass(frozen=True)
class Batch:
    """uint8 `pixels` (n, height, width, channels), the first of which is image number `first`."""

    pixels: np.ndarray
    key: tuple[int, ...]
    first: int

    @property
    def frame(self) -> Frame:
        return Frame(*self.pixels.shape[1:3])

    @property
    def values(self) -> np.ndarray:
        return self.pixels / 255

    @cached_property
    def generators(self) -> list[np.random.Generator]:
        """One for each image, so that its result does not depend on how images are batched."""
        numbers = range(self.first, self.first + len(self.pixels))
        return [np.random.default_rng([number, *self.key]) for number in numbers]

    def draw(self, sample: Callable[[np.random.Generator], object]) -> np.ndarray:
        return np.array([sample(generator) for generator in self.generators])

    def normal(self, *shape: int) -> np.ndarray:
        return self.draw(lambda generator: generator.standard_normal(shape))

    def uniform(self, low: float, high: float, *shape: int) -> np.ndarray:
        return self.draw(lambda generator: generator.uniform(low, high, shape))

    def fitted(self, layer: np.ndarray) -> np.ndarray:
        """A texture (n, rows, columns), stretched over the images and given a channel axis."""
        return resize(layer, self.frame.size)[..., None]

    def tint(self, rgb: np.ndarray) -> np.ndarray:
        """Colours as they are for colour images, and as their luma for grey ones."""
        return rgb if self.pixels.shape[3] == 3 else grey(rgb)


def grey(values: np.ndarray) -> np.ndarray:
    if values.shape[-1] == 1:
        return values
    red, green, blue = np.split(values, 3, axis=-1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def to_levels(values: np.ndarray) -> np.ndarray:
    """The published generator truncates where it might have rounded."""
    return (values.clip(0, 1) * 255).astype(np.uint8)
