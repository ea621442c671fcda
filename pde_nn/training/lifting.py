"""Whether a flow needs more room than its input's own space."""

import math
from typing import Any

import numpy as np

from pde_nn.data import Data, Schema, Split
from pde_nn.evaluation.prediction import Sampling, path_statistics
from pde_nn.models import Continuous, Network
from pde_nn.training.preparation import ModelChoice

MOST_SAMPLES, PATHS = 2000, 8
STANDARD_ERRORS = 2.0


def candidates(
    model: ModelChoice, schema: Schema, stored: dict[str, Any] | None
) -> list[ModelChoice]:
    """The models to try, the simplest first. A run that was stored lifted has made its choice."""
    shape = Continuous() if model == "continuous" and len(schema.shape) == 1 else model
    if not isinstance(shape, Continuous):
        return [model]
    shapes: list[Any] = shape._candidates(schema)
    return shapes[-1:] if stored and stored["model"]["options"].get("extra") else shapes


def lifting_note(model: Network) -> str:
    return (
        f"The flow fits better with {model.extra} added coordinate(s), so the model has them. "
        "To keep to the data's own space, give model=Continuous(extra=0), or --extra 0."
    )


def errors(model: Network, data: Data) -> np.ndarray:
    """On each sample that the run has seen. Held-out ones alone are too few to show a point."""
    seen = [_some(split) for split in (data.train, data.validation) if split]
    x, y = (np.concatenate(parts) for parts in zip(*seen, strict=True))
    answers, _ = path_statistics(model, x, Sampling(PATHS * model.is_noisy, model.steps, seed=0))
    return model.task.errors(answers, y)


def is_worse(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the first errors exceed the second, on the same samples, by more than chance."""
    gaps = first - second
    return bool(gaps.sum() > STANDARD_ERRORS * math.sqrt(np.square(gaps).sum()))


def _some(split: Split) -> tuple[np.ndarray, np.ndarray]:
    rows = np.sort(np.random.default_rng(0).permutation(len(split))[:MOST_SAMPLES])
    return split.x[rows], split.y[rows]
