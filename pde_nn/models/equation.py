"""The PDE that a trained network solves."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.models.network import Network
from pde_nn.models.vector_flow import VectorFlow
from pde_nn.solvers import TransportEquation

# F and G are smooth in t, and far dearer than a stencil.
TIME_SAMPLES = 17
POINTS_AT_ONCE = 4096


def as_equation(model: nn.Module) -> TransportEquation:
    """The transport equation of a continuous model with two features, in the data's coordinates.

    Its solution u(·, 0) has one field for each class: the probabilities that `predict`
    approaches as its paths and steps grow. Later changes to the model do not reach it.
    """
    if not isinstance(model, VectorFlow) or model.features != 2:
        raise ValueError(
            f"as_equation needs a continuous model with a 2D state, and this is {_kind(model)}. "
            "Train model='continuous' on two features; or use predict, which solves any model's "
            "equation along paths."
        )
    flow = copy.deepcopy(model).to("cpu", torch.float32).eval()
    assert flow.schema is not None
    centre = flow.standardise.centre.double().numpy()
    scale = flow.standardise.scale.double().numpy()

    def on_points(network: Callable[[Tensor], Tensor], x: np.ndarray, y: np.ndarray) -> np.ndarray:
        points = np.stack(np.broadcast_arrays(x, y), axis=-1)
        states = torch.from_numpy((points.reshape(-1, 2) - centre) / scale).float()
        with torch.no_grad():
            values = torch.cat([network(part) for part in states.split(POINTS_AT_ONCE)])
        return values.double().numpy().T.reshape(values.shape[1], *points.shape[:-1])

    def in_data_units(field: nn.Module) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
        def coefficient(x: np.ndarray, y: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray]:
            time = torch.tensor(float(t))
            along_x, along_y = on_points(lambda h: field(time, h), x, y)
            return scale[0] * along_x, scale[1] * along_y

        return coefficient

    return TransportEquation(
        in_data_units(flow.drifts[0]),
        in_data_units(flow.diffusion[0]) if flow.sigma is None else tuple(flow.sigma * scale),
        terminal=lambda x, y: on_points(lambda h: flow.head(h).softmax(dim=1), x, y),
        time_samples=TIME_SAMPLES,
        labels=flow.schema.classes,
    )


def _kind(model: object) -> str:
    if isinstance(model, VectorFlow):
        return f"one with {model.features} feature(s)"
    if isinstance(model, Network) and model.schema and len(model.schema.shape) == 3:
        return f"the image model {model.name!r}"
    return f"a {type(model).__name__}"
