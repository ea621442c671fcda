"""What PDE+ does with vectors, and what with images."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from pde_nn.data import Data, Split
from pde_nn.methods.base import Transform, transformed
from pde_nn.methods.priors.jitter import ValidatedJitter
from pde_nn.vision.augment import OriginalAugMix

# G has little to learn, so coverage takes only so many samples of a batch.
COVERED_IMAGES, COVERED_VECTORS = 32, 64


@dataclass(frozen=True)
class Views:
    """What a batch gives to each update."""

    x: Tensor
    y: Tensor
    pair: Callable[[], tuple[Tensor, Tensor]]
    """Samples and their moved copies. It is called only if σ is learned."""


class Regime(ABC):
    diffuses_input = False
    task_trains_sigma = False

    @abstractmethod
    def prior(self, samples: Split) -> Transform: ...

    @abstractmethod
    def settings(self, data: Data) -> tuple[float, float]:
        """Label smoothing, and Adam's rate for coverage."""

    @abstractmethod
    def views(self, x: Tensor, y: Tensor, view: Transform, prior: Transform) -> Views: ...


class OnVectors(Regime):
    """Paths start from x, so the prior acts only through diffusion."""

    def prior(self, samples: Split) -> Transform:
        return ValidatedJitter.fit(samples)

    def settings(self, data: Data) -> tuple[float, float]:
        return 0.0, 0.01

    def views(self, x: Tensor, y: Tensor, view: Transform, prior: Transform) -> Views:
        x = view(x)
        # A prior of the user's own may need the whole batch.
        covered = x[:COVERED_VECTORS] if isinstance(prior, ValidatedJitter) else x
        return Views(x, y, lambda: (covered, transformed("prior", prior, covered)))


class OnImages(Regime):
    """Paths start from the moved copy, and the noise begins in the image itself."""

    diffuses_input = True

    def prior(self, samples: Split) -> Transform:
        return OriginalAugMix()

    def settings(self, data: Data) -> tuple[float, float]:
        return 0.1, 0.01

    def views(self, x: Tensor, y: Tensor, view: Transform, prior: Transform) -> Views:
        x = view(x)
        moved = transformed("prior", prior, x)
        return Views(moved, y, lambda: (x[:COVERED_IMAGES], moved[:COVERED_IMAGES]))
