"""Flows trained in the plane, against the 192² grid solutions of their PDEs."""

import numpy as np
import torch
from common import record

import pde_nn
from tests.references.vector_sets import FINE, FURTHER, OVERLAPPING

SEED, CELLS, POINTS, PATHS = 0, 192, 200, 1000
SETS = FINE | OVERLAPPING | FURTHER
# Sets that the default model keeps in the plane.
FLAT = ("long tails", "2 Gaussians", "6 blobs", "noisy moons", "core and halo")


def toy(name):
    data = pde_nn.load_dataset(name, seed=SEED)
    return (data.train.x, data.train.y), (data.test.x, data.test.y)


def measure(train, test):
    model = pde_nn.train(train, pde_nn.Continuous(extra=0), seed=SEED, progress=False).model
    low, high = np.percentile(test[0], [1, 99], axis=0)
    points = test[0][((low < test[0]) & (test[0] < high)).all(axis=1)][:POINTS]
    equation = pde_nn.as_equation(model)
    on_grid = pde_nn.solve(equation, pde_nn.Grid(*zip(low, high, strict=True), CELLS))(points)
    network = pde_nn.predict(model, points, paths=PATHS, seed=SEED)
    return {
        "network against grid": gap(network, on_grid),
        "largest": round(float(np.abs(network - on_grid).max()), 3),
        "steps": model.steps,
        "noise off against grid": gap(pde_nn.predict(model, points, paths=0), on_grid),
        "time_samples": equation.time_samples,
    }


def gap(first, second):
    return round(float(np.abs(first - second).mean()), 4)


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = {}
    sets = {name: toy(name) for name in ("moons", "spirals")} | {n: SETS[n](SEED) for n in FLAT}
    for name, (train, test) in sets.items():
        rows[name] = measure(train, test)
        print(name, rows[name], flush=True)
        result = {"seed": SEED, "points": POINTS, "paths": PATHS, "sets": rows}
        record("vectors/agreement", result, show=False)
