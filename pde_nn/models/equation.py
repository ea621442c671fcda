"""The PDE that a trained network solves."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from pde_nn.integration import SDELayer
from pde_nn.models.flow import Refusal, WrongWidth
from pde_nn.models.transport_flow import TransportFlow
from pde_nn.models.view import View
from pde_nn.solvers import LiftedEquation, Problem, TransportEquation, fewest_time_samples, posed

# Time is checked within this many of the layer's units from its origin.
CHECKED_RADIUS = 4
ADDED_DEPTH = 8.0  # F changes over this much of an added coordinate as over the whole data


def as_equation(
    model: nn.Module, terminal: Any = None, *, density: Any = None, end_time: float | None = None
) -> TransportEquation:
    """The transport equation of a model of one or two features, in the data's coordinates.

    Its solution u(·, 0) has one field for each class or target: what `predict` approaches as its
    paths and steps grow. Later changes to the model reach it only through a lambda as F or G. Its
    `time_samples` are enough to follow F and G near the data, to a thousandth of their
    largest values. If neither uses t, `steady_state` takes it too. A model with an added
    coordinate is solved along that too, and read where it is 0.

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
    if flow.extra > (density is None):
        raise ValueError(
            f"This model's state has {flow.extra} coordinate(s) beside its {flow.features} "
            "feature(s). as_equation takes one at most, and none with density=. Train with "
            "model=Continuous(extra=0); if that fits poorly, add head='sine'."
        )
    kind: Any = partial(LiftedEquation, depth=ADDED_DEPTH) if flow.extra else TransportEquation
    dynamics = kind(
        _coefficient(views, View.drift, all(v.flow.ignores_time(v.flow.f) for v in views.values())),
        _sigma(views),
        terminal=0,
        end_time=flow.end - flow.start if end_time is None else end_time,
    )
    if uses_head:
        terminal = _coefficient(views, lambda view, point, _: view.terminal(point), steady=True)
    elif flow.extra and callable(given := terminal):
        terminal = _coefficient(views, lambda _, point, __: given(*point[:-1]), steady=True)
    return replace(
        dynamics,
        terminal=terminal,
        density=density,
        labels=widest.labels if uses_head else None,
        time_samples=_time_samples(posed(dynamics, None, flow.features), _around_data(widest)),
    )


def _views(model: nn.Module) -> dict[int, View]:
    """By the size of the state. A layer such as f = −h suits two, and the grid then chooses."""
    views, refusals = {}, []
    for features in (2, 1):
        try:
            view = View(model, "as_equation", features, "1D or 2D")
            views[features + view.flow.extra] = view
        except Refusal as refusal:
            refusals.append(refusal)
    if not views:
        raise next((each for each in refusals if not isinstance(each, WrongWidth)), refusals[0])
    return views


def _view_for(views: dict[int, View], axes: int) -> View:
    if axes in views:
        return views[axes]
    raise ValueError(
        "This model has two features. Solve on a plane: give the grid a y_range, and no z_range."
        if views[max(views)].flow.features == 2
        else "This model has one feature. Solve on a line, such as Grid((-3, 3), shape=128)."
    )


def _coefficient(views: dict[int, View], field: Callable[..., Any], steady: bool) -> Any:
    """The solver reads a parameter named t as a dependence on time."""

    def changing(x: np.ndarray, y: Any = None, t: float = 0.0, z: Any = None) -> Any:
        point = [each for each in (x, y, z) if each is not None]
        return field(_view_for(views, len(point)), point, t)

    def unchanging(x: np.ndarray, y: Any = None, z: Any = None, **_: float) -> Any:
        return changing(x, y, z=z if 3 in views else None)  # on a plane, a third is a time

    return unchanging if steady else changing


def _sigma(views: dict[int, View]) -> Any:
    flows = [view.flow for view in views.values()]
    if callable(flows[0].g):
        return _coefficient(views, View.sigma, all(flow.ignores_time(flow.g) for flow in flows))
    if not flows[0].scaling.is_linear:
        return _coefficient(views, View.sigma, steady=True)
    sizes = [
        flow.g * size
        for flow in flows
        for size in flow.scaling.scale.abs().tolist() + [1] * flow.extra
    ]
    if len(views) == 1:
        return tuple(sizes)
    return sizes[0] if len(set(sizes)) == 1 else _coefficient(views, View.sigma, steady=True)


def _around_data(view: View) -> np.ndarray:
    """A box in the equation's coordinates, as (axis, end). An added one is 0 there."""
    flow, model = view.flow, view.flow.network
    middle, radius = torch.zeros(1), torch.tensor([CHECKED_RADIUS])
    if isinstance(model, TransportFlow):
        middle, radius = model.extent.middle.cpu(), model.extent.radius.cpu().clamp(min=1)
    corners = torch.stack([middle - radius, middle + radius]).expand(2, flow.features + flow.extra)
    features, added = corners[:, : flow.features], torch.zeros(2, flow.extra)
    return np.sort(torch.cat([view.scaling.inverse(features), added], dim=1).T.numpy())


def _time_samples(problem: Problem, box: np.ndarray) -> int | None:
    """F and G are far dearer than a stencil, so the grid evaluates them as seldom as it can."""
    return None if problem.steady else fewest_time_samples(problem, box)
