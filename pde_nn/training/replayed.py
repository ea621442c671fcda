"""Steps replayed from CUDA graphs. Otherwise a fast GPU mostly waits for the host."""

from typing import Any

import torch
from torch import Tensor

from pde_nn._cuda_graph import Recording, frozen_error
from pde_nn.training.stepper import Stepper

# These make the optimisers' state and tune the convolutions, which a graph cannot.
PLAIN_STEPS = 2


class ReplayedStepper(Stepper):
    """All batches must have one shape."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._plain_steps = 0
        self._recording: Recording | None = None

    def step(self, x: Tensor, y: Tensor, rate: float | Tensor) -> dict[str, Tensor]:
        if self._plain_steps < PLAIN_STEPS:
            self._plain_steps += 1
            return super().step(x, y, rate)
        if self._recording is None:
            self._record(x, y, rate)
        else:
            self._x.copy_(x)
            self._y.copy_(y)
            self._rate.fill_(rate)
            with self.precision.computing(self.device):
                self._recording.replay()
        return {name: loss.clone() for name, loss in self._losses.items()}

    def _record(self, x: Tensor, y: Tensor, rate: float | Tensor) -> None:
        self._x, self._y = x.clone(), y.clone()
        self._rate = torch.empty((), device=self.device).fill_(rate)
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["capturable"] = True
        buffers = dict(self.model.named_buffers())
        with Recording(self.device) as recording:
            self._losses = super().step(self._x, self._y, self._rate)
        for name, buffer in self.model.named_buffers():
            if buffer is not buffers.get(name):
                raise frozen_error(f"A step replaces the buffer {name!r}", "change it in place")
        self._recording = recording
