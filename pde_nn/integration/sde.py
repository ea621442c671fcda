"""Fixed Itô steps through torchsde, with an exact clock and noise drawn by torch."""

import math

import torch
import torchsde
from torch import Tensor

from pde_nn.integration.state import Coefficients

SDE_METHODS = ("euler", "milstein", "srk")
STRATONOVICH_METHODS = ("euler_heun", "heun", "log_ode", "midpoint", "reversible_heun")


def exact_step(duration: float, steps: int) -> float:
    """duration / steps, with so few bits that summing it `steps` times never rounds.

    torchsde adds up its time, and takes one more tiny step if the sum falls short.
    """
    mantissa, exponent = math.frexp(duration / steps)
    bits = 52 - steps.bit_length()
    return math.ldexp(round(math.ldexp(mantissa, bits)), exponent - bits)


class _Equation:
    """What `sdeint` takes as its SDE."""

    noise_type = "diagonal"
    sde_type = "ito"

    def __init__(self, coefficients: Coefficients) -> None:
        self.coefficients = coefficients
        # sdeint first calls f, g and f_and_g to check shapes. The networks must not see that.
        self.stepping = False

    def _arguments(self, clock: Tensor, flat: Tensor) -> tuple[Tensor, Tensor]:
        return self.coefficients.time(float(clock)), self.coefficients.restore(flat)

    def f(self, clock: Tensor, flat: Tensor) -> Tensor:
        return self.coefficients.drift(*self._arguments(clock, flat)) if self.stepping else flat

    def g(self, clock: Tensor, flat: Tensor) -> Tensor:
        return self.coefficients.diffusion(*self._arguments(clock, flat)) if self.stepping else flat

    def f_and_g(self, clock: Tensor, flat: Tensor) -> tuple[Tensor, Tensor]:
        if not self.stepping:
            return flat, flat
        t, h = self._arguments(clock, flat)
        return self.coefficients.drift(t, h), self.coefficients.diffusion(t, h)


class _Increments:
    """What `sdeint` takes as its Brownian motion: each step asks once, so nothing is stored."""

    levy_area_approximation = "space-time"

    def __init__(self, equation: _Equation, flat: Tensor, dt: float) -> None:
        self.equation, self.dt = equation, dt
        self.shape, self.dtype, self.device = flat.shape, flat.dtype, flat.device

    def _normal(self, variance: float) -> Tensor:
        if self.equation.coefficients.g == 0:
            return torch.zeros((), dtype=self.dtype, device=self.device)
        noise = torch.empty(self.shape, dtype=self.dtype, device=self.device)
        return noise.normal_(std=math.sqrt(variance))

    def __call__(self, *_: Tensor, return_U: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        self.equation.stepping = True
        increment = self._normal(self.dt)
        if not return_U:
            return increment
        return increment, self.dt * (increment / 2 + self._normal(self.dt / 12))


def sde_states(
    coefficients: Coefficients, flat: Tensor, marks: range, *, dt: float, method: str
) -> Tensor:
    """The states at the steps numbered in `marks`, of which `flat` is the first."""
    equation = _Equation(coefficients)
    return torchsde.sdeint(
        equation,
        flat,
        torch.tensor(marks, dtype=torch.float64, device="cpu") * dt,
        bm=_Increments(equation, flat, dt),
        method=method,
        dt=dt,
        # Milstein's other form calls autograd inside a step, which checkpointing cannot replay.
        options={"grad_free": True} if method == "milstein" else None,
    )
