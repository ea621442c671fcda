"""The time to fit and to predict on vectors, over that of an earlier release and of an MLP.

The argument is a checkout of that release. Each side runs in a process of its own, in turns.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from common import record
from threadpoolctl import threadpool_limits
from vector_accuracy import mlp

import pde_nn
from tests.references.vector_sets import FINE, OVERLAPPING, TABLES, drawn, moons

SETS = FINE | OVERLAPPING | TABLES | {"moons": drawn(moons, 300, noise=0.15)}
TIMED = ("moons", "6×6 board", "2 Gaussians", "breast cancer", "clusters, 20 features")
SEEDS = range(2)


def timed(call, *arguments, **options):
    began = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - began


def seconds(seed):
    """By whichever pde_nn this process has imported."""
    pde_nn.train("moons", epochs=1, progress=False)
    found = {}
    for name in TIMED:
        train, (x, _) = SETS[name](seed)
        run, fit = timed(pde_nn.train, train, seed=seed, progress=False)
        predict = timed(pde_nn.predict, run.model, x, seed=seed)[1]
        found[name] = {"fit": fit, "predict": predict, "MLP fit": timed(mlp(seed).fit, *train)[1]}
    return found


def in_checkout(path, seed):
    command = [sys.executable, __file__, "--seed", str(seed)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(path)}))


def ratios(now, then):
    def total(runs, key):
        return statistics.mean(run[key] for run in runs)

    return {
        "fit, s": round(total(now, "fit"), 1),
        "fit over release": round(total(now, "fit") / total(then, "fit"), 1),
        "fit over MLP": round(total(now, "fit") / total(now, "MLP fit"), 1),
        "predict over release": round(total(now, "predict") / total(then, "predict"), 1),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    threadpool_limits(1)
    if sys.argv[1] == "--seed":
        print(json.dumps(seconds(int(sys.argv[2]))))
        sys.exit()
    checkouts = Path(__file__).resolve().parent.parent, Path(sys.argv[1]).resolve()
    now, then = zip(*([in_checkout(c, seed) for c in checkouts] for seed in SEEDS), strict=True)
    rows = {name: ratios([n[name] for n in now], [t[name] for t in then]) for name in TIMED}
    record("vectors/speed", {"seeds": list(SEEDS), "sets": rows})
