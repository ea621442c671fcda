"""PDE+ as Yuan et al. (2024) published it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pde_nn.data import Data, Split
from pde_nn.methods.base import Transform, transformed
from pde_nn.methods.pde_plus import PDEPlus
from pde_nn.methods.regimes import Regime, Views
from pde_nn.vision.augment import AugMix

# Label smoothing, and Adam's rate for coverage.
USUAL_SETTINGS = (0.12, 0.001)
SETTINGS = {"tiny-imagenet": (0.1, 0.001), "pacs": (0.1, 0.01)}


class PublishedOnImages(Regime):
    task_trains_sigma = True

    def prior(self, samples: Split) -> Transform:
        return AugMix(severity=10, width=10, all_operations=True)

    def settings(self, data: Data) -> tuple[float, float]:
        return SETTINGS.get(data.name.partition("/")[0], USUAL_SETTINGS)

    def views(self, x: Tensor, y: Tensor, view: Transform, prior: Transform) -> Views:
        first, second = (transformed("prior", prior, view(x)) for _ in range(2))
        return Views(torch.cat([first, second]), y.repeat(2), lambda: (first, second))


@dataclass(frozen=True, kw_only=True)
class PDEPlusPaper(PDEPlus):
    """PDE+ as published, where σ is a variance in the loss but a deviation in sampling.

    Noise follows each stage, and none is put on the input. Images give two views that each pass
    through `augment` and `prior`; the task sees both, and its gradient reaches σ too.

    The prior is AugMix of severity 10 and width 10, with all 13 operations. Label smoothing is 0.12
    (0.1 on Tiny-ImageNet and PACS), and the rate for coverage 0.001 (0.01 on PACS).
    """

    _on_images = PublishedOnImages()

    def variance(self, sigma: Tensor) -> Tensor:
        return sigma
