"""The one training loop, which owns devices, precision, schedules, ranks, logs and checkpoints."""

from pde_nn.training.result import Run
from pde_nn.training.run import train

__all__ = ["Run", "train"]
