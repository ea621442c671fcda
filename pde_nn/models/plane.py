"""A continuous model of two features, sampled in the data's own coordinates."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration import integrate
from pde_nn.models.vector_flow import VectorFlow
from pde_nn.models.view import View

SKETCH_PATHS, SKETCH_STEPS = 20, (4, 32)


def is_plane_flow(model: object) -> bool:
    return isinstance(model, VectorFlow) and model.features == 2


class PlaneView(View):
    """What pictures of a model need."""

    def __init__(self, model: Any, caller: str) -> None:
        super().__init__(model, caller)
        if self.flow.has_matrix_noise:
            raise ValueError(
                f"{caller} draws diagonal noise, and this model has matrix noise. Draw the "
                "solution of as_equation(model) instead."
            )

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


def _balanced_noise(steps: int) -> Tensor:
    """Brownian increments (paths, steps, 2), whose sums lie evenly over their Gaussian."""
    index = torch.arange(SKETCH_PATHS // 2) + 0.5
    radius = (-2 * (index / len(index)).log()).sqrt()
    angle = index * math.pi * (3 - math.sqrt(5)) / 2
    ends = (radius * torch.stack([angle.cos(), angle.sin()])).T[:, None]
    draws = torch.randn(len(index), steps, 2, generator=torch.Generator().manual_seed(0))
    increments = (draws - draws.mean(dim=1, keepdim=True)) / math.sqrt(steps) + ends / steps
    return torch.cat([increments, -increments])
