"""The PDE that a trained network solves."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from pde_nn.integration import SDELayer
from pde_nn.models.flow import Refusal, WrongWidth
from pde_nn.models.transport_flow import TransportFlow
from pde_nn.models.view import View
from pde_nn.solvers import Grid, Problem, TransportEquation, fewest_time_samples

# Time is checked within this many of the layer's units from its origin.
CHECKED_RADIUS = 4


def as_equation(
    model: nn.Module, terminal: Any = None, *, density: Any = None, end_time: float | None = None
) -> TransportEquation:
    """The transport equation of a model of one or two features, in the data's coordinates.

    Its solution u(·, 0) has one field for each class or target: what `predict` approaches as its
    paths and steps grow. Later changes to the model reach it only through a lambda as F or G. Its
    `time_samples` are enough to follow F and G near the data, to a thousandth of their
    largest values. If neither uses t, `steady_state` takes it too.

    Args:
        model: A continuous model; any module that is one `SDELayer` and then a head, with at most
            a rescaling of each feature before it; or an `SDELayer` alone.
        terminal: For a layer alone: a head, as a module that returns logits; or a formula or
            function, as `TransportEquation` takes it.
        density: Where the paths start, or a list of such. The equation then says where they go,
            and any head is left out.
        end_time: How long the paths run. By default, for the layer's span.
    """
    if terminal is not None and density is not None:
        raise ValueError(
            "Give terminal= (what to average over the paths) or density= (where they start), "
            "not both."
        )
    if isinstance(terminal, nn.Module):
        model, terminal = nn.Sequential(model, terminal), None
    uses_head = terminal is None and density is None
    if isinstance(model, SDELayer) and uses_head:
        raise ValueError(
            "A layer alone has no head. Say what to average over its paths, such as "
            "as_equation(layer, terminal='x > 0'), or where they start, with density=; or give "
            "as_equation(layer, head)."
        )
    views = _views(model)
    widest = views[max(views)]
    flow = widest.flow
    if flow.extra:
        raise ValueError(
            f"This model's state has {flow.extra} coordinate(s) beside its {flow.features} "
            "feature(s), and as_equation needs a flow in the data's own space. Train with "
            "model=Continuous(extra=0); if that fits poorly, add head='sine'."
        )
    dynamics = TransportEquation(
        _coefficient(views, View.drift, all(v.flow.ignores_time(v.flow.f) for v in views.values())),
        _sigma(views),
        terminal=0,
        end_time=flow.end - flow.start if end_time is None else end_time,
    )

    def head(x: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        return _view_for(views, y).terminal(x, y)

    return replace(
        dynamics,
        terminal=head if uses_head else terminal,
        density=density,
        labels=widest.labels if uses_head else None,
        time_samples=_time_samples(dynamics, widest),
    )


def _views(model: nn.Module) -> dict[int, View]:
    """By number of features. A layer such as f = −h suits both, and the grid then chooses."""
    views, refusals = {}, []
    for features in (2, 1):
        try:
            views[features] = View(model, "as_equation", features, "1D or 2D")
        except Refusal as refusal:
            refusals.append(refusal)
    if not views:
        raise next((each for each in refusals if not isinstance(each, WrongWidth)), refusals[0])
    return views


def _view_for(views: dict[int, View], y: np.ndarray | None) -> View:
    if (features := 1 if y is None else 2) in views:
        return views[features]
    raise ValueError(
        "This model has two features, and the grid is a line. Give the grid a y_range."
        if y is None
        else "This model has one feature. Solve on a line, such as Grid((-3, 3), shape=128)."
    )


def _coefficient(views: dict[int, View], field: Callable[..., Any], steady: bool) -> Any:
    """The solver reads a parameter named t as a dependence on time."""

    def changing(x: np.ndarray, y: np.ndarray | None = None, t: float = 0.0) -> Any:
        return field(_view_for(views, y), x, y, t)

    def unchanging(x: np.ndarray, y: np.ndarray | None = None, *_: float, **__: float) -> Any:
        return changing(x, y)

    return unchanging if steady else changing


def _sigma(views: dict[int, View]) -> Any:
    flows = [view.flow for view in views.values()]
    if callable(flows[0].g):
        return _coefficient(views, View.sigma, all(flow.ignores_time(flow.g) for flow in flows))
    if not flows[0].scaling.is_linear:
        return _coefficient(views, View.sigma, steady=True)
    sizes = [flow.g * size for flow in flows for size in flow.scaling.scale.abs().tolist()]
    if len(views) == 1:
        return tuple(sizes)
    return sizes[0] if len(set(sizes)) == 1 else _coefficient(views, View.sigma, steady=True)


def _time_samples(equation: TransportEquation, view: View) -> int | None:
    """F and G are far dearer than a stencil, so the grid evaluates them as seldom as it can."""
    middle, radius, model = torch.zeros(1), torch.tensor([CHECKED_RADIUS]), view.flow.network
    if isinstance(model, TransportFlow):  # beyond its data, nothing is worth a finer solve
        middle, radius = model.extent.middle.cpu(), model.extent.radius.cpu().clamp(min=1)
    corners = view.scaling.inverse(torch.stack([middle - radius, middle + radius]))
    across, *up = map(tuple, corners.T.sort().values.tolist())
    around = Grid(across, up[0] if up else None, 16)
    problem = Problem(equation, around)
    # A matrix can turn while each axis's σ, which is all that the scan sees, stands still.
    if problem.steady or (view.flow.has_matrix_noise and problem.sigma.depends_on_time):
        return None
    return fewest_time_samples(problem, around)
