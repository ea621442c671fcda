"""A continuous model of one or two features, sampled in the data's own coordinates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.models.flow import Flow

POINTS_AT_ONCE = 4096
Point = Sequence[np.ndarray]  # a coordinate for each axis


class View:
    """Its fields are (components, *points), and its time starts at 0.

    A point gives the features, and perhaps the added coordinates; otherwise those are 0. F and σ
    have a component for each coordinate that is given.
    """

    def __init__(self, model: Any, caller: str, features: int = 2, state: str = "2D") -> None:
        if not isinstance(model, nn.Module) and hasattr(model, "model"):
            raise ValueError(f"{caller} takes a model, and this is a run. Give run.model.")
        self.flow = Flow(model, caller, features, state)
        self.scaling = self.flow.scaling
        self.schema: Any = self.flow.network.schema
        self.labels = self.flow.network.task.labels or None

    def drift(self, point: Point, t: float) -> tuple[np.ndarray, ...]:
        return self._components(self._data_drift, point, t)[: len(point)]

    def sigma(self, point: Point, t: float) -> tuple[Any, ...]:
        """One for each axis; or for matrix noise on a plane, a 2 × 2 matrix by rows."""
        if not self.flow.has_matrix_noise:
            return tuple(map(np.abs, self._components(self._data_sigma, point, t)[: len(point)]))
        return _square_factor(*self._components(self._data_matrix, point, t))

    def terminal(self, point: Point) -> np.ndarray:
        return self._on_points(self.flow.head, point)

    def _f(self, t: Tensor, h: Tensor) -> Tensor:
        return self.flow.tensor(self.flow.f(t, h)).expand_as(h)

    def _g(self, t: Tensor, h: Tensor) -> Tensor:
        g = self.flow.g
        return self.flow.tensor(g(t, h) if callable(g) else g).expand_as(h)

    def _derivatives(self, h: Tensor) -> tuple[Tensor, Tensor]:
        """Of the data's coordinates by the state's. An added coordinate is its own."""
        slope, curvature = self.scaling.derivatives(_on_host(h[:, : self.flow.features]))
        added = (0, self.flow.extra)
        return nn.functional.pad(slope, added, value=1), nn.functional.pad(curvature, added)

    def _data_drift(self, t: Tensor, h: Tensor) -> Tensor:
        slope, curvature = self._derivatives(h)
        drift = slope * _on_host(self._f(t, h))
        if self.scaling.is_linear:
            return drift
        return drift + curvature * _on_host(self._g(t, h)).square() / 2  # Itô's formula

    def _data_sigma(self, t: Tensor, h: Tensor) -> Tensor:
        return self._derivatives(h)[0] * _on_host(self._g(t, h))

    def _data_matrix(self, t: Tensor, h: Tensor) -> Tensor:
        g: Any = self.flow.g
        matrix = self.flow.tensor(g(t, h)).expand(*h.shape, -1)
        return self._derivatives(h)[0][..., None] * _on_host(matrix)

    def _components(
        self, field: Callable[[Tensor, Tensor], Tensor], point: Point, t: float
    ) -> tuple[np.ndarray, ...]:
        time = self.flow.tensor(np.float64(self.flow.start + t))
        return tuple(self._on_points(lambda h: field(time, h), point))

    def _on_points(self, network: Callable[[Tensor], Tensor], point: Point) -> np.ndarray:
        points = np.stack(np.broadcast_arrays(*point), axis=-1)
        states = self.flow.state_at(points.reshape(-1, len(point)))
        with torch.no_grad():
            values = torch.cat([network(part) for part in states.split(POINTS_AT_ONCE)])
        components = _on_host(values.movedim(0, -1)).numpy()
        return components.reshape((*values.shape[1:], *points.shape[:-1]))


def _on_host(values: Tensor) -> Tensor:
    return values.cpu().double()


def _square_factor(*rows: np.ndarray) -> tuple[Any, ...]:
    """A square G with the same GGᵀ as these rows, each (Brownian motions, *points)."""
    length, motions = np.linalg.norm(rows[0], axis=0), len(rows[0])
    if len(rows) == 1:
        return (length,)
    zero = np.zeros_like(length)
    if motions <= 2:
        return tuple((*row, zero)[:2] for row in rows)
    shared = (rows[0] * rows[1]).sum(0) / np.where(length > 0, length, 1)
    own = np.sqrt(np.maximum((rows[1] ** 2).sum(0) - shared**2, 0))
    return (length, zero), (shared, own)
