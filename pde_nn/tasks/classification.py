"""Classification: logits, their cross-entropy, and accuracy."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.data.options import printable, some, warn
from pde_nn.tasks.base import Task

CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Metrics:
    """How well a model classifies a split. Accuracies are in percent."""

    accuracy: float
    loss: float
    """The mean negative log-probability of the true class."""
    calibration_error: float
    """The mean gap between confidence and accuracy over 15 bins of confidence, in percent."""
    class_accuracy: dict[str, float]
    """For each class that the split holds."""
    samples: int
    paths: int
    """The most noisy paths in a prediction; 0 means that diffusion was off."""
    steps: int | None
    """Steps a stage, for a continuous model."""
    forward_passes: int
    """Through one network, for each prediction."""


class Classification(Task):
    monitored = ("accuracy", "loss")

    @staticmethod
    def suits(schema: Schema | None) -> bool:
        return schema is None or bool(schema.classes)

    def __str__(self) -> str:
        return f"{self.outputs} classes"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.schema.classes if self.schema else ()

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def check(self, y: np.ndarray) -> None:
        if len(present := np.unique(y)) < 2:
            raise ValueError(
                f"The training data has only one class, {self.labels[present[0]]!r}. Give samples "
                "of at least two, and check that the right column is the label."
            )

    def loss(self, outputs: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        return nn.functional.cross_entropy(outputs, y, label_smoothing=smoothing)

    def blendable(self, y: Tensor) -> Tensor:
        return nn.functional.one_hot(y, self.outputs).float()

    def answer(self, outputs: Tensor) -> Tensor:
        if outputs.shape[-1] == 1:
            raise ValueError(
                "The model has one output, whose only class would always have probability 1. Give "
                "it one for each class; or train it with task='regression', and use run.model."
            )
        return outputs.softmax(dim=-1)

    def target_variance(self, outputs: Tensor) -> Tensor:
        probabilities = self.answer(outputs)
        return probabilities * (1 - probabilities)

    def errors(self, answers: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (answers.argmax(axis=1) != y).astype(float)

    def draw(self, outputs: Tensor) -> Tensor:
        return torch.distributions.Categorical(self.answer(outputs), validate_args=False).sample()

    def metrics(self, evidence: np.ndarray, y: np.ndarray, **how: Any) -> Metrics:
        answers, classes, outputs = evidence, self.labels, evidence.shape[1]
        if 0 < len(classes) < outputs:
            y, classes = _output_numbers(classes, outputs)[y], ()
        if y.max() >= outputs:
            raise ValueError(
                f"The data has {y.max() + 1} classes, but the model answers {outputs}. Give it "
                "data of the classes that it was trained on."
            )
        right, truth = answers.argmax(axis=1) == y, answers[np.arange(len(y)), y]
        return Metrics(
            accuracy=100 * float(right.mean()),
            loss=float(-np.log(truth.clip(np.finfo(truth.dtype).tiny)).mean()),
            calibration_error=calibration_error(answers.max(axis=1), right),
            class_accuracy={
                classes[label] if classes else str(label): 100 * float(right[y == label].mean())
                for label in np.unique(y)
            },
            samples=len(y),
            **how,
        )

    def summary(self, metrics: Metrics) -> tuple[str, str]:
        shown = {printable(name): each for name, each in metrics.class_accuracy.items()}
        rows = (f"  {name:<{max(map(len, shown))}}  {each:6.2f}%" for name, each in shown.items())
        title = f"Calibration error {metrics.calibration_error:.2f}%. Accuracy by class:"
        headline = f"accuracy {metrics.accuracy:.2f}% and loss {metrics.loss:.4f}"
        return headline, "\n".join([title, *rows])

    def columns(self, mean: np.ndarray, spread: np.ndarray, paths: int) -> dict[str, Any]:
        best = np.arange(len(mean)), mean.argmax(axis=1)
        return {
            "class": [self.labels[number] for number in best[1]],
            "probability": mean[best].round(6),
            "spread": spread[best].round(6) if paths > 1 else [""] * len(mean),
        } | {f"p({name})": p for name, p in zip(self.labels, mean.T.round(6), strict=True)}

    def epoch_record(self, means: dict[str, float], count: int, margin: float) -> dict[str, float]:
        record = means | {"accuracy": round(means["accuracy"], 3)}
        # The count of mistakes varies by about its root, and by one even when it is 0.
        error = 100 * math.sqrt(count * max(100 - means["accuracy"], 0) / 100 + 1) / count
        return record | {"margin": round(margin * error, 3)} if margin else record


def _output_numbers(classes: tuple[str, ...], outputs: int) -> np.ndarray:
    """For data with only some of the classes, and a model that does not know their names."""
    if not all(name.isdecimal() and int(name) < outputs for name in classes):
        raise ValueError(
            f"The model has {outputs} outputs and no names for them, and the data has only the "
            f"classes {some(classes)}. Label the samples by output number, from 0."
        )
    warn(f"The model has no class names, so the labels {some(classes)} are taken as its outputs.")
    return np.array(list(map(int, classes)))


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    bins = np.ceil(confidence * CALIBRATION_BINS).clip(1, CALIBRATION_BINS).astype(int)
    return 100 * float(np.abs(np.bincount(bins, confidence - right)).sum()) / len(right)
