"""A continuous model of two features, sampled in the data's own coordinates."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration import integrate
from pde_nn.models.layers import at_midpoints
from pde_nn.models.vector_flow import VectorFlow
from pde_nn.models.view import View

SKETCH_PATHS, SKETCH_STEPS, DRAWN_STEPS = 20, (4, 16), 64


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
        steps = int(np.clip(flow.network.usual_steps(training=True) or flow.steps, *SKETCH_STEPS))
        noises = math.sqrt(flow.end - flow.start) * _balanced_noise(steps, 2 + flow.extra)

        def answer(h: Tensor, noise: Tensor) -> Tensor:
            increments = iter(flow.tensor(noise))
            return flow.head(self._solve(h, steps=steps, bm=lambda *_: next(increments)))

        def mean(h: Tensor) -> Tensor:
            return torch.stack([answer(h, n) for n in noises[: None if flow.g else 1]]).mean(dim=0)

        return self._on_points(mean, (x, y))

    def in_state_units(self, x: np.ndarray, y: np.ndarray, t: float) -> list[np.ndarray]:
        """F and G, with any added coordinates at 0."""
        return [np.array(self._components(field, (x, y), t)) for field in (self._f, self._g)]

    def paths(self, starts: np.ndarray) -> np.ndarray:
        """One from each start: (times, starts, 2 and any added coordinates)."""
        with torch.no_grad():
            h = self.flow.state_at(starts)
            path = self._solve(h, steps=DRAWN_STEPS, seed=0, return_path=True).cpu().double()
        path[..., :2] = self.scaling.inverse(path[..., :2])
        return path.numpy()

    def _solve(self, h: Tensor, steps: int, **options: Any) -> Tensor:
        flow = self.flow
        f, g = at_midpoints(flow.f, flow.g, (flow.end - flow.start) / steps)
        return integrate(f, g, h, steps=steps, span=(flow.start, flow.end), **options)


def _balanced_noise(steps: int, size: int) -> Tensor:
    """Increments (paths, steps, size) of W on (0, 1), whose sums lie evenly over the plane.

    The sums weigh early steps most, as a learned G does.
    """
    index = torch.arange(SKETCH_PATHS // 2) + 0.5
    radius = (-2 * (index / len(index)).log()).sqrt()
    angle = index * math.pi * (3 - math.sqrt(5)) / 2
    sums = (radius * torch.stack([angle.cos(), angle.sin()])).T[:, None]
    weights = torch.nn.functional.normalize(torch.arange(steps, 0, -1)[:, None] - 0.5, dim=0)
    draws = torch.randn(len(index), steps, size, generator=torch.Generator().manual_seed(0))
    draws[..., :2] += weights * (sums - (weights * draws[..., :2]).sum(dim=1, keepdim=True))
    return torch.cat([draws, -draws]) / math.sqrt(steps)
