"""Continuous-depth PDE+: each stage follows dh = F(h, t) dt + G(h, t) ⊙ dW from t = 0 to 1."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.integration import integrate
from pde_nn.models.network import Network, Trace


class ContinuousNetwork(Network):
    """Stages that each map their input once and then let it flow, and a head.

    `steps` is the number of Euler steps a stage in training, and `prediction_steps` otherwise.
    No weight depends on either, so both may change at any time.
    """

    name = "continuous"

    def __init__(
        self,
        schema: Schema,
        entries: Sequence[nn.Module],
        drifts: Sequence[nn.Module],
        head: nn.Module,
        steps: int,
        prediction_steps: int,
    ) -> None:
        super().__init__(schema)
        self.entries, self.drifts, self.head = nn.ModuleList(entries), nn.ModuleList(drifts), head
        self.steps, self.prediction_steps = steps, prediction_steps

    def forward(self, x: Tensor, diffusion: bool | None = None, steps: int | None = None) -> Tensor:
        """The logits along one path. Diffusion is on in training mode, unless told otherwise."""
        noisy = self.training if diffusion is None else diffusion
        for stage, entry in enumerate(self.entries):
            x = self._flow(self.drifts[stage], self._noise(stage, noisy), entry(x), steps)
        return self.head(x)

    def trace(self, x: Tensor, *, diffusion: bool) -> Trace:
        trace = Trace(x, [])
        for stage, entry in enumerate(self.entries):
            f, g = self._recorded(stage, diffusion, trace)
            x = self._flow(f, g, entry(x), None)
        trace.logits = self.head(x)
        return trace

    def displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
        # Both follow the noiseless flow, so the mean over time means the same at any step count.
        with torch.no_grad():
            states = self.trace(torch.cat([x, moved]), diffusion=False).states
        steps = len(states) // len(self.entries)
        times = (torch.arange(steps, device=x.device, dtype=x.dtype) / steps).repeat_interleave(
            len(x), output_size=steps * len(x)
        )
        pairs = []
        for stage, g in enumerate(self.diffusion):
            path = states[stage * steps : (stage + 1) * steps]
            h = torch.cat([state[: len(x)] for state in path])
            target = torch.cat([state[len(x) :] for state in path])
            pairs.append((target - h, g(times, h)))
        return pairs

    def compilable_parts(self) -> list[nn.Module]:
        # torch.compile cannot trace the integrators themselves.
        return [*self.drifts, *self.diffusion]

    def options(self) -> dict[str, Any]:
        return {"steps": self.steps, "prediction_steps": self.prediction_steps}

    def _noise(self, stage: int, diffusion: bool) -> nn.Module | float:
        if not diffusion:
            return 0.0
        return self.diffusion[stage] if self.sigma is None else self.sigma

    def _recorded(self, stage: int, diffusion: bool, trace: Trace) -> tuple[Any, Any]:
        """The stage's F and G, which write what they see into `trace`."""
        noise = self._noise(stage, diffusion)

        def f(t: Tensor, h: Tensor) -> Tensor:
            trace.states.append(h)
            trace.velocities.append(self.drifts[stage](t, h))
            return trace.velocities[-1]

        def g(t: Tensor, h: Tensor) -> Tensor:
            trace.sigmas.append(self.diffusion[stage](t, h))
            return trace.sigmas[-1]

        return f, g if callable(noise) else noise

    def _flow(self, f: Any, g: Any, h: Tensor, steps: int | None) -> Tensor:
        if steps is None:
            steps = self.steps if self.training else self.prediction_steps
        return integrate(f, g, h, steps=steps, check_finite=False)
