"""Itô solves through `torchsde.sdeint`, on a clock that counts the steps.

A sum of real times can round, and add a step. So each step lasts 1 there, and f is scaled by its
true length.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import torch
import torchsde
from torch import Tensor

from pde_nn._random import seeded
from pde_nn.integration.brownian import Bridge
from pde_nn.integration.equation import Equation, Terms
from pde_nn.integration.euler import euler_step
from pde_nn.integration.replay import running_statistics_kept
from pde_nn.integration.state import unstack_after_first
from pde_nn.integration.timeline import Leg

SDE_METHODS = ("euler", "milstein", "srk")
STRATONOVICH_METHODS = ("euler_heun", "heun", "log_ode", "midpoint", "reversible_heun")


def sde_states(
    equation: Equation, flat: Tensor, leg: Leg, *, method: str, bridge: Bridge | None
) -> list[Tensor]:
    """The states at the leg's stops.

    torchsde's interpolation loses variance, so a stop between steps is reached by a side step. No
    step starts from one, so the path does not depend on the stops.
    """
    steps = [bisect_right(leg.nodes, stop) - 1 for stop in leg.stops]
    sides = {k for k, stop in zip(steps, leg.stops, strict=True) if stop > leg.nodes[k]}
    kind = _EulerSde if method == "euler" else _StagedSde
    with closing(kind(equation, leg, method, steps, sides)) as sde:
        reached = sde.solve(flat)
        return [
            sde.side_step(reached[step], step, stop, bridge)
            if bridge and stop > leg.nodes[step]
            else reached[step]
            for step, stop in zip(steps, leg.stops, strict=True)
        ]


class _Sde:
    """A leg as torchsde's SDE, and through `__call__` as its Brownian motion.

    Each step opens with a call for its noise. What comes before the first is torchsde's check of
    shapes, which is answered without calling f or g.
    """

    noise_type, sde_type, levy_area_approximation = "diagonal", "ito", "space-time"
    shape: Sequence[int]

    def __init__(
        self, equation: Equation, leg: Leg, method: str, wanted: Sequence[int], sides: set[int]
    ) -> None:
        self.equation, self.leg, self.method = equation, leg, method
        self.step, self.ticks = -1, sorted({0, *wanted})
        # For each step that a side step leaves from, what that needs.
        self.kept: dict[int, Any] = dict.fromkeys(sides)

    def solve(self, flat: Tensor) -> dict[int, Tensor]:
        """The state at the start of each wanted step."""
        # On the CPU, so that torchsde's comparisons of times never wait for a device.
        clock = torch.tensor(self.ticks, dtype=flat.dtype, device="cpu")
        # Milstein's other form calls autograd inside a step, which checkpointing cannot replay.
        options = {"grad_free": True}
        path = torchsde.sdeint(self, flat, clock, self, self.method, dt=1, options=options)
        return dict(zip(self.ticks, [flat, *unstack_after_first(path)], strict=True))

    def next_step(self) -> tuple[float, float]:
        self.step += 1
        return self.leg.nodes[self.step], self.leg.nodes[self.step + 1]

    def keep(self, value: object) -> None:
        if self.step in self.kept:
            self.kept[self.step] = value

    def close(self) -> None:
        """torchsde holds this object in a cycle, where its tensors would wait for the collector."""
        vars(self).clear()


class _EulerSde(_Sde):
    """Calls f and g once a step, and forms g dW itself, whatever the kind of noise."""

    def solve(self, flat: Tensor) -> dict[int, Tensor]:
        # With any columns, the check of shapes would draw from torch's generator.
        self.shape = len(flat), 0
        return super().solve(flat)

    def __call__(self, *_: Tensor) -> tuple[float, float]:
        """The interval stands for its increment, whose width a matrix g has yet to tell."""
        return self.next_step()

    def f_and_g_prod(self, _: Tensor, flat: Tensor, interval: Any) -> tuple[Tensor, Tensor]:
        if self.step < 0:
            return flat, flat
        begin, end = interval
        terms = self.equation.terms(self.leg.time(begin), flat, begin, end)
        self.keep(terms)
        return terms.f * (end - begin), self.equation.noise(terms)

    def side_step(self, flat: Tensor, step: int, stop: float, bridge: Bridge) -> Tensor:
        (f, g, increment), (begin, end) = self.kept[step], self.leg.nodes[step : step + 2]
        moved = bridge(begin, end - begin, stop - begin, increment)
        return euler_step(self.equation, flat, Terms(f, g, moved), stop - begin)


class _StagedSde(_Sde):
    """For the methods that call f or g several times a step. W has variance 1 in each."""

    def solve(self, flat: Tensor) -> dict[int, Tensor]:
        self.shape = flat.shape
        return super().solve(flat)

    def __call__(self, *_: Tensor, return_U: bool = False) -> Tensor | tuple[Tensor, Tensor]:
        self.begin, end = self.next_step()
        self.dt = end - self.begin
        self.drifts: dict[Tensor, Tensor] = {}
        increment, integral = self.draw(self.begin, end, return_U)
        self.keep(increment)
        unit = increment / math.sqrt(self.dt)
        return unit if integral is None else (unit, integral / self.dt**1.5)

    def draw(self, begin: float, end: float, with_integral: bool) -> tuple[Tensor, Tensor | None]:
        if with_integral:
            return self.equation.brownian.increment_and_integral(begin, end)
        return self.equation.brownian.increment(begin, end), None

    def f(self, clock: Tensor, flat: Tensor) -> Tensor:
        if self.step < 0:
            return flat
        # srk asks ten times a step for the drift at its four stages.
        if flat not in self.drifts:
            self.drifts[flat] = self.equation.drift(*self._arguments(clock, flat)) * self.dt
        return self.drifts[flat]

    def g(self, clock: Tensor, flat: Tensor) -> Tensor:
        if self.step < 0:
            return flat
        return self.equation.diffusion(*self._arguments(clock, flat)) * math.sqrt(self.dt)

    def side_step(self, flat: Tensor, step: int, stop: float, bridge: Bridge) -> Tensor:
        begin, end = self.leg.nodes[step : step + 2]
        moved = bridge(begin, end - begin, stop - begin, self.kept[step])
        side = _SideSde(self.equation, self.leg._replace(nodes=[begin, stop]), self.method, moved)
        with closing(side), seeded(0, flat.device), running_statistics_kept():
            return side.solve(flat)[1]

    def _arguments(self, clock: Tensor, flat: Tensor) -> tuple[Tensor, Any]:
        time = self.leg.time(self.begin + (float(clock) - self.step) * self.dt)
        return self.equation.arguments(time, flat)


class _SideSde(_StagedSde):
    """One step, in which W moves by a known amount."""

    def __init__(self, equation: Equation, leg: Leg, method: str, moved: Tensor) -> None:
        super().__init__(equation, leg, method, wanted=[1], sides=set())
        self.moved = moved

    def draw(self, begin: float, end: float, with_integral: bool) -> tuple[Tensor, Tensor | None]:
        # The integral is taken at its mean: that error is local, and of order 1.5.
        return self.moved, (end - begin) * self.moved / 2 if with_integral else None
