"""Baselines that use the gradient of the loss with respect to inputs or features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pde_nn.data import Data
from pde_nn.methods.base import (
    ERM,
    at_least_single,
    check_images,
    check_stages,
    in_range,
    transformed,
)
from pde_nn.models import Network
from pde_nn.solvers import check_count, check_name, check_number
from pde_nn.vision.augment import OriginalAugMix

# A gradient that is shorter than this gives a shorter perturbation, in place of 0/0.
SHORTEST_GRADIENT = 1e-18


@dataclass(frozen=True, kw_only=True)
class GradReg(ERM):
    """Adds `weight` times the mean length, not squared, of each sample's input gradient."""

    weight: float = 0.02
    _takes_gradients = _differentiates_twice = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("weight", self.weight)

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        x = self.view(x).detach().requires_grad_()
        loss = self.task_loss(model, x, y)
        (gradient,) = torch.autograd.grad(len(x) * loss, x, create_graph=True)
        yield "task", loss + self.weight * _lengths(gradient).mean()


@dataclass(frozen=True, kw_only=True)
class PGD(ERM):
    """Trains on the worst nearby input that projected gradient ascent finds, starting at x.

    The defaults are those of Kireev et al. (2022) for corruptions: one step to the ball's edge.

    Attributes:
        norm: `"linf"` or `"l2"`.
        radius: The ball's radius; by default 1/255 in L∞ and 0.1 in L2.
    """

    norm: str = "linf"
    radius: float | None = None
    steps: int = 1
    step_size: float = 0.5
    _takes_gradients = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name("norm", self.norm, ("linf", "l2"))
        if self.radius is None:
            object.__setattr__(self, "radius", 1 / 255 if self.norm == "linf" else 0.1)
        travel = check_count("steps", self.steps) * check_number("step_size", self.step_size)
        if check_number("radius", self.radius) > travel:
            raise ValueError(
                f"radius={self.radius} is out of reach of {self.steps} step(s) of size "
                f"{self.step_size}. Raise steps or step_size."
            )

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        yield "task", self.task_loss(model, self.attack(model, self.view(x), y), y)

    def attack(self, model: Network, x: Tensor, y: Tensor) -> Tensor:
        assert self.radius is not None
        moved = x
        for _ in range(self.steps):
            moved = moved.detach().requires_grad_()
            (gradient,) = _gradients(model, model(moved), y, [moved])
            direction = gradient.sign() if self.norm == "linf" else _unit(gradient)
            change = in_range(moved.detach() + self.step_size * direction) - x
            if self.norm == "linf":
                moved = x + change.clamp(-self.radius, self.radius)
            else:
                moved = x + _unit(change) * _lengths(change).clamp(max=self.radius)
        return moved


@dataclass(frozen=True, kw_only=True)
class RLAT(ERM):
    """Relaxed LPIPS adversarial training (Kireev et al. 2022).

    One gradient step perturbs the input, the output of a ResNet's first convolution and that of
    every stage together. At the l-th of those places its length is `radius` / l, times the
    place's size over the input's.
    """

    radius: float = 0.08
    _takes_gradients = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("radius", self.radius)

    def prepare(self, model: Network) -> Network:
        check_stages(self, model)
        return super().prepare(model)

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        x = self.view(x)
        changes = iter(self.perturbations(model, x, y))
        x = in_range(x + next(changes))
        yield "task", self.task_loss(model, x, y, lambda _, h: h + next(changes).to(h.dtype))

    def perturbations(self, model: Network, x: Tensor, y: Tensor) -> list[Tensor]:
        places = [x.detach().requires_grad_()]

        def keep(_: int, h: Tensor) -> Tensor:
            places.append(h)
            return h

        logits = model.trace(places[0], diffusion=False, change=keep).logits
        return [
            self.radius * gradient.numel() / x.numel() / number * _unit(gradient)
            for number, gradient in enumerate(_gradients(model, logits, y, places), start=1)
        ]


@dataclass(frozen=True, kw_only=True)
class RLATAugMix(RLAT):
    """RLAT on AugMix's images, without the Jensen–Shannon term."""

    radius: float = 0.05

    def for_data(self, data: Data) -> Self:
        check_images(self, data)
        return super().for_data(data)

    def view(self, x: Tensor) -> Tensor:
        return transformed("augment", OriginalAugMix(), super().view(x))


def _gradients(model: Network, logits: Tensor, y: Tensor, places: Sequence[Tensor]) -> list[Tensor]:
    loss = len(y) * model.task.loss(logits, y)
    return [at_least_single(gradient) for gradient in torch.autograd.grad(loss, places)]


def _lengths(batch: Tensor) -> Tensor:
    return torch.linalg.vector_norm(batch, dim=tuple(range(1, batch.ndim)), keepdim=True)


def _unit(batch: Tensor) -> Tensor:
    return batch / _lengths(batch).clamp(min=SHORTEST_GRADIENT)
