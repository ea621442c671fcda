"""Looking inside an `SDELayer`'s pass, for built-in models and users' alike."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.integration import SDELayer
from pde_nn.integration.replay import if_kept
from pde_nn.integration.state import Field
from pde_nn.models.network import Trace


def sde_layers(module: nn.Module) -> list[SDELayer]:
    return [part for part in module.modules() if isinstance(part, SDELayer)]


def ends_of(settings: dict[str, Any]) -> tuple[float, float]:
    """The times at which a call's paths start, and are last seen; or the means of their own."""
    span, times = settings.get("span"), settings.get("times")
    starts = next(each for each in (span, times, (0, 1)) if each is not None)
    ends = starts[0], (starts if times is None else times)[-1]
    start, end = (torch.as_tensor(each, dtype=torch.float64, device="cpu").mean() for each in ends)
    return start.item(), end.item()


def at_midpoints(f: Field, g: Field | float, dt: float) -> tuple[Field, Field | float]:
    """The fields under which an Euler step of `dt` takes F by the midpoint rule.

    G is taken halfway in time, but where the step starts, so the equation is still Itô's.
    """

    def drift(t: Tensor, h: Tensor) -> Tensor:
        return f(t + dt / 2, h.add(f(t, h), alpha=dt / 2))

    return drift, (lambda t, h: g(t + dt / 2, h)) if callable(g) else g


def recorded(f: Callable, g: Callable | float | None, trace: Trace) -> dict[str, Any]:
    """The keywords with which a layer writes its states, F and G into `trace`."""

    def record(h: Tensor, velocity: Any) -> None:
        trace.states.append(h)
        trace.velocities.extend(velocity if isinstance(velocity, tuple) else [velocity])

    def drift(t: Tensor, h: Tensor, *args: Any) -> Tensor:
        velocity = f(t, h, *args)
        if_kept(lambda: record(h, velocity))
        return velocity

    def diffusion(t: Tensor, h: Tensor, *args: Any) -> Tensor:
        sigma = g(t, h, *args)  # type: ignore[misc, operator]
        if_kept(lambda: trace.sigmas.append(sigma))
        return sigma

    return {"f": drift, "g": diffusion if callable(g) else g, "unroll": True}
