"""How well `fit_sde` recovers known F and G, beside Kramers–Moyal estimates; and a real series.

    python benchmarks/fit_accuracy.py [FISH.csv]

docs/trajectories.md says where the fish come from. None of these processes set a default.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import torch
from common import over_seeds, record
from scipy.stats import norm
from sklearn.linear_model import GammaRegressor, LinearRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from pde_nn.data.series import as_transitions
from pde_nn.evaluation.transitions import score_transitions
from pde_nn.training.fit_sde import fit_sde

SEEDS, FOLDS = 5, 5

# F and G take the coordinates. Then come the start, dt, the rows, and the simulation's steps a row.
WELL = (lambda x: [2 * x - 2 * x**3 + 0.3], lambda x: [0.9], [1])
RELAXING = (lambda x: [3 * (20 - x)], lambda x: [4], [20])
PROCESSES = {
    "Ornstein–Uhlenbeck": (*RELAXING, 0.02, 10_000, 4),
    "Ornstein–Uhlenbeck, short": (*RELAXING, 0.05, 300, 10),
    "Ornstein–Uhlenbeck, coarse": (*RELAXING, 0.2, 3000, 40),
    "Tilted double well": (*WELL, 0.02, 20_000, 5),
    "Tilted double well, fine": (*WELL, 0.002, 20_000, 1),
    "Tilted double well, coarse": (*WELL, 0.12, 5000, 30),
    "Wright–Fisher": (
        *(lambda x: [0.4 - x], lambda x: [0.6 * np.sqrt(abs(x * (1 - x)))], [0.4]),
        *(0.1, 5000, 20),
    ),
    "Saturating F, step in G": (
        *(lambda x: [-np.tanh(3 * x)], lambda x: [0.7 + 0.3 * np.tanh(4 * x)], [0]),
        *(0.05, 10_000, 10),
    ),
    "Van der Pol, 2-D": (
        *(lambda x, y: [y, (1 - x**2) * y - x], lambda x, y: [0.2, 0.5], [2, 0]),
        *(0.1, 5000, 40),
    ),
    "Multiplicative noise, 2-D": (
        lambda x, y: [-x + y / 2, -y - x**3 / 2],
        lambda x, y: [np.sqrt(0.3 + 0.3 * y**2), 0.6 + 0.3 * np.sin(2 * x)],
        *([0, 0], 0.05, 10_000, 10),
    ),
    "Lorenz, 3-D": (
        lambda x, y, z: [10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3],
        lambda x, y, z: [2, 2, 1 + z / 20],
        *([1, 1, 25], 0.02, 3000, 100),
    ),
}


def at(field, h):
    return np.stack(np.broadcast_arrays(h[:, 0], *field(*h.T))[1:], axis=1)


def simulate(f, g, start, dt, rows, steps):
    """(SEEDS, rows, d), by Euler steps that share no code with the package."""
    generator, step = np.random.default_rng(0), dt / steps
    h, path = np.tile(np.array(start, float), (SEEDS, 1)), []
    for _ in range(rows):
        path.append(h)
        for noise in generator.normal(0, step**0.5, (steps, *h.shape)):
            h = h + at(f, h) * step + at(g, h) * noise
    return np.stack(path, axis=1)


def fitted(series, dt):
    layer, h = fit_sde(series, dt), torch.tensor(series[:-1])
    return layer.f(0, h).numpy(), layer.g(0, h).numpy()


def kramers_moyal(smooth_drift, smooth_noise, series, dt):
    steps = np.diff(series, axis=0)
    mean = smooth_drift(steps)
    return mean / dt, np.sqrt(smooth_noise((steps - mean) ** 2).clip(0) / dt)


def polynomial(series, dt):
    """A cubic F and a quadratic G², by least squares."""

    def projection(degree):
        terms = PolynomialFeatures(degree).fit_transform(series[:-1] - series.mean(axis=0))
        return lambda targets: terms @ np.linalg.lstsq(terms, targets)[0]

    return kramers_moyal(projection(3), projection(2), series, dt)


def binned(series, dt):
    """Means over 20, 10² or 6³ equal bins."""
    h, count = series[:-1], (20, 10, 6)[series.shape[1] - 1]
    cells = np.minimum(count * (h - h.min(axis=0)) // np.ptp(h, axis=0), count - 1)
    bins = np.unique(cells, axis=0, return_inverse=True)[1].ravel()

    def means(targets):
        sums = np.stack([np.bincount(bins, column) for column in targets.T], axis=1)
        return (sums / np.bincount(bins)[:, None])[bins]

    return kramers_moyal(means, means, series, dt)


def errors(estimator, paths, f, g, dt):
    """Root mean square errors over the visited states, as a percentage of the truth's."""
    found, began = [], time.process_time()
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        for series in paths:
            truths = np.array([at(f, series[:-1]), at(g, series[:-1])])
            misses = np.array(estimator(series, dt)) - truths
            found.append(
                100 * np.linalg.norm(misses, axis=(1, 2)) / np.linalg.norm(truths, axis=(1, 2))
            )
    drift, noise = np.round(found, 1).T.tolist()
    seconds = round((time.process_time() - began) / len(paths), 1)
    return {
        "F": over_seeds(drift),
        "G": over_seeds(noise),
        "warnings": len(warned),
        "cpu_seconds": seconds,
    }


def log_quadratic(training, tests, dt):
    """Losses under a cubic F and a quadratic log G, by the likelihood of one Euler step."""
    seen = as_transitions(training, dt, None)
    steps = seen.end - seen.start
    drift = make_pipeline(PolynomialFeatures(3), LinearRegression()).fit(seen.start, steps)
    gamma = MultiOutputRegressor(GammaRegressor(alpha=1e-8, solver="newton-cholesky"))
    noise = make_pipeline(PolynomialFeatures(2, include_bias=False), gamma)
    noise.fit(seen.start, (steps - drift.predict(seen.start)) ** 2)
    for test in (as_transitions(test, dt, None) for test in tests):
        law = norm(test.start + drift.predict(test.start), noise.predict(test.start) ** 0.5)
        yield -law.logpdf(test.end).sum(axis=1).mean()


def ours(sigma, training, tests, dt):
    layer = fit_sde(training, dt, sigma=sigma)
    return [score_transitions(layer, test, dt=dt).nll for test in tests]


def without_longest_step(block, longest):
    rows = np.flatnonzero(np.linalg.norm(np.diff(block, axis=0), axis=1) == longest)
    return np.insert(block, rows + 1, np.nan, axis=0)


def fish(path, dt=0.12):
    """Each contiguous fifth is scored by a fit to the other four."""
    series, result = np.genfromtxt(path, delimiter=","), {}
    longest = np.nanmax(np.linalg.norm(np.diff(series, axis=0), axis=1))
    blocks = np.array_split(series, FOLDS)
    ways = {sigma: partial(ours, sigma) for sigma in ("constant", "learned")}
    for name, way in (ways | {"log-quadratic": log_quadratic}).items():
        began, losses = time.process_time(), []
        for fold, block in enumerate(blocks):
            tests = block, without_longest_step(block, longest)
            losses.append(list(way(blocks[:fold] + blocks[fold + 1 :], tests, dt)))
        whole, trimmed = np.transpose(losses)
        result[name] = {
            "nll": round(whole.mean(), 3),
            "each": whole.round(3).tolist(),
            "nll_without_longest_step": round(trimmed.mean(), 3),
            "cpu_seconds": round((time.process_time() - began) / FOLDS, 1),
        }
    return result


if __name__ == "__main__":
    result = {"simulated": {}, "fish": fish(sys.argv[1]) if sys.argv[1:] else None}
    for name, (f, g, start, dt, rows, steps) in PROCESSES.items():
        paths = simulate(f, g, start, dt, rows, steps)
        scores = {
            way.__name__: errors(way, paths, f, g, dt) for way in (fitted, polynomial, binned)
        }
        result["simulated"][name] = {"dt": dt, "rows": rows, **scores}
    record("trajectories/accuracy", result)
