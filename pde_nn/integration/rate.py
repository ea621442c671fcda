"""How fast a small change of the state grows, turns or decays."""

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.timeline import Leg


def fastest_rate(equation: Equation, flat: Tensor, leg: Leg) -> float:
    """The spectral radius of the drift's Jacobian at the start, by a few power iterations.

    The last two are averaged, since an oscillator's alternate between its coordinates' units.
    """
    nudge = torch.zeros_like(flat, requires_grad=True)
    drift = equation.drift(equation.time(leg, 0.0), equation.state(flat + nudge))
    if not drift.requires_grad:
        return 0.0
    count = torch.arange(nudge.numel(), dtype=nudge.dtype, device=nudge.device)
    vector, gains = count.square().add(1).sin().reshape(nudge.shape), []
    for _ in range(4):
        (vector,) = torch.autograd.grad(
            drift, nudge, vector.to(drift.dtype), retain_graph=True, materialize_grads=True
        )
        gains.append(vector.abs().max())
        vector = vector / gains[-1]
    return float((gains[-2] * gains[-1]).sqrt().nan_to_num(0.0, 0.0))
