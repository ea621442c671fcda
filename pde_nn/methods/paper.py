"""PDE+ as Yuan et al. (2024) published it."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from pde_nn.data import Data
from pde_nn.methods.base import Transform, Update
from pde_nn.methods.pde_plus import PDEPlus, takes_images
from pde_nn.models import Network
from pde_nn.vision.augment import AugMix

# Label smoothing, and Adam's rate for coverage.
USUAL_SETTINGS = (0.12, 0.001)
SETTINGS = {"tiny-imagenet": (0.1, 0.001), "pacs": (0.1, 0.01)}


@dataclass(frozen=True, kw_only=True)
class PDEPlusPaper(PDEPlus):
    """PDE+ as published, where σ is a variance in the loss but a deviation in sampling.

    Noise follows each stage, and none is put on the input. Images give two views that each pass
    through `augment` and `prior`; the task sees both, and its gradient reaches σ too.
    """

    def _image_prior(self) -> Transform:
        return AugMix(severity=10, width=10, all_operations=True)

    def _image_settings(self, data: Data) -> tuple[float, float]:
        return SETTINGS.get(data.name.partition("/")[0], USUAL_SETTINGS)

    def _diffuses_input(self, model: Network) -> bool:
        return False

    def updates(self, model: Network) -> dict[str, Update]:
        everything = {"task": Update(list(model.parameters()))}
        return super().updates(model) | (everything if takes_images(model) else {})

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        if x.ndim != 4:
            yield from super().losses(model, x, y)
            return
        views = [self._moved(self.view(x)) for _ in range(2)]
        if self.sigma is None:
            yield "coverage", self.coverage_loss(model, *views)
        yield "task", self.task_loss(model, torch.cat(views), y.repeat(2))

    def variance(self, sigma: Tensor) -> Tensor:
        return sigma
