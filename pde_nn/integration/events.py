"""`until=`: each sample stops where a function of its state rises through 0."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.replay import Rehearsal
from pde_nn.integration.shapes import refuse
from pde_nn.integration.state import Field
from pde_nn.integration.timeline import Leg

Integrator = Callable[[Tensor, Leg], Tensor]
"""The states at a leg's stops, stacked, from the state at its first node."""


class Path(NamedTuple):
    """Flat states at `stops` on the clock, and with events each sample's own reading there."""

    stops: list[float]
    states: Tensor
    clocks: Tensor | None = None

    def at(self, stops: list[float]) -> "Path":
        if stops == self.stops:
            return self

        def picked(values: Tensor) -> Tensor:
            # An index would be copied to the device, and that makes the host wait.
            by_stop = dict(zip(self.stops, values.unbind(), strict=True))
            return torch.stack([by_stop[stop] for stop in stops])

        return self._changed(stops, picked)

    def detached(self) -> "Path":
        return self._changed(self.stops, Tensor.detach)

    def _changed(self, stops: list[float], change: Callable[[Tensor], Tensor]) -> "Path":
        clocks = None if self.clocks is None else change(self.clocks)
        return Path(stops, change(self.states), clocks)


def stops_of(legs: list[Leg]) -> list[float]:
    """The start, and each leg's stops."""
    return [0.0, *(stop for leg in legs for stop in leg.stops)]


class _Point(NamedTuple):
    clock: float
    flat: Tensor
    value: Tensor


class _Crossing(NamedTuple):
    """Which samples crossed in a step, after what share of it, and the state there."""

    happened: Tensor
    share: Tensor
    flat: Tensor


class Event:
    """Without noise. The time and the state of a crossing are both differentiable."""

    def __init__(self, until: Field, equation: Equation) -> None:
        self.until, self.equation, self.layout = until, equation, equation.layout

    def path(self, integrator: Integrator, flat: Tensor, legs: list[Leg]) -> Path:
        """At the start, and at each leg's stops. It takes no more steps once all have stopped."""
        now = self._point(legs[0], 0.0, flat)
        running, clocks = torch.ones_like(now.value, dtype=torch.bool), torch.zeros_like(now.value)
        found, is_over = [(flat, clocks)], False
        for leg in legs:
            stops = set(leg.stops)
            for begin, end in pairwise(leg.landings()):
                if not is_over:
                    flat = integrator(now.flat, leg.one_step(begin, end))[0]
                    after, share = self._point(leg, end, flat), torch.ones_like(clocks)
                    moving, armed = self.layout.spread(running), running & (now.value <= 0)
                    if crossing := self._crossing(integrator, leg, now, after, armed):
                        flat = crossing.flat.where(self.layout.spread(crossing.happened), flat)
                        share = crossing.share.where(crossing.happened, share)
                    clocks = (end - (1 - share) * (end - begin)).where(running, clocks)
                    running = running & ~crossing.happened if crossing else running
                    now = after._replace(flat=flat.where(moving, now.flat))
                    is_over = not running.any()
                if end in stops:
                    found.append((now.flat, clocks))
        return Path(stops_of(legs), *map(torch.stack, zip(*found, strict=True)))

    def _point(self, leg: Leg, clock: float, flat: Tensor) -> _Point:
        value = self.until(self.equation.time(leg, clock), self.equation.state(flat))
        if not (
            isinstance(value, Tensor)
            and value.is_floating_point()
            and all(shape[: value.ndim] == value.shape for shape in self.layout.shapes)
        ):
            remedy = (
                "Return a number for each sample that rises through 0 where it should stop, such "
                "as h[:, 0] - 1, and not a comparison."
            )
            refuse(self.layout, "until(t, h)", value, remedy)
        return _Point(clock, flat, value.to(flat.dtype))

    def _crossing(
        self, integrator: Integrator, leg: Leg, start: _Point, end: _Point, armed: Tensor
    ) -> _Crossing | None:
        """On the cubic through the step's ends and two points that shorter steps reach."""
        if not (happened := armed & (end.value > 0)).any():
            return None
        points = [start]
        for place in (1 / 3, 2 / 3):
            last, clock = points[-1], start.clock + place * (end.clock - start.clock)
            flat = integrator(last.flat, leg.one_step(last.clock, clock))[0]
            points.append(self._point(leg, clock, flat))
        _, states, values = zip(*points, end, strict=True)
        # Just short of 0, so that a call from the result starts on the same side.
        margin = 4 * torch.finfo(self.layout.dtype).eps * (end.value - start.value).detach()
        share = _Cubic([value + margin for value in values]).root(happened)
        return _Crossing(happened, share, _Cubic(states)(self.layout.spread(share)))


class NoisyEvent(Event):
    """Within a step, `until` follows a Brownian bridge, which may cross and come back."""

    def _crossing(
        self, integrator: Integrator, leg: Leg, start: _Point, end: _Point, armed: Tensor
    ) -> _Crossing | None:
        direction, variance = self._spreading(leg, start)
        first, last = start.value.detach(), end.value.detach()
        tiny = torch.finfo(first.dtype).tiny ** (1 / 4)
        before, after = first.abs().clamp(min=tiny), last.abs().clamp(min=tiny)
        nearness = variance * (end.clock - start.clock) / (2 * before * after)
        touched = torch.rand_like(first) < (-1 / nearness).exp()
        if not (happened := armed & ((last > 0) | touched)).any():
            return None
        # The time before the first passage, over that after it, is inverse Gaussian.
        w = nearness * torch.randn_like(first).square()
        odds = 1 + w + w.sqrt() * (w + 2).sqrt()
        odds = odds.where(torch.rand_like(first) * (1 + odds) < odds, 1 / odds)
        share = (before / (before + after * odds)).where(happened, 0.0)
        shortfall = -start.value.lerp(end.value, share) / variance.where(variance > 0, torch.inf)
        flat = start.flat.lerp(end.flat, self.layout.spread(share))
        return _Crossing(happened, share, flat + self.layout.spread(shortfall) * direction)

    def _spreading(self, leg: Leg, point: _Point) -> tuple[Tensor, Tensor]:
        """How the state moves with the noise in `until`, and that noise's variance in unit time."""
        equation = self.equation
        with Rehearsal(), torch.inference_mode(False), torch.enable_grad():
            flat = point.flat.detach().clone().requires_grad_()
            g = equation.diffusion(equation.time(leg, point.clock), equation.state(flat)).detach()
            value = self._point(leg, point.clock, flat).value.sum() + 0 * flat.sum()
            (slope,) = torch.autograd.grad(value, flat)
            motion = g.new_zeros(equation.noise_shape(g), requires_grad=True)
            (effect,) = torch.autograd.grad(equation.noise(g.clone(), motion), motion, slope)
        direction = equation.noise(g, effect)
        products = self.layout.split(slope * direction)
        variances = [each.reshape(*point.value.shape, -1).sum(-1) for each in products]
        return direction, torch.stack(variances).sum(0)


class _Cubic:
    """Through values at 0, 1/3, 2/3 and 1."""

    def __init__(self, values: Sequence[Tensor]) -> None:
        self.start = values[0]
        a, b, c = (value - self.start for value in values[1:])
        self.linear = 9 * a - 4.5 * b + c
        self.square = -22.5 * a + 18 * b - 4.5 * c
        self.cube = 13.5 * (a - b) + 4.5 * c

    def __call__(self, x: Tensor) -> Tensor:
        return self.start + x * (self.linear + x * (self.square + x * self.cube))

    def root(self, exists: Tensor) -> Tensor:
        """Where it rises through 0, by bisection."""
        with torch.no_grad():
            x = torch.zeros_like(self.start)
            for bit in range(1, 53):
                x = x + 2.0**-bit * (self(x + 2.0**-bit) <= 0).to(x.dtype)
            residual = self(x)
        # Newton's steps, of length 0, give the first derivatives and then the second.
        for _ in range(2):
            slope = self.linear + x * (2 * self.square + 3 * x * self.cube)
            x = x - (self(x) - residual) / slope.where(exists & (slope != 0), 1.0)
        return x
