"""A density on the grid against histograms of Euler's paths, which share no code with it."""

import numpy as np
import pytest
from numpy import sin

from pde_nn import Grid, TransportEquation, solve

PATHS, STEPS, BINS, SPREAD, END = 20_000, 200, 8, 0.12, 0.5


def swirl(x, y):
    return 1 - y, x


def correlated(x, y):
    return (0.4 + 0.15 * sin(3 * x), 0 * x), (0.3 + 0 * x, 0.3 + 0.1 * y)


def even(x, y):
    return (0.5 + 0 * x, 0 * x), (0 * x, 0.5 + 0 * x)


def anywhere(moved, place):
    return moved


def off_walls_and_island(moved, place):
    """Mirrors each path in the face that it came through."""
    moved = 2 * moved.clip(-1, 1) - moved
    crossed = (np.abs(moved) < 0.25).all(axis=0) & (np.abs(place) >= 0.25)
    return np.where(crossed, 0.5 * np.sign(place) - moved, moved)


@pytest.mark.parametrize(
    ("sigma", "edges", "confine"),
    [
        (correlated, (), anywhere),
        (even, ("reflecting", "max(abs(x), abs(y)) < 0.25"), off_walls_and_island),
    ],
)
def test_a_density_is_where_the_paths_are(sigma, edges, confine):
    rng, dt = np.random.default_rng(0), END / STEPS
    place = rng.normal([[-0.6], [0.55]], SPREAD, (2, PATHS))
    for _ in range(STEPS):
        noise = np.einsum("ijn,jn->in", sigma(*place), rng.normal(0, dt**0.5, place.shape))
        place = confine(place + dt * np.array(swirl(*place)) + noise, place)
    counts = np.histogram2d(*place, BINS, [(-1, 1), (-1, 1)])[0]

    start = f"exp(-((x + 0.6)^2 + (y - 0.55)^2) / {2 * SPREAD**2}) / {2 * np.pi * SPREAD**2}"
    equation = TransportEquation(swirl, sigma, density=start, end_time=END)
    density = solve(equation, Grid((-1, 1), (-1, 1), 6 * BINS, *edges)).u
    expected = PATHS * density.reshape(BINS, 6, BINS, 6).mean(axis=(1, 3)) * (2 / BINS) ** 2
    full = expected > 10
    assert full.sum() > 25
    assert np.mean((counts - expected)[full] ** 2 / expected[full]) < 1.8  # χ², for each bin
    assert counts[~full].sum() == pytest.approx(expected[~full].sum(), abs=30)
