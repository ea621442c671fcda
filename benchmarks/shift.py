"""How often 90% intervals hold new targets as the inputs move away from the training range.

Each feature is trained on (0, 1). The first is then tested on (s, s + 1), for each shift s.
"""

import warnings

import numpy as np
import torch
from common import over_seeds, record
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import pde_nn

SEEDS, SHIFTS, SAMPLES, LEVELS = range(3), (0, 0.5, 1, 2), 300, (0.05, 0.95)
LAWS = {
    "line": (1, lambda x: 2 * x[:, 0]),
    "curve, 4 features": (4, lambda x: np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3] ** 2),
}


def ours(method, x, y, seed):
    run = pde_nn.train((x, y), method=method, task="regression", seed=seed, progress=False)
    return lambda new: np.quantile(pde_nn.sample(run.model, new, paths=200, seed=seed), LEVELS, 0)


def gaussian_process(x, y):
    kernel = 1.0 * RBF(np.ones(x.shape[1])) + WhiteKernel()
    peer = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)
    return lambda new: norm.ppf(np.reshape(LEVELS, (2, 1)), *peer.predict(new, return_std=True))


def measure(features, law, seed):
    rng = np.random.default_rng(seed)

    def draw(shift):
        x = rng.random((SAMPLES, features)) + shift * np.eye(features)[0]
        return x, law(x) + rng.normal(0, 0.1, SAMPLES)

    train, tests = draw(0), {shift: draw(shift) for shift in SHIFTS}
    sides = {method: ours(method, *train, seed) for method in ("pde+", "pde+control")}
    found = {}
    for side, interval in (sides | {"Gaussian process": gaussian_process(*train)}).items():
        for shift, (x, y) in tests.items():
            low, high = interval(x)
            found[f"{side}, shift {shift}, coverage"] = 100 * np.mean((low < y) & (y < high))
            found[f"{side}, shift {shift}, width"] = np.median(high - low)
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    rows = {}
    for name, law in LAWS.items():
        runs = [measure(*law, seed) for seed in SEEDS]
        rows[name] = {k: over_seeds([round(float(run[k]), 2) for run in runs]) for k in runs[0]}
        print(name, {key: value["mean"] for key, value in rows[name].items()}, flush=True)
        record("vectors/shift", {"seeds": list(SEEDS), "sets": rows}, show=False)
