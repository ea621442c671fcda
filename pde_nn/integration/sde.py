"""Noisy solves through `torchsde`, on a clock that counts the steps.

A sum of real times can round, and add a step, and torchsde's steps are all of one length. So each
step lasts 1 there, and f is scaled by its true length.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
import torchsde
from torch import Tensor, nn

from pde_nn._random import seeded
from pde_nn.integration.adjoint import Adjoint
from pde_nn.integration.brownian import Brownian
from pde_nn.integration.equation import Draw, Equation, Terms
from pde_nn.integration.methods import ITO_METHODS
from pde_nn.integration.replay import Rehearsal
from pde_nn.integration.timeline import Leg


def sde_states(
    equation: Equation, brownian: Brownian, method: str, adjoint: bool, flat: Tensor, leg: Leg
) -> Tensor:
    """The states at the leg's stops.

    torchsde's interpolation loses variance, so a stop between steps is reached by a side step. No
    step starts from one, so the path does not depend on the stops.
    """
    steps = [bisect_right(leg.nodes, stop) - 1 for stop in leg.stops]
    sides = {stop: k for k, stop in zip(steps, leg.stops, strict=True) if stop > leg.nodes[k]}
    brownian = brownian.cut_at(list(sides)) if sides else brownian
    sde = ADAPTERS[method](equation, brownian, leg, method)
    sde.kept = dict.fromkeys(sides.values())
    ticks = sorted({0, *steps})
    path = sde.solve(flat, ticks, Adjoint(equation, flat, leg) if adjoint else None)
    if sides:
        reached = dict(zip(ticks, path.unbind(), strict=True))
        states = [
            sde.side_step(reached[k], k, stop) if stop in sides else reached[k]
            for k, stop in zip(steps, leg.stops, strict=True)
        ]
    if not adjoint:
        # torchsde holds it in a cycle, where its tensors would wait for the collector.
        vars(sde).clear()
    return torch.stack(states) if sides else path[1:]


class _Sde:
    """A leg as torchsde's SDE, and through `__call__` as its Brownian motion."""

    noise_type, levy_area_approximation = "diagonal", "foster"
    shape: Sequence[int]

    def __init__(self, equation: Equation, brownian: Brownian, leg: Leg, method: str) -> None:
        self.equation, self.brownian, self.leg, self.method = equation, brownian, leg, method
        self.sde_type = "ito" if method in ITO_METHODS else "stratonovich"
        # For each step that a side step leaves from, what that can use again.
        self.kept: dict[int, Any] = {}

    def solve(self, flat: Tensor, ticks: list[int], adjoint: Adjoint | None) -> Tensor:
        """The states after each count of steps."""
        # On the CPU, so that torchsde's comparisons of times never wait for a device.
        clock = torch.tensor(ticks, dtype=flat.dtype, device="cpu")
        # Milstein's other form calls autograd inside a step, which checkpointing cannot replay.
        settings = {"bm": self, "method": self.method, "dt": 1, "options": {"grad_free": True}}
        if adjoint is None:
            return torchsde.sdeint(self, flat, clock, **settings)
        self.equation = adjoint.equation
        return adjoint.solve(torchsde.sdeint_adjoint, self, flat, clock, **settings)

    def side_step(self, flat: Tensor, step: int, stop: float) -> Tensor:
        leg = self.leg.one_step(self.leg.nodes[step], stop)
        with seeded(0, flat.device), Rehearsal():
            return sde_states(self.equation, self.brownian, self.method, False, flat, leg)[0]

    def ends(self, tick: Tensor) -> list[float]:
        """Those of the step that starts at `tick`."""
        step = int(tick)
        return self.leg.nodes[step : step + 2]

    def time(self, tick: Tensor) -> Tensor:
        step, share = divmod(float(tick), 1)
        nodes = self.leg.nodes[int(step) : int(step) + 2]
        return self.equation.time(self.leg, nodes[0] + share * (nodes[-1] - nodes[0]))


class _Step(NamedTuple):
    """It stands for an increment, whose width a matrix g has yet to tell."""

    number: int
    dt: float
    draw: Draw


class _ProductSde(_Sde):
    """For the methods that need g only as g dW, which is formed here for any kind of noise."""

    def solve(self, flat: Tensor, ticks: list[int], adjoint: Adjoint | None) -> Tensor:
        # With any columns, torchsde's check of shapes would draw from torch's generator.
        self.shape, self.zero = (len(flat), 0), torch.zeros((), dtype=flat.dtype, device="cpu")
        return super().solve(flat, ticks, adjoint)

    def __call__(self, tick: Tensor, *_: Tensor, **__: bool) -> _Step:
        begin, end = self.ends(tick)
        draw = partial(self.brownian.increment, begin, end)
        return _Step(int(tick), end - begin, draw if self.method == "euler" else cache(draw))

    def f_and_g_prod(self, tick: Tensor, flat: Tensor, step: Any) -> tuple[Tensor, Tensor]:
        if not isinstance(step, _Step):  # the check of shapes, which must not call f or g
            return flat, flat
        terms = self.equation.terms(self.time(tick), flat, step.draw)
        if step.number in self.kept:
            self.kept[step.number] = terms
        if self.method == "euler":  # which only adds the two, each at a cost in double precision
            return self.zero, self.equation.change(terms, step.dt)
        return terms.f * step.dt, self.equation.noise(terms.g, terms.increment)

    def g_prod(self, tick: Tensor, flat: Tensor, step: Any) -> Tensor:
        if not isinstance(step, _Step):
            return flat
        g = self.equation.diffusion(self.time(tick), self.equation.state(flat))
        return self.equation.noise(g, step.draw(self.equation.noise_shape(g)))

    def side_step(self, flat: Tensor, step: int, stop: float) -> Tensor:
        if self.method != "euler":
            return super().side_step(flat, step, stop)
        (f, g, _), begin = self.kept[step], self.leg.nodes[step]
        moved = self.brownian.increment(begin, stop, self.equation.noise_shape(g))
        return flat + self.equation.change(Terms(f, g, moved), stop - begin)


class _DiagonalSde(_Sde):
    """For the methods that move each element by its own g. W has variance 1 in each step."""

    dt: float | None = None  # until the first step, calls are torchsde's check of shapes

    def solve(self, flat: Tensor, ticks: list[int], adjoint: Adjoint | None) -> Tensor:
        self.shape = flat.shape
        return super().solve(flat, ticks, adjoint)

    def __call__(self, tick: Tensor, _: Tensor, return_U: bool = False) -> Any:
        (begin, end), shape = self.ends(tick), self.equation.layout.flat_shape
        self.dt = dt = end - begin
        # srk asks ten times a step for each field at its four stages.
        self.drifts: dict[Tensor, Tensor] = {}
        self.sigmas: dict[Tensor, Tensor] = {}
        if not return_U:
            return self.equation.elementwise(self.brownian.increment(begin, end, shape)) / dt**0.5
        pair = map(self.equation.elementwise, self.brownian.with_integral(begin, end, shape))
        return next(pair) / dt**0.5, next(pair) / dt**1.5

    def f(self, tick: Tensor, flat: Tensor) -> Tensor:
        if self.dt is None:
            return flat
        if flat not in self.drifts:
            f = self.equation.drift(self.time(tick), self.equation.state(flat))
            self.drifts[flat] = f * self.dt
        return self.drifts[flat]

    def g(self, tick: Tensor, flat: Tensor) -> Tensor:
        if self.dt is None:
            return flat
        if flat not in self.sigmas:
            g = self.equation.diffusion(self.time(tick), self.equation.state(flat))
            self.sigmas[flat] = self.equation.elementwise(g * math.sqrt(self.dt))
        return self.sigmas[flat]


class _MatrixSde(_Sde):
    """For the methods that need g as a matrix. Each element of the state is a row of the batch.

    Time drives it as a first motion, because reversible Heun uses one f in two steps, which may
    differ in length.
    """

    noise_type = "general"

    def solve(self, flat: Tensor, ticks: list[int], adjoint: Adjoint | None) -> Tensor:
        self.like, equation = flat.detach(), self.equation
        g = equation.diffusion(equation.time(self.leg, self.leg.nodes[0]), equation.state(flat))
        self.noise_shape = equation.noise_shape(g)
        self.shape = flat.numel(), 1 + len(equation.columns(g))
        return super().solve(flat.reshape(-1, 1), ticks, adjoint).reshape(len(ticks), *flat.shape)

    def __call__(self, tick: Tensor, _: Tensor, return_A: bool = False, **__: bool) -> Any:
        (begin, end), rows = self.ends(tick), self.equation.for_elements
        if return_A:
            increment, area = self.brownian.with_area(begin, end, self.noise_shape)
        else:
            increment = self.brownian.increment(begin, end, self.noise_shape)
        moves = nn.functional.pad(rows(increment).to(self.like), (1, 0), value=end - begin)
        if not return_A:
            return moves
        area = rows(area).to(self.like).unflatten(1, area.shape[-2:])
        return moves, nn.functional.pad(area, (1, 0, 1, 0))

    def f(self, _: Tensor, column: Tensor) -> Tensor:
        return torch.zeros_like(column)

    def g(self, tick: Tensor, column: Tensor) -> Tensor:
        equation = self.equation
        t, h = self.time(tick), equation.state(column.reshape(self.like.shape))
        fields = [equation.drift(t, h), *equation.columns(equation.diffusion(t, h))]
        return torch.stack(fields, dim=-1).reshape(len(column), 1, -1).to(column.dtype)


ADAPTERS: dict[str, type[_Sde]] = {
    "euler": _ProductSde,
    "milstein": _DiagonalSde,
    "srk": _DiagonalSde,
    "euler_heun": _ProductSde,
    "heun": _ProductSde,
    "midpoint": _ProductSde,
    "reversible_heun": _MatrixSde,
    "log_ode": _MatrixSde,
}
