"""Empirical risk minimisation."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from pde_nn.methods.base import Method
from pde_nn.models import Network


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
