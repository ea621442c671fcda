"""A network trained on bare arrays with default settings, against the grid solution of its PDE."""

import time
from dataclasses import replace

import numpy as np
from common import record

import pde_nn

SEEDS = range(3)
POINTS, PATHS = 200, 2000
REFINEMENTS = ((16, 4), (64, 16), (256, 64))
CENTRE, SCALE = np.array([1000, 5]), np.array([30, 0.02])


def wave(count, rng):
    """Two classes on either side of a sine curve, in units that are nothing like each other."""
    x = rng.uniform(-1, 1, (count, 2))
    return CENTRE + SCALE * x, x[:, 1] > 0.5 * np.sin(3 * x[:, 0])


def measure(seed):
    rng = np.random.default_rng(seed)
    began = time.perf_counter()
    model = pde_nn.train(wave(300, rng), seed=seed, progress=False).model
    result = {"seed": seed, "training_seconds": round(time.perf_counter() - began, 1)}
    result["test_accuracy"] = round(pde_nn.evaluate(model, wave(2000, rng), seed=seed).accuracy, 2)
    equation, points = pde_nn.as_equation(model), wave(POINTS, rng)[0]
    for cells, steps in REFINEMENTS:
        grid = pde_nn.Grid(*zip(CENTRE - SCALE, CENTRE + SCALE, strict=True), cells)
        network = pde_nn.predict(model, points, paths=PATHS, steps=steps, seed=seed)
        result[f"{cells}², {steps} steps"] = gap(network, pde_nn.solve(equation, grid)(points))
    result["σ = 0 on the grid"] = gap(
        network, pde_nn.solve(replace(equation, sigma=0), grid)(points)
    )
    return result


def gap(first, second):
    return round(float(np.abs(first - second).mean()), 4)


if __name__ == "__main__":
    runs = [measure(seed) for seed in SEEDS]
    record("vectors/agreement", {"points": POINTS, "paths": PATHS, "runs": runs})
