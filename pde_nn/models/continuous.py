"""Continuous-depth PDE+: each stage follows dh = F(h, t) dt + G(h, t) ⊙ dW from t = 0 to 1."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.integration import SDELayer
from pde_nn.integration.state import Field
from pde_nn.models.layers import recorded
from pde_nn.models.network import Change, Network, Trace
from pde_nn.noise import NO_NOISE


class ContinuousNetwork(Network):
    """Stages that each map their input once and then let it flow, and a head.

    A stage takes `steps` steps. In training, each pass draws its count from
    `training_steps`, so that the weights fit the flow and not one way to cut it.
    """

    name = "continuous"

    def __init__(
        self,
        schema: Schema,
        entries: Sequence[nn.Module],
        drifts: Sequence[nn.Module],
        head: nn.Module,
        training_steps: Sequence[int],
        steps: int,
    ) -> None:
        super().__init__(schema)
        self.entries, self.drifts, self.head = nn.ModuleList(entries), nn.ModuleList(drifts), head
        self.training_steps, self.steps = tuple(training_steps), steps
        # The layers call the networks without owning them, which keeps the stored weights' names.
        self.layers: Any = nn.ModuleList(
            SDELayer(
                partial(self._drift, stage), partial(self._diffusion, stage), check_finite=False
            )
            for stage in range(len(entries))
        )

    @property
    def stage_count(self) -> int:
        return len(self.entries)

    def usual_steps(self, training: bool = False) -> int:
        return max(self.training_steps) if training else self.steps

    def integrates(self) -> bool:
        return True

    def walk(
        self, x: Tensor, diffusion: bool, trace: Trace, change: Change, solve: dict[str, Any]
    ) -> Tensor:
        noise = self.noise if diffusion else NO_NOISE
        solve = solve if "steps" in solve else solve | {"steps": self._step_count()}
        for stage, (entry, layer) in enumerate(zip(self.entries, self.layers, strict=True)):
            f, g = layer.f, noise.coefficient(layer.g)
            f, g = (f, g) if "method" in solve else self.stepped(f, g, solve["steps"])
            x = change(stage, layer(entry(x), **solve, **recorded(f, g, trace)))
        return self.head(x)

    def stepped(self, f: Field, g: Field | float, steps: int) -> tuple[Field, Field | float]:
        """What the model's own Euler steps take for F and G."""
        return f, g

    def _drift(self, stage: int, t: Tensor, h: Tensor) -> Tensor:
        return self.drifts[stage](t, h)

    def _diffusion(self, stage: int, t: Tensor, h: Tensor) -> Tensor:
        return self.diffusion[stage](t, h)

    def stage_displacements(self, x: Tensor, moved: Tensor) -> list[tuple[Tensor, Tensor]]:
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
        # A whole solve would compile anew for each count of steps.
        return [*self.drifts, *self.diffusion]

    def options(self) -> dict[str, Any]:
        return {"training_steps": self.training_steps, "steps": self.steps}

    def _step_count(self) -> int:
        if not self.training:
            return self.steps
        counts = self.training_steps
        if len(counts) == 1:  # a CUDA graph allows no draw on the host
            return counts[0]
        return counts[int(torch.randint(len(counts), (), device="cpu"))]
