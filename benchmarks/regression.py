"""Regression with default settings, beside its controls and what a user might pick instead.

The argument is a folder that holds concrete.txt, energy.txt and yacht.txt, with the target last.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from common import over_seeds, record
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

import pde_nn

SEEDS = range(3)
SIGMAS = {"learned σ": None, "no diffusion": 0}
PEERS = {"boosted trees": GradientBoostingRegressor(random_state=0), "linear": LinearRegression()}


def measure(x, y, seed):
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.1, random_state=seed)
    found = {}
    for name, sigma in SIGMAS.items():
        method = pde_nn.methods.PDEPlus(sigma=sigma)
        run = pde_nn.train((x, y), method=method, task="regression", seed=seed, progress=False)
        metrics = pde_nn.evaluate(run.model, (x_test, y_test), seed=seed)
        found |= {f"{name}, {key}": getattr(metrics, key) for key in ("rmse", "nll", "coverage")}
    for name, peer in PEERS.items():
        found[f"{name}, rmse"] = root_mean_squared_error(y_test, peer.fit(x, y).predict(x_test))
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)
    tables = {n: np.loadtxt(Path(sys.argv[1], f"{n}.txt")) for n in ("concrete", "energy", "yacht")}
    sets = {name: (table[:, :-1], table[:, -1]) for name, table in tables.items()}
    rows = {}
    for name, (x, y) in (sets | {"diabetes": load_diabetes(return_X_y=True)}).items():
        runs = [measure(x, y, seed) for seed in SEEDS]
        rows[name] = {key: over_seeds([round(run[key], 3) for run in runs]) for key in runs[0]}
        print(name, {key: value["mean"] for key, value in rows[name].items()}, flush=True)
        record("vectors/regression", {"seeds": list(SEEDS), "sets": rows}, show=False)
