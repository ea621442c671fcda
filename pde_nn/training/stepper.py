"""One training step: each of a method's losses, and the update that follows it."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from pde_nn.methods import Method, Update
from pde_nn.models import Network, Wrapped, device_of
from pde_nn.models.recipe import Recipe
from pde_nn.training.machine import PRECISIONS
from pde_nn.training.ranks import Ranks

SCALER, LEAST_SCALE = "scaler", 2**-16


class Stepper:
    """Owns the optimisers. A step reads nothing back from the device."""

    def __init__(
        self, model: Network, method: Method, recipe: Recipe, precision: str, ranks: Ranks
    ) -> None:
        self.model, self.method, self.ranks = model, method, ranks
        self.device, self.precision = device_of(model), PRECISIONS[precision]
        self.recipe, self.clip = recipe, recipe.optimiser.clip
        model.zero_grad()  # or what the model arrived with would enter the first update
        self.updates = method.updates(model)
        self.optimisers = {name: make_optimiser(recipe, u) for name, u in self.updates.items()}
        self.scalers = {
            name: self.precision.scaler(self.device, model.first_loss_scale())
            for name in self.updates
        }

    def step(self, x: Tensor, y: Tensor, rate: float | Tensor) -> dict[str, Tensor]:
        """Make the updates for one batch, and return their losses."""
        losses: dict[str, Tensor] = {}
        pending = self.method.losses(self.model, x, y)
        if not isinstance(pending, Iterator):
            raise self._misshapen(f"returned a {type(pending).__name__}")
        while True:
            # Entered anew for each loss, since autocast caches the weights that an update changes.
            with self.precision.computing(self.device):
                item = next(pending, None)
            if item is None:
                return losses
            match item:
                case (str(name), Tensor() as loss) if loss.numel() == 1:
                    self._update(name, loss, rate)
                    losses[name] = loss.detach()
                case _:
                    raise self._misshapen("yielded something other than a name and a single number")

    def _misshapen(self, fault: str) -> ValueError:
        return ValueError(
            f'{type(self.method).__name__}.losses {fault}. Write: yield "task", loss.mean()'
        )

    def _update(self, name: str, loss: Tensor, rate: float | Tensor) -> None:
        if name not in self.optimisers:
            raise ValueError(
                f"{type(self.method).__name__}.losses yielded {name!r}, but its updates are "
                f"{', '.join(map(repr, self.optimisers))}. Yield one of those, or define updates()."
            )
        optimiser, scaler = self.optimisers[name], self.scalers[name]
        (group,) = optimiser.param_groups
        if self.updates[name].adam_rate is None:
            group["lr"] = rate
        # Naming the inputs skips gradients that this update would not use, but reentrant
        # checkpointing in a user's module refuses that.
        is_own = isinstance(self.model, Wrapped) and name == "task"
        scaler.scale(loss).backward(inputs=None if is_own else group["params"])
        if self.ranks.count > 1:
            # Ranks may skip different layers, yet must exchange the same gradients.
            for parameter in group["params"]:
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
            self.ranks.average([parameter.grad for parameter in group["params"]])
        if self.clip and self.updates[name].adam_rate is None:
            scaler.unscale_(optimiser)
            torch.nn.utils.clip_grad_norm_(group["params"], self.clip)
        scaler.step(optimiser)
        scaler.update()
        (self.model if is_own else optimiser).zero_grad()

    def overflows_always(self) -> bool:
        """Whether no scale gives finite gradients, so that updates are skipped. It reads back."""
        return any(scaler.get_scale() < LEAST_SCALE for scaler in self.scalers.values())

    def optimiser_state(self) -> dict[str, Tensor]:
        moments = {
            f"{name}/{index}/{key}": value
            for name, optimiser in self.optimisers.items()
            for index, state in optimiser.state_dict()["state"].items()
            for key, value in state.items()
        }
        return moments | {
            f"{name}/{SCALER}/{key}": torch.tensor(value)
            for name, scaler in self.scalers.items()
            for key, value in scaler.state_dict().items()
        }

    def restore_optimisers(self, tensors: dict[str, Tensor]) -> None:
        states = {name: each.state_dict()["state"] for name, each in self.optimisers.items()}
        scales = {name: scaler.state_dict() for name, scaler in self.scalers.items()}
        for path, value in tensors.items():
            name, index, key = path.rsplit("/", 2)
            if index == SCALER:
                scales[name][key] = value.item()
                continue
            parameter = self.optimisers[name].param_groups[0]["params"][int(index)]
            # Back in the parameter's memory format, which decides the order of rounding.
            like = parameter if value.shape == parameter.shape and key != "step" else value
            states[name].setdefault(int(index), {})[key] = torch.empty_like(like).copy_(value)
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(optimiser.state_dict() | {"state": states[name]})
            self.scalers[name].load_state_dict(scales[name])


def make_optimiser(recipe: Recipe, update: Update) -> torch.optim.Optimizer:
    parameters = [p for p in update.parameters if p.requires_grad]
    if not parameters:
        raise ValueError("The model has no parameter to train. Set requires_grad on some.")
    # On an accelerator, only a fused update can skip an overflow without a read by the host.
    fused, chosen = not any(map(torch.is_complex, parameters)), recipe.optimiser
    kernel: dict[str, Any] = {"fused" if fused else "foreach": True}
    if update.adam_rate is not None:
        return torch.optim.Adam(parameters, update.adam_rate, **kernel)
    if chosen.name == "adamw":
        return torch.optim.AdamW(
            parameters, recipe.lr, (0.9, chosen.beta2), weight_decay=chosen.weight_decay, **kernel
        )
    optimiser = torch.optim.SGD(
        parameters,
        recipe.lr,
        momentum=0.9,
        weight_decay=chosen.weight_decay,
        nesterov=chosen.name == "nesterov",
        **kernel,
    )
    # If its first update overflows, torch's fused SGD leaves the momentum as unwritten memory.
    for parameter in parameters if fused else ():
        optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimiser
