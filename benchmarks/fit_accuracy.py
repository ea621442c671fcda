"""How well `fit_sde` recovers known F and G, how far its errors can be trusted, and a real series.

    python benchmarks/fit_accuracy.py [PART ...] [--fish FISH.csv]

docs/trajectories.md says where the fish come from. The peers are in the `benchmarks` extra.
"""

import argparse
import time
import warnings

import numpy as np
import torch
from common import over_seeds, record

import pde_nn
from pde_nn.fitting.forecast import simulated, states_of
from pde_nn.fitting.series import as_series

SEEDS, FOLDS, ERRORS = 5, 5, (0, 0.1, 0.3)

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


def simulate(f, g, start, dt, rows, steps, count=SEEDS):
    """(count, rows, d), by Euler steps that share no code with the package."""
    generator, step = np.random.default_rng(0), dt / steps
    h, path = np.tile(np.array(start, float), (count, 1)), []
    for _ in range(rows):
        path.append(h)
        for noise in generator.normal(0, step**0.5, (steps, *h.shape)):
            h = h + at(f, h) * step + at(g, h) * noise
    return np.stack(path, axis=1)


def measured(paths, share):
    sizes = share * paths.std(axis=1, keepdims=True)
    return paths + sizes * np.random.default_rng(1).normal(size=paths.shape)


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def ours(seen, dt, states):
    """F and G at the states, and their standard errors."""
    layer, h = pde_nn.fit_sde(seen, dt), torch.tensor(states)

    def fields():
        return np.array([layer.f(0, h), layer.g(0, h)])

    return fields(), np.std([fields() for _ in layer.plausible()], axis=0)


def kernels(seen, dt, states):
    """The package kramersmoyal, with Scott's bandwidth."""
    from kramersmoyal import km

    d, scale = seen.shape[1], seen.std(axis=0)
    powers = np.vstack([np.zeros(d), np.eye(d), 2 * np.eye(d)]).astype(int)
    width = 2.2 * len(seen) ** (-1 / (d + 4))  # Epanechnikov's kernel reaches 2.2 deviations
    found, centres = km(
        seen / scale, bins=np.full(d, (400, 80, 40)[d - 1]), powers=powers, bw=width
    )
    cells = tuple(
        np.abs(c - h[:, None]).argmin(1) for c, h in zip(centres, (states / scale).T, strict=True)
    )
    drift, half = np.split(found[1:][:, *cells].T / dt, 2, axis=1)
    return np.array([drift, np.sqrt((2 * half - drift**2 * dt).clip(0))]) * scale, None


def scores(estimator, paths, share, f, g, dt):
    """Root mean square errors over the visited states, as a percentage of the truth's."""
    misses, doubts, covered, seconds = [], [], [], 0
    with warnings.catch_warnings(record=True, action="always") as warned:
        for states, seen in zip(paths, measured(paths, share), strict=True):
            truths = np.array([at(f, states), at(g, states)])
            (found, errors), spent = timed(estimator, seen, dt, states)
            sizes, seconds = np.linalg.norm(truths, axis=(1, 2)) / 100, seconds + spent
            misses.append(np.linalg.norm(found - truths, axis=(1, 2)) / sizes)
            if errors is not None:
                doubts.append(np.linalg.norm(errors, axis=(1, 2)) / sizes)
                covered.append(100 * (np.abs(found - truths) < 1.645 * errors).mean(axis=(1, 2)))
    result = dict(zip("FG", map(over_seeds, np.round(misses, 1).T.tolist()), strict=True))
    if doubts:
        result["standard errors"] = np.mean(doubts, axis=0).round(1).tolist()
        result["within the 90% bands"] = np.mean(covered, axis=0).round().tolist()
    return result | {"warnings": len(warned), "cpu_seconds": round(seconds / len(paths), 1)}


def accuracy():
    result = {}
    for name, (f, g, start, dt, rows, steps) in PROCESSES.items():
        paths, result[name] = simulate(f, g, start, dt, rows, steps), {"dt": dt, "rows": rows}
        for share in ERRORS:
            both = {way.__name__: scores(way, paths, share, f, g, dt) for way in (ours, kernels)}
            result[name][f"{share:.0%}"] = both
    return result


def with_parameters(f, **values):
    layer = pde_nn.SDELayer(lambda t, h: f(layer, h), lambda t, h: layer.sigma)
    for name, value in values.items():
        setattr(layer, name, torch.nn.Parameter(torch.tensor(value)))
    return layer


def linear():
    """Beside statsmodels' exact filter, on a relaxing process with errors of 30%."""
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    dt, found = 0.05, {"ours": [], "statsmodels": []}
    paths = simulate(lambda x: [-x], lambda x: [1], [0], dt, 10_000, 10)
    for seen in measured(paths, 0.3):
        model = with_parameters(lambda m, h: -m.rate * h, rate=0.3, sigma=2.0)
        layer, seconds = timed(pde_nn.fit_sde, seen, dt, model=model)
        values = layer.rate, layer.sigma, layer.measurement_noise, layer.standard_errors["rate"]
        found["ours"].append([*(each.item() for each in values), seconds])
        peer = SARIMAX(seen, order=(1, 0, 0), measurement_error=True)
        fit, seconds = timed(peer.fit, disp=False)
        decay, error, variance = fit.params
        rate = -np.log(decay) / dt
        sigma = np.sqrt(2 * rate * variance / (1 - decay**2))
        found["statsmodels"].append([rate, sigma, error**0.5, fit.bse[0] / decay / dt, seconds])
    names = "rate", "G", "error", "standard error of the rate", "cpu_seconds"
    return {
        way: dict(zip(names, np.round(rows, 4).T.tolist(), strict=True))
        for way, rows in found.items()
    }


def coverage():
    """Of 90% intervals for F = ah − bh³ and G, over 200 series with errors of 20%."""
    truths, inside = {"a": 1, "b": 1, "sigma": 0.7}, []
    paths = simulate(lambda x: [x - x**3], lambda x: [0.7], [1], 0.1, 2000, 50, count=200)
    for seen in measured(paths, 0.2):
        model = with_parameters(lambda m, h: m.a * h - m.b * h**3, a=0.0, b=0.3, sigma=1.5)
        layer = pde_nn.fit_sde(seen, 0.1, model=model)
        errors = {name: 1.645 * error for name, error in layer.standard_errors.items()}
        inside.append(
            [bool(abs(getattr(layer, k).abs().item() - v) < errors[k]) for k, v in truths.items()]
        )
    return dict(zip(truths, (100 * np.mean(inside, axis=0)).round(1).tolist(), strict=True))


def sizes():
    """The time against the rows, and the error of F against the coordinates."""

    def lorenz_96(*x):
        return [(x[(i + 1) % len(x)] - x[i - 2]) * x[i - 1] - x[i] + 8 for i in range(len(x))]

    well = measured(simulate(lambda x: [x - x**3], lambda x: [0.7], [1], 0.1, 100_000, 5, 1), 0.1)[
        0
    ]
    pde_nn.fit_sde(well[:1000], 0.1)
    seconds = {n: round(timed(pde_nn.fit_sde, well[:n], 0.1)[1], 1) for n in (10_000, 100_000)}
    many = {}
    for d in (10, 13):
        system = lorenz_96, lambda *x: [1] * len(x)
        paths = simulate(*system, 8 + np.sin(np.arange(d)), 0.02, 3200, 100, 1)[:, 200:]
        many[d] = scores(ours, paths, 0, *system, 0.02)
    return {"cpu_seconds by rows": seconds, "Lorenz-96": many}


def fish(path, dt=0.12, ahead=(1, 10, 50)):
    """Each contiguous fifth is scored and forecast by a fit to the other four."""
    blocks = np.array_split(np.genfromtxt(path, delimiter=","), FOLDS)
    losses, inside, errors = {"learned": [], "constant": []}, [], []
    for fold, block in enumerate(blocks):
        for sigma in ("constant", "learned"):
            layer = pde_nn.fit_sde(blocks[:fold] + blocks[fold + 1 :], dt, sigma=sigma)
            losses[sigma].append(round(pde_nn.evaluate(layer, block, dt=dt).nll, 3))
        errors.append(layer.measurement_noise.numpy())
        # What `sample` does for one history, for many at once.
        data = as_series(block, dt, None)
        origins = np.arange(50, len(data) - 100, 25)
        starts, rows = (
            states_of(layer, data).at(origins),
            np.rint(data.time[origins] / dt).astype(int),
        )
        torch.manual_seed(fold)
        low, high = np.quantile(
            simulated(layer, starts, dt * np.r_[0, ahead], 256), [0.05, 0.95], axis=0
        )
        later = block[rows + np.array(ahead)[:, None]]
        inside.append(np.where(np.isnan(later), np.nan, (low < later) & (later < high)))
    shares = 100 * np.nanmean(np.concatenate(inside, axis=1), axis=(1, 2))
    return {
        "nll": {
            sigma: {"mean": round(np.mean(each), 3), "each": each} for sigma, each in losses.items()
        },
        "measurement_noise": np.mean(errors, axis=0).round(3).tolist(),
        "within 90% forecasts, by rows ahead": dict(
            zip(ahead, shares.round(1).tolist(), strict=True)
        ),
    }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, linear, coverage, sizes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--fish", help="run only that, on two columns with a row every 0.12 s")
    given = parser.parse_args()
    if given.fish:
        record("trajectories/fish", fish(given.fish))
    for name in given.parts or (() if given.fish else parts):
        record(f"trajectories/{name}", parts[name]())
