"""A trained model on vectors against nearest neighbours, so that a poor fit is never silent."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors

from pde_nn._random import seeded
from pde_nn.data import Data, Split
from pde_nn.evaluation.prediction import path_statistics
from pde_nn.models import Network
from pde_nn.models.architecture import MAX_WIDTH, ShapedFlow
from pde_nn.tasks import Classification

NEIGHBOURS = (1, 5, 15)
MOST_QUERIES, MOST_VALUES, PATHS = 1000, 2_000_000, 16
# Well below: by this many points, or by the smaller gap with twice the mistakes.
WIDE_GAP, NARROW_GAP = 5.0, 2.0
STANDARD_ERRORS = 3.0


@dataclass(frozen=True)
class Contest:
    """Which of the same samples the model got right, and which their neighbours did."""

    model: np.ndarray
    neighbours: np.ndarray
    voters: int
    """The count of neighbours that did best. A single one wins at fine structure."""

    def is_lost(self) -> bool:
        lost = np.count_nonzero(self.neighbours > self.model)
        won = np.count_nonzero(self.model > self.neighbours)
        doubled = np.sum(~self.model) >= 2 * np.sum(~self.neighbours)
        wide = 100 * (lost - won) / len(self.model) >= (NARROW_GAP if doubled else WIDE_GAP)
        return bool(wide and lost - won > STANDARD_ERRORS * math.sqrt(lost + won))

    def describe(self, split: str) -> str:
        return (
            f"The model gets {100 * self.model.mean():.1f}% of {len(self.model):,} {split} samples "
            f"right, where a vote of their nearest neighbours gets "
            f"{100 * self.neighbours.mean():.1f}%."
        )


def poor_fit_note(model: Network, data: Data, epochs: int) -> str | None:
    """What to tell the user, if the model is well below the neighbours on either split."""
    if data.is_images or not isinstance(model.task, Classification):
        return None
    with seeded(0):  # reading a sample may draw
        voters = _some(data.train, max(MOST_VALUES // data.train.x.shape[1], MOST_QUERIES))
        held_out = data.validation and _some(data.validation, MOST_QUERIES)
    if len(voters) <= max(NEIGHBOURS):
        return None
    centre, scale = voters.x[:].mean(axis=0), voters.x[:].std(axis=0)
    scale[np.ptp(voters.x[:], axis=0) == 0] = 1
    index = NearestNeighbors(n_neighbors=max(NEIGHBOURS) + 1).fit((voters.x[:] - centre) / scale)

    def contest(queries: Split, skip: int) -> Contest:
        rows = index.kneighbors((queries.x[:] - centre) / scale, return_distance=False)[:, skip:]
        right = {count: _majority(voters.y[rows[:, :count]]) == queries.y for count in NEIGHBOURS}
        best = max(NEIGHBOURS, key=lambda count: right[count].sum())
        return Contest(_answers(model, queries) == queries.y, right[best], best)

    # A training sample is its own nearest neighbour, and has no vote.
    seen = contest(Split(voters.x[:MOST_QUERIES], voters.y[:MOST_QUERIES]), skip=1)
    if seen.is_lost():
        return f"{seen.describe('training')} {_closer_fit(model, epochs)}"
    if held_out and (unseen := contest(held_out, skip=0)).is_lost():
        fine = unseen.voters == 1 and model.noise.learns
        advice = _closer_fit(model, epochs) if fine else _smoother_fit(model)
        return f"{unseen.describe('validation')} {advice}"
    return None


def _some(split: Split, most: int) -> Split:
    """A shuffled share without repeats, since a repeated sample would vote for itself."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(split))[:most])
    x = split.x[rows]
    kept = rng.permutation(np.unique(x, axis=0, return_index=True)[1])
    return Split(x[kept], split.y[rows][kept])


def _majority(classes: np.ndarray) -> np.ndarray:
    """The commonest class in each row; in a tie, the nearest."""
    support = (classes[:, :, None] == classes[:, None, :]).sum(axis=2)
    return classes[np.arange(len(classes)), support.argmax(axis=1)]


def _answers(model: Network, queries: Split) -> np.ndarray:
    steps = max(model.training_steps, default=None)
    return path_statistics(model, queries.x, PATHS * model.is_noisy, steps, 0)[0].argmax(axis=1)


def _closer_fit(model: Network, epochs: int) -> str:
    ways = [f"train for several times its {epochs} epochs (epochs=, or --epochs)"]
    if model.noise.is_on and not model.noise.learns:
        ways.append(f"take a sigma below {model.sigma}, or let method='pde+' learn it")
    if isinstance(model, ShapedFlow):
        shape = model.options()
        name, value = ("width", 2 * shape["width"]) if shape["head"] == "sine" else ("head", "sine")
        if name == "head" or 2 * shape["width"] <= MAX_WIDTH:
            ways.append(f"give model=pde_nn.Continuous({name}={value!r}), or --{name} {value}")
    return f"To fit more closely, {'; or '.join(ways)}."


def _smoother_fit(model: Network) -> str:
    ways = ["leave out features that say nothing of the class (ignore=, or --ignore)"]
    if isinstance(model, ShapedFlow) and not model.noise.learns:
        ways.append("let method='pde+' learn a σ")
    elif isinstance(model, ShapedFlow) and model.options()["head"] == "sine":
        ways.append("give model=pde_nn.Continuous(head='mlp'), or --head mlp")
    else:
        ways.append("train a smaller model")
    return f"It fits its training samples but not new ones: {'; or '.join(ways)}."
