"""PDE+: diffusion fitted to cover a prior, and a classifier trained under that diffusion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pde_nn.data import Data
from pde_nn.methods.base import (
    Method,
    Transform,
    Update,
    at_least_single,
    check_transform,
    transformed,
)
from pde_nn.methods.jitter import CrossValidatedJitter
from pde_nn.models import Network
from pde_nn.solvers import check_number
from pde_nn.vision.augment import OriginalAugMix

LEAST_VARIANCE = 1e-6
# Label smoothing, and Adam's rate for coverage.
VECTOR_SETTINGS = (0.0, 0.01)
IMAGE_SETTINGS = (0.1, 0.01)
# G has little to learn, so coverage takes only so many samples of a batch.
COVERED_IMAGES, COVERED_VECTORS = 32, 64


@dataclass(frozen=True, kw_only=True)
class PDEPlus(Method):
    """Two updates a batch, for a sample x and its copy xᵃ = prior(x).

    Coverage fits σ by the Gaussian likelihood of the move from x to xᵃ. The task then fits the
    classifier along noisy paths, and leaves σ alone. For vectors the paths start from x, so the
    prior acts only through diffusion. For images they start from xᵃ, and the noise begins in
    the image itself.

    Attributes:
        prior: A random change to a batch that keeps its meaning. By default it is AugMix for
            images, and for vectors a jitter whose width is cross-validated in each place.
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
        smoothing, rate = self._image_settings(data) if data.is_images else VECTOR_SETTINGS
        prior = data.prior if self.prior is None else self.prior
        if prior is None:
            prior = self._image_prior() if data.is_images else CrossValidatedJitter.fit(data.train)
        return replace(
            super().for_data(data),
            prior=prior,
            smoothing=smoothing if self.smoothing is None else self.smoothing,
            coverage_rate=self.coverage_rate or rate,
        )

    def _image_prior(self) -> Transform:
        return OriginalAugMix()

    def _image_settings(self, data: Data) -> tuple[float, float]:
        return IMAGE_SETTINGS

    def prepare(self, model: Network) -> None:
        sigma = None if self.sigma is None else float(self.sigma)
        at_input = self._diffuses_input(model)
        model.set_sigma(0.0 if at_input and not model.pde_plus_in_stages else sigma)
        model.set_input_sigma(sigma if at_input else 0.0)

    def _diffuses_input(self, model: Network) -> bool:
        return takes_images(model)

    def updates(self, model: Network) -> dict[str, Update]:
        if self.sigma is not None:
            return super().updates(model)
        diffusion = [p for part in model.learned_parts for p in part.parameters()]
        spared = set(diffusion)
        return {
            "coverage": Update(diffusion, adam_rate=self.coverage_rate),
            "task": Update([p for p in model.parameters() if p not in spared]),
        }

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        x = self.view(x)
        start = self._moved(x) if x.ndim == 4 else x
        if self.sigma is None:
            if x.ndim == 4:
                pair = x[:COVERED_IMAGES], start[:COVERED_IMAGES]
            else:
                # A prior of the user's own may need the whole batch, and format 1 gave it that.
                covered = x[:COVERED_VECTORS] if isinstance(self.prior, CrossValidatedJitter) else x
                pair = covered, self._moved(covered)
            yield "coverage", self.coverage_loss(model, *pair)
        yield "task", self.task_loss(model, start, y)

    def coverage_loss(self, model: Network, x: Tensor, moved: Tensor) -> Tensor:
        terms = []
        for displacement, sigma in model.displacements(x, moved).values():
            variance = self.variance(at_least_single(sigma)).clamp(min=LEAST_VARIANCE)
            misfit = at_least_single(displacement).square() / variance
            terms.append((variance.log() + misfit).mean())
        return torch.stack(terms).mean() / 2

    def variance(self, sigma: Tensor) -> Tensor:
        return sigma.square()

    def _moved(self, x: Tensor) -> Tensor:
        assert self.prior is not None, "for_data chooses the prior"
        return transformed("prior", self.prior, x)


def takes_images(model: Network) -> bool:
    assert model.schema is not None
    return len(model.schema.shape) == 3
