"""The default model for vectors, beside its control and what a user might pick instead.

The seeds draw both the data and the training. Drawn sets have 3,000 points to test, and
scikit-learn's tables are split 70 to 30. The peers take standardised inputs.

Name some sides, such as "pde+" and "control", to measure only those and keep the rest.
"""

import json
import sys
from functools import partial

import torch
from common import RESULTS, over_seeds, record
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import pde_nn
from tests.references.vector_sets import FINE, FURTHER, MIXED, OVERLAPPING, TABLES

SEEDS = range(5)
MOST_SEEDS = {"control": 3}


def mlp(seed):
    """It may run until it converges: the usual 200 epochs leave it short on the finer sets."""
    return make_pipeline(
        StandardScaler(), MLPClassifier((64,) * 3, max_iter=2000, random_state=seed)
    )


def tuned_svm(features):
    choices = {"C": [1, 10, 100, 1000], "gamma": [g / features for g in (0.1, 0.5, 2, 8, 32)]}
    return make_pipeline(StandardScaler(), GridSearchCV(SVC(), choices, cv=3))


def ours(method, train, test, seed):
    model = pde_nn.train(train, method=method, seed=seed, progress=False).model
    metrics = pde_nn.evaluate(model, test, seed=seed)
    return {
        "": metrics.accuracy,
        " loss": metrics.loss,
        " extra": model.extra,
    }


def by_mlp(train, test, seed):
    peer = mlp(seed).fit(*train)
    return {"": 100 * peer.score(*test), " loss": log_loss(test[1], peer.predict_proba(test[0]))}


def by_svm(train, test, seed):
    return {"": 100 * tuned_svm(train[0].shape[1]).fit(*train).score(*test)}


def by_logistic(train, test, seed):
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return {"": 100 * peer.fit(*train).score(*test)}


SIDES = {
    "pde+": partial(ours, "pde+"),
    "control": partial(ours, "pde+control"),
    "MLP": by_mlp,
    "RBF SVM": by_svm,
    "logistic": by_logistic,
}


def measure(draw, sides, seeds=SEEDS):
    row = {}
    for side, score in sides.items():
        runs = [score(*draw(seed), seed) for seed in seeds[: MOST_SEEDS.get(side)]]
        row |= {side + key: over_seeds([round(run[key], 3) for run in runs]) for key in runs[0]}
    return row


if __name__ == "__main__":
    torch.set_num_threads(1)
    sides = {side: SIDES[side] for side in sys.argv[1:] or SIDES}
    stored = RESULTS / "vectors" / "accuracy.json"
    for name, draw in (FINE | OVERLAPPING | MIXED | TABLES | FURTHER).items():
        row = measure(draw, sides)
        print(name, {key: value["mean"] for key, value in row.items()}, flush=True)
        rows = json.loads(stored.read_text())["sets"]
        rows[name] = rows.get(name, {}) | row
        record("vectors/accuracy", {"seeds": list(SEEDS), "sets": rows}, show=False)
