"""The PDE that a trained network solves."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from pde_nn.integration import SDELayer
from pde_nn.models.plane import PlaneView
from pde_nn.solvers import Grid, Problem, TransportEquation, fewest_time_samples

# Time is checked within this many of the layer's units from its origin.
CHECKED_RADIUS = 4


def as_equation(
    model: nn.Module, terminal: Any = None, *, end_time: float | None = None
) -> TransportEquation:
    """The transport equation of a model of two features, in the data's coordinates.

    Its solution u(·, 0) has one field for each class or target: what `predict` approaches as its
    paths and steps grow. Later changes to the model reach it only through a lambda as F or G. Its
    `time_samples` are enough to follow F and G to a thousandth of their largest values.

    Args:
        model: A continuous model; any module that is one `SDELayer` and then a head, with at most
            a rescaling of each feature before it; or an `SDELayer` alone.
        terminal: For a layer alone: a head, as a module that returns logits; or a formula or
            function of (x, y), as `TransportEquation` takes it.
        end_time: How long the paths run. By default, for the layer's span.
    """
    if isinstance(terminal, nn.Module):
        model, terminal = nn.Sequential(model, terminal), None
    if isinstance(model, SDELayer) and terminal is None:
        raise ValueError(
            "A layer alone has no head. Say what to average over its paths, such as "
            "as_equation(layer, terminal='x > 0'), or give as_equation(layer, head)."
        )
    view = PlaneView(model, "as_equation")
    flow, size = view.flow, np.abs(view.scale)
    equation = TransportEquation(
        view.drift,
        view.sigma if callable(flow.g) else tuple(flow.g * size),
        terminal=view.terminal if terminal is None else terminal,
        end_time=flow.end - flow.start if end_time is None else end_time,
        labels=view.labels if terminal is None else None,
    )
    # F and G are far dearer than a stencil, so the grid evaluates them as seldom as it can.
    radius = CHECKED_RADIUS * size
    across, up = zip(view.centre - radius, view.centre + radius, strict=True)
    around = Grid(across, up, 16)
    return replace(equation, time_samples=fewest_time_samples(Problem(equation, around), around))
