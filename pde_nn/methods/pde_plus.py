"""PDE+: diffusion fitted to cover a prior, and a classifier trained under that diffusion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from pde_nn.data import Data
from pde_nn.methods.base import (
    Method,
    Transform,
    Update,
    at_least_single,
    check_transform,
)
from pde_nn.methods.regimes import OnImages, OnVectors, Regime
from pde_nn.models import Network
from pde_nn.noise import NO_NOISE, Noise, as_noise
from pde_nn.solvers import check_number

LEAST_VARIANCE = 1e-6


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
    sigma: float | Noise | None = None
    coverage_rate: float | None = None
    _on_images: ClassVar[Regime] = OnImages()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_transform("prior", self.prior)
        as_noise(self.sigma)
        if self.coverage_rate is not None:
            check_number("coverage_rate", self.coverage_rate, strict=True)

    def for_data(self, data: Data) -> Self:
        regime = self._regime(data.schema.shape)
        smoothing, rate = regime.settings(data)
        prior = data.prior if self.prior is None else self.prior
        return replace(
            super().for_data(data),
            prior=regime.prior(data) if prior is None else prior,
            smoothing=smoothing if self.smoothing is None else self.smoothing,
            coverage_rate=self.coverage_rate or rate,
        )

    def prepare(self, model: Network) -> None:
        assert model.schema is not None
        at_input = self._regime(model.schema.shape).diffuses_input
        model.set_sigma(self.sigma if model.pde_plus_in_stages or not at_input else NO_NOISE)
        model.set_input_sigma(self.sigma if at_input else NO_NOISE)

    def updates(self, model: Network) -> dict[str, Update]:
        if not as_noise(self.sigma).learns:
            return super().updates(model)
        diffusion = [p for part in model.learned_parts for p in part.parameters()]
        shared = model.schema and self._regime(model.schema.shape).task_trains_sigma
        spared = set(() if shared else diffusion)
        return {
            "coverage": Update(diffusion, adam_rate=self.coverage_rate),
            "task": Update([p for p in model.parameters() if p not in spared]),
        }

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        assert self.prior is not None, "for_data chooses the prior"
        views = self._regime(x.shape[1:]).views(x, y, self.view, self.prior)
        if as_noise(self.sigma).learns:
            yield "coverage", self.coverage_loss(model, *views.pair())
        yield "task", self.task_loss(model, views.x, views.y)

    def coverage_loss(self, model: Network, x: Tensor, moved: Tensor) -> Tensor:
        terms = []
        for displacement, sigma in model.displacements(x, moved).values():
            variance = self.variance(at_least_single(sigma)).clamp(min=LEAST_VARIANCE)
            misfit = at_least_single(displacement).square() / variance
            terms.append((variance.log() + misfit).mean())
        return torch.stack(terms).mean() / 2

    def variance(self, sigma: Tensor) -> Tensor:
        return sigma.square()

    def _regime(self, shape: tuple[int, ...]) -> Regime:
        return self._on_images if len(shape) == 3 else OnVectors()
