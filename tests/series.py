"""Series of known processes, simulated without the package."""

import numpy as np


def relaxing(gaps, seed=0):
    """Exact draws of dh = −h dt + dW, (len(gaps), 1)."""
    h, path = 0.0, []
    for gap, z in zip(gaps, np.random.default_rng(seed).normal(size=len(gaps)), strict=True):
        h = h * np.exp(-gap) + z * np.sqrt(-np.expm1(-2 * gap) / 2)
        path.append([h])
    return np.array(path)


def euler_paths(f, g, h, dt, rows, steps=20):
    generator, step, path = np.random.default_rng(0), dt / steps, []
    for _ in range(rows):
        path.append(h)
        for noise in generator.normal(0, step**0.5, (steps, *h.shape)):
            h = h + f(h) * step + g(h) * noise
    return np.stack(path, axis=1)
