"""The interface of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.data import Schema


@dataclass(frozen=True)
class Task(ABC):
    schema: Schema | None
    monitored: ClassVar[tuple[str, ...]] = ("loss",)
    """The metrics that each epoch records. Each is a mean over samples."""
    weight_decay: ClassVar[float] = 0.0
    """For the built-in model for vectors."""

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
    def draw(self, outputs: Tensor) -> Tensor:
        """A target at random, from one path's law."""

    @abstractmethod
    def metrics(self, evidence: np.ndarray, y: np.ndarray, **how: Any) -> Any:
        """What `evaluate` returns. `how` is its paths, steps and forward_passes."""

    @abstractmethod
    def summary(self, metrics: Any) -> tuple[str, str]:
        """The headline figures, and lines of detail."""

    @abstractmethod
    def columns(self, mean: np.ndarray, spread: np.ndarray, paths: int) -> dict[str, Any]:
        """Predictions as a table's columns, by heading."""

    def evidence(self, paths: Iterable[Tensor], y: np.ndarray) -> Tensor:
        """What `metrics` needs of each sample. `paths` are outputs, as (some paths, samples, …)."""
        sums, counts = zip(*((self.answer(p).sum(dim=0), len(p)) for p in paths), strict=True)
        return sum(sums[1:], sums[0]) / sum(counts)

    def variance(self, outputs: Tensor) -> Tensor | float:
        """That of one path's answer about itself, which the spread includes."""
        return 0.0

    def target_variance(self, outputs: Tensor) -> Tensor:
        """That of a target about each number of the answer, under one path's law."""
        return torch.zeros_like(self.answer(outputs)) + self.variance(outputs)

    def errors(self, answers: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How wrong each answer is, without units."""
        y = y.reshape(answers.shape)
        return np.square((answers - y) / y.std(axis=0, dtype=np.float64)).mean(axis=1)

    def shaped(self, answers: np.ndarray) -> np.ndarray:
        """Answers or draws, as the user's targets were shaped."""
        return answers

    def takes(self, shape: tuple[int, ...]) -> bool:
        """Whether a user's module may give outputs of this shape for a sample."""
        return shape == (self.outputs,)

    def readout(self, y: np.ndarray | None) -> nn.Module | None:
        """A last layer that suits the training targets; or without them, awaits its weights."""
        return None

    def adapted(self, usual: Any) -> Any:
        """A model's usual `Recipe`, as this task needs it."""
        return usual

    def blendable(self, y: Tensor) -> Tensor:
        return y

    def epoch_record(self, means: dict[str, float], count: int, margin: float) -> dict[str, float]:
        """What the history keeps of the `monitored` metrics on `count` samples."""
        return means
