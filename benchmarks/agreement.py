"""Networks trained with default settings, against the 256² grid solutions of their PDEs."""

import numpy as np
import torch
from common import record
from vector_sets import FINE, FURTHER, MIXED, OVERLAPPING

import pde_nn

SEED, CELLS, POINTS, PATHS = 0, 256, 200, 2000


def measure(train, test, model="continuous"):
    model = pde_nn.train(train, model, seed=SEED, progress=False).model
    low, high = np.percentile(test[0], [1, 99], axis=0)
    points = test[0][((low < test[0]) & (test[0] < high)).all(axis=1)][:POINTS]
    equation = pde_nn.as_equation(model)
    on_grid = pde_nn.solve(equation, pde_nn.Grid(*zip(low, high, strict=True), CELLS))(points)
    network = pde_nn.predict(model, points, paths=PATHS, seed=SEED)
    finer = pde_nn.predict(model, points, paths=PATHS, steps=4 * model.steps, seed=SEED)
    return {
        "network against grid": gap(network, on_grid),
        "largest": round(float(np.abs(network - on_grid).max()), 3),
        "four times the steps": gap(network, finer),
        "noise off against grid": gap(pde_nn.predict(model, points, paths=0), on_grid),
        "time_samples": equation.time_samples,
    }


def gap(first, second):
    return round(float(np.abs(first - second).mean()), 4)


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = {}
    for name, draw in (FINE | OVERLAPPING | MIXED | FURTHER).items():
        train, test = draw(SEED)
        if train[0].shape[1] == 2:
            rows[name] = measure(train, test)
            print(name, rows[name], flush=True)
            result = {"seed": SEED, "points": POINTS, "paths": PATHS, "sets": rows}
            record("vectors/agreement", result, show=False)
