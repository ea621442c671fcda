"""The loop of which a compiler sees only one step. Importing it loads the compiler."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch._higher_order_ops import scan

from pde_nn.integration.equation import Equation
from pde_nn.integration.loop import Tableau, landings, places_of, take_step
from pde_nn.integration.timeline import Leg


def scanned_states(equation: Equation, tableau: Tableau, flat: Tensor, leg: Leg) -> Tensor:
    """The states at the leg's stops, along plain increments."""
    layout, readings = equation.layout, landings(tableau, leg)
    nodes = torch.tensor(readings, dtype=flat.dtype, device=flat.device)
    places = torch.tensor(tableau.places, dtype=flat.dtype, device=flat.device)
    clocks = nodes[:-1, None] + places * nodes.diff()[:, None]
    is_path = len(leg.stops) > 1

    def advance(flat: Tensor, step: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        times, dt = step

        def draw(shape: Sequence[int]) -> Tensor:
            return torch.randn(shape, dtype=layout.dtype, device=layout.device) * dt.sqrt()

        flat = take_step(equation, tableau, flat, times.unbind(), dt, draw)
        return flat, (flat if is_path else dt).clone()

    previous = _specialise_floats(True)
    last, path = scan(advance, flat, (leg.times(clocks), nodes.diff().to(layout.dtype)))
    _specialise_floats(previous)
    if not is_path:
        return last[None]
    path = torch.cat([flat[None], path])
    steps, shares = zip(*places_of(readings, leg.stops), strict=True)
    after = torch.tensor(steps, device=flat.device)
    back = torch.tensor(shares, dtype=flat.dtype, device=flat.device)[:, None, None]
    return path[after].lerp(path[after - 1], back)


@torch.compiler.assume_constant_result  # so it runs while tracing
def _specialise_floats(value: bool) -> bool:
    """scan refuses a float that the compiler holds as a symbol, as it does one that has changed."""
    config = torch._dynamo.config
    previous, config.specialize_float = config.specialize_float, value
    return previous
