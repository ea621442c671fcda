"""PDE+: diffusion fitted to cover a prior, and a classifier trained under that diffusion."""

import warnings
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from pde_nn.data import Data, Schema, Split
from pde_nn.methods.base import (
    Method,
    Transform,
    Update,
    at_least_single,
    check_transform,
)
from pde_nn.methods.own_loop import Memory, memory_of
from pde_nn.methods.regimes import OnImages, OnVectors, Regime
from pde_nn.models import Network, as_network
from pde_nn.models.catalogue import notes_on
from pde_nn.models.inputs import frozen
from pde_nn.models.layered import Layered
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

    On images, a constant σ is the grain's, in units of the pixels' range, and the gains have twice
    that. The stages of a continuous model, or of one from `add_diffusion`, diffuse too. Label
    smoothing is 0.1 there, and the rate for coverage 0.01. A matrix G is fitted by each
    coordinate's deviation alone.

    Attributes:
        prior: A random change to a batch that keeps its meaning. By default it is AugMix for
            images, and for vectors a jitter whose shape and strength are cross-validated.
        sigma: A constant in place of the learned σ; 0 is the control, without diffusion. For
            vectors it is in units of the state: a scaled feature's standard deviation.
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
            prior=regime.prior(data.train) if prior is None else prior,
            smoothing=smoothing if self.smoothing is None else self.smoothing,
            coverage_rate=self.coverage_rate or rate,
        )

    def prepare(self, model: Network) -> None:
        assert model.schema is not None
        if self._regime(model.schema.shape).diffuses_input:
            model.diffuse_images(self.sigma)
        else:
            model.set_sigma(self.sigma)
            model.set_input_sigma(NO_NOISE)

    def updates(self, model: Network) -> dict[str, Update]:
        if not (diffusion := self._covering(model)):
            if as_noise(self.sigma).learns:
                warnings.warn(
                    "G has no trainable parameter of its own, so PDE+ has no σ to learn; and the "
                    "task will shrink a G that shares all of F's. Give g a network, or a last "
                    "layer, of its own.",
                    stacklevel=2,
                )
            return super().updates(model)
        shared = model.schema and self._regime(model.schema.shape).task_trains_sigma
        spared = set(() if shared else diffusion)
        return {
            "coverage": Update(diffusion, adam_rate=self.coverage_rate),
            "task": Update([p for p in model.parameters() if p not in spared]),
        }

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        assert self.prior is not None, "for_data chooses the prior"
        views = self._regime(x.shape[1:]).views(x, y, self.view, self.prior)
        if self._covering(model):
            yield "coverage", self.coverage_loss(model, *views.pair())
        yield "task", self.task_loss(model, views.x, views.y)

    def loss(self, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        """Both losses of a batch as one number, for an optimiser of your own.

        Its gradient for G is that of coverage, and for all else that of the task. `model` holds
        `SDELayer`s, or comes from `add_diffusion` or `train`. `y` holds class numbers, or floats
        to fit by least squares. Without a `prior`, the default for vectors is fitted to the
        batches that the model has met so far.

        That fit stops at 2,048 samples. On images, this adds no diffusion of the input.
        """
        network, memory = as_network(model), memory_of(model)
        self._prepare_in_place(network)
        if isinstance(network, Layered):
            trainable = tuple(parameter.requires_grad for parameter in model.parameters())
            if trainable not in memory.g_names:
                network.find_diffusion_parameters(x[:2])
                memory.g_names[trainable] = network.g_names
            network.g_names = memory.g_names[trainable]
        if not y.is_floating_point():
            y = y.reshape(len(x)).long()
        if network.schema is None and y.is_floating_point():
            network = copy(network)
            notes_on(model)["regresses"] = True
            network.schema = Schema(tuple(x.shape[1:]), ())
        method = replace(self, prior=self.prior or self._prior_so_far(memory, x, y))
        losses, terms = method.losses(network, x, y), []
        for update in method.updates(network).values():
            with frozen(set(network.parameters()).difference(update.parameters)):
                terms.append(next(losses)[1])
        return sum(terms[1:], terms[0])

    def _prepare_in_place(self, model: Network) -> None:
        count = len(list(model.parameters()))
        if model.schema:
            self.prepare(model)
        else:
            model.set_sigma(self.sigma)
        if len(list(model.parameters())) > count:
            warnings.warn(
                "The model had no G, and has been given one. Build your optimiser again from "
                "model.parameters(), or G will not learn.",
                stacklevel=3,
            )

    def _prior_so_far(self, memory: Memory, x: Tensor, y: Tensor) -> Transform:
        if x.ndim == 4:
            return self._on_images.prior(Split(x, y))  # type: ignore[arg-type]
        if x.ndim != 2:
            raise ValueError(
                f"There is no default prior for a batch of shape {tuple(x.shape)}. Give "
                "PDEPlus(prior=...), a random change to a batch that keeps its meaning."
            )
        return memory.prior(x, y)

    def _covering(self, model: Network) -> list[nn.Parameter]:
        return model.learned_parameters if as_noise(self.sigma).learns else []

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
