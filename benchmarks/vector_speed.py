"""The time of a default fit on vectors, beside that of scikit-learn's MLP."""

import time
from statistics import fmean

import torch
from common import record
from threadpoolctl import threadpool_limits
from vector_accuracy import mlp

import pde_nn
from tests.references.vector_sets import FINE, OVERLAPPING, TABLES, drawn, moons

SETS = FINE | OVERLAPPING | TABLES | {"moons": drawn(moons, 300, noise=0.15)}
TIMED = ("moons", "6×6 board", "2 Gaussians", "breast cancer", "clusters, 20 features")
SEEDS = range(2)


def seconds(call, *arguments, **options):
    began = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - began


def measure(draw):
    ours, theirs = [], []
    for seed in SEEDS:
        train, _ = draw(seed)
        ours.append(seconds(pde_nn.train, train, seed=seed, progress=False))
        theirs.append(seconds(mlp(seed).fit, *train))
    return {"fit, s": round(fmean(ours), 1), "fit over MLP": round(fmean(ours) / fmean(theirs), 1)}


if __name__ == "__main__":
    torch.set_num_threads(1)
    threadpool_limits(1)
    pde_nn.train("moons", epochs=1, progress=False)  # so that no import is timed
    rows = {name: measure(SETS[name]) for name in TIMED}
    record("vectors/speed", {"seeds": list(SEEDS), "sets": rows})
