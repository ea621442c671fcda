"""The likelihood of observed series under any `SDELayer` with diagonal noise."""

from typing import Any

import torch
from torch import Tensor

from pde_nn.data.series import as_transitions
from pde_nn.integration import SDELayer
from pde_nn.integration.calculus import ito_fields
from pde_nn.integration.layer import settings_of
from pde_nn.integration.moments import Coefficients, transition_moments
from pde_nn.models.fitted_sde import FittedSDE
from pde_nn.models.inputs import evaluating
from pde_nn.tasks.trajectories import TransitionMetrics, surprises

MOST_STEPS = 1024


def score_transitions(
    layer: SDELayer, series: Any, *, dt: float | None = None, times: Any = None
) -> TransitionMetrics:
    """Score each row by the Gaussian with the mean and covariance that the SDE gives it.

    Those come from integrating from the row before, so a coarse `dt` is no handicap to a true
    model. `series`, `dt` and `times` are as for `fit_sde`.
    """
    data = as_transitions(series, dt, times, getattr(layer, "columns", None))
    settings = settings_of(layer, {})
    if settings["g"] is None or settings.get("noise", "diagonal") != "diagonal":
        raise ValueError(
            "Only a layer with diagonal noise gives a series a likelihood. Give it a g that "
            "returns a standard deviation for each coordinate."
        )
    start, end, time, duration = map(torch.tensor, (data.start, data.end, data.time, data.duration))
    with evaluating(layer):
        moments = transition_moments(_coefficients(layer, start), start, time, duration, MOST_STEPS)
    losses = surprises(moments, end)[1]
    if len(failed := data[~losses.isfinite().numpy()]):
        raise ValueError(
            f"{len(failed):,} of {len(data):,} transitions have no likelihood, the first from "
            f"{failed.start[0].tolist()} over a time of {failed.duration[0]:g}. Check that f is "
            "finite and g is not zero there. If that time is hundreds of times the SDE's own, "
            "check its unit, or mark the gap with a row of NaN."
        )
    return TransitionMetrics(float(losses.mean()), len(data))


def _coefficients(layer: SDELayer, start: Tensor) -> Coefficients:
    """`f` and `g` take one time in a call, and each transition has its own."""
    like, (f, g) = next(layer.parameters(), start), ito_fields(settings_of(layer, {}))

    def at(t: Tensor, h: Tensor) -> Tensor:
        values = f(t, h), g(t, h) if callable(g) else g
        return torch.stack([_shaped(value, h) for value in values])

    def coefficients(time: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        t, h = time.to(like), states.to(like)
        if isinstance(layer, FittedSDE):  # it does not depend on t
            values = at(t[0], h)
        else:
            try:
                values = torch.vmap(at, out_dims=1)(t, h)
            except RuntimeError:  # vmap cannot follow `if t < 1`, or NumPy
                values = torch.stack(list(map(at, t, h)), dim=1)
        drift, sigma = values.cpu().to(states)
        return drift, sigma

    try:
        coefficients(start.new_zeros(1), start[:1, None])
    except RuntimeError:  # plain functions may hold float32 tensors
        like = like.float()
    return coefficients


def _shaped(value: Any, h: Tensor) -> Tensor:
    value = torch.as_tensor(value, dtype=h.dtype, device=h.device)
    if value.ndim > h.ndim or value.shape[-1:] not in ((), (1,), h.shape[-1:]):
        raise ValueError(
            f"f or g returned shape {tuple(value.shape)} for states of shape {tuple(h.shape)}. "
            "Give a series with the layer's coordinates, and a g with one value for each."
        )
    return value.expand(h.shape)
