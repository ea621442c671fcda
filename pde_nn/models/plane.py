"""A continuous model of two features, sampled in the data's own coordinates."""

import copy
import math
from collections.abc import Callable
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration import integrate
from pde_nn.models.network import Network
from pde_nn.models.vector_flow import VectorFlow

POINTS_AT_ONCE = 4096
SKETCH_PATHS, SKETCH_STEPS = 20, (4, 32)


def is_plane_flow(model: object) -> TypeGuard[VectorFlow]:
    return isinstance(model, VectorFlow) and model.features == 2


class PlaneView:
    """A copy of the model on the CPU. Its fields are (components, *points)."""

    def __init__(self, model: object, caller: str) -> None:
        if is_plane_flow(getattr(model, "model", None)):
            raise ValueError(f"{caller} takes a model, and this is a run. Give run.model.")
        if not is_plane_flow(model):
            raise ValueError(
                f"{caller} needs a continuous model with a 2D state, and this is {_kind(model)}. "
                "Train model='continuous' on two features; or use predict, which solves any "
                "model's equation along paths."
            )
        self.flow = copy.deepcopy(model).to("cpu", torch.float32).eval().requires_grad_(False)
        assert self.flow.schema is not None
        self.schema = self.flow.schema
        self.centre = self.flow.standardise.centre.double().numpy()
        self.scale = self.flow.standardise.scale.double().numpy()

    def drift(self, x: np.ndarray, y: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray]:
        return self._in_data_units(self.flow.drifts[0], x, y, t)

    def sigma(self, x: np.ndarray, y: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray]:
        return self._in_data_units(self.g, x, y, t)

    def terminal(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._on_points(self._head, x, y)

    def sketch(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The probabilities, quickly. All points share their noise, so a picture has no grain."""
        steps = int(np.clip(max(self.flow.training_steps), *SKETCH_STEPS))
        noises = _balanced_noise(steps) if self.flow.is_noisy else torch.zeros(1, steps, 2)
        times = torch.arange(steps) / steps

        def answer(h: Tensor, noise: Tensor) -> Tensor:
            for t, increment in zip(times, noise, strict=True):
                h = h + self.flow.drifts[0](t, h) / steps + self.g(t, h) * increment
            return self._head(h)

        def mean(h: Tensor) -> Tensor:
            return torch.stack([answer(h, noise) for noise in noises]).mean(dim=0)

        return self._on_points(mean, x, y)

    def paths(self, starts: np.ndarray) -> np.ndarray:
        """One from each start: (steps + 1, starts, 2)."""
        h = self.flow.standardise(torch.from_numpy(starts).float())
        states = integrate(
            self.flow.drifts[0], self.g, h, steps=self.flow.steps, seed=0, return_path=True
        )
        return self.centre + self.scale * states.numpy()

    def g(self, t: Tensor, h: Tensor) -> Tensor:
        return self.flow.noise.deviation(h, lambda h: self.flow.diffusion[0](t, h))

    def _head(self, h: Tensor) -> Tensor:
        return self.flow.task.answer(self.flow.head(h))

    def _in_data_units(
        self, field: Callable[[Tensor, Tensor], Tensor], x: np.ndarray, y: np.ndarray, t: float
    ) -> tuple[np.ndarray, np.ndarray]:
        time = torch.tensor(float(t))
        along_x, along_y = self._on_points(lambda h: field(time, h), x, y)
        return self.scale[0] * along_x, self.scale[1] * along_y

    def _on_points(
        self, network: Callable[[Tensor], Tensor], x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        points = np.stack(np.broadcast_arrays(x, y), axis=-1)
        states = torch.from_numpy((points.reshape(-1, 2) - self.centre) / self.scale).float()
        values = torch.cat([network(part) for part in states.split(POINTS_AT_ONCE)])
        return values.double().numpy().T.reshape(values.shape[1], *points.shape[:-1])


def _balanced_noise(steps: int) -> Tensor:
    """Brownian increments (paths, steps, 2), whose sums lie evenly over their Gaussian."""
    index = torch.arange(SKETCH_PATHS // 2) + 0.5
    radius = (-2 * (index / len(index)).log()).sqrt()
    angle = index * math.pi * (3 - math.sqrt(5)) / 2
    ends = (radius * torch.stack([angle.cos(), angle.sin()])).T[:, None]
    draws = torch.randn(len(index), steps, 2, generator=torch.Generator().manual_seed(0))
    increments = (draws - draws.mean(dim=1, keepdim=True)) / math.sqrt(steps) + ends / steps
    return torch.cat([increments, -increments])


def _kind(model: object) -> str:
    if isinstance(model, VectorFlow):
        return f"one with {model.features} feature(s)"
    if isinstance(model, Network) and model.schema and len(model.schema.shape) == 3:
        return f"the image model {model.name!r}"
    return f"a {type(model).__name__}"
