"""PDE+: diffusion fitted to cover a prior, and a classifier trained under that diffusion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pde_nn._checks import check_number
from pde_nn.augment import AugMix
from pde_nn.data import Data
from pde_nn.methods.base import (
    Method,
    Transform,
    Update,
    at_least_single,
    check_transform,
    transformed,
)
from pde_nn.methods.jitter import LocalJitter
from pde_nn.models import Network

LEAST_VARIANCE = 1e-6
# Label smoothing, and Adam's rate for coverage. Those for images are the paper's.
VECTOR_SETTINGS = (0.0, 0.01)
IMAGE_SETTINGS = (0.12, 0.001)
PUBLISHED_SETTINGS = {"tiny-imagenet": (0.1, 0.001), "pacs": (0.1, 0.01)}


@dataclass(frozen=True, kw_only=True)
class PDEPlus(Method):
    """Two updates a batch, for a sample x and a transformed copy xᵃ.

    Coverage fits σ by the Gaussian likelihood of hᵃ under N(h, σ²). The task then fits the
    classifier along noisy paths.

    Images give two views that each pass through `augment` and `prior`; the task sees both, and
    its gradient reaches σ too. For vectors, x is the sample and xᵃ = prior(x); the task sees x
    alone and leaves σ to coverage, so that the prior acts only through diffusion.

    Attributes:
        prior: A random change to a batch that keeps its meaning. By default it is the paper's
            AugMix for images, and for vectors a jitter as wide as the gaps between neighbours.
        sigma: A constant in place of the learned σ; 0 is the control, without diffusion. For
            vectors it is in units of each feature's standard deviation.
        coverage_rate: Adam's rate for the coverage update.
    """

    prior: Transform | None = None
    sigma: float | None = None
    coverage_rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_transform("prior", self.prior)
        if self.sigma is not None:
            check_number("sigma", self.sigma)
        if self.coverage_rate is not None:
            check_number("coverage_rate", self.coverage_rate, strict=True)

    def for_data(self, data: Data) -> Self:
        usual = IMAGE_SETTINGS if data.is_images else VECTOR_SETTINGS
        smoothing, rate = PUBLISHED_SETTINGS.get(data.name.partition("/")[0], usual)
        return replace(
            super().for_data(data),
            prior=_default_prior(data) if self.prior is None else self.prior,
            smoothing=smoothing if self.smoothing is None else self.smoothing,
            coverage_rate=self.coverage_rate or rate,
        )

    def prepare(self, model: Network) -> None:
        model.set_sigma(None if self.sigma is None else float(self.sigma))

    def updates(self, model: Network) -> dict[str, Update]:
        if self.sigma is not None:
            return super().updates(model)
        diffusion = list(model.diffusion.parameters())
        assert model.schema is not None
        spared = set(diffusion) if len(model.schema.shape) == 1 else set()
        return {
            "coverage": Update(diffusion, adam_rate=self.coverage_rate),
            "task": Update([p for p in model.parameters() if p not in spared]),
        }

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        images = x.ndim == 4
        source = self._moved(x) if images else self.view(x)
        if self.sigma is None or images:
            moved = self._moved(x)
        if self.sigma is None:
            yield "coverage", self.coverage_loss(model, source, moved)
        if images:
            source, y = torch.cat([source, moved]), y.repeat(2)
        yield "task", self.task_loss(model, source, y)

    def coverage_loss(self, model: Network, x: Tensor, moved: Tensor) -> Tensor:
        terms = []
        for displacement, sigma in model.displacements(x, moved):
            variance = self.variance(at_least_single(sigma)).clamp(min=LEAST_VARIANCE)
            misfit = at_least_single(displacement).square() / variance
            terms.append((variance.log() + misfit).mean())
        return torch.stack(terms).mean() / 2

    def variance(self, sigma: Tensor) -> Tensor:
        return sigma.square()

    def _moved(self, x: Tensor) -> Tensor:
        assert self.prior is not None, "for_data chooses the prior"
        return transformed("prior", self.prior, self.view(x))


@dataclass(frozen=True, kw_only=True)
class PDEPlusPaper(PDEPlus):
    """PDE+ as published, where σ is a variance in the loss but a deviation in sampling."""

    def variance(self, sigma: Tensor) -> Tensor:
        return sigma


def _default_prior(data: Data) -> Transform:
    if data.prior is not None:
        return data.prior
    if data.is_images:
        return AugMix(severity=10, width=10, all_operations=True)
    return LocalJitter.fit(data.train.x)
