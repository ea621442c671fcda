"""Whether a flow needs more room than its input's own space."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pde_nn.checkpoints import RunFolder
from pde_nn.checkpoints.folder import discard
from pde_nn.data import Data, Schema
from pde_nn.data.splits import some_samples
from pde_nn.evaluation.prediction import Sampling, path_statistics
from pde_nn.models import Continuous, Network
from pde_nn.training.building import ModelChoice
from pde_nn.training.ranks import Ranks
from pde_nn.training.result import Run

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


def lifted_if_better(
    flat: Run, fit_lifted: Callable[[RunFolder | None], Run], data: Data, ranks: Ranks
) -> Run:
    """The lifted run trains in a folder inside the flat one's, and moves up only if it wins."""
    errors = ranks.on_leader(partial(_errors, flat.model, data))
    if not _is_worse(errors, np.zeros_like(errors)):
        return flat
    folder = None if flat.path is None else RunFolder(flat.path)
    lifted = fit_lifted(trial := folder and RunFolder(folder.trial))
    wins = _is_worse(errors, ranks.on_leader(partial(_errors, lifted.model, data)))
    if folder and trial:
        ranks.on_leader(partial(folder.adopt, trial) if wins else partial(discard, trial.path))
    return replace(lifted, path=flat.path) if wins else flat


def lifting_note(model: Network) -> str:
    return (
        f"The flow fits better with {model.extra} added coordinate(s), so the model has them. "
        "To keep to the data's own space, give model=Continuous(extra=0), or --extra 0."
    )


def _errors(model: Network, data: Data) -> np.ndarray:
    """On each sample that the run has seen. Held-out ones alone are too few to show a point."""
    seen = [some_samples(split, MOST_SAMPLES) for split in (data.train, data.validation) if split]
    x, y = np.concatenate([each.x[:] for each in seen]), np.concatenate([each.y for each in seen])
    answers, _ = path_statistics(
        model, x, Sampling(PATHS * model.is_noisy, model.usual_steps(), seed=0)
    )
    return model.task.errors(answers, y)


def _is_worse(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the first errors exceed the second, on the same samples, by more than chance."""
    gaps = first - second
    return bool(gaps.sum() > STANDARD_ERRORS * math.sqrt(np.square(gaps).sum()))
