"""torchsde's Itô schemes, taken a step at a time on our clock and with noise that torch draws."""

from contextlib import ExitStack

import torch
from torch import Tensor
from torchsde._core import base_sde, methods

from pde_nn._random import seeded
from pde_nn.integration.equation import Equation
from pde_nn.integration.replay import running_statistics_kept
from pde_nn.integration.state import State
from pde_nn.integration.stepping import Advance
from pde_nn.integration.timeline import Leg

SDE_METHODS = ("euler", "milstein", "srk")
STRATONOVICH_METHODS = ("euler_heun", "heun", "log_ode", "midpoint", "reversible_heun")


class TorchsdeScheme:
    """Serves a solver of torchsde both as its SDE and as its Brownian motion.

    `sdeint` itself would call f and g once more to check shapes, add a step when its sum of time
    rounds, and interpolate outputs linearly.
    """

    noise_type, sde_type, levy_area_approximation = "diagonal", "ito", "space-time"

    def __init__(self, equation: Equation, method: str) -> None:
        self.equation = equation
        self._solver = methods.select(method, self.sde_type)(
            sde=base_sde.ForwardSDE(self),
            bm=self,
            adaptive=False,
            # Milstein's other form calls autograd inside a step, which checkpointing cannot replay.
            options={"grad_free": True},
            **dict.fromkeys(("dt", "rtol", "atol", "dt_min")),
        )
        self._needs_area = "none" not in self._solver.levy_area_approximations

    def step(self, state: State, leg: Leg, begin: float, end: float) -> tuple[Advance, Tensor]:
        brownian, dt = self.equation.brownian, end - begin
        if self._needs_area:
            increment, integral = brownian.increment_and_integral(begin, end)
        else:
            increment = integral = brownian.increment(begin, end)

        def advance(elapsed: float, moved: Tensor) -> State:
            # A side step takes the area at its mean, 0: that error is local, and of order 1.5.
            self._noise = moved, integral if elapsed == dt else elapsed * moved / 2
            self._leg, self._begin = leg, begin
            ends = torch.tensor([0.0, elapsed], dtype=torch.float64, device="cpu")
            with ExitStack() as aside:
                if elapsed != dt:
                    aside.enter_context(seeded(0, state.flat.device))
                    aside.enter_context(running_statistics_kept())
                return State(self._solver.step(*ends, state.flat, ())[0])

        return advance, increment

    def f(self, elapsed: Tensor, flat: Tensor) -> Tensor:
        return self.equation.drift(self._time(elapsed), self.equation.layout.restore(flat))

    def g(self, elapsed: Tensor, flat: Tensor) -> Tensor:
        return self.equation.diffusion(self._time(elapsed), self.equation.layout.restore(flat))

    def __call__(self, *_: Tensor, return_U: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        return self._noise if return_U else self._noise[0]

    def _time(self, elapsed: Tensor) -> Tensor:
        return self.equation.layout.scalar(self._leg.time(self._begin + float(elapsed)))
