"""The interface of a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from pde_nn.data import Schema


@dataclass(frozen=True)
class Task(ABC):
    schema: Schema | None
    monitored: ClassVar[tuple[str, ...]] = ("loss",)
    """The metrics that each epoch records. Each is a mean over samples."""

    @staticmethod
    @abstractmethod
    def suits(schema: Schema | None) -> bool: ...

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many numbers a model gives for a sample."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The name of each number in an answer, if they have names."""
        return ()

    @abstractmethod
    def check(self, y: np.ndarray) -> None:
        """Refuse training targets from which nothing can be learned."""

    @abstractmethod
    def loss(self, outputs: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        """The mean over a batch. `y` may be a blend of `blendable` targets."""

    @abstractmethod
    def answer(self, outputs: Tensor) -> Tensor:
        """What one path predicts. `predict` gives its mean over paths."""

    @abstractmethod
    def metrics(self, answers: np.ndarray, y: np.ndarray, **how: Any) -> Any:
        """What `evaluate` returns. `how` is its paths, steps and forward_passes."""

    def blendable(self, y: Tensor) -> Tensor:
        return y

    def epoch_record(self, means: dict[str, float], count: int, margin: float) -> dict[str, float]:
        """What the history keeps of the `monitored` metrics on `count` samples."""
        return means
