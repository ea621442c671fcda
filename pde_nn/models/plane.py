"""A continuous model of two features, sampled in the data's own coordinates."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.integration import integrate
from pde_nn.models.flow import Flow
from pde_nn.models.vector_flow import VectorFlow

POINTS_AT_ONCE = 4096
SKETCH_PATHS, SKETCH_STEPS = 20, (4, 32)


def is_plane_flow(model: object) -> bool:
    return isinstance(model, VectorFlow) and model.features == 2


class PlaneView:
    """Its fields are (components, *points), and its time starts at 0."""

    def __init__(self, model: Any, caller: str) -> None:
        if not isinstance(model, nn.Module) and hasattr(model, "model"):
            raise ValueError(f"{caller} takes a model, and this is a run. Give run.model.")
        self.flow = Flow(model, caller)
        self.centre, self.scale = self.flow.centre, self.flow.scale
        self.schema: Any = self.flow.network.schema
        self.labels = self.flow.network.task.labels or None

    def drift(self, x: np.ndarray, y: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray]:
        return self._in_data_units(self.flow.f, x, y, t)

    def sigma(self, x: np.ndarray, y: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray]:
        along_x, along_y = self._in_data_units(self._g, x, y, t)
        return np.abs(along_x), np.abs(along_y)  # the sign of G changes no law

    def terminal(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._on_points(self.flow.head, x, y)

    def sketch(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The answers, quickly. All points share their noise, so a picture has no grain."""
        flow = self.flow
        steps = int(np.clip(max(flow.network.training_steps, default=flow.steps), *SKETCH_STEPS))
        duration = flow.end - flow.start
        noises = _balanced_noise(steps) if flow.g else torch.zeros(1, steps, 2)
        times = flow.tensor(flow.start + duration * torch.arange(steps) / steps)

        def answer(h: Tensor, noise: Tensor) -> Tensor:
            for t, increment in zip(times, flow.tensor(math.sqrt(duration) * noise), strict=True):
                h = h + flow.f(t, h) * (duration / steps) + self._g(t, h) * increment
            return flow.head(h)

        def mean(h: Tensor) -> Tensor:
            return torch.stack([answer(h, noise) for noise in noises]).mean(dim=0)

        return self._on_points(mean, x, y)

    def paths(self, starts: np.ndarray) -> np.ndarray:
        """One from each start: (steps + 1, starts, 2)."""
        flow, h = self.flow, self.flow.tensor((starts - self.centre) / self.scale)
        span = flow.start, flow.end
        with torch.no_grad():
            path = integrate(
                flow.f, flow.g, h, steps=flow.steps, span=span, seed=0, return_path=True
            )
        return self.centre + self.scale * path.cpu().numpy()

    def _g(self, t: Tensor, h: Tensor) -> Tensor:
        g = self.flow.g
        return self.flow.tensor(g(t, h) if callable(g) else g).expand_as(h)

    def _in_data_units(
        self, field: Callable[[Tensor, Tensor], Tensor], x: np.ndarray, y: np.ndarray, t: float
    ) -> tuple[np.ndarray, np.ndarray]:
        time = self.flow.tensor(np.float64(self.flow.start + t))
        along_x, along_y = self._on_points(lambda h: field(time, h), x, y)
        return self.scale[0] * along_x, self.scale[1] * along_y

    def _on_points(
        self, network: Callable[[Tensor], Tensor], x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        points = np.stack(np.broadcast_arrays(x, y), axis=-1)
        states = self.flow.tensor((points.reshape(-1, 2) - self.centre) / self.scale)
        with torch.no_grad():
            values = torch.cat([network(part) for part in states.split(POINTS_AT_ONCE)])
        return values.cpu().double().numpy().T.reshape(values.shape[1], *points.shape[:-1])


def _balanced_noise(steps: int) -> Tensor:
    """Brownian increments (paths, steps, 2), whose sums lie evenly over their Gaussian."""
    index = torch.arange(SKETCH_PATHS // 2) + 0.5
    radius = (-2 * (index / len(index)).log()).sqrt()
    angle = index * math.pi * (3 - math.sqrt(5)) / 2
    ends = (radius * torch.stack([angle.cos(), angle.sin()])).T[:, None]
    draws = torch.randn(len(index), steps, 2, generator=torch.Generator().manual_seed(0))
    increments = (draws - draws.mean(dim=1, keepdim=True)) / math.sqrt(steps) + ends / steps
    return torch.cat([increments, -increments])
