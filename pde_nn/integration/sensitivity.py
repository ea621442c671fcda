"""How the drift answers a small change of the state."""

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.replay import Rehearsal
from pde_nn.integration.timeline import Leg


def fastest_rate(equation: Equation, flat: Tensor, leg: Leg) -> float:
    """The spectral radius of the drift's Jacobian at the start, by a few power iterations.

    The last two are averaged, since an oscillator's alternate between its coordinates' units.
    """
    nudge = torch.zeros_like(flat, requires_grad=True)
    drift = equation.drift(equation.time(leg, 0.0), equation.state(flat + nudge))
    if not drift.requires_grad:
        return 0.0
    vector, gains = irregular(flat), []
    for _ in range(4):
        (vector,) = torch.autograd.grad(
            drift, nudge, vector.to(drift.dtype), retain_graph=True, materialize_grads=True
        )
        gains.append(vector.abs().max())
        vector = vector / gains[-1]
    return float((gains[-2] * gains[-1]).sqrt().nan_to_num(0.0, 0.0))


def rounding_in_drift(equation: Equation, flat: Tensor, t: Tensor) -> Tensor:
    """How much each element of f changes with the last few bits of the state.

    It tells an element that moves only by its neighbours' rounding from one in far smaller units.
    """
    wobble = 16 * torch.finfo(equation.layout.dtype).eps * irregular(flat)
    with Rehearsal():
        up, down = (equation.drift(t, equation.state(flat * (1 + w))) for w in (wobble, -wobble))
    return (up - down).detach().abs().nan_to_num(0.0)


def irregular(like: Tensor) -> Tensor:
    """Numbers between −1 and 1 in no pattern, which leave torch's generators alone."""
    count = torch.arange(like.numel(), dtype=like.dtype, device=like.device)
    return count.square().add(1).sin().reshape(like.shape)
