"""What a training method is: its hyperparameters, and the losses that it makes of a batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

from torch import Tensor, nn

from pde_nn._cuda_graph import outside_graph
from pde_nn.data import Data
from pde_nn.models.network import Change, Network, Trace
from pde_nn.solvers import check_number
from pde_nn.vision.augment import CropFlip

Transform = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Update:
    """The parameters that a loss changes.

    They follow the run's optimiser and schedule, or with `adam_rate` Adam at that constant rate.
    """

    parameters: list[nn.Parameter]
    adam_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class Method:
    """Subclass this, as a frozen dataclass, and write `losses`.

    In `losses`, `model.trace(x, diffusion=True)` returns the `logits`, and the `states` and
    `sigmas` on the way. Given `change=lambda stage, h: ...`, it and `task_loss` replace each
    stage's output. In `prepare`, `model.set_sigma(None)` gives the stages learned diffusion, and a
    number a constant; `set_input_sigma` does the same for the image.

    Attributes:
        augment: Applied to every view of a batch. By default images are cropped and flipped at
            random, and vectors are left alone.
        smoothing: Label smoothing.
        kinetic: The weight of the mean of F² along a continuous model's paths. It keeps them
            straight, so that the step count hardly matters. The model for vectors multiplies it
            by factors of its own.
    """

    augment: Transform | None = None
    smoothing: float | None = None
    kinetic: float = 0.03
    _takes_gradients: ClassVar[bool] = False
    _differentiates_twice: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_number("kinetic", self.kinetic)
        check_transform("augment", self.augment)
        if self.smoothing is not None:
            check_number("smoothing", self.smoothing, most=1)

    def for_data(self, data: Data) -> Self:
        """This method, with the settings that were left as `None` chosen to suit `data`."""
        if self.augment is None and data.is_images:
            pad = min(data.schema.shape[:2]) // 8
            return replace(self, augment=CropFlip(pad=pad, flip=data.mirror))
        return self

    def prepare(self, model: Network) -> Network | None:
        """Change the model before training starts, or return another in its place."""
        return None

    def updates(self, model: Network) -> dict[str, Update]:
        """One optimiser for each name that `losses` yields."""
        return {"task": Update(list(model.parameters()))}

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        """Yield an update's name and its loss. Each update is made before the code goes on."""
        raise NotImplementedError(f"{type(self).__name__} must define losses(model, x, y).")

    def view(self, x: Tensor) -> Tensor:
        return x if self.augment is None else transformed("augment", self.augment, x)

    def task_loss(
        self, model: Network, x: Tensor, y: Tensor, change: Change | None = None
    ) -> Tensor:
        """The loss along one noisy path for each sample; `y` may hold probabilities."""
        return self.trace_loss(model.trace(x, diffusion=True, change=change), y)

    def trace_loss(self, trace: Trace, y: Tensor) -> Tensor:
        loss = trace.task.loss(trace.logits, y, self.smoothing or 0.0)
        if trace.velocities and self.kinetic:
            loss = loss + self.kinetic * trace.kinetic_energy(trace.velocities)
        return loss

    def _published_rate(self) -> float:
        return 0.06


def at_least_single(value: Tensor) -> Tensor:
    return value.float() if value.element_size() < 4 else value


def in_range(x: Tensor) -> Tensor:
    """Images clipped to [0, 1]; vectors have no range."""
    return x.clamp(0, 1) if x.ndim == 4 else x


def check_images(method: Method, data: Data) -> None:
    if not data.is_images:
        raise ValueError(
            f"{type(method).__name__} is for images, but these samples are vectors. Choose a "
            "method such as 'pde+', 'erm', 'gaussian' or 'mixup'."
        )


def check_stages(method: Method, model: Network) -> None:
    if not model.stage_count:
        raise ValueError(
            f"{type(method).__name__} acts between a network's stages, and this one has none "
            "marked. Name them with pde_nn.add_diffusion(model, after=[...], example=x)."
        )


def check_transform(what: str, transform: object) -> None:
    if transform is not None and not callable(transform):
        raise ValueError(
            f"{what}={transform!r} is not a function. Give one that takes a batch as a tensor and "
            "returns a changed batch, such as lambda x: x + 0.1 * torch.randn_like(x)."
        )


def transformed(what: str, transform: Transform, x: Tensor) -> Tensor:
    # A copy, since a user's function may work in place.
    return outside_graph(partial(_checked_result, what, transform), x.clone())


def _checked_result(what: str, transform: Transform, x: Tensor) -> Tensor:
    shape, dtype, result = x.shape, x.dtype, transform(x)
    if not isinstance(result, Tensor) or result.shape != shape:
        found = f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else type(result)
        raise ValueError(
            f"{what} returned {found} for a batch of shape {tuple(shape)}. Return a tensor of "
            "the batch's shape."
        )
    return result.to(dtype)


@dataclass(frozen=True, kw_only=True)
class ERM(Method):
    """Cross-entropy on one view, without diffusion."""

    def prepare(self, model: Network) -> Network:
        model.set_sigma(0.0)
        model.set_input_sigma(0.0)
        return model

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        yield "task", self.task_loss(model, self.view(x), y)

    def _published_rate(self) -> float:
        # The baselines derive from this class, and their authors all use 0.1.
        return 0.02 if type(self) is ERM else 0.1
