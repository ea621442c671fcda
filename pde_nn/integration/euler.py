"""Euler–Maruyama in plain torch, for the calls that torchsde and torchdiffeq cannot serve."""

from itertools import pairwise

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation, Terms
from pde_nn.integration.timeline import Leg


def needs_own_loop(equation: Equation) -> bool:
    """Neither library can be traced whole, as both branch on tensors of time.

    torchdiffeq also keeps those on the state's device, which it waits for at every step, and
    writes its results in place, which `vmap` refuses.
    """
    if torch.compiler.is_compiling():
        return True
    return not equation.is_noisy and (
        equation.layout.device.type != "cpu" or torch._C._are_functorch_transforms_active()
    )


def euler_states(equation: Equation, flat: Tensor, leg: Leg) -> list[Tensor]:
    """The states at the leg's stops, which only without noise may lie between steps."""
    states: list[Tensor] = []
    for begin, end in pairwise(leg.nodes):
        terms = equation.terms(leg.time(begin), flat, begin, end)
        while (stop := leg.stops[len(states)]) < end:
            states.append(euler_step(equation, flat, terms, stop - begin))
        flat = euler_step(equation, flat, terms, end - begin)
        if stop == end:
            states.append(flat)
    return states


def euler_step(equation: Equation, flat: Tensor, terms: Terms, dt: float) -> Tensor:
    drifted = flat.add(terms.f, alpha=dt)
    return drifted + equation.noise(terms) if equation.is_noisy else drifted
