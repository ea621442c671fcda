"""Baselines that add noise of a fixed size."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from pde_nn.integration import normal_like
from pde_nn.methods.base import ERM, in_range
from pde_nn.models import Network
from pde_nn.models.noisy import Deviations, NoisyResNets
from pde_nn.solvers import check_count, check_number

MAX_NETWORKS, MAX_PASSES = 32, 1000


@dataclass(frozen=True, kw_only=True)
class GaussianNoise(ERM):
    """Noise of deviation `sigma` on every input. Images are clipped to [0, 1] afterwards."""

    sigma: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("sigma", self.sigma)

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        x = self.view(x)
        yield "task", self.task_loss(model, in_range(x + self.sigma * normal_like(x)), y)


@dataclass(frozen=True, kw_only=True)
class RSE(ERM):
    """Random self-ensemble: noise before every convolution of a ResNet (Liu et al. 2018).

    Attributes:
        input_sigma: Its deviation before the first convolution.
        sigma: Its deviation before the others.
        passes: How many noisy passes a prediction averages, unless `paths` says otherwise.
    """

    input_sigma: float = 0.4
    sigma: float = 0.1
    passes: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("input_sigma", self.input_sigma)
        check_number("sigma", self.sigma)
        check_count("passes", self.passes, most=MAX_PASSES)

    def prepare(self, model: Network) -> Network:
        noise = Deviations(at_input=self.input_sigma, before_convolutions=self.sigma)
        return NoisyResNets.around(model, noise, networks=1, paths=self.passes)


@dataclass(frozen=True, kw_only=True)
class EnResNet(ERM):
    """Noisy ResNets whose logits are averaged, and which train together (Wang et al. 2019).

    After each residual sum comes noise of `strength` times the deviation of the whole batch. It
    stays on in prediction, which therefore depends a little on the rest of the batch.
    """

    networks: int = 5
    strength: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("networks", self.networks, most=MAX_NETWORKS)
        check_number("strength", self.strength)

    def prepare(self, model: Network) -> Network:
        noise = Deviations(after_sums=self.strength)
        return NoisyResNets.around(model, noise, networks=self.networks, paths=1)
