"""A call's equation on the solver's clock, and the answer in the user's terms."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pde_nn.integration.equation import NOISE_TYPES, DiagonalNoise, Equation, GeneralNoise
from pde_nn.integration.events import Path
from pde_nn.integration.kl import WithKL
from pde_nn.integration.methods import CALCULI
from pde_nn.integration.state import Field, Layout
from pde_nn.integration.time_change import TimeChange, moved_with, stretching
from pde_nn.integration.timeline import Timeline
from pde_nn.solvers import check_name, check_number


class Fields(NamedTuple):
    """The user's functions. g may be a number, and all but f may be None."""

    f: Field
    g: Any
    prior_drift: Field | None
    until: Field | None


class Problem:
    """Checks the functions of a call, and binds them to its arguments and times.

    Attributes:
        fields: As the user gave them.
        kind: How noise enters, if there is any.
    """

    def __init__(
        self,
        fields: Fields,
        args: tuple[Any, ...],
        noise: str,
        calculus: str,
        layout: Layout,
        timeline: Timeline,
        change: TimeChange | None,
    ) -> None:
        self.fields, self.layout, self.timeline = fields, layout, timeline
        self.calculus = check_name("calculus", calculus, CALCULI)
        self.kind = _kind(fields, noise)
        f, g, prior_drift, until = (with_args(each, args) for each in fields)
        falling = timeline.direction < 0
        if self.kind.is_noisy:
            g = g if callable(g) else _constant(g, layout)
            if calculus == "ito" and (falling or (change and change.falls)):
                raise ValueError(
                    f"Time falls{'' if change else f' from {timeline.start:g} to {timeline.end:g}'}"
                    ", but an Itô SDE runs only forward. Pass g=None; or, if g does not depend on "
                    "h or the equation is Stratonovich's, calculus='stratonovich'."
                )
            change = change or stretching(timeline, layout)
        if change:
            f, prior_drift = change.drift(f), prior_drift and change.drift(prior_drift)
            g = (
                change.diffusion(g, is_matrix=self.kind is GeneralNoise)
                if self.kind.is_noisy
                else g
            )
            until = until and change.function(until)
        self.until, self._change = until, change
        self.equation = self.kind(f, g, layout, falling=falling)
        if prior_drift is not None:
            refuse_beside("prior_drift", until=until)
            self.equation = WithKL(self.equation, prior_drift)

    def start(self, h0: Any) -> Tensor:
        flat = self.layout.join([h.to(self.layout.sum_dtype) for h in self.layout.parts(h0)])
        if isinstance(self.equation, WithKL):
            return self.equation.join(flat)
        return self._moved(self.timeline.ends[0], flat, sign=-1)

    def result(self, path: Path) -> list[Any]:
        """The state, and then any KL term or time of stopping."""
        timeline, equation, states = self.timeline, self.equation, path.states
        if any(isinstance(each, Tensor) for each in (*timeline.ends, *(timeline.times or ()))):
            outputs = enumerate(timeline.output_times())
            states = torch.stack([self._output(path, *each) for each in outputs])
        states = states if timeline.is_path else states[0]
        if isinstance(equation, WithKL):
            return [equation.state(states), equation.kl(states).to(self.layout.dtype)]
        if path.clocks is None:
            return [equation.state(states)]
        return [equation.state(states), self._stopping_times(path.clocks[-1])]

    def _output(self, path: Path, row: int, time: Any) -> Tensor:
        flat = path.states[row]
        moved = self._moved(time, flat)
        if path.clocks is None:
            return moved
        running = path.clocks[row] == self.timeline.outputs[row]
        return moved.where(self.layout.spread(running), flat)

    def _moved(self, time: Any, flat: Tensor, sign: int = 1) -> Tensor:
        if self.equation.is_noisy or not isinstance(time, Tensor):
            return flat
        return moved_with(time, flat, self.equation, self._time_dtype(), sign)

    def _stopping_times(self, clocks: Tensor) -> Tensor:
        timeline = self.timeline
        times = timeline.start + timeline.direction * clocks
        if self._change:
            return self._change.time(times)
        last = torch.as_tensor(timeline.output_times()[-1], dtype=times.dtype, device=times.device)
        return times.where(clocks < timeline.outputs[-1], last).to(self._time_dtype())

    def _time_dtype(self) -> torch.dtype:
        return self.timeline.time_dtype(len(self.timeline.nodes) - 1)


def with_args(field: Any, args: tuple[Any, ...]) -> Any:
    """`field` as a function of t and h alone."""
    if not isinstance(args, tuple | list):
        raise TypeError(f"args is a {type(args).__name__}. Give a tuple, such as args=(u,).")
    return (lambda t, h: field(t, h, *args)) if len(args) and callable(field) else field


def refuse_beside(use: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise ValueError(f"{use} cannot be combined with {name}=. Leave one of them out.")


def _constant(g: float, layout: Layout) -> Field:
    sigma = layout.scalar(float(g))
    return lambda t, h: sigma


def _kind(fields: Fields, noise: str) -> type[Equation]:
    for name, field in zip(("f", "g", "prior_drift", "until"), fields, strict=True):
        if not (callable(field) or name == "g" or (field is None and name != "f")):
            raise TypeError(f"{name} is a {type(field).__name__}. Give a function {name}(t, h).")
    g, kind = fields.g, NOISE_TYPES[check_name("noise", noise, NOISE_TYPES)]
    if callable(g):
        return kind
    if isinstance(g, Tensor):
        raise ValueError("g is a tensor. Give a number, or a function: lambda t, h: g.")
    # A compiler may hold g as a symbol, which it can compare but not pass to `math.isfinite`.
    if not (g is None or (type(g) in (int, float) and 0 <= g < math.inf)):
        check_number("g", g)
    return DiagonalNoise if g is not None and g > 0 else Equation  # that times the identity
