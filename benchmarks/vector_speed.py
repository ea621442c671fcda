"""The time to train on vectors beside scikit-learn's MLP, and the cost of the default prior."""

from functools import partial

import numpy as np
import torch
from common import median_times, record
from threadpoolctl import threadpool_limits
from vector_accuracy import mlp
from vector_sets import FINE, MIXED, OVERLAPPING, TABLES, gaussians

import pde_nn
from pde_nn.data import Split
from pde_nn.methods.priors.jitter import CrossValidatedJitter

SETS = FINE | OVERLAPPING | MIXED | TABLES
TIMED = ("4×4 board", "6×6 board", "8 stripes", "4 rings", "3-turn spirals", "2 Gaussians")
TIMED += ("clouds and spirals", "wine", "breast cancer", "digits")
SIZES = ((1000, 2), (10_000, 2), (100_000, 2), (100_000, 20), (1000, 500), (100_000, 500))


def training(name):
    train, _ = SETS[name](0)
    sides = {
        "pde+": partial(pde_nn.train, train, seed=0, progress=False),
        "MLP": partial(mlp(0).fit, *train),
    }
    times = median_times(sides, rounds=3)
    return times | {"ratio": round(times["pde+"] / times["MLP"], 1)}


def prior(rows, features):
    x, y = gaussians(rows, np.random.default_rng(0), features=features)
    fit = partial(CrossValidatedJitter.fit, Split(x.astype(np.float32), y))
    return median_times({"fit": fit}, rounds=3)["fit"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    threadpool_limits(1)
    result = {
        "training_ms": {name: training(name) for name in TIMED},
        "prior_ms": {f"{rows} × {features}": prior(rows, features) for rows, features in SIZES},
    }
    record("vectors/speed", result)
