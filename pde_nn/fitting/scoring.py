"""The likelihood of series that a layer has not seen."""

from dataclasses import dataclass
from typing import Any

from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.likelihood import Likelihood
from pde_nn.fitting.series import Reading, Series, as_series
from pde_nn.integration import SDELayer
from pde_nn.models.inputs import device_of, evaluating

TOLERANCE = 0.003


@dataclass(frozen=True)
class TransitionMetrics:
    nll: float
    """The negative log-likelihood in nats a transition, summed over coordinates."""
    transitions: int


def read_for(
    layer: SDELayer, series: Any, dt: Any, times: Any, inputs: Any
) -> tuple[FittedSDE, Series]:
    """A layer that was not fitted measures without error."""
    data = as_series(series, dt, times, inputs, getattr(layer, "reading", Reading()))
    shape = data.values.shape[1], data.inputs.shape[1]
    if not isinstance(layer, FittedSDE):
        return FittedSDE(layer, shape[0], 0, shape[1]).placed(device_of(layer)), data
    if shape != (fitted := (len(layer.measurement_noise), len(layer.usual_inputs))):
        raise ValueError(
            f"The series has {shape[0]} coordinate(s) and {shape[1]} input(s), but this SDE was "
            f"fitted to {fitted[0]} and {fitted[1]}. Give data like those."
        )
    return layer, data


def score_series(
    layer: SDELayer, series: Any, dt: float | None, times: Any, inputs: Any = None
) -> TransitionMetrics:
    """Scores each row by the Gaussian that the filter gives it. A gap starts the series afresh."""
    layer, data = read_for(layer, series, dt, times, inputs)
    if not (layer.g or layer.measurement_noise.any()):
        raise ValueError("Only a layer with noise gives a series a likelihood. Give it a g.")
    if (data := data.parted_at_gaps()).first.all():
        raise ValueError("The series is too short: it has no two rows, one after the other.")
    with evaluating(layer):
        likelihood = Likelihood(layer, data, TOLERANCE)
        likelihood.settle()
        total = sum(found.loss.item() for _, found in likelihood.passes(jump=1e15))
    if lost := sum(piece.lost_rows for piece in likelihood.pieces):
        raise ValueError(
            f"The SDE's paths are not finite from {lost:,} of the rows, so they have no "
            "likelihood. Check f and g there, and the unit of time."
        )
    count = sum(len(piece.route.rows) for piece in likelihood.pieces)
    return TransitionMetrics(total / count, count)
