"""The default model for vectors, beside its control and what a user might pick instead.

The seeds draw both the data and the training. Drawn sets have 3,000 points to test, and
scikit-learn's tables are split 70 to 30. The peers take standardised inputs.
"""

import warnings

import torch
from common import over_seeds, record
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from vector_sets import FINE, MIXED, OVERLAPPING, TABLES, UNTRIED

import pde_nn

SEEDS = range(5)


def mlp(seed):
    """It may run until it converges: the usual 200 epochs leave it short on the finer sets."""
    return make_pipeline(
        StandardScaler(), MLPClassifier((64,) * 3, max_iter=2000, random_state=seed)
    )


def tuned_svm(features):
    choices = {"C": [1, 10, 100, 1000], "gamma": [g / features for g in (0.1, 0.5, 2, 8, 32)]}
    return make_pipeline(StandardScaler(), GridSearchCV(SVC(), choices, cv=3))


def measure(draw, seed):
    train, test = draw(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = pde_nn.train(train, seed=seed, progress=False).model
    control = pde_nn.train(train, method="pde+control", seed=seed, progress=False).model
    ours, peer = pde_nn.evaluate(model, test, seed=seed), mlp(seed).fit(*train)
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return {
        "pde+": ours.accuracy,
        "control": pde_nn.evaluate(control, test).accuracy,
        "MLP": 100 * peer.score(*test),
        "RBF SVM": 100 * tuned_svm(train[0].shape[1]).fit(*train).score(*test),
        "logistic": 100 * logistic.fit(*train).score(*test),
        "pde+ loss": ours.loss,
        "MLP loss": log_loss(test[1], peer.predict_proba(test[0])),
        "warnings": len(caught),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = {}
    for name, draw in (FINE | OVERLAPPING | MIXED | TABLES | UNTRIED).items():
        runs = [measure(draw, seed) for seed in SEEDS]
        rows[name] = {key: over_seeds([round(run[key], 3) for run in runs]) for key in runs[0]}
        print(name, {key: value["mean"] for key, value in rows[name].items()}, flush=True)
        record("vectors/accuracy", {"seeds": list(SEEDS), "sets": rows}, show=False)
